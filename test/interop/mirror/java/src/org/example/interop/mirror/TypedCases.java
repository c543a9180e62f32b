package org.example.interop.mirror;

import static org.example.interop.mirror.Values.LOCAL;
import static org.example.interop.mirror.Values.MILLIS;
import static org.example.interop.mirror.Values.NINETEEN_DIGITS;
import static org.example.interop.mirror.Values.calendar;
import static org.example.interop.mirror.Values.filledForm;
import static org.example.interop.mirror.Values.item;
import static org.example.interop.mirror.Values.linkedMap;
import static org.example.interop.mirror.Values.list;
import static org.example.interop.mirror.Values.map;
import static org.example.interop.mirror.Values.set;
import static org.example.interop.mirror.Values.table;
import static org.example.interop.mirror.Values.timestampWithNanos;
import static org.example.interop.mirror.Values.with;

import com.example.mirror.Basket;
import com.example.mirror.Form;
import com.example.mirror.Item;
import com.example.mirror.Mirror;
import com.example.mirror.Size;
import com.example.mirror.Tier;
import com.example.mirror.Visitor;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.URI;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.DayOfWeek;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalTime;
import java.time.Period;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Currency;
import java.util.Date;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TimeZone;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;

/** The listed values in parameters and fields of a declared type. Each has one awkward trait. */
final class TypedCases {
  private final List<Case> cases = new ArrayList<>();

  private TypedCases() {}

  static List<Case> all(Dialect dialect) {
    TypedCases suite = new TypedCases();
    suite.addParameters();
    suite.addListFields();
    suite.addSetFields();
    suite.addMapFields(dialect);
    suite.addArrayFields();
    suite.addNumberFields(dialect);
    suite.addTimeFields();
    suite.addOtherFields();
    suite.addForms();
    return suite.cases;
  }

  private void addParameters() {
    strings("null", null);
    strings("empty", list());
    strings("with null", list("a", null));
    strings("LinkedList", new LinkedList<>(list("b", "a")));
    strings("Arrays.asList", Arrays.asList("b", "a"));
    strings("emptyList", Collections.emptyList());
    strings("List.of", List.of("b", "a"));
    strings("ImmutableList", ImmutableList.of("b", "a"));
    cases.add(Case.echo("null Basket", null, Mirror::basket));
  }

  private void addListFields() {
    basket("null collections", b -> {});
    basket("empty list", b -> b.tags = list());
    basket("list with null", b -> b.tags = list("a", null));
    basket("List<Long>", b -> b.ids = list(5L, NINETEEN_DIGITS));
    basket("List<Long> with null", b -> b.ids = list(5L, null));
    basket("List<Long> holding an Integer", b -> b.ids = polluted(list(5)));
    basket("List<Short>", b -> b.shorts = list((short) -300));
    basket("List<Float>", b -> b.floats = list(0.1f, 2f));
    basket("list of enums with null", b -> b.sizes = list(Size.LARGE, null));
    basket("list of objects with null", b -> b.items = list(item("tea", 2), null));
    basket("List<Object>", b -> b.things = list(5L, 2.0, Size.SMALL, item("tea", 2)));
    basket("raw List", b -> b.rawList = list(5L, "a", item("tea", 2)));
    basket("nested lists with null", b -> b.table = table(list(list("a"), null, list())));
    basket("list of maps", b -> b.records = list(map("id", 5L), map()));
    basket("list as Collection", b -> b.notes = list("b", "a"));
    basket("set as Collection", b -> b.notes = set("b", "a"));
    basket("declared LinkedList", b -> b.queue = new LinkedList<>(list("b", "a")));
    basket("LinkedList", b -> b.tags = new LinkedList<>(list("b", "a")));
    basket("Arrays.asList", b -> b.tags = Arrays.asList("b", "a"));
    basket("emptyList", b -> b.tags = Collections.emptyList());
    basket("singletonList", b -> b.tags = Collections.singletonList("a"));
    basket("unmodifiableList", b -> b.tags = Collections.unmodifiableList(list("b", "a")));
    basket("List.of", b -> b.tags = List.of("b", "a"));
    basket("ImmutableList", b -> b.tags = ImmutableList.of("b", "a"));
    basket("empty ImmutableList", b -> b.tags = ImmutableList.of());
    basket("declared ImmutableList", b -> b.fixedList = ImmutableList.of("b", "a"));
  }

  private void addSetFields() {
    basket("empty set", b -> b.codes = set());
    basket("set with null", b -> b.codes = set("a", null));
    basket("Set<Integer>", b -> b.numbers = set(3, -1, 70_000));
    basket("set of objects", b -> b.uniqueItems = set(item("tea", 2), item("jam", 1)));
    basket("LinkedHashSet", b -> b.codes = new LinkedHashSet<>(list("z", "a", "m")));
    basket("TreeSet", b -> b.codes = new TreeSet<>(list("z", "a")));
    basket("declared SortedSet", b -> b.sortedCodes = new TreeSet<>(list("z", "a")));
    basket("emptySet", b -> b.codes = Collections.emptySet());
    basket("Set.of", b -> b.codes = Set.of("a"));
    basket("ImmutableSet", b -> b.codes = ImmutableSet.of("z", "a"));
    basket("declared ImmutableSet", b -> b.fixedSet = ImmutableSet.of("z", "a"));
  }

