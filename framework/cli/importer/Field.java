/** A field of a message. */
final class Field {
  /** The Java type that it stands for. */
  JavaType type;
  // The classes of its elements and keys, if it is repeated or a map.
  Class<?> elementClass;
  Class<?> keyClass;
  /** Whether the Java field's declared type has a type variable in it. */
  boolean usesTypeVariable;

  /** The Java field or parameter, or the class in a oneof; null if its name is fixed. */
  String javaName;
  /** Set by the Namer, unless it is fixed. */
  String name;
  /** "", "optional" or "repeated". */
  String label = "";
  /** The proto type of a map's keys, or null. */
  String keyType;
  /** A scalar or well-known type, or null if {@link #definition} is the type. */
  String protoType;

  Definition definition;
  /** The declared type, as a java_type option spells it. */
  String javaType;
  /** Whether the library would assume another type than {@link #javaType}. */
  boolean needsJavaType;

  // The options of these names, or null.
  String javaDefault;
  String javaProperty;

  boolean isSingular() {
    return keyType == null && !label.equals("repeated");
  }

  /** Whether it, or each of its elements, is a number, a bool, a string or bytes. */
  boolean isScalar() {
    return protoType != null && !protoType.contains(".");
  }

  Field named(String fixedName) {
    name = fixedName;
    return this;
  }
}
