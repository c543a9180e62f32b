import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The Java type that a field stands for, whichever way it is spelled or wrapped. It is what a field
 * of an existing file and one that the importer would write are compared by.
 */
final class Shape {
  /** The class of a field whose type is declared in another file. */
  static final String UNKNOWN = "?";

  private static final Map<String, String> BOXES =
      Map.of(
          "boolean", "Boolean", "byte", "Byte", "char", "Character", "double", "Double",
          "float", "Float", "int", "Integer", "long", "Long", "short", "Short");

  /** The class, as {@link JdkTypes#spell} has it. */
  String erased;
  /** The element, or the key and the value. */
  final List<Shape> parts = new ArrayList<>();
  /** Whether it is a JavaValue or a google.protobuf.Value. */
  boolean isDynamic;

  // The enum or the message of a class, on the importer's side or in the file; or null.
  Definition definition;
  ProtoNode node;

  Shape(String erased) {
    this.erased = erased;
  }

  static Shape of(Field field) {
    if (field.isSingular()) return element(field, field.type.raw);
    Shape shape = new Shape(JdkTypes.spell(field.type.raw));
    if (field.definition != null && field.definition.kind == Definition.Kind.ENTRY) {
      field.definition.fields.forEach(part -> shape.parts.add(of(part)));
      return shape;
    }
    if (field.keyType != null) shape.parts.add(new Shape(JdkTypes.spell(field.keyClass)));
    shape.parts.add(element(field, field.elementClass));
    return shape;
  }

  private static Shape element(Field field, Class<?> type) {
    Definition definition = field.definition;
    if (definition != null && definition.kind == Definition.Kind.WRAPPER) {
      return of(definition.fields.get(0));
    }
    Shape shape = new Shape(JdkTypes.spell(type));
    if (type == Optional.class) {
      shape.parts.add(of(definition.fields.get(0)));
    } else {
      shape.definition = definition;
      shape.isDynamic = JdkTypes.JAVA_VALUE.equals(field.protoType);
    }
    return shape;
  }

  static String boxed(String erased) {
    return BOXES.getOrDefault(erased, erased);
  }

  /** Changes when the mapping of the type has to. */
  @Override
  public String toString() {
    return erased + (definition == null ? "" : " " + definition.kind) + parts;
  }
}
