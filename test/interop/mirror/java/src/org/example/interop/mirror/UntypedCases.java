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
import static org.example.interop.mirror.Values.timestampWithNanos;
import static org.example.interop.mirror.Values.with;

import com.example.mirror.Item;
import com.example.mirror.Mirror;
import com.example.mirror.Result;
import com.example.mirror.Size;
import com.example.mirror.Tier;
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
import java.time.Period;
import java.time.YearMonth;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Currency;
import java.util.Date;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.Hashtable;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;
import java.util.Vector;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/** The listed values whose class the API leaves open. Each has one awkward trait. */
final class UntypedCases {
  private final List<Case> cases = new ArrayList<>();

  private UntypedCases() {}

  static List<Case> all() {
    UntypedCases suite = new UntypedCases();
    suite.addNumbers();
    suite.addText();
    suite.addTimes();
    suite.addObjects();
    suite.addLists();
    suite.addSets();
    suite.addMaps();
    suite.addArrays();
    suite.addEnvelopes();
    return suite.cases;
  }

  private void addNumbers() {
    any("null", null);
    any("Boolean", false);
    any("Integer.MIN_VALUE", Integer.MIN_VALUE);
    any("19-digit Long", NINETEEN_DIGITS);
    any("5L", 5L);
    any("Long.MIN_VALUE", Long.MIN_VALUE);
    any("2.0", 2.0);
    any("0.001", 0.001);
    any("-0.0", -0.0);
    any("NaN", Double.NaN);
    any("infinity", Double.NEGATIVE_INFINITY);
    any("Short", (short) 300);
    any("Byte", (byte) -3);
    any("Float", 0.1f);
    any("BigDecimal with trailing zeros", new BigDecimal("19.900"));
    any("BigDecimal with an exponent", new BigDecimal("1E+3"));
    any("BigDecimal of 30 digits", new BigDecimal("-12345678901234567890.1234567890"));
    any("small BigInteger", BigInteger.valueOf(7));
    any("large BigInteger", BigInteger.ONE.shiftLeft(100).negate());
    any("AtomicLong", new AtomicLong(7));
    any("AtomicInteger", new AtomicInteger(7));
  }

  private void addText() {
    any("Character", 'x');
    any("empty text", "");
    any("Latin-1 text", "café ÿ");
    any("Chinese text", "订单已发货");
    any("emoji", "tea 🍵");
    any("control characters", "a\0b\r\n");
    any("half a surrogate pair", "cut \ud83c");
    any("text of several chunks", "a🍵".repeat(25_000));
    any("text like a number", "007");
    any("text like a date", "2023-11-14 22:13:20");
  }

  private void addTimes() {
    any("Date", new Date(MILLIS));
    any("Date on a minute", new Date(1_700_000_040_000L));
    any("Date before 1970", new Date(-1_000_000_001L));
    any("Timestamp", new Timestamp(MILLIS));
    any("Timestamp with nanoseconds", timestampWithNanos());
    any("java.sql.Date", java.sql.Date.valueOf("2023-11-14"));
    any("java.sql.Time", Time.valueOf("22:13:20"));
    any("Calendar", calendar("Asia/Shanghai"));
    any("Instant", LOCAL.toInstant(ZoneOffset.UTC));
    any("LocalDate", LOCAL.toLocalDate());
    any("LocalTime", LOCAL.toLocalTime());
    any("LocalDateTime", LOCAL);
    any("ZonedDateTime", LOCAL.atZone(ZoneId.of("Europe/Paris")));
    any("OffsetDateTime", LOCAL.atOffset(ZoneOffset.ofHours(2)));
    any("Duration", Duration.ofSeconds(5, 6));
    any("Period", Period.of(1, 2, 3));
    any("YearMonth", YearMonth.of(2023, 11));
  }

  private void addObjects() {
    any("UUID", new UUID(NINETEEN_DIGITS, -5));
    any("Locale", Locale.CANADA_FRENCH);
    any("Currency", Currency.getInstance("EUR"));
    any("URI", URI.create("urn:shop:tea"));
    any("Optional", Optional.of("tea"));
    any("enum", Size.LARGE);
    any("enum with a body", Tier.GOLD);
    any("JDK enum", DayOfWeek.FRIDAY);
    any("object", item("tea", 2));
    any("object of zeros", new Item());
    any("bean", filledForm());
    any("exception as a value", new IllegalStateException("closed"));
  }

  private void addLists() {
    any("empty ArrayList", list());
    any("list of mixed classes", list(1, 5L, 2.0, "a", true, new Date(MILLIS), item("tea", 2)));
    any("list with null", list("a", null));
    any("list of Short", list((short) 1, (short) 2));
    any("list of 300", new ArrayList<>(Collections.nCopies(300, 7)));
    any("nested lists", list(list(1), list(), list(list("a"))));
    any("LinkedList", new LinkedList<>(list("b", "a")));
    any("Vector", new Vector<>(list("b", "a")));
    any("ArrayDeque", new ArrayDeque<>(list("b", "a")));
    any("CopyOnWriteArrayList", new CopyOnWriteArrayList<>(list("b", "a")));
    any("Arrays.asList", Arrays.asList("b", "a"));
    any("subList", list("c", "b", "a").subList(1, 3));
    any("emptyList", Collections.emptyList());
    any("singletonList", Collections.singletonList("a"));
    any("unmodifiableList", Collections.unmodifiableList(list("b", "a")));
    any("List.of", List.of("b", "a"));
    any("ImmutableList", ImmutableList.of("b", "a"));
  }

