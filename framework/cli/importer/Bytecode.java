import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/** A method's instructions: where each starts, and which of them may not run exactly once. */
final class Bytecode {
  static final int ACONST_NULL = 1;
  static final int ICONST_0 = 3;
  static final int LCONST_0 = 9;
  static final int FCONST_0 = 11;
  static final int DCONST_0 = 14;
  static final int BIPUSH = 16;
  static final int SIPUSH = 17;
  static final int LDC = 18;
  static final int LDC2_W = 20;
  static final int ILOAD = 21;
  static final int ILOAD_0 = 26;
  static final int ALOAD_0 = 42;
  static final int ALOAD_3 = 45;
  static final int ISTORE = 54;
  static final int ISTORE_0 = 59;
  static final int ASTORE_3 = 78;
  static final int DUP = 89;
  static final int IINC = 132;
  static final int IRETURN = 172;
  static final int RETURN = 177;
  static final int GETSTATIC = 178;
  static final int GETFIELD = 180;
  static final int PUTFIELD = 181;
  static final int INVOKEVIRTUAL = 182;
  static final int INVOKESPECIAL = 183;
  static final int INVOKESTATIC = 184;
  static final int NEW = 187;
  static final int WIDE = 196;

  private static final int IFEQ = 153;
  private static final int JSR = 168;
  private static final int TABLESWITCH = 170;
  private static final int LOOKUPSWITCH = 171;
  private static final int IFNULL = 198;
  private static final int IFNONNULL = 199;
  private static final int GOTO_W = 200;

  /** The length of each instruction by its opcode, or 0 where that varies. */
  private static final String LENGTHS =
      "1111111111111111" + "2323322222111111" + "1111111111111111" + "1111112222211111"
          + "1111111111111111" + "1111111111111111" + "1111111111111111" + "1111111111111111"
          + "1111311111111111" + "1111111113333333" + "3333333332001111" + "1133333335532311"
          + "3311043355";

  final List<Integer> starts = new ArrayList<>();

  private final ByteBuffer code;
  private final BitSet conditional = new BitSet();
  private final BitSet targets = new BitSet();

  Bytecode(byte[] bytes) {
    code = ByteBuffer.wrap(bytes);
    for (int at = 0; at < bytes.length; at += Math.max(1, scan(at))) starts.add(at);
  }

  /** Notes the jumps of the instruction at `at`, and returns its length. */
  private int scan(int at) {
    int opcode = u1(at);
    if (opcode == WIDE) return u1(at + 1) == IINC ? 6 : 4;
    if (opcode == TABLESWITCH || opcode == LOOKUPSWITCH) {
      int table = (at + 4) & ~3;
      boolean dense = opcode == TABLESWITCH;
      int count = dense ? s4(table + 8) - s4(table + 4) + 1 : s4(table + 4);
      jump(at, s4(table));
      for (int i = 0; i < count; i++) jump(at, s4(table + 12 + (dense ? 4 : 8) * i));
      return table - at + (dense ? 12 + 4 * count : 8 + 8 * count);
    }
    if ((opcode >= IFEQ && opcode <= JSR) || opcode == IFNULL || opcode == IFNONNULL) {
      jump(at, (short) u2(at + 1));
    } else if (opcode == GOTO_W) {
      jump(at, s4(at + 1));
    } else if (opcode >= IRETURN && opcode <= RETURN) {
      conditional.set(at + 1, code.limit());
    }
    return LENGTHS.charAt(opcode) - '0';
  }

  private void jump(int from, int distance) {
    int to = Math.max(0, Math.min(from + distance, code.limit()));
    targets.set(to);
    conditional.set(Math.min(from, to), Math.max(from, to));
  }

  boolean isConditional(int at) {
    return conditional.get(at);
  }

  boolean isJumpTarget(int at) {
    return targets.get(at);
  }

  int u1(int at) {
    return code.get(at) & 0xFF;
  }

  int u2(int at) {
    return code.getChar(at);
  }

  private int s4(int at) {
    return code.getInt(at);
  }
}
