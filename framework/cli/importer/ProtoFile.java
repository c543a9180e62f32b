import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A file that an earlier import wrote, and what its declarations are called in Java. */
final class ProtoFile {
  private static final Pattern TITLE =
      Pattern.compile(
          "(?m)^[^\\w\"\\n]*[/*] *(" + ProtoWriter.TITLE + "(\\d{1,9})(, from \\S+)?)[ */]*$");
  private static final Pattern OMISSION =
      Pattern.compile(
          "// Left out ((?:field \\S+|class \\S+ as a .+?|method .+?\\)|the methods of \\S+): )"
              + "[^\\r\\n]*");
  private static final String FORMAT_1_ADVICE =
      "Keep and edit this file: another import may number the fields differently.";

  final String path;
  /** One character for each byte. */
  final String text;

  final ProtoNode root;
  /** Null for proto3. */
  final Edition edition;

  final TextEditor editor;
  final ImportRecord record;
  final String protoPackage;
  final String javaPackage;
  /** Messages and enums by their full names, which start with a dot. */
  final Map<String, ProtoNode> types = new LinkedHashMap<>();

  private ProtoFile(String path, String text) throws IOException {
    this.path = path;
    this.text = text;
    root = ProtoParser.parse(path, text);
    if (root.all(ProtoNode.Kind.SYNTAX).isEmpty()) throw error(path, "the syntax is not proto3");
    edition = Edition.of(path, root);
    editor = new TextEditor(text);
    record = ImportRecord.parse(path, text);
    List<ProtoNode> packages = root.all(ProtoNode.Kind.PACKAGE);
    protoPackage = packages.isEmpty() ? "" : packages.get(0).name;
    javaPackage =
        root.all(ProtoNode.Kind.OPTION).stream()
            .filter(option -> option.name.equals("java_package"))
            .map(option -> option.value)
            .findFirst()
            .orElse(protoPackage);
    index(root);
  }

  /** Null if the importer did not write it. */
  static ProtoFile read(String path) throws IOException {
    String text;
    try {
      text = Files.readString(Path.of(path), StandardCharsets.ISO_8859_1);
    } catch (IOException e) {
      throw new IOException("cannot read \"" + path + "\": " + e, e);
    }
    Matcher title = TITLE.matcher(text);
    if (title.find()) {
      if (Integer.parseInt(title.group(2)) > ProtoWriter.FORMAT) {
        throw error(path, "it has format " + title.group(2) + ", which needs a newer tandem");
      }
    } else if (!ImportRecord.isIn(text)) {
      if (!text.contains("\0") || !text.replace("\0", "").contains(ProtoWriter.TITLE)) return null;
      throw error(path, "it is in UTF-16; save it as UTF-8");
    }
    return new ProtoFile(path, text);
  }

  static IOException error(String path, String problem) {
    return new IOException("cannot add to \"" + path + "\": " + problem);
  }

  /** Makes the comments at its top those of the current format. */
  void updateTitle() {
    Matcher title = TITLE.matcher(text);
    if (!title.find() || Integer.parseInt(title.group(2)) == ProtoWriter.FORMAT) return;
    editor.replace(title.start(1), title.end(1), ProtoWriter.TITLE + ProtoWriter.FORMAT);
    int advice = text.indexOf(FORMAT_1_ADVICE);
    if (advice >= 0) editor.replace(advice, advice + FORMAT_1_ADVICE.length(), ProtoWriter.ADVICE);
  }

  /** Removes the comments in `node` on what was left out, unless that is still so. */
  void removeOmissions(ProtoNode node, Collection<String> current) {
    Matcher comment = OMISSION.matcher(text).region(node.open, node.close);
    while (comment.find()) {
      String subject = comment.group(1);
      if (current.stream().noneMatch(now -> TextEditor.asBytes(now).startsWith(subject))) {
        editor.remove(comment.start(), comment.end());
      }
    }
  }

  private void index(ProtoNode scope) {
    for (ProtoNode node : scope.children) {
      if (node.kind != ProtoNode.Kind.MESSAGE && node.kind != ProtoNode.Kind.ENUM) continue;
      types.put(fullName(node), node);
      index(node);
    }
  }

  private String fullName(ProtoNode node) {
    return (protoPackage.isEmpty() ? "." : "." + protoPackage + ".") + node.path();
  }

  /** The message or enum that `name` means in `user`, or null if this file does not declare it. */
  ProtoNode resolve(String name, ProtoNode user) {
    if (name.startsWith(".")) return types.get(name);
    for (String scope = fullName(user); !scope.isEmpty(); ) {
      scope = scope.substring(0, scope.lastIndexOf('.'));
      ProtoNode found = types.get(scope + "." + name);
      if (found != null) return found;
    }
    return null;
  }

  /** The names in the package's scope. */
  Set<String> namesInUse() {
    Set<String> names = new HashSet<>();
    for (ProtoNode node : root.children) {
      if (node.open >= 0) names.add(node.name);
    }
    for (ProtoNode node : types.values()) {
      if (node.kind == ProtoNode.Kind.ENUM) node.members().forEach(value -> names.add(value.name));
    }
    return names;
  }

  String javaClass(ProtoNode type) {
    String scope = javaPackage.isEmpty() ? "" : javaPackage + ".";
    if (type.parent != root) scope = javaClass(type.parent) + "$";
    boolean isEnum = type.kind == ProtoNode.Kind.ENUM;
    return type.option(isEnum ? "java_enum" : "java_class", scope + type.name);
  }

  /** The Java field or constant, or in SUBCLASSES the class. Null if it stands for none. */
  String javaName(ProtoNode member, ProtoNode owner) {
    if (owner.form().equals("SUBCLASSES")) {
      ProtoNode message = resolve(member.type, member);
      return message == null ? null : javaClass(message);
    }
    if (member.kind == ProtoNode.Kind.FIELD) {
      String assumed = Identifiers.lowerFirst(Identifiers.pascalCase(member.name));
      return member.option("java_field", assumed);
    }
    boolean isNull = member.number == 0 && member.name.endsWith("UNSPECIFIED");
    String prefix = String.join("_?", owner.name.toUpperCase(Locale.ROOT).split(""));
    String assumed = member.name.replaceFirst("^_?" + prefix + "_(?=.)", "");
    return member.option("java_constant", isNull ? null : assumed);
  }
}