  private void addMapFields(Dialect dialect) {
    basket("empty map", b -> b.labels = map());
    basket("map with a null value", b -> b.counts = map("a", null));
    basket("map with a null key", b -> b.labels = map(null, "a"));
    basket("map with a null object", b -> b.itemsByName = map("a", null, "b", item("tea", 2)));
    basket("map of Long", b -> b.counts = map("a", 5L, "b", NINETEEN_DIGITS));
    basket("map of Byte", b -> b.flags = map("a", (byte) -1));
    basket("map of Object", b -> b.extras = map("a", 5L, "b", item("tea", 2)));
    basket("map of lists", b -> b.groups = map("a", list(item("tea", 2)), "b", null));
    basket("map of maps", b -> b.tables = map("a", map("b", 5L), "c", map()));
    basket("raw Map", b -> b.rawMap = map(5L, "a", "b", 2.0));
    basket("Long keys", b -> b.byId = map(5L, "a", NINETEEN_DIGITS, "b"));
    basket("object keys", b -> b.byItem = map(item("tea", 2), 1, item("jam", 1), 2));
    basket("Double keys", b -> b.byRatio = map(2.0, "a", 0.1, "b"));
    basket("Date keys", b -> b.byDate = map(new Date(MILLIS), "a"));
    basket("enum keys", b -> b.bySize = map(Size.LARGE, 1, Size.SMALL, 2));
    basket("LinkedHashMap", b -> b.labels = linkedMap("z", "1", "a", "2", "m", "3"));
    basket("TreeMap", b -> b.labels = new TreeMap<>(Map.of("z", "1", "a", "2")));
    basket("declared TreeMap", b -> b.ranks = new TreeMap<>(Map.of("z", 1, "a", 2)));
    basket("ConcurrentHashMap", b -> b.counts = new ConcurrentHashMap<>(Map.of("a", 5L)));
    basket("emptyMap", b -> b.counts = Collections.emptyMap());
    basket("singletonMap", b -> b.counts = Collections.singletonMap("a", 5L));
    if (dialect.writesMapOf()) {
      basket("Map.of", b -> b.counts = Map.of("a", 5L));
    }
    basket("ImmutableMap", b -> b.counts = ImmutableMap.of("z", 5L, "a", 6L));
    basket("declared ImmutableMap", b -> b.fixedMap = ImmutableMap.of("z", 5L, "a", 6L));
  }

  private void addArrayFields() {
    basket("empty array", b -> b.ints = new int[0]);
    basket("String[] with null", b -> b.names = new String[] {"a", null});
    basket("long[]", b -> b.longs = new long[] {5, Long.MIN_VALUE});
    basket("short[]", b -> b.shortArray = new short[] {-300});
    basket("double[]", b -> b.doubles = new double[] {2, 0.1});
    basket("boolean[]", b -> b.booleans = new boolean[] {false, true});
    basket("Integer[] with null", b -> b.boxes = new Integer[] {1, null});
    basket("enum array", b -> b.sizeArray = new Size[] {Size.LARGE, null});
    basket("object array", b -> b.itemArray = new Item[] {item("tea", 2), null});
    basket("Object[]", b -> b.objects = new Object[] {5L, "a", null});
    basket("String[] as Object[]", b -> b.objects = new String[] {"a"});
    basket("int[][]", b -> b.grid = new int[][] {{1, 2}, {}, null});
    basket("String[][]", b -> b.sheet = new String[][] {{"a", null}, {}});
  }

  private void addNumberFields(Dialect dialect) {
    visitor("zeros and nulls", v -> {});
    visitor("boolean", v -> v.plainBoolean = true);
    visitor("byte", v -> v.plainByte = Byte.MIN_VALUE);
    visitor("short", v -> v.plainShort = Short.MIN_VALUE);
    visitor("int", v -> v.plainInt = Integer.MIN_VALUE);
    visitor("long", v -> v.plainLong = Long.MIN_VALUE);
    if (dialect.keepsFloatFields()) {
      visitor("float", v -> v.plainFloat = 0.1f);
    }
    visitor("double", v -> v.plainDouble = Double.MIN_VALUE);
    visitor("-0.0", v -> v.plainDouble = -0.0);
    visitor("Boolean false", v -> v.boxedBoolean = false);
    visitor("Byte", v -> v.boxedByte = -1);
    visitor("Short", v -> v.boxedShort = -1);
    visitor("Integer 0", v -> v.boxedInt = 0);
    visitor("Long", v -> v.boxedLong = 5L);
    visitor("Float", v -> v.boxedFloat = 0.1f);
    visitor("Double NaN", v -> v.boxedDouble = Double.NaN);
    visitor("BigDecimal", v -> v.balance = new BigDecimal("0.00"));
    visitor("BigDecimal with an exponent", v -> v.balance = new BigDecimal("1E+3"));
    visitor("BigInteger", v -> v.serial = BigInteger.ONE.shiftLeft(64).negate());
    visitor("Integer as Number", v -> v.score = 5);
    visitor("Long as Number", v -> v.score = 5L);
    visitor("Double as Number", v -> v.score = 2.0);
    visitor("BigDecimal as Number", v -> v.score = new BigDecimal("2.50"));
    visitor("AtomicLong", v -> v.visits = new AtomicLong(NINETEEN_DIGITS));
  }

