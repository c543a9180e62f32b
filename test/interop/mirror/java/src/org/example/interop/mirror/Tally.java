package org.example.interop.mirror;

import java.util.ArrayList;
import java.util.List;

/** Counts cases, and answers "same N carried M", or "differs: " and the first differences. */
final class Tally {
  private static final int MAX_SHOWN = 10;

  private final List<String> differences = new ArrayList<>();
  private int cases;
  private int carried;

  void count(boolean carriedByJava) {
    cases++;
    carried += carriedByJava ? 1 : 0;
  }

  /** `difference` has the Java provider's outcome on its left. */
  void add(String name, Difference difference) {
    differences.add("[" + name + "] at " + difference.path + ": Java " + difference.left.summary()
        + " but ours " + difference.right.summary());
  }

  String answer() {
    if (carried == 0) {
      return "failed: the Java provider carried none of " + cases;
    }
    if (differences.isEmpty()) {
      return "same " + cases + " carried " + carried;
    }
    List<String> shown = differences.subList(0, Math.min(MAX_SHOWN, differences.size()));
    return "differs: " + differences.size() + " of " + cases + " | " + String.join(" | ", shown);
  }
}
