package absent;

import java.io.Serializable;

public class Absent implements Serializable {
  public interface Parent {
    void inherited();
  }

  public interface Marker<T> {}

  public static class Pair<A, B> {}

  public static class Box<T> implements Serializable {}

  public static class Trouble extends Exception {}
}
