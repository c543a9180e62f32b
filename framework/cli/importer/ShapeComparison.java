import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Tells whether a type in an existing file stands for the one in Java. Good for one question. */
final class ShapeComparison {
  enum Mode {
    /** The file's type can carry Java's. */
    COMPATIBLE,
    /** The same, and a primitive may stand for its box, or the reverse. */
    IGNORING_BOXES,
    /** The file's type was made for Java's, and for no other. */
    SAME
  }

  private final ProtoFile file;
  private final Mode mode;
  /** Pairs of messages that are being compared, or have been. */
  private final Set<List<Object>> visited = new HashSet<>();

  ShapeComparison(ProtoFile file, Mode mode) {
    this.file = file;
    this.mode = mode;
  }

  boolean agree(List<Shape> java, List<Shape> proto) {
    if (java.size() != proto.size()) return false;
    for (int i = 0; i < java.size(); i++) {
      if (!agree(java.get(i), proto.get(i))) return false;
    }
    return true;
  }

  boolean agree(Shape java, Shape proto) {
    if (proto.erased.equals(Shape.UNKNOWN)) return true;
    if (proto.isDynamic && mode != Mode.SAME && proto.erased.equals("Object")) return true;
    boolean sameClass =
        mode == Mode.COMPATIBLE
            ? java.erased.equals(proto.erased)
            : Shape.boxed(java.erased).equals(Shape.boxed(proto.erased));
    if (!sameClass) return false;
    if (java.isDynamic || proto.isDynamic) return true;
    if (java.definition == null || proto.node == null) return agree(java.parts, proto.parts);

    Definition.Kind kind = java.definition.kind;
    String form = proto.node.form();
    if (kind == Definition.Kind.OBJECT && form.equals("SUBCLASSES")) {
      // Format 1 made a oneof of a concrete class and its subclasses.
      return proto.node.members().stream()
          .filter(member -> java.erased.equals(file.javaName(member, proto.node)))
          .allMatch(member -> hasSameArguments(java.definition, file.resolve(member.type, member)));
    }
    return form.equals(kind.name()) && hasSameArguments(java.definition, proto.node);
  }

  /** Tells `PageOfOrder` from `PageOfItem`, by the fields that depend on a type argument. */
  boolean hasSameArguments(Definition definition, ProtoNode message) {
    boolean isGeneric = definition.type.raw.getTypeParameters().length > 0;
    if (!isGeneric || !visited.add(List.of(definition, message))) return true;
    ShapeReader shapes = new ShapeReader(file);
    boolean isOneof = message.form().equals("SUBCLASSES");
    int compared = 0;
    for (ProtoNode member : message.members()) {
      String name = file.javaName(member, message);
      for (Field field : definition.fields) {
        if (!field.javaName.equals(name) || !(field.usesTypeVariable || isOneof)) continue;
        if (!agree(Shape.of(field), shapes.of(member))) return false;
        compared++;
      }
    }
    return compared > 0 || !isOneof;
  }
}
