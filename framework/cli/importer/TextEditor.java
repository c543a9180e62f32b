import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * Collects changes to a .proto file, and leaves every other byte as it is. The text has one
 * character for each byte, so comments in any encoding survive.
 */
final class TextEditor {
  private static final class Edit {
    int start;
    int end;
    String text;
  }

  private final String text;
  private final String newline;
  private final List<Edit> edits = new ArrayList<>();

  TextEditor(String text) {
    this.text = text;
    newline = text.contains("\r\n") ? "\r\n" : "\n";
  }

  /** `unicode` with one character for each byte of its UTF-8. */
  static String asBytes(String unicode) {
    return new String(unicode.getBytes(StandardCharsets.UTF_8), StandardCharsets.ISO_8859_1);
  }

  void replace(int start, int end, String replacement) {
    replaceWithBytes(start, end, asBytes(replacement).replace("\n", newline));
  }

  private void replaceWithBytes(int start, int end, String bytes) {
    Edit edit = new Edit();
    edit.start = start;
    edit.end = end;
    edit.text = bytes;
    edits.add(edit);
  }

  /** Adds lines after `offset`, and after a comment that follows it on its line. */
  void insertAfter(int offset, String indent, List<String> lines) {
    if (lines.isEmpty()) return;
    int lineEnd = offset;
    while (lineEnd < text.length() && "\r\n".indexOf(text.charAt(lineEnd)) < 0) lineEnd++;
    boolean endsLine = text.substring(offset, lineEnd).matches("(?s)\\s*(//.*)?");
    int at = endsLine ? lineEnd : offset;
    replace(at, at, "\n" + joined(indent, lines) + (endsLine ? "" : "\n"));
  }

  /** Adds lines at the start of a node's body. */
  void prepend(ProtoNode node, List<String> lines) {
    insertAfter(node.open + 1, innerIndent(node), lines);
  }

  /** Adds lines at the end of a node's body. An rpc that has none gets one. */
  void append(ProtoNode node, List<String> lines) {
    if (lines.isEmpty()) return;
    String body = joined(innerIndent(node), lines) + "\n";
    String outer = indentAt(node.start, "");
    if (node.open < 0) {
      replace(node.end - 1, node.end, " {\n" + body + outer + "}");
    } else if (indentAt(node.close, null) != null) {
      replace(lineStart(node.close), lineStart(node.close), body);
    } else {
      replace(node.close, node.close, "\n" + body + outer);
    }
  }

  /** Sets options of a field or a constant, each name to its whole text; null removes one. */
  void setOptions(ProtoNode member, Map<String, String> changes) {
    List<String> added = new ArrayList<>();
    List<ProtoNode> removed = new ArrayList<>();
    changes.forEach(
        (name, option) -> {
          if (option != null) added.add(asBytes(option));
          removed.addAll(member.options(name));
        });
    if (removed.isEmpty()) {
      if (added.isEmpty()) return;
      boolean bare = member.open < 0;
      int at = bare ? member.end - 1 : member.children.get(member.children.size() - 1).end;
      replaceWithBytes(at, at, (bare ? " [" : ", ") + String.join(", ", added) + (bare ? "]" : ""));
    } else if (removed.size() == 1 && !added.isEmpty()) {
      replaceWithBytes(removed.get(0).start, removed.get(0).end, String.join(", ", added));
    } else {
      List<String> options = new ArrayList<>();
      for (ProtoNode option : member.children) {
        if (!removed.contains(option)) options.add(text.substring(option.start, option.end));
      }
      options.addAll(added);
      int start = member.open - (text.charAt(member.open - 1) == ' ' ? 1 : 0);
      String list = options.isEmpty() ? "" : " [" + String.join(", ", options) + "]";
      replaceWithBytes(start, member.close + 1, list);
    }
  }

  /** Removes a span, and its line if nothing else is on it. */
  void remove(int start, int end) {
    boolean alone = indentAt(start, null) != null && text.startsWith(newline, end);
    replace(alone ? lineStart(start) : start, alone ? end + newline.length() : end, "");
  }

  private String innerIndent(ProtoNode node) {
    String usual = indentAt(node.start, "") + "  ";
    return node.children.isEmpty() ? usual : indentAt(node.children.get(0).start, usual);
  }

  /** The white space before `offset` on its line, or `otherwise` if there is more than that. */
  private String indentAt(int offset, String otherwise) {
    String before = text.substring(lineStart(offset), offset);
    return before.isBlank() ? before : otherwise;
  }

  private int lineStart(int offset) {
    return text.lastIndexOf('\n', offset - 1) + 1;
  }

  private static String joined(String indent, List<String> lines) {
    return lines.stream()
        .map(line -> line.isEmpty() ? line : indent + line)
        .collect(Collectors.joining("\n"));
  }

  /** Insertions at one place keep their order. */
  byte[] result() {
    edits.sort(Comparator.<Edit>comparingInt(edit -> edit.start).thenComparing(edit -> edit.end));
    StringBuilder out = new StringBuilder();
    int copied = 0;
    for (Edit edit : edits) {
      out.append(text, copied, Math.max(copied, edit.start)).append(edit.text);
      copied = Math.max(copied, edit.end);
    }
    return out.append(text, copied, text.length()).toString().getBytes(StandardCharsets.ISO_8859_1);
  }
}
