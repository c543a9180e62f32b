import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;

/** Works out the Java types of an existing file's fields, by the rules of protocol/java/. */
final class ShapeReader {
  private static final String OPTIONAL = "java.util.Optional";
  private static final String WELL_KNOWN = "google.protobuf.";
  /** Ends a VALUE message that holds itself. */
  private static final int MAX_DEPTH = 32;

  private static final Map<String, String> SCALARS =
      Map.of(
          "bool", "boolean", "bytes", "byte[]", "double", "double", "float", "float",
          "int32", "int", "sfixed32", "int", "sint32", "int", "string", "String");
  private static final Map<String, String> WELL_KNOWN_CLASSES =
      Map.ofEntries(
          Map.entry("BoolValue", "Boolean"), Map.entry("BytesValue", "byte[]"),
          Map.entry("DoubleValue", "Double"), Map.entry("Duration", "Duration"),
          Map.entry("FloatValue", "Float"), Map.entry("Int32Value", "Integer"),
          Map.entry("Int64Value", "Long"), Map.entry("ListValue", "List"),
          Map.entry("StringValue", "String"), Map.entry("Struct", "Map"),
          Map.entry("Timestamp", "Instant"), Map.entry("UInt32Value", "Long"),
          Map.entry("UInt64Value", "Long"), Map.entry("Value", "Object"));

  private final ProtoFile file;
  private int depth;

  ShapeReader(ProtoFile file) {
    this.file = file;
  }

  Shape of(ProtoNode field) {
    String declared = field.option("java_type", null);
    boolean isMap = field.keyType != null;
    if (!isMap && !field.label.equals("repeated")) {
      boolean boxed = !field.label.isEmpty() || field.parent.kind == ProtoNode.Kind.ONEOF;
      return element(field.type, field, declared, boxed);
    }
    ProtoNode message = file.resolve(field.type, field);
    boolean hasEntries = message != null && message.form().equals("ENTRY");
    String usual = isMap || hasEntries ? "Map" : "List";
    Shape shape = new Shape(declared == null ? usual : erase(declared));
    if (hasEntries) {
      shape.parts.addAll(fieldsOf(message));
      return shape;
    }
    List<String> arguments = declared == null ? List.of() : arguments(declared.trim());
    List<String> types = isMap ? List.of(field.keyType, field.type) : List.of(field.type);
    for (int i = 0; i < types.size(); i++) {
      String argument = i < arguments.size() ? arguments.get(i) : null;
      shape.parts.add(element(types.get(i), field, argument, true));
    }
    return shape;
  }

  /** The parameters that a request stands for, or the result of a response unless that is void. */
  List<Shape> signature(String type, ProtoNode rpc) {
    ProtoNode message = file.resolve(type, rpc);
    if (message == null && type.endsWith(WELL_KNOWN + "Empty")) return List.of();
    if (message != null && message.form().matches("ARGUMENTS|VALUE")) return fieldsOf(message);
    return List.of(element(type, rpc, null, true));
  }

  /** The classes that a call names. A parameter's java_type may be a supertype of what it holds. */
  List<String> parameterClasses(ProtoNode rpc) {
    List<String> classes = new ArrayList<>();
    signature(rpc.type, rpc).forEach(shape -> classes.add(shape.erased));
    ProtoNode request = file.resolve(rpc.type, rpc);
    if (request == null || !request.form().equals("ARGUMENTS")) return classes;
    List<ProtoNode> fields = byNumber(request);
    for (int i = 0; i < fields.size(); i++) {
      classes.set(i, erase(fields.get(i).option("java_type", classes.get(i))));
    }
    return classes;
  }

  private List<Shape> fieldsOf(ProtoNode message) {
    List<Shape> shapes = new ArrayList<>();
    depth++;
    for (ProtoNode field : byNumber(message)) {
      shapes.add(depth > MAX_DEPTH ? new Shape(Shape.UNKNOWN) : of(field));
    }
    depth--;
    return shapes;
  }

  private static List<ProtoNode> byNumber(ProtoNode message) {
    List<ProtoNode> fields = message.members();
    fields.sort(Comparator.comparing(field -> field.number));
    return fields;
  }

  private Shape element(String type, ProtoNode user, String declared, boolean boxed) {
    String erased = declared == null ? null : erase(declared);
    String scalar =
        type.matches("[us]?int64|uint32|s?fixed64|fixed32") ? "long" : SCALARS.get(type);
    if (scalar != null) {
      return new Shape(erased != null ? erased : boxed ? Shape.boxed(scalar) : scalar);
    }
    ProtoNode node = file.resolve(type, user);
    if (node == null) return imported(type.replaceFirst("^\\.", ""), erased);
    if (node.form().equals("VALUE")) {
      List<Shape> content = fieldsOf(node);
      if (content.size() != 1) return new Shape(Shape.UNKNOWN);
      if (!OPTIONAL.equals(erased)) return content.get(0);
      Shape optional = new Shape(OPTIONAL);
      optional.parts.addAll(content);
      return optional;
    }
    Shape shape = new Shape(file.javaClass(node));
    shape.node = node;
    return shape;
  }

  private static Shape imported(String type, String erased) {
    String usual = type.equals(JdkTypes.JAVA_VALUE) ? "Object" : null;
    if (type.startsWith(WELL_KNOWN)) usual = WELL_KNOWN_CLASSES.get(type.replace(WELL_KNOWN, ""));
    if (usual == null) return new Shape(Shape.UNKNOWN);
    Shape shape = new Shape(erased != null ? erased : usual);
    shape.isDynamic = usual.matches("Object|List|Map");
    return shape;
  }

  private static String erase(String declared) {
    return JdkTypes.shorten(declared.replaceAll("<.*>|^\\s*enum\\s|\\s", ""));
  }

  /** An array's element, or what is between the outermost angle brackets. */
  private static List<String> arguments(String declared) {
    if (declared.endsWith("]") && declared.contains("[")) {
      return List.of(declared.substring(0, declared.lastIndexOf('[')));
    }
    List<String> arguments = new ArrayList<>();
    int start = declared.indexOf('<') + 1;
    int open = 0;
    for (int at = 0; at < declared.length(); at++) {
      char letter = declared.charAt(at);
      if (open == 1 && (letter == ',' || letter == '>')) {
        arguments.add(declared.substring(start, at));
        start = at + 1;
      }
      if (letter == '<') open++;
      if (letter == '>') open--;
    }
    return arguments;
  }
}
