import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/** What the library, in protocol/java/, knows of the JDK's classes. */
final class JdkTypes {
  static final String TIMESTAMP = "google.protobuf.Timestamp";
  static final String DURATION = "google.protobuf.Duration";
  static final String JAVA_VALUE = "tandem.JavaValue";

  private static final Map<String, String> PROTO_TYPES = new HashMap<>();
  private static final Map<String, String> DEFAULTS = new HashMap<>();

  static {
    add("bool", "boolean Boolean", "");
    add("int32", "int Integer", "byte Byte short Short");
    add("int64", "long Long", "");
    add("float", "float Float", "");
    add("double", "double Double", "");
    add("bytes", "byte[]", "");
    add("string", "String",
        "char Character char[] BigDecimal BigInteger UUID LocalDate LocalDateTime LocalTime"
            + " MonthDay OffsetDateTime OffsetTime Period Year YearMonth ZoneId ZoneOffset"
            + " ZonedDateTime java.net.URI java.util.Currency java.util.Locale");
    add(TIMESTAMP, "Instant",
        "Date java.sql.Date java.sql.Time java.sql.Timestamp java.util.Calendar"
            + " java.util.GregorianCalendar");
    add(DURATION, "Duration", "");
    add(JAVA_VALUE, "Object", "");
  }

  private static final Set<String> SHORTENED_PACKAGES =
      Set.of("java.lang", "java.math", "java.time", "java.util");

  private static final Set<String> SHORTENED_CONTAINERS =
      Identifiers.words(
          "ArrayDeque ArrayList Collection Deque HashMap HashSet Iterable LinkedHashMap"
              + " LinkedHashSet LinkedList List Map NavigableMap NavigableSet Queue Set SortedMap"
              + " SortedSet TreeMap TreeSet");

  private static void add(String protoType, String defaults, String others) {
    for (String name : Identifiers.words(defaults)) DEFAULTS.put(name, protoType);
    for (String name : Identifiers.words(defaults + " " + others)) PROTO_TYPES.put(name, protoType);
  }

  static boolean isJdk(Class<?> type) {
    return !(type.getClassLoader() instanceof JarLoader);
  }

  /** The scalar or well-known type that holds `type`, or null. */
  static String protoType(Class<?> type) {
    return isJdk(type) ? PROTO_TYPES.get(spell(type)) : null;
  }

  /** Whether its proto type stands for `type` without a java_type option. */
  static boolean isDefault(Class<?> type) {
    return DEFAULTS.containsKey(spell(type));
  }

  static boolean isMap(Class<?> type) {
    return Map.class.isAssignableFrom(type);
  }

  static boolean isCollection(Class<?> type) {
    return type == Iterable.class || Collection.class.isAssignableFrom(type);
  }

  static boolean isContainer(Class<?> type) {
    return isMap(type) || isCollection(type) || (type.isArray() && protoType(type) == null);
  }

  static boolean isThrowable(Class<?> type) {
    return Throwable.class.isAssignableFrom(type);
  }

  /** The name of `type` in a java_type option. */
  static String spell(Class<?> type) {
    if (type.isArray()) return spell(type.getComponentType()) + "[]";
    return shorten(type.getName());
  }

  /** The name of a class or an array, without its package if the library needs none. */
  static String shorten(String name) {
    int dot = name.lastIndexOf('.');
    if (dot < 0 || !SHORTENED_PACKAGES.contains(name.substring(0, dot))) return name;
    String simple = name.substring(dot + 1).replace("[]", "");
    boolean known = PROTO_TYPES.containsKey(simple) || SHORTENED_CONTAINERS.contains(simple);
    return known ? name.substring(dot + 1) : name;
  }
}
