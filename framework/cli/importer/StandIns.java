import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.lang.reflect.Modifier;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Makes the empty interfaces that stand in for classes which cannot be loaded. */
final class StandIns {
  private static final String GUAVA = "com\\.google\\.common\\.collect\\.Immutable";

  /** Reflection refuses `Box<String>` unless Box has one type parameter. */
  private final Map<String, Integer> typeParameterCounts = new HashMap<>();

  /** Learns how many type arguments each class is given in `file`. */
  void learnFrom(ClassFile file) {
    for (String text : file.texts()) {
      if (text.contains(">;")) learnFrom(text);
    }
  }

  private void learnFrom(String signature) {
    // For each open `<`, the class before it and the number of arguments so far.
    Deque<String> names = new ArrayDeque<>();
    Deque<Integer> counts = new ArrayDeque<>();
    String closed = "";
    int start = 0;
    for (int at = 0; at < signature.length(); at++) {
      char letter = signature.charAt(at);
      if ("<>;*:()".indexOf(letter) < 0) continue;
      if (letter == '<') {
        String name = signature.substring(start, at);
        boolean isInner = name.startsWith(".");
        names.push(isInner ? closed + name.replace('.', '$') : name.replaceFirst("^[^L]*L", ""));
        counts.push(0);
      } else if (letter == '>' && !names.isEmpty()) {
        closed = names.pop();
        int count = counts.pop() + primitiveArrays(signature.substring(start, at));
        typeParameterCounts.putIfAbsent(closed.replace('/', '.'), count);
      }
      if (!counts.isEmpty() && (letter == ';' || letter == '*')) {
        counts.push(counts.pop() + 1 + primitiveArrays(signature.substring(start, at)));
      } else if (letter == '<' && counts.size() > 1) {
        counts.pop();
        counts.push(counts.pop() + primitiveArrays(signature.substring(start, at)));
        counts.push(0);
      }
      start = at + 1;
    }
  }

  /** An argument such as `[I` has no mark at its end. */
  private static int primitiveArrays(String text) {
    return text.split("\\[[BCDFIJSZ]", -1).length - 1;
  }

  /** The JDK interface of one of Guava's collections, which need no jar; or else null. */
  static String guavaInterface(String name) {
    if (name.matches(GUAVA + "(List|Set|SortedSet|Collection)")) return "java/util/Collection";
    return name.matches(GUAVA + "(Map|SortedMap|BiMap)") ? "java/util/Map" : null;
  }

  byte[] classFile(String name) throws IOException {
    String parent = guavaInterface(name);
    int count = typeParameterCounts.getOrDefault(name, 0);
    if (parent != null) count = parent.endsWith("Map") ? 2 : 1;
    StringBuilder parameters = new StringBuilder();
    StringBuilder arguments = new StringBuilder();
    for (int i = 0; i < count; i++) {
      parameters.append("P" + i + ":Ljava/lang/Object;");
      arguments.append("TP" + i + ";");
    }
    String signature = (count == 0 ? "" : "<" + parameters + ">") + "Ljava/lang/Object;";
    if (parent != null) signature += "L" + parent + "<" + arguments + ">;";

    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(bytes);
    out.writeInt(0xCAFEBABE);
    out.writeInt(52); // the format of Java 8
    out.writeShort(9); // eight constants follow: three names, each with its class, and two texts
    int constant = 1;
    String object = "java/lang/Object";
    for (String type : List.of(name.replace('.', '/'), object, parent == null ? object : parent)) {
      out.writeByte(1);
      out.writeUTF(type);
      out.writeByte(7);
      out.writeShort(constant);
      constant += 2;
    }
    for (String text : List.of("Signature", signature)) {
      out.writeByte(1);
      out.writeUTF(text);
    }
    out.writeShort(Modifier.PUBLIC | Modifier.INTERFACE | Modifier.ABSTRACT);
    out.writeShort(2); // this class
    out.writeShort(4); // its superclass
    out.writeShort(parent == null ? 0 : 1);
    if (parent != null) out.writeShort(6);
    out.writeInt(0); // no fields or methods
    out.writeShort(1); // one attribute: its name, its length and the signature
    out.writeShort(7);
    out.writeInt(2);
    out.writeShort(8);
    return bytes.toByteArray();
  }
}
