import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** A message or an enum of the file being written. */
final class Definition {
  /** In the order in which they get their pick of names. */
  enum Kind {
    ENUM(null),
    OBJECT(null),
    SUBCLASSES("SUBCLASSES"),
    WRAPPER("VALUE"),
    OPTIONAL("VALUE"),
    ENTRY("ENTRY"),
    REQUEST("ARGUMENTS"),
    RESPONSE("VALUE");

    /** The java_form option, or null. */
    final String form;

    Kind(String form) {
      this.form = form;
    }
  }

  static final class Constant {
    String javaName;
    int ordinal;
    String name; // set by the Namer
  }

  final Kind kind;
  /** Null for a request or a response. */
  final JavaType type;

  final List<Field> fields = new ArrayList<>();
  final List<Constant> constants = new ArrayList<>();
  /** The messages of its subclasses, if a field has its class as the declared type. */
  final List<Definition> subclasses = new ArrayList<>();

  /** The class that an object extends, or null for Object. */
  String superclass;
  /** The message of the nearest superclass that has one, or null. */
  Definition parent;

  // What it has in the file that is being added to.
  final Set<String> namesInUse = new HashSet<>();
  int lastNumberInUse;

  // Set by the Namer, unless that file has it.
  String name;
  String nullConstant;

  Definition(Kind kind, JavaType type) {
    this.kind = kind;
    this.type = type;
  }

  /** Its name without those of the messages that a user has nested it in. */
  String simpleName() {
    return name.substring(name.lastIndexOf('.') + 1);
  }

  /** The messages that no field need lead to, but that an object of this class can be cast to. */
  List<Definition> relatives() {
    List<Definition> relatives = new ArrayList<>(subclasses);
    if (parent != null) relatives.add(parent);
    return relatives;
  }

  /** Whether it takes the name of its class as it is. */
  boolean isPlainClass() {
    return (kind == Kind.ENUM || kind == Kind.OBJECT) && type.arguments.isEmpty();
  }

  boolean standsForClass() {
    return kind == Kind.ENUM || kind == Kind.OBJECT || kind == Kind.SUBCLASSES;
  }
}
