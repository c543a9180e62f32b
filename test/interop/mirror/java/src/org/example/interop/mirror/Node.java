package org.example.interop.mirror;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.StringJoiner;

/** Part of a value's description: a label and named parts, in a graph that may have cycles. */
final class Node {
  private static final int MAX_SUMMARY_LENGTH = 500;

  String label;
  final Map<String, Node> parts = new LinkedHashMap<>();

  Node(String label) {
    this.label = label;
  }

  Node add(String name, Node part) {
    parts.put(name, part);
    return this;
  }

  /** The text of the first levels, without null fields. */
  String render(int depth) {
    if (parts.isEmpty() || depth == 0) {
      return label;
    }
    StringJoiner text = new StringJoiner(", ", label + " {", "}");
    parts.forEach((name, part) -> {
      if (!part.label.equals("null") || name.matches("[0-9]+|key|value")) {
        text.add(name + "=" + part.render(depth - 1));
      }
    });
    return text.toString();
  }

  String summary() {
    String text = render(2).replace("java.lang.", "").replace("com.example.mirror.", "");
    return text.length() > MAX_SUMMARY_LENGTH ? text.substring(0, MAX_SUMMARY_LENGTH) + ".." : text;
  }
}
