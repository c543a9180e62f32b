package gaps;

import absent.Absent;
import java.io.InputStream;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;

/** What is left out, or has no message. The package `absent` is in a jar of its own. */
public interface Gaps extends Absent.Parent {
  Holder hold(Shape shape);

  void upload(OnlyForUpload details, InputStream data);

  void plain(Plain plain);

  Absent lost();

  void orphan(Orphan orphan);

  void subscribe(OnlyForSubscribe details, Listener listener);

  void filter(java.util.function.Predicate<String> test);

  List<Generated> generated();
}

interface Listener {
  void changed();
}

class OnlyForSubscribe {}

class Generated extends com.google.protobuf.GeneratedMessageV3 {}

class OnlyForUpload implements Serializable {}

class Plain {}

class Orphan extends Absent {}

abstract class Lonely implements Serializable {}

class Failure extends RuntimeException {}

class Tree extends ArrayList<Tree> {}

class Nest<T> implements Serializable {
  Nest<List<T>> deeper;
}

interface Shape {}

class Circle implements Shape, Serializable {}

class Sketch implements Shape {}

class Base implements Serializable {
  int id;
}

class Holder extends Base {
  String id;
  InputStream stream;
  Map<Circle, String> byCircle;
  java.util.Optional<String> maybe;
  EnumSet<Thread.State> states;
  Lonely lonely;
  Failure failure;
  Tree tree;
  Nest<String> nest;
  Absent absent;
  List<Absent.Box<String>> boxes;
  int kept;

  // Verifying this needs the missing class.
  static Exception fail() throws Absent.Trouble {
    throw new Absent.Trouble();
  }
}
