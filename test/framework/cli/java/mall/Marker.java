package mall;

public interface Marker {
  @interface Tag {
    String value();
  }
}

interface Internal {
  void reset();
}
