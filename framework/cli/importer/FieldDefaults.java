import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * Finds the constants that a class's constructor gives its fields, by reading its bytecode.
 *
 * <p>It follows the operand stack through the few instructions that build a constant. Any other
 * empties the stack, and whatever is then taken from it is unknown, which null stands for here.
 */
final class FieldDefaults {
  /** An object from `new`. Its value is what its constructor makes of it, if that is known. */
  private static final class Instance {
    Object value;
  }

  /** An enum's constant; or with no name, an object from a constructor without arguments. */
  private static final class Symbol {
    final String className;
    final String name;

    Symbol(String className, String name) {
      this.className = className;
      this.name = name;
    }

    @Override
    public boolean equals(Object other) {
      return other instanceof Symbol
          && className.equals(((Symbol) other).className)
          && Objects.equals(name, ((Symbol) other).name);
    }

    @Override
    public int hashCode() {
      return Objects.hash(className, name);
    }
  }

  private static final Object THIS = new Object();

  // These end recursion among the methods that a constructor calls.
  private static final int MAX_CALLS = 5000;
  private static final int MAX_DEPTH = 64;

  private static final Pattern PARAMETER = Pattern.compile("\\[*(L[^;]*;|[A-Z])");
  private static final Set<String> BOXES =
      Identifiers.words("Boolean Byte Character Double Float Integer Long Short");
  private static final Map<String, Integer> NAMED_NUMBERS =
      Map.of("FALSE", 0, "TRUE", 1, "ZERO", 0, "ONE", 1, "TWO", 2, "TEN", 10);

  private final JarLoader jars;
  private final Class<?> type;
  /** By the declaring class and the name, as in "shop.Order.count". */
  private Map<String, Object> values = new HashMap<>();

  private int calls;
  private int depth;

  /** Without a no-argument constructor, what all the others agree on counts. */
  FieldDefaults(Class<?> type, JarLoader jars) {
    this.jars = jars;
    this.type = type;
    ClassFile file = jars.classFile(type.getName());
    if (file == null) return;
    ClassFile.MethodInfo plain = file.method("<init>", "()V");
    Map<String, Object> common = null;
    try {
      for (ClassFile.MethodInfo method : plain != null ? List.of(plain) : file.methods) {
        if (!method.name.equals("<init>")) continue;
        values = new HashMap<>();
        follow(file, method, new HashMap<>(Map.of(0, THIS)), false);
        if (common != null) values.entrySet().retainAll(common.entrySet());
        common = values;
      }
    } catch (IndexOutOfBoundsException | ClassCastException | NullPointerException e) {
      values.clear(); // The code is damaged, and nothing has verified it.
    }
    if (calls > MAX_CALLS) values.clear();
  }

  /** The java_default option for `member`, which `field` stands for, or null. */
  String of(java.lang.reflect.Field member, Field field) {
    Object value = values.get(member.getDeclaringClass().getName() + "." + member.getName());
    if (value == null || value == THIS || !field.isSingular()) return null;
    Class<?> raw = field.type.raw;
    if (value instanceof Symbol) {
      Symbol symbol = (Symbol) value;
      if (field.definition == null || !symbol.className.equals(raw.getName())) return null;
      if (symbol.name == null) {
        return field.definition.kind == Definition.Kind.OBJECT ? "new" : null;
      }
      boolean isConstant =
          field.definition.constants.stream().anyMatch(c -> c.javaName.equals(symbol.name));
      return isConstant ? symbol.name : null;
    }
    if (!field.isScalar()) return null;
    if (value instanceof Number) {
      Number number = (Number) value;
      if (raw.isPrimitive() && number.doubleValue() == 0) return null;
      if (raw == boolean.class || raw == Boolean.class) return "" + (number.intValue() != 0);
      if (raw == char.class || raw == Character.class) value = (char) number.intValue();
    }
    String text = value.toString();
    // A .proto file has no way to spell half of a surrogate pair.
    return text.codePoints().anyMatch(c -> c >= 0xD800 && c <= 0xDFFF) ? null : text;
  }

  /** Returns the method's result, if that is a constant. */
  private Object follow(
      ClassFile file, ClassFile.MethodInfo method, Map<Integer, Object> locals, boolean inBranch) {
    if (method.code == null || ++calls > MAX_CALLS || depth > MAX_DEPTH) return null;
    Bytecode code = new Bytecode(method.code);
    List<Object> stack = new ArrayList<>();
    Object result = null;
    int unconstructed = 0;
    for (int at : code.starts) {
      if (code.isJumpTarget(at)) stack.clear();
      int opcode = code.u1(at);
      boolean conditional = inBranch || code.isConditional(at);
      if (opcode >= Bytecode.ACONST_NULL && opcode <= Bytecode.LDC2_W) {
        stack.add(literal(file, code, at));
      } else if (opcode >= Bytecode.ILOAD && opcode <= Bytecode.ALOAD_3) {
        boolean hasOperand = opcode < Bytecode.ILOAD_0;
        stack.add(locals.get(hasOperand ? code.u1(at + 1) : (opcode - Bytecode.ILOAD_0) % 4));
      } else if (opcode == Bytecode.DUP) {
        stack.add(stack.isEmpty() ? null : stack.get(stack.size() - 1));
      } else if (opcode == Bytecode.NEW) {
        stack.add(new Instance());
        unconstructed++;
      } else if (opcode == Bytecode.GETSTATIC) {
        stack.add(staticValue(file.reference(code.u2(at + 1))));
      } else if (opcode == Bytecode.PUTFIELD) {
        Object value = popValue(stack);
        boolean known = pop(stack) == THIS && !conditional;
        values.put(declared(file.reference(code.u2(at + 1))), known ? value : null);
      } else if (opcode >= Bytecode.INVOKEVIRTUAL && opcode <= Bytecode.INVOKESTATIC) {
        ClassFile.Reference callee = file.reference(code.u2(at + 1));
        // A constructor that no `new` waits for is this(...) or super(...).
        boolean chained = callee.name.equals("<init>") && unconstructed == 0;
        if (callee.name.equals("<init>") && !chained) unconstructed--;
        call(opcode, callee, chained, stack, conditional);
      } else if (opcode >= Bytecode.IRETURN && opcode < Bytecode.RETURN) {
        result = code.isConditional(at) ? null : popValue(stack);
      } else {
        boolean stores = opcode >= Bytecode.ISTORE && opcode <= Bytecode.ASTORE_3;
        if (stores || opcode == Bytecode.IINC || opcode == Bytecode.WIDE) {
          locals.values().removeIf(local -> local != THIS);
        }
        stack.clear();
      }
    }
    return result;
  }

