import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/** Brings one message or enum of an existing file up to date with its Java class. */
final class DefinitionMerger {
  private static final int MAX_FIELD_NUMBER = (1 << 29) - 1;
  // Protobuf keeps these for itself.
  private static final int FIRST_FORBIDDEN = 19000;
  private static final int LAST_FORBIDDEN = 19999;

  private final Definition definition;
  private final ProtoNode node;
  private final ProtoFile file;
  private final ProtoWriter writer;
  private final Report report;
  private final boolean isRecorded;
  private final ImportRecord.Entry entry;
  /** The file's members by their words in the record. */
  private final Map<String, ProtoNode> present = new LinkedHashMap<>();
  /** The words of those to add. */
  private final Set<String> added = new HashSet<>();

  DefinitionMerger(
      Definition definition, ProtoNode node, ProtoFile file, ProtoWriter writer, Report report) {
    this.definition = definition;
    this.node = node;
    this.file = file;
    this.writer = writer;
    this.report = report;
    isRecorded = file.record.entries.containsKey(ImportRecord.key(definition));
    entry = file.record.add(ImportRecord.key(definition), node.path());
    for (ProtoNode member : node.members()) {
      String name = file.javaName(member, node);
      if (name != null) present.putIfAbsent(ImportRecord.word(name), member);
    }
  }

  /** Updates the members that the file has, and the record. */
  void compare() {
    Map<String, String> hashes = Fingerprints.members(definition);
    Set<String> dropped = isRecorded ? entry.hashByMember.keySet() : guessDropped(hashes.keySet());
    for (String word : hashes.keySet()) {
      boolean isReplaced = ImportRecord.RETYPED.equals(entry.hashByMember.get(word));
      if (!present.containsKey(word) && (isReplaced || !dropped.contains(word))) added.add(word);
    }
    for (Field field : definition.fields) {
      String word = ImportRecord.word(field.javaName);
      if (definition.kind == Definition.Kind.OBJECT && present.containsKey(word)) {
        hashes.put(word, compareField(field, present.get(word), word, hashes.get(word)));
      }
    }
    present.forEach(
        (word, member) -> {
          if (hashes.containsKey(word) || (isRecorded && !dropped.contains(word))) return;
          report.removed(member);
          if (isRecorded) hashes.put(word, entry.hashByMember.get(word));
        });
    entry.hashByMember.clear();
    entry.hashByMember.putAll(hashes);
    if (definition.kind == Definition.Kind.ENUM) updateOrdinals();
    if (definition.kind == Definition.Kind.OBJECT) updateSuperclass();
  }

  /** Returns the hash to record. */
  private String compareField(Field field, ProtoNode member, String word, String hash) {
    String old = entry.hashByMember.get(word);
    if (old == null || !Fingerprints.part(old, 0).equals(Fingerprints.part(hash, 0))) {
      ShapeComparison.Mode mode =
          old == null ? ShapeComparison.Mode.IGNORING_BOXES : ShapeComparison.Mode.COMPATIBLE;
      Shape existing = new ShapeReader(file).of(member);
      if (!new ShapeComparison(file, mode).agree(Shape.of(field), existing)) {
        String text = member.path() + " does not match its Java type, " + field.type;
        if (old == null) {
          report.note(text);
          return hash;
        }
        report.problem(text + "; change it, or delete it and import again");
        return ImportRecord.RETYPED;
      }
    }
    updateOptions(field, member, old);
    return hash;
  }

  /** An option follows Java unless the user has changed it. */
  private void updateOptions(Field field, ProtoNode member, String old) {
    Map<String, String> changes = new LinkedHashMap<>();
    String[] values = {field.javaDefault, field.javaProperty};
    for (int i = 0; i < values.length; i++) {
      String option = Fingerprints.FIELD_OPTIONS.get(i);
      boolean isDefault = option.equals("java_default");
      String before = old == null ? "" : Fingerprints.part(old, i + 1);
      String inFile = ImportRecord.hash(member.option(option, null));
      String now = ImportRecord.hash(values[i]);
      // Giving a default to a field of format 1 would change what leaving it unset sends.
      if (now.equals(before) || now.equals(inFile) || (isDefault && old == null)) continue;
      boolean canBeUnset = member.label.equals("optional") || !field.isScalar();
      if (inFile.equals(before) && (canBeUnset || !isDefault || values[i] == null)) {
        changes.put(option, values[i] == null ? null : writer.option(option, values[i]));
      } else {
        String value = values[i] == null ? "none" : ProtoWriter.quote(values[i]);
        report.note(member.path() + " stays as it is, but its " + option + " is now " + value);
      }
    }
    file.editor.setOptions(member, changes);
  }