  private void addSets() {
    any("HashSet", set("a", 5L));
    any("set with null", set("a", null));
    any("LinkedHashSet", new LinkedHashSet<>(list("z", "a", "m")));
    any("TreeSet", new TreeSet<>(list("z", "a", "m")));
    any("EnumSet", EnumSet.of(Size.SMALL, Size.LARGE));
    any("emptySet", Collections.emptySet());
    any("singleton", Collections.singleton("a"));
    any("unmodifiableSet", Collections.unmodifiableSet(set("a")));
    any("Set.of", Set.of("a"));
    any("ImmutableSet", ImmutableSet.of("z", "a"));
  }

  private void addMaps() {
    any("empty HashMap", map());
    any("map with a null value", map("a", null));
    any("map with a null key", map(null, "a"));
    any("map with Integer and Long keys", map(1, "int", 1L, "long"));
    any("map with an enum key", map(Size.SMALL, 1));
    any("map with an object key", map(item("tea", 2), 1));
    any("map with a list key", map(list(1, 2), 1));
    any("map with the key class", map("class", "com.example.mirror.Item", "name", "tea"));
    any("LinkedHashMap", linkedMap("z", 1, "a", 2, "m", 3));
    any("TreeMap", new TreeMap<>(map("z", 1, "a", 2)));
    any("ConcurrentHashMap", new ConcurrentHashMap<>(map("a", 1)));
    any("Hashtable", new Hashtable<>(map("a", 1)));
    any("Properties", with(new Properties(), properties -> properties.put("a", "b")));
    any("EnumMap", new EnumMap<>(Map.of(Size.SMALL, 1)));
    any("emptyMap", Collections.emptyMap());
    any("singletonMap", Collections.singletonMap("a", 1));
    any("unmodifiableMap", Collections.unmodifiableMap(map("a", 1)));
    any("Map.of", Map.of("a", 1));
    any("ImmutableMap", ImmutableMap.of("z", 1, "a", 2));
  }

  private void addArrays() {
    any("byte[]", new byte[] {0, -1, 7});
    any("empty byte[]", new byte[0]);
    any("byte[] of several chunks", with(new byte[70_000], new Random(1)::nextBytes));
    any("char[]", "tea".toCharArray());
    any("boolean[]", new boolean[] {true, false});
    any("short[]", new short[] {1, -300});
    any("int[]", new int[] {1, -300});
    any("long[]", new long[] {5, NINETEEN_DIGITS});
    any("float[]", new float[] {2, 0.1f});
    any("double[]", new double[] {2, 0.1});
    any("String[] with null", new String[] {"a", null});
    any("Long[]", new Long[] {5L, null});
    any("Date[]", new Date[] {new Date(MILLIS)});
    any("Object[]", new Object[] {5L, "a", null});
    any("enum array", new Size[] {Size.SMALL});
    any("object array", new Item[] {item("tea", 2), null});
    any("int[][]", new int[][] {{1, 2}, {}, null});
    any("String[][]", new String[][] {{"a"}, {"b", "c"}});
  }

  private void addEnvelopes() {
    Map<String, Object> contents = linkedMap("null", null, "19-digit Long", NINETEEN_DIGITS,
        "5L", 5L, "2.0", 2.0, "Short", (short) 7, "Byte", (byte) 7, "Float", 0.5f,
        "Character", 'x', "BigDecimal", new BigDecimal("19.90"), "Date", new Date(MILLIS),
        "LocalDateTime", LOCAL, "byte[]", new byte[] {1}, "enum", Size.SMALL,
        "object", item("tea", 2), "list of objects", list(item("tea", 2), item("jam", 1)),
        "map", map("id", 5L));
    contents.forEach((name, value) -> {
      cases.add(Case.echo("extras with " + name, map("key", value), Mirror::extras));
      Result<Object> result = with(new Result<>(), envelope -> envelope.data = value);
      cases.add(Case.echo("Result with " + name, result, Mirror::result));
    });
    cases.add(Case.echo("null extras", null, Mirror::extras));
    cases.add(Case.echo("empty extras", map(), Mirror::extras));
    cases.add(Case.echo("extras in a LinkedHashMap", linkedMap("z", 1, "a", 2), Mirror::extras));
    cases.add(Case.echo("extras in an ImmutableMap", ImmutableMap.of("z", 1), Mirror::extras));
    cases.add(Case.echo("null Result", null, Mirror::result));
  }

  private void any(String name, Object value) {
    cases.add(Case.echo(name, value, Mirror::any));
  }
}
