/** Says why something has no counterpart in a .proto file, naming the class at fault. */
final class Unmappable extends Exception {
  private static final long serialVersionUID = 1;

  Unmappable(String reason) {
    super(reason);
  }
}