  private static Object literal(ClassFile file, Bytecode code, int at) {
    int opcode = code.u1(at);
    if (opcode == Bytecode.ACONST_NULL) return null;
    if (opcode < Bytecode.LCONST_0) return opcode - Bytecode.ICONST_0;
    if (opcode < Bytecode.FCONST_0) return (long) (opcode - Bytecode.LCONST_0);
    if (opcode < Bytecode.DCONST_0) return (float) (opcode - Bytecode.FCONST_0);
    if (opcode < Bytecode.BIPUSH) return (double) (opcode - Bytecode.DCONST_0);
    if (opcode == Bytecode.BIPUSH) return (int) (byte) code.u1(at + 1);
    if (opcode == Bytecode.SIPUSH) return (int) (short) code.u2(at + 1);
    return file.literal(opcode == Bytecode.LDC ? code.u1(at + 1) : code.u2(at + 1));
  }

  private static Object staticValue(ClassFile.Reference field) {
    if (isBig(field.owner) || field.owner.equals("java.lang.Boolean")) {
      return NAMED_NUMBERS.get(field.name);
    }
    return new Symbol(field.owner, field.name);
  }

  private void call(
      int opcode, ClassFile.Reference callee, boolean chained, List<Object> stack,
      boolean conditional) {
    List<String> parameters = parameters(callee.descriptor);
    List<Object> arguments = new ArrayList<>();
    for (int i = 0; i < parameters.size(); i++) arguments.add(0, popValue(stack));
    boolean isStatic = opcode == Bytecode.INVOKESTATIC;
    Object receiver = isStatic ? null : pop(stack);
    Object result = null;
    if (receiver instanceof Instance) {
      boolean constructs = callee.name.equals("<init>");
      if (constructs && arguments.isEmpty()) result = new Symbol(callee.owner, null);
      if (constructs && arguments.size() == 1) result = number(callee, arguments.get(0));
      ((Instance) receiver).value = result;
    } else if (isStatic && callee.name.equals("valueOf") && arguments.size() == 1) {
      result = number(callee, arguments.get(0));
    } else if (chained || receiver == THIS || (isStatic && callee.name.startsWith("$default$"))) {
      // Lombok moves an initializer under @Builder.Default into such a static method.
      Map<Integer, Object> locals = new HashMap<>();
      int slot = 0;
      if (!isStatic) locals.put(slot++, THIS);
      for (int i = 0; i < arguments.size(); i++) {
        locals.put(slot, arguments.get(i));
        slot += parameters.get(i).matches("[JD]") ? 2 : 1;
      }
      String owner = opcode == Bytecode.INVOKEVIRTUAL ? type.getName() : callee.owner;
      for (ClassFile file : jars.lineage(owner)) {
        ClassFile.MethodInfo method = file.method(callee.name, callee.descriptor);
        if (method == null) continue;
        depth++;
        result = follow(file, method, locals, conditional);
        depth--;
        break;
      }
    }
    if (!callee.descriptor.endsWith(")V")) stack.add(result);
  }

  /** What the constructor or the valueOf of a box, a BigDecimal or a BigInteger gives. */
  private static Object number(ClassFile.Reference callee, Object argument) {
    if (BOXES.contains(callee.owner.replaceFirst("^java\\.lang\\.", ""))) {
      return argument instanceof Number ? argument : null;
    }
    // `new BigDecimal(0.1)` has more digits than the text of its argument.
    boolean inexact = argument instanceof Double && callee.name.equals("<init>");
    if (!isBig(callee.owner) || argument == null || inexact) return null;
    try {
      return new BigDecimal(argument.toString());
    } catch (NumberFormatException e) {
      return null;
    }
  }

  private static boolean isBig(String className) {
    return className.equals("java.math.BigDecimal") || className.equals("java.math.BigInteger");
  }

  /** An instruction may name a field through a subclass of the class that declares it. */
  private String declared(ClassFile.Reference field) {
    boolean reached = false;
    for (Class<?> owner = type; owner != null; owner = owner.getSuperclass()) {
      reached |= owner.getName().equals(field.owner);
      if (!reached) continue;
      for (java.lang.reflect.Field member : owner.getDeclaredFields()) {
        if (member.getName().equals(field.name)) return owner.getName() + "." + field.name;
      }
    }
    return field.owner + "." + field.name;
  }

  private static List<String> parameters(String descriptor) {
    return PARAMETER.matcher(descriptor.substring(0, descriptor.indexOf(')'))).results()
        .map(MatchResult::group)
        .collect(Collectors.toList());
  }

  private static Object pop(List<Object> stack) {
    return stack.isEmpty() ? null : stack.remove(stack.size() - 1);
  }

  private static Object popValue(List<Object> stack) {
    Object top = pop(stack);
    return top instanceof Instance ? ((Instance) top).value : top;
  }
}
