package com.example.shop.app;

import com.example.shop.api.CardPayment;
import com.example.shop.api.Payment;
import com.example.shop.api.Priority;
import com.example.shop.api.VoucherPayment;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.MonthDay;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.time.Period;
import java.time.Year;
import java.time.YearMonth;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Date;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.SortedMap;
import java.util.SortedSet;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;
import java.util.function.Supplier;

/** Makes a value of any declared type. The same seed gives the same value in every JVM. */
final class RandomValues {
  private static final String[] PIECES = {"a", "Z", " ", "\0", "\n", "é", "汉", "\uffff", "😀", "𝄞"};
  private static final String[] ZONES = {"UTC", "Asia/Shanghai", "America/St_Johns", "GMT+03:00"};
  // Negative zero is missing because Java's Hessian writes it as zero.
  private static final double[] REALS = {
    0, 1, -128, 32767, 0.001, 12.25, Double.NaN, Double.NEGATIVE_INFINITY, Double.MIN_VALUE
  };

  private final SplittableRandom random;
  private final Map<Class<?>, Supplier<Object>> makers = new HashMap<>();

  RandomValues(long seed) {
    random = new SplittableRandom(seed);
    add(random::nextBoolean, boolean.class, Boolean.class);
    add(() -> (byte) integer(8), byte.class, Byte.class);
    add(() -> (short) integer(16), short.class, Short.class);
    add(() -> (int) integer(32), int.class, Integer.class);
    add(() -> integer(64), long.class, Long.class);
    add(() -> (float) real() + 0f, float.class, Float.class);
    add(this::real, double.class, Double.class);
    add(() -> (char) random.nextInt(1 << random.nextInt(16)), char.class, Character.class);
    add(this::text, String.class);
    add(() -> json(3), Object.class);
    add(() -> new BigDecimal(bigInteger(), random.nextInt(-20, 40)), BigDecimal.class);
    add(this::bigInteger, BigInteger.class);
    add(() -> new UUID(random.nextLong(), random.nextLong()), UUID.class);
    // Hessian keeps only the milliseconds of a Timestamp.
    add(() -> new Date(millis()), Date.class);
    add(() -> new java.sql.Date(millis()), java.sql.Date.class);
    add(() -> new java.sql.Time(millis()), java.sql.Time.class);
    add(() -> new java.sql.Timestamp(millis()), java.sql.Timestamp.class);
    add(() -> Instant.ofEpochSecond(integer(36), nanos()), Instant.class);
    add(() -> Duration.ofSeconds(integer(38), nanos()), Duration.class);
    add(this::date, LocalDate.class);
    add(this::time, LocalTime.class);
    add(() -> date().atTime(time()), LocalDateTime.class);
    add(() -> time().atOffset(offset()), OffsetTime.class);
    add(() -> date().atTime(time()).atOffset(offset()), OffsetDateTime.class);
    add(() -> date().atTime(time()).atZone(zone()), ZonedDateTime.class);
    add(this::zone, ZoneId.class);
    add(this::offset, ZoneOffset.class);
    add(() -> Year.from(date()), Year.class);
    add(() -> YearMonth.from(date()), YearMonth.class);
    add(() -> MonthDay.from(date()), MonthDay.class);
    add(() -> Period.of((int) integer(32), (int) integer(4), (int) integer(9)), Period.class);
  }

  Object of(Type declared) throws ReflectiveOperationException {
    if (declared instanceof ParameterizedType) {
      ParameterizedType generic = (ParameterizedType) declared;
      return container((Class<?>) generic.getRawType(), generic.getActualTypeArguments());
    }
    Class<?> type = (Class<?>) declared;
    if (makers.containsKey(type)) {
      return makers.get(type).get();
    }
    if (type == Priority.class) {
      return pick(Priority.NORMAL, Priority.EXPRESS);
    }
    if (type.isEnum()) {
      return pick(type.getEnumConstants());
    }
    if (type.isArray()) {
      Object array = Array.newInstance(type.getComponentType(), size());
      for (int i = 0; i < Array.getLength(array); i++) {
        Array.set(array, i, of(type.getComponentType()));
      }
      return array;
    }
    return object(type == Payment.class ? pick(CardPayment.class, VoucherPayment.class) : type);
  }

