import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/** Finds the interfaces that the names on the command line stand for. */
final class InterfaceFinder {
  private final JarLoader jars;
  private final Report report;

  InterfaceFinder(JarLoader jars, Report report) {
    this.jars = jars;
    this.report = report;
  }

  /** Sorted by name, so that the order of `names` does not matter. */
  Collection<Class<?>> find(List<String> names) throws Unmappable {
    Set<Class<?>> found = new TreeSet<>(Comparator.comparing(Class::getName));
    Set<Class<?>> candidates = new TreeSet<>(Comparator.comparing(Class::getName));
    List<String> packages = new ArrayList<>();
    for (String name : names) {
      Class<?> type = named(name);
      if (type != null) {
        found.add(type);
      } else {
        packages.add(name);
        candidates.addAll(publicInterfaces(name));
      }
    }
    if (packages.isEmpty()) return found;
    candidates.addAll(found);
    Api trial = new Api(candidates, jars, false);
    Set<Class<?>> data = new HashSet<>(trial.types.dataClasses);
    trial.services.forEach(service -> data.addAll(service.callbacks));
    for (Definition definition : trial.definitions) {
      if (definition.standsForClass()) data.add(definition.type.raw);
    }
    for (Service service : trial.services) {
      Class<?> type = service.type;
      if (found.contains(type) || !hasMethods(service)) continue;
      String role = otherRole(type, data, candidates);
      if (role == null) {
        found.add(type);
      } else {
        report.note("skipped " + type.getName() + ", which is " + role + "; name it to import it");
      }
    }
    for (String name : packages) {
      if (found.stream().noneMatch(type -> type.getName().startsWith(name + "."))) {
        throw new Unmappable("the package " + name + " has no public interface that is a service");
      }
    }
    return found;
  }

  private static boolean hasMethods(Service service) {
    return !service.rpcs.isEmpty()
        || service.omissions.stream().anyMatch(omission -> omission.startsWith("method "));
  }

  /** What `type` is if not a service, or else null. */
  private String otherRole(Class<?> type, Set<Class<?>> data, Set<Class<?>> candidates) {
    if (data.stream().anyMatch(type::isAssignableFrom)
        || jars.subclassesOf(type).stream().anyMatch(Class::isEnum)) {
      return "a data type or a callback";
    }
    boolean isExtended = candidates.stream().anyMatch(c -> c != type && type.isAssignableFrom(c));
    return isExtended && type.getTypeParameters().length > 0 ? "a generic base of others" : null;
  }

  /** Null for a package. A nested interface may be spelled with a dot or with a dollar sign. */
  private Class<?> named(String name) throws Unmappable {
    String dotted = name.replace('$', '.');
    List<String> similar = new ArrayList<>();
    boolean isPackage = false;
    for (String candidate : jars.classNames()) {
      String spelled = candidate.replace('$', '.');
      if (spelled.equals(dotted)) {
        Class<?> type = jars.load(candidate);
        jars.check(type);
        if (type.isInterface() && !type.isAnnotation()) return type;
        throw new Unmappable(name + " is not an interface");
      }
      isPackage |= candidate.startsWith(name + ".");
      String simpleName = dotted.substring(dotted.lastIndexOf('.') + 1);
      if (spelled.endsWith("." + simpleName)) similar.add(candidate);
    }
    if (isPackage) return null;
    String hint = similar.isEmpty() ? "" : "; did you mean " + String.join(" or ", similar) + "?";
    throw new Unmappable(name + " is not in the jars" + hint);
  }

  private List<Class<?>> publicInterfaces(String packageName) {
    List<Class<?>> interfaces = new ArrayList<>();
    for (String name : jars.classNames()) {
      if (!name.startsWith(packageName + ".") || name.startsWith("java.")) continue;
      Class<?> type = jars.load(name);
      try {
        jars.check(type);
      } catch (Unmappable e) {
        ClassFile file = jars.classFile(name);
        if (file == null || Modifier.isInterface(file.modifiers)) {
          report.problem("left out " + name + ": " + e.getMessage());
        }
        continue;
      }
      boolean isPublic = Modifier.isPublic(type.getModifiers());
      if (isPublic && type.isInterface() && !type.isAnnotation() && !isProtobufAccessors(type)) {
        interfaces.add(type);
      }
    }
    return interfaces;
  }

  /** protoc writes an interface such as `OrderOrBuilder` beside each message. */
  private boolean isProtobufAccessors(Class<?> type) {
    for (Class<?> parent : type.getInterfaces()) {
      if (jars.isProtobufMessage(parent)) return true;
    }
    return false;
  }
}
