import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** What reflection does not show of a class: its constants and the code of its methods. */
final class ClassFile {
  /** A field or a method that an instruction refers to. */
  static final class Reference {
    String owner;
    String name;
    String descriptor;
  }

  static final class MethodInfo {
    int modifiers;
    String name;
    String descriptor;
    /** Null if it is abstract or native. */
    byte[] code;
  }

  private static final int STRING = 8;

  final int modifiers;
  /** Null for Object. */
  final String superName;

  final List<MethodInfo> methods = new ArrayList<>();

  /** Text, a number, or the indexes of other entries. */
  private final Object[] pool;

  private final int[] tags;

  /** Throws a RuntimeException too if the bytes are damaged. */
  ClassFile(byte[] bytes) throws IOException {
    DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
    in.readLong(); // the magic number and the version
    pool = new Object[in.readUnsignedShort()];
    tags = new int[pool.length];
    for (int i = 1; i < pool.length; i++) {
      tags[i] = in.readUnsignedByte();
      pool[i] = readConstant(tags[i], in);
      if (pool[i] instanceof Long || pool[i] instanceof Double) i++;
    }
    modifiers = in.readUnsignedShort();
    in.readShort(); // this class
    int parent = in.readUnsignedShort();
    superName = parent == 0 ? null : className(parent);
    in.skipBytes(2 * in.readUnsignedShort()); // interfaces
    for (int fields = in.readUnsignedShort(); fields > 0; fields--) readMember(in);
    for (int count = in.readUnsignedShort(); count > 0; count--) methods.add(readMember(in));
  }

  private static Object readConstant(int tag, DataInputStream in) throws IOException {
    switch (tag) {
      case 1:
        return in.readUTF();
      case 3:
        return in.readInt();
      case 4:
        return in.readFloat();
      case 5:
        return in.readLong();
      case 6:
        return in.readDouble();
      case 7: case STRING: case 16: case 19: case 20:
        return new int[] {in.readUnsignedShort()};
      case 9: case 10: case 11: case 12: case 17: case 18:
        return new int[] {in.readUnsignedShort(), in.readUnsignedShort()};
      case 15:
        return new int[] {in.readUnsignedByte(), in.readUnsignedShort()};
      default:
        throw new IOException("a constant has the unknown tag " + tag);
    }
  }

  private MethodInfo readMember(DataInputStream in) throws IOException {
    MethodInfo member = new MethodInfo();
    member.modifiers = in.readUnsignedShort();
    member.name = (String) pool[in.readUnsignedShort()];
    member.descriptor = (String) pool[in.readUnsignedShort()];
    for (int attributes = in.readUnsignedShort(); attributes > 0; attributes--) {
      boolean isCode = "Code".equals(pool[in.readUnsignedShort()]);
      int length = in.readInt();
      if (isCode) {
        in.readInt(); // the sizes of the stack and of the locals
        member.code = in.readNBytes(in.readInt());
        length -= 8 + member.code.length;
      }
      in.skipBytes(length);
    }
    return member;
  }

  MethodInfo method(String methodName, String descriptor) {
    for (MethodInfo method : methods) {
      if (method.name.equals(methodName) && method.descriptor.equals(descriptor)) return method;
    }
    return null;
  }

  /** Every text in the constant pool, which includes the generic signatures. */
  List<String> texts() {
    List<String> texts = new ArrayList<>();
    for (Object entry : pool) {
      if (entry instanceof String) texts.add((String) entry);
    }
    return texts;
  }

  /** The number or string that `ldc` loads, or null for any other constant. */
  Object literal(int index) {
    if (tags[index] == STRING) return pool[link(index, 0)];
    return pool[index] instanceof Number ? pool[index] : null;
  }

  String className(int index) {
    return ((String) pool[link(index, 0)]).replace('/', '.');
  }

  Reference reference(int index) {
    Reference reference = new Reference();
    reference.owner = className(link(index, 0));
    reference.name = (String) pool[link(link(index, 1), 0)];
    reference.descriptor = (String) pool[link(link(index, 1), 1)];
    return reference;
  }

  private int link(int index, int which) {
    return ((int[]) pool[index])[which];
  }
}