  private void addTimeFields() {
    visitor("Date", v -> v.date = new Date(MILLIS));
    visitor("Date at the epoch", v -> v.date = new Date(0));
    visitor("Timestamp as Date", v -> v.date = new Timestamp(MILLIS));
    visitor("java.sql.Date as Date", v -> v.date = java.sql.Date.valueOf("2023-11-14"));
    visitor("java.sql.Time as Date", v -> v.date = Time.valueOf("22:13:20"));
    visitor("Timestamp", v -> v.stamp = new Timestamp(MILLIS));
    visitor("Timestamp with nanoseconds", v -> v.stamp = timestampWithNanos());
    visitor("java.sql.Date", v -> v.sqlDate = java.sql.Date.valueOf("2023-11-14"));
    visitor("java.sql.Time", v -> v.sqlTime = Time.valueOf("22:13:20"));
    visitor("Calendar", v -> v.seen = calendar(TimeZone.getDefault().getID()));
    visitor("Calendar of another zone", v -> v.seen = calendar("Pacific/Chatham"));
    visitor("Instant", v -> v.instant = Instant.ofEpochSecond(-5, 6));
    visitor("LocalDate", v -> v.localDate = LocalDate.of(9999, 12, 31));
    visitor("LocalTime", v -> v.localTime = LocalTime.MIDNIGHT);
    visitor("LocalDateTime", v -> v.localDateTime = LOCAL);
    visitor("ZonedDateTime", v -> v.zoned = LOCAL.atZone(ZoneId.of("Asia/Shanghai")));
    visitor("OffsetDateTime", v -> v.offset = LOCAL.atOffset(ZoneOffset.ofHoursMinutes(-3, -30)));
    visitor("Duration", v -> v.duration = Duration.ofMillis(-1500));
    visitor("Period", v -> v.period = Period.of(1, -2, 3));
    visitor("ZoneId", v -> v.zone = ZoneId.of("Europe/Paris"));
  }

  private void addOtherFields() {
    visitor("char", v -> v.plainChar = '茶');
    visitor("Character", v -> v.boxedChar = 'é');
    visitor("empty text", v -> v.name = "");
    visitor("mixed text", v -> v.name = "é茶🍵");
    visitor("half a surrogate pair", v -> v.name = "cut \ud83c");
    visitor("char[]", v -> v.letters = "é茶".toCharArray());
    visitor("empty byte[]", v -> v.photo = new byte[0]);
    visitor("UUID", v -> v.uuid = new UUID(-5, NINETEEN_DIGITS));
    visitor("Locale", v -> v.locale = Locale.SIMPLIFIED_CHINESE);
    visitor("Locale with a script", v -> v.locale = Locale.forLanguageTag("zh-Hant-TW"));
    visitor("Currency", v -> v.currency = Currency.getInstance("JPY"));
    visitor("URI", v -> v.home = URI.create("shop://loopback/a%20b?c=d#e"));
    visitor("first enum constant", v -> v.tier = Tier.FREE);
    visitor("enum with a body", v -> v.tier = Tier.GOLD);
    visitor("JDK enum", v -> v.weekday = DayOfWeek.SUNDAY);
    visitor("EnumSet", v -> v.sizes = EnumSet.of(Size.SMALL, Size.LARGE));
    visitor("empty EnumSet", v -> v.sizes = EnumSet.noneOf(Size.class));
    visitor("EnumMap", v -> v.bySize = new EnumMap<>(Map.of(Size.LARGE, "a")));
  }

  private void addForms() {
    cases.add(Case.echo("Form: filled", filledForm(), Mirror::form));
    form("initial values", f -> {});
    form("isActive", f -> f.setActive(true));
    form("initialized Integer set to null", f -> f.pageSize = null);
    form("initialized Integer set to 0", f -> f.pageSize = 0);
    form("initialized int set to 0", f -> f.retries = 0);
    form("initialized String set to null", f -> f.sort = null);
  }

  private void strings(String name, List<String> value) {
    cases.add(Case.echo("strings: " + name, value, Mirror::strings));
  }

  private void basket(String name, Consumer<Basket> change) {
    cases.add(Case.echo("Basket: " + name, with(new Basket(), change), Mirror::basket));
  }

  private void visitor(String name, Consumer<Visitor> change) {
    cases.add(Case.echo("Visitor: " + name, with(new Visitor(), change), Mirror::visitor));
  }

  private void form(String name, Consumer<Form> change) {
    cases.add(Case.echo("Form: " + name, with(new Form(), change), Mirror::form));
  }

  /** What a JSON library leaves behind when it fills a generic list without knowing its type. */
  @SuppressWarnings("unchecked")
  private static <T> List<T> polluted(List<?> list) {
    return (List<T>) list;
  }
}