  private Object object(Class<?> type) throws ReflectiveOperationException {
    Object object = type.getConstructor().newInstance();
    for (Field field : Difference.fieldsOf(type)) {
      // Most branches of a tree must be null for it to end.
      if (field.getType().isPrimitive() || random.nextInt(5) > (field.getType() == type ? 3 : 0)) {
        field.set(object, of(field.getGenericType()));
      }
    }
    return object;
  }

  @SuppressWarnings("unchecked")
  private Object container(Class<?> type, Type[] arguments) throws ReflectiveOperationException {
    Class<?> usual =
        Map.<Class<?>, Class<?>>of(
                List.class, ArrayList.class,
                Deque.class, LinkedList.class,
                Set.class, HashSet.class,
                SortedSet.class, TreeSet.class,
                Map.class, HashMap.class,
                SortedMap.class, TreeMap.class)
            .getOrDefault(type, type);
    Object container = usual.getConstructor().newInstance();
    for (int left = size(); left > 0; left--) {
      if (container instanceof Map) {
        ((Map<Object, Object>) container).put(of(arguments[0]), of(arguments[1]));
      } else {
        ((Collection<Object>) container).add(of(arguments[0]));
      }
    }
    return container;
  }

  /** JSON has one kind of number, so each has the narrowest type that holds it. */
  private Object json(int depth) {
    switch (random.nextInt(depth > 0 ? 9 : 6)) {
      case 0:
        return null;
      case 1:
        return random.nextBoolean();
      case 2:
        return (int) integer(32);
      case 3:
        return random.nextLong(1L << 31, 1L << 53);
      case 4:
        return integer(32) + 0.5;
      case 5:
        return text();
      case 6:
        List<Object> list = new ArrayList<>();
        for (int left = size(); left > 0; left--) {
          list.add(json(depth - 1));
        }
        return list;
      default:
        Map<String, Object> map = new HashMap<>();
        for (int left = size(); left > 0; left--) {
          map.put(text(), json(depth - 1));
        }
        return map;
    }
  }

  private void add(Supplier<Object> maker, Class<?>... types) {
    for (Class<?> type : types) {
      makers.put(type, maker);
    }
  }

  @SafeVarargs
  private <T> T pick(T... choices) {
    return choices[random.nextInt(choices.length)];
  }

  /** Hessian's lists change form at eight elements. */
  private int size() {
    return pick(0, 1, 2, 2, 3, 9);
  }

  /** Every length is as likely as any other, since each has an encoding of its own. */
  private long integer(int bits) {
    long value = pick(Long.MIN_VALUE, Long.MAX_VALUE, random.nextLong(), random.nextLong());
    return value >> (64 - pick(bits, 1 + random.nextInt(bits), 1 + random.nextInt(bits)));
  }

  private double real() {
    return pick(REALS[random.nextInt(REALS.length)], integer(32) / 1000.0, random.nextDouble());
  }

  private String text() {
    StringBuilder text = new StringBuilder();
    for (int left = pick(0, 1, 5, 12, 40); left > 0; left--) {
      text.append(pick(PIECES));
    }
    return text.toString();
  }

  private BigInteger bigInteger() {
    BigInteger size = new BigInteger(pick(0, 7, 32, 64, 200), new Random(random.nextLong()));
    return random.nextBoolean() ? size : size.negate();
  }

  /** Whole minutes have an encoding of their own. */
  private long millis() {
    return pick(integer(46), integer(28) * 60_000);
  }

  private int nanos() {
    int unit = pick(1, 1000, 1_000_000, 1_000_000_000);
    return random.nextInt(1_000_000_000) / unit * unit;
  }

  private LocalDate date() {
    return LocalDate.ofEpochDay(integer(pick(16, 24)));
  }

  private LocalTime time() {
    return LocalTime.of(random.nextInt(24), random.nextInt(60), pick(0, 7, 59), nanos());
  }

  private ZoneOffset offset() {
    return ZoneOffset.ofTotalSeconds(
        pick(0, random.nextInt(-72, 73) * 900, random.nextInt(-64_800, 64_801)));
  }

  private ZoneId zone() {
    return random.nextInt(4) == 0 ? offset() : ZoneId.of(pick(ZONES));
  }
}
