package absent;

import java.io.Serializable;

public class Absent implements Serializable {
  public interface Parent {
    void inherited();
  }

  public static class Box<T> implements Serializable {}

  public static class Trouble extends Exception {}
}
