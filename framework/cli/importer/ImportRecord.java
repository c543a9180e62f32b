import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.zip.CRC32;

/**
 * What Java had at the last import, kept in a comment. It tells what the user dropped from what is
 * new in Java, and a type that the user changed from one that Java did.
 *
 * <p>An entry is the words `KEY NAME NUMBER MEMBER[=HASH]... ;`, so a formatter may rewrap it.
 */
final class ImportRecord {
  static final class Entry {
    /** The name that the importer gave it or found it under. */
    String name;
    /** The highest number that it had when the importer last added to it. */
    int lastNumber;

    final Map<String, String> hashByMember = new TreeMap<>();
  }

  /** In place of a hash: Java changed the type, and the user has been told to follow. */
  static final String RETYPED = "retyped";

  private static final String EXPLANATION =
      "// What Java had at the last import, so that what you drop from this file stays dropped.";

  private static final int VERSION = 1;
  private static final int COLUMNS = 100;
  private static final Pattern BLOCK =
      Pattern.compile("tandem import-java record (\\d+) \\{([^{}]*)(\\})?".replace(" ", "[\\s/]+"));
  private static final Pattern UNSAFE = Pattern.compile("[^\\w$.,<>\\[\\]]");

  final Map<String, Entry> entries = new TreeMap<>();

  // Where it is in the file, or -1.
  int start = -1;
  int end = -1;

  static boolean isIn(String text) {
    return BLOCK.matcher(text).find();
  }

  /** Empty if `text` has none. */
  static ImportRecord parse(String path, String text) throws IOException {
    ImportRecord record = new ImportRecord();
    Matcher block = BLOCK.matcher(text);
    if (!block.find()) return record;
    if (!block.group(1).equals("" + VERSION)) {
      throw ProtoFile.error(
          path, "its record has version " + block.group(1) + ", which needs a newer tandem");
    }
    IOException damaged =
        ProtoFile.error(path, "the record in its last comment is damaged; restore or delete it");
    if (block.group(3) == null) throw damaged;
    record.start = block.start();
    record.end = block.end();
    for (String line : block.group(2).replace("//", " ").split(";")) {
      if (line.isBlank()) continue;
      String[] words = line.trim().split("\\s+");
      if (words.length < 3 || !words[2].matches("\\d{1,9}")) throw damaged;
      Entry entry = record.add(words[0], words[1]);
      entry.lastNumber = Integer.parseInt(words[2]);
      for (int i = 3; i < words.length; i++) {
        String[] parts = words[i].split("=", 2);
        entry.hashByMember.put(parts[0], parts.length > 1 ? parts[1] : "");
      }
    }
    if (block.find()) throw damaged;
    return record;
  }

  /** The entry of `key`, which is made if there is none. */
  Entry add(String key, String name) {
    Entry entry = entries.computeIfAbsent(key, absent -> new Entry());
    if (entry.name == null) entry.name = name;
    return entry;
  }

  void addNew(Service service) {
    add(key(service), service.name).hashByMember.putAll(Fingerprints.members(service));
  }

  /** If the user dropped it and something new needs it, its numbers go on from the old ones. */
  void addNew(Definition definition) {
    Entry entry = add(key(definition), definition.name);
    entry.name = definition.name;
    entry.hashByMember.clear();
    entry.hashByMember.putAll(Fingerprints.members(definition));
    definition.lastNumberInUse = entry.lastNumber;
    entry.lastNumber += entry.hashByMember.size();
  }

  /** For a file that has no record yet. */
  List<String> lines() {
    return List.of("", EXPLANATION, "// " + this);
  }

  /** The words of the classes and interfaces that it has entries for. */
  Set<String> classes() {
    return entries.keySet().stream()
        .map(key -> key.replaceAll("^\\w+:|<.*", ""))
        .collect(Collectors.toSet());
  }

  static String key(Service service) {
    return "service:" + word(service.type.getName());
  }

  static String key(Definition definition) {
    boolean isOneof = definition.kind == Definition.Kind.SUBCLASSES;
    return (isOneof ? "any:" : "") + word(definition.type.toString().replace(" ", ""));
  }

  /** A Java name without anything that would end a word, or that an editor might recode. */
  static String word(String name) {
    return UNSAFE.matcher(name)
        .replaceAll(letter -> "%" + Integer.toHexString(letter.group().codePointAt(0)));
  }

  /** Six hexadecimal digits, or none for null. */
  static String hash(String text) {
    if (text == null) return "";
    CRC32 checksum = new CRC32();
    checksum.update(text.getBytes(StandardCharsets.UTF_8));
    return String.format("%06x", checksum.getValue() & 0xFFFFFF);
  }

  /** The comment, without the slashes of its first line. */
  @Override
  public String toString() {
    List<String> lines = new ArrayList<>(List.of("tandem import-java record " + VERSION + " {"));
    entries.forEach(
        (key, entry) -> {
          String line = key + " " + entry.name + " " + entry.lastNumber;
          for (Map.Entry<String, String> member : entry.hashByMember.entrySet()) {
            String hash = member.getValue();
            String word = member.getKey() + (hash.isEmpty() ? "" : "=" + hash);
            if ("// ".length() + line.length() + 1 + word.length() >= COLUMNS) {
              lines.add(line);
              line = " ";
            }
            line += " " + word;
          }
          lines.add(line + ";");
        });
    lines.add("}");
    return String.join("\n// ", lines);
  }
}
