package org.example.interop.mirror;

import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;

/**
 * The nearest place where two descriptions part. They are compared by bisimulation: no walk from
 * the root may tell them apart, so a shared object equals copies of it.
 */
final class Difference {
  final String path;
  final Node left;
  final Node right;

  private Difference(String path, Node left, Node right) {
    this.path = path;
    this.left = left;
    this.right = right;
  }

  static Optional<Difference> between(Node left, Node right) {
    Set<List<Node>> visited = new HashSet<>();
    Queue<Difference> candidates = new ArrayDeque<>(List.of(new Difference("$", left, right)));
    while (!candidates.isEmpty()) {
      Difference at = candidates.remove();
      if (!visited.add(List.of(at.left, at.right))) {
        continue;
      }
      if (!at.left.label.equals(at.right.label)
          || !at.left.parts.keySet().equals(at.right.parts.keySet())) {
        return Optional.of(at);
      }
      at.left.parts.forEach((name, part) ->
          candidates.add(new Difference(at.path + "." + name, part, at.right.parts.get(name))));
    }
    return Optional.empty();
  }
}
