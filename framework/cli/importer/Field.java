/** A field of a message. */
final class Field {
  /** The Java field or parameter, or null where the message has one fixed field. */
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

  Field named(String fixedName) {
    name = fixedName;
    return this;
  }
}
