import java.lang.reflect.Modifier;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/** The names that a class's getters give its fields, by the rule of Dubbo's generic calls. */
final class BeanProperties {
  /** An exception may return a field from these, but they are Throwable's properties. */
  private static final Set<String> THROWABLE_GETTERS =
      Identifiers.words("getCause getLocalizedMessage getMessage");

  /** Those that no field has as its name or has been given. */
  private final Set<String> unclaimed = new TreeSet<>();

  private final Set<String> all = new HashSet<>();
  /** For each getter that only returns a field, that field. */
  private final Map<String, String> fieldByProperty = new HashMap<>();

  BeanProperties(Class<?> type, Set<String> fieldNames, JarLoader jars) {
    for (ClassFile file : jars.lineage(type.getName())) {
      for (ClassFile.MethodInfo method : file.methods) {
        if (JdkTypes.isThrowable(type) && THROWABLE_GETTERS.contains(method.name)) continue;
        String property = propertyOf(method);
        if (property == null || !all.add(property)) continue;
        if (!fieldNames.contains(property)) unclaimed.add(property);
        fieldByProperty.put(property, returnedField(file, method.code));
      }
    }
  }

  /** The property of `field` if that has another name than the field, or else null. */
  String claim(String field) {
    if (all.contains(field)) return null;
    String found = null;
    for (String property : unclaimed) {
      if (field.equalsIgnoreCase(property) || field.equalsIgnoreCase("is" + property)) {
        found = property;
        break;
      }
      if (found == null && field.equals(fieldByProperty.get(property))) found = property;
    }
    if (found != null) unclaimed.remove(found);
    return found;
  }

  private static String propertyOf(ClassFile.MethodInfo method) {
    if (!Modifier.isPublic(method.modifiers) || Modifier.isStatic(method.modifiers)) return null;
    if (!method.descriptor.matches("\\(\\)[^V].*") || !method.name.matches("(get|is).+")) {
      return null;
    }
    String rest = method.name.replaceFirst("get|is", "");
    return rest.substring(0, 1).toLowerCase(Locale.ROOT) + rest.substring(1);
  }

  private static String returnedField(ClassFile file, byte[] bytes) {
    if (bytes == null || bytes.length != 5) return null;
    Bytecode code = new Bytecode(bytes);
    boolean returnsField = code.u1(0) == Bytecode.ALOAD_0 && code.u1(1) == Bytecode.GETFIELD;
    return returnsField ? file.reference(code.u2(2)).name : null;
  }
}
