import java.util.LinkedHashSet;
import java.util.Set;

/** What the user is told on standard error about a file that is written. */
final class Report {
  private final Set<String> lines = new LinkedHashSet<>();
  private boolean incomplete;

  void note(String text) {
    lines.add(text);
  }

  void removed(ProtoNode node) {
    note(node.path() + " is not in Java any more; it stays until you delete it");
  }

  /** Something in Java that the file does not stand for. */
  void problem(String text) {
    note(text);
    incomplete = true;
  }

  boolean isIncomplete() {
    return incomplete;
  }

  void print() {
    lines.forEach(Report::print);
  }

  static void print(String text) {
    System.err.println("tandem import-java: " + Identifiers.oneLine(text));
  }
}
