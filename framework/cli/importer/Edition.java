import java.io.IOException;
import java.util.List;

/**
 * How a file in an edition says what proto3 says with labels. The rest of the importer thinks in
 * proto3, where a scalar has presence if it is `optional`.
 */
final class Edition {
  static final List<String> KNOWN = List.of("2023", "2024");

  private static final String PRESENCE = "features.field_presence";
  private static final String NAMING = "features.enforce_naming_style";
  private static final String SCALAR = "bool|bytes|double|float|string|([us]?int|s?fixed)(32|64)";

  /** What edition 2024 allows as names. An underscore must have a letter after it. */
  static final String TITLE_CASE = "[A-Z][A-Za-z0-9]*";

  static final String LOWER_CASE = "[a-z][a-z0-9]*(_[a-z][a-z0-9]*)*";
  static final String UPPER_CASE = "[A-Z][A-Z0-9]*(_[A-Z][A-Z0-9]*)*";

  private final String presence;
  private final boolean checksNames;

  private Edition(ProtoNode root, String name) {
    presence = feature(root, PRESENCE, "EXPLICIT");
    checksNames = !name.equals("2023") && !feature(root, NAMING, "").equals("STYLE_LEGACY");
  }

  /** Null for proto3. Gives each field the label that it would have there. */
  static Edition of(String path, ProtoNode root) throws IOException {
    String name = root.all(ProtoNode.Kind.SYNTAX).get(0).name;
    if (!KNOWN.contains(name)) return null;
    Edition edition = new Edition(root, name);
    edition.label(path, root);
    return edition;
  }

  private void label(String path, ProtoNode node) throws IOException {
    if (feature(node, "features", null) != null) {
      throw ProtoFile.error(
          path, "it has `features = {...}`; write each as `features.NAME = VALUE`");
    }
    boolean isPlain =
        node.kind == ProtoNode.Kind.FIELD && node.parent.kind != ProtoNode.Kind.ONEOF
            && node.label.isEmpty() && node.keyType == null && node.type.matches(SCALAR);
    if (isPlain && !feature(node, PRESENCE, presence).equals("IMPLICIT")) node.label = "optional";
    for (ProtoNode child : node.children) label(path, child);
  }

  private static String feature(ProtoNode node, String name, String otherwise) {
    for (ProtoNode option : node.all(ProtoNode.Kind.OPTION)) {
      if (option.name.equals(name)) return option.value;
    }
    return otherwise;
  }

  /** The option that stands for a new field's label, unless the file's default does. */
  List<String> presenceOf(Field field) {
    if (!field.isSingular() || !field.isScalar()) return List.of();
    String wanted = field.label.equals("optional") ? "EXPLICIT" : "IMPLICIT";
    return wanted.equals(presence) ? List.of() : List.of(PRESENCE + " = " + wanted);
  }

  /** The option that lets a new declaration have this name, if it needs one. */
  List<String> allow(String name, String style) {
    return checksNames && !name.matches(style) ? List.of(NAMING + " = STYLE_LEGACY") : List.of();
  }
}
