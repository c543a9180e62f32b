import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A message or an enum of the file being written. */
final class Definition {
  /** In the order in which they get their pick of names. */
  enum Kind {
    ENUM(null),
    OBJECT(null),
    SUBCLASSES("SUBCLASSES"),
    WRAPPER("VALUE"),
    REQUEST("ARGUMENTS"),
    RESPONSE("VALUE");

    /** The java_form option, or null. */
    final String form;

    Kind(String form) {
      this.form = form;
    }
  }

  final Kind kind;
  /** Null for a request or a response. */
  final JavaType type;

  final List<Field> fields = new ArrayList<>();
  /** An enum's Java constants, each with the name that the Namer gives it. */
  final Map<String, String> constants = new LinkedHashMap<>();
  /** What was left out, and why. */
  final List<String> omissions = new ArrayList<>();

  // Set by the Namer.
  String name;
  String nullConstant;

  Definition(Kind kind, JavaType type) {
    this.kind = kind;
    this.type = type;
  }

  boolean standsForClass() {
    return kind == Kind.ENUM || kind == Kind.OBJECT || kind == Kind.SUBCLASSES;
  }
}
