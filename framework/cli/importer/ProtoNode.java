import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** A declaration in an existing .proto file, with its place in the text. */
final class ProtoNode {
  enum Kind {
    FILE,
    SYNTAX,
    PACKAGE,
    IMPORT,
    OPTION,
    SERVICE,
    RPC,
    MESSAGE,
    ONEOF,
    FIELD,
    ENUM,
    CONSTANT
  }

  final Kind kind;
  final ProtoNode parent;
  /** Its options too, even those in brackets. */
  final List<ProtoNode> children = new ArrayList<>();

  /** An option's has no parentheses, and no leading dot. */
  String name = "";
  /** An option's value, without quotes and escapes. */
  String value;

  // A field, a constant or an rpc, whose `type` is its request.
  int number;
  /** In an edition too, a field's is as in proto3. An import's may be "option". */
  String label = "";

  String keyType;
  String type;
  String responseType;
  boolean streamsRequests;
  boolean streamsResponses;

  // A message or an enum.
  final List<String> reservedNames = new ArrayList<>();
  /** The highest number that is reserved, apart from a range that ends in `max`. */
  int lastReserved;
  /** Where such a range starts. */
  int reservedFrom = Integer.MAX_VALUE;

  // Offsets: of its first character and past its last, and of its braces or brackets, or -1.
  int start;
  int end;
  int open = -1;
  int close = -1;

  ProtoNode(Kind kind, ProtoNode parent, int start) {
    this.kind = kind;
    this.parent = parent;
    this.start = start;
    if (parent != null) parent.children.add(this);
  }

  List<ProtoNode> all(Kind wanted) {
    return children.stream().filter(child -> child.kind == wanted).collect(Collectors.toList());
  }

  /** An enum's constants, or a message's fields with those of its oneofs. */
  List<ProtoNode> members() {
    List<ProtoNode> members = new ArrayList<>();
    for (ProtoNode child : children) {
      if (child.kind == Kind.FIELD || child.kind == Kind.CONSTANT) members.add(child);
      if (child.kind == Kind.ONEOF) members.addAll(child.members());
    }
    return members;
  }

  /** Its options of this name in tandem/options.proto. */
  List<ProtoNode> options(String option) {
    List<ProtoNode> options = all(Kind.OPTION);
    options.removeIf(node -> !node.name.equals("tandem." + option));
    return options;
  }

  String option(String option, String otherwise) {
    List<ProtoNode> options = options(option);
    return options.isEmpty() ? otherwise : options.get(0).value;
  }

  /** "ENUM", or a message's java_form. */
  String form() {
    return kind == Kind.ENUM ? "ENUM" : option("java_form", "OBJECT");
  }

  /** Its name within the package. */
  String path() {
    if (parent.kind == Kind.FILE) return name;
    return (parent.kind == Kind.ONEOF ? parent.parent : parent).path() + "." + name;
  }
}
