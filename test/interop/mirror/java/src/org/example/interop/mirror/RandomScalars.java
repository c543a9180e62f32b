package org.example.interop.mirror;

import static org.example.interop.mirror.Values.with;

import com.example.mirror.Size;
import com.example.mirror.Tier;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.URI;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.DayOfWeek;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.Period;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.util.Calendar;
import java.util.Currency;
import java.util.Date;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** Seeded values without parts, which favour the bounds between the forms of an encoding. */
final class RandomScalars {
  private static final List<String> ALPHABETS =
      List.of("abcXYZ019 _", "a.$[]\"\\/\n", "aéÿß", "订单茶叶", "aé茶🍵😀");
  private static final List<Integer> LENGTHS = List.of(0, 1, 31, 32, 47, 48, 255, 256, 1023, 1024);
  private static final long YEAR_2100_SECONDS = 4_102_444_800L;

  private final Random random;
  private final Map<Class<?>, Supplier<Object>> makers = new LinkedHashMap<>();

  RandomScalars(Random random) {
    this.random = random;
    addNumbers();
    addTimes();
    addOthers();
  }

  /** The classes that {@link #next} makes, without the primitives. */
  List<Class<?>> classes() {
    return makers.keySet().stream().filter(c -> !c.isPrimitive()).collect(Collectors.toList());
  }

  boolean makes(Class<?> type) {
    return makers.containsKey(type);
  }

  Object next(Class<?> type) {
    return makers.get(type).get();
  }

  <T> T oneOf(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  private void addNumbers() {
    add(() -> (byte) integer(8), byte.class, Byte.class);
    add(() -> (short) integer(16), short.class, Short.class);
    add(() -> (int) integer(32), int.class, Integer.class);
    add(() -> integer(64), long.class, Long.class);
    add(() -> integer(16) / 8f, float.class, Float.class);
    add(this::real, double.class, Double.class);
    add(this::bigInteger, BigInteger.class);
    add(() -> new BigDecimal(bigInteger(), random.nextInt(8)), BigDecimal.class);
    add(() -> next(oneOf(List.of(Integer.class, Double.class))), Number.class);
    add(() -> new AtomicLong(integer(64)), AtomicLong.class);
  }

  private void addTimes() {
    add(() -> Date.from(instant()), Date.class);
    // fastjson2 shifts one from before 1900, for which the JDK has two sets of zone rules.
    add(() -> new Timestamp(Math.abs(instant().toEpochMilli())), Timestamp.class);
    add(() -> java.sql.Date.valueOf(local().toLocalDate()), java.sql.Date.class);
    add(() -> Time.valueOf(local().toLocalTime()), Time.class);
    add(() -> with(Calendar.getInstance(), c -> c.setTime(Date.from(instant()))), Calendar.class);
    add(this::instant, Instant.class);
    add(this::local, LocalDateTime.class);
    add(() -> local().toLocalDate(), LocalDate.class);
    add(() -> local().toLocalTime(), LocalTime.class);
    add(() -> local().atZone(zone()), ZonedDateTime.class);
    add(() -> local().atOffset(ZoneOffset.ofHours(random.nextInt(25) - 12)), OffsetDateTime.class);
    add(() -> Duration.ofNanos(integer(60)), Duration.class);
    add(() -> Period.of((int) integer(8), (int) integer(4), (int) integer(6)), Period.class);
    add(this::zone, ZoneId.class);
  }

  private void addOthers() {
    add(random::nextBoolean, boolean.class, Boolean.class);
    add(() -> oneOf(List.of('a', '7', 'é', '茶')), char.class, Character.class);
    add(this::text, String.class);
    add(() -> text().toCharArray(), char[].class);
    add(() -> with(new byte[length()], random::nextBytes), byte[].class);
    add(() -> new UUID(random.nextLong(), random.nextLong()), UUID.class);
    add(() -> oneOf(List.of(Locale.US, Locale.CHINA, Locale.FRENCH)), Locale.class);
    add(() -> Currency.getInstance(oneOf(List.of("EUR", "CNY", "JPY"))), Currency.class);
    add(() -> URI.create("urn:shop:" + random.nextInt(1000)), URI.class);
    add(() -> oneOf(List.of(Size.values())), Size.class);
    add(() -> oneOf(List.of(Tier.values())), Tier.class);
    add(() -> oneOf(List.of(DayOfWeek.values())), DayOfWeek.class);
  }

  private void add(Supplier<Object> maker, Class<?>... types) {
    for (Class<?> type : types) {
      makers.put(type, maker);
    }
  }

  /** A signed number of at most `bits` bits, half of the time next to a power of two. */
  private long integer(int bits) {
    long any = random.nextLong() >> (63 - random.nextInt(bits));
    long power = (random.nextBoolean() ? 1L : -1L) << random.nextInt(bits);
    return random.nextBoolean() ? any : power + random.nextInt(3) - 1;
  }

  private double real() {
    double scaled = random.nextGaussian() * Math.pow(10, random.nextInt(60) - 30);
    return oneOf(List.of((double) integer(40), integer(32) / 1000.0, scaled));
  }

  private BigInteger bigInteger() {
    return BigInteger.valueOf(integer(64)).pow(random.nextInt(4) == 0 ? 3 : 1);
  }

  private Instant instant() {
    long seconds = random.nextLong() % YEAR_2100_SECONDS;
    return oneOf(List.of(
        Instant.ofEpochSecond(seconds / 60 * 60),
        Instant.ofEpochSecond(seconds),
        Instant.ofEpochSecond(seconds, random.nextInt(1_000_000_000))));
  }

  private LocalDateTime local() {
    return LocalDateTime.ofInstant(instant(), ZoneOffset.UTC);
  }

  private ZoneId zone() {
    return ZoneId.of(oneOf(List.of("Asia/Shanghai", "Europe/Paris", "America/New_York")));
  }

  private String text() {
    int[] alphabet = oneOf(ALPHABETS).codePoints().toArray();
    int[] codePoints = random.ints(length(), 0, alphabet.length).map(i -> alphabet[i]).toArray();
    return new String(codePoints, 0, codePoints.length);
  }

  private int length() {
    return random.nextInt(10) == 0 ? oneOf(LENGTHS) : random.nextInt(9);
  }
}