  /** The ordinal of a constant that Java removed may now be another's, so it goes. */
  private void updateOrdinals() {
    Map<String, String> ordinals = new HashMap<>();
    definition.constants.forEach(c -> ordinals.put(c.javaName, "" + c.ordinal));
    for (ProtoNode member : node.members()) {
      String name = file.javaName(member, node);
      String ordinal = ordinals.get(name);
      if (name == null || member.option("java_ordinal", "").equals(ordinal)) continue;
      Map<String, String> change = new HashMap<>();
      change.put(
          "java_ordinal", ordinal == null ? null : writer.plainOption("java_ordinal", ordinal));
      file.editor.setOptions(member, change);
    }
  }

  private void updateSuperclass() {
    String wanted = definition.superclass;
    if (node.option("java_superclass", "").equals(wanted == null ? "" : wanted)) return;
    node.options("java_superclass").forEach(option -> file.editor.remove(option.start, option.end));
    if (wanted == null) return;
    file.editor.prepend(node, List.of("option " + writer.option("java_superclass", wanted) + ";"));
  }

  /**
   * Without a record, members were numbered by position: those that are missing were dropped if
   * they just fill a gap in the numbers, or if their names are reserved.
   */
  private Set<String> guessDropped(Set<String> words) {
    Set<String> dropped = new HashSet<>();
    List<String> missing = new ArrayList<>();
    String body = file.text.substring(node.open, node.close);
    int previous = 0;
    for (String word : words) {
      ProtoNode member = present.get(word);
      if (member != null) {
        if (missing.size() == member.number - previous - 1) dropped.addAll(missing);
        missing.clear();
        previous = member.number;
      } else if (!Pattern.compile("Left out .*\\b" + Pattern.quote(word) + "(:| as)")
          .matcher(body).find()) {
        missing.add(word);
        if (node.reservedNames.contains(Identifiers.snakeCase(word))) dropped.add(word);
      }
    }
    for (String word : words) {
      if (!dropped.contains(word)) continue;
      report.note(node.path() + " lacks " + word + ", which is taken as dropped");
    }
    return dropped;
  }

  /** Leaves the definition with its new members only, and tells it what they must not reuse. */
  void keepNewMembers() throws IOException {
    definition.fields.removeIf(field -> !added.contains(ImportRecord.word(field.javaName)));
    definition.constants.removeIf(c -> !added.contains(ImportRecord.word(c.javaName)));
    definition.namesInUse.addAll(node.reservedNames);
    int last = Math.max(entry.lastNumber, node.lastReserved);
    for (ProtoNode member : node.members()) {
      definition.namesInUse.add(member.name);
      last = Math.max(last, member.number);
    }
    for (ProtoNode child : node.children) {
      if (child.kind != ProtoNode.Kind.OPTION) definition.namesInUse.add(child.name);
    }
    if (isRecorded && added.isEmpty()) return;
    // Some may have been dropped from the end, and must not get each other's numbers.
    if (!isRecorded && added.size() > 1) last = Math.min(last + added.size(), MAX_FIELD_NUMBER);
    if (last < LAST_FORBIDDEN && last + added.size() >= FIRST_FORBIDDEN) last = LAST_FORBIDDEN;
    boolean fits = (long) last + added.size() <= Math.min(MAX_FIELD_NUMBER, node.reservedFrom - 1);
    if (!fits && !added.isEmpty()) {
      throw ProtoFile.error(file.path, node.path() + " has no numbers left for its new members");
    }
    definition.lastNumberInUse = last;
    entry.lastNumber = Math.min(last + added.size(), MAX_FIELD_NUMBER);
  }

  /** Once they have names. */
  void writeNewMembers() {
    List<ProtoNode> oneofs = node.all(ProtoNode.Kind.ONEOF);
    boolean inOneof = definition.kind == Definition.Kind.SUBCLASSES && !oneofs.isEmpty();
    file.editor.append(inOneof ? oneofs.get(0) : node, writer.members(definition));
    file.removeOmissions(node, List.of());
    definition.fields.forEach(field -> report.note("added " + node.path() + "." + field.name));
    definition.constants.forEach(c -> report.note("added " + node.path() + "." + c.name));
  }
}
