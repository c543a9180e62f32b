import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Parameter;
import java.lang.reflect.Type;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;

/** An interface's methods as rpcs, with every message and enum that they reach. */
final class Service {
  static final class Rpc {
    final Definition request = new Definition(Definition.Kind.REQUEST, null);
    final Definition response = new Definition(Definition.Kind.RESPONSE, null);
    final List<Class<?>> parameterClasses = new ArrayList<>();
    final Set<String> exceptions = new LinkedHashSet<>();
    Method method;
    boolean overloaded;
    String name; // set by the Namer
  }

  /** A Java proxy answers these itself. */
  private static final Set<String> LOCAL_METHODS =
      Set.of("equals(java.lang.Object)", "hashCode()", "toString()");

  final Class<?> type;
  final List<Rpc> rpcs = new ArrayList<>();
  /** Those of the rpcs first, then the others as they are reached. */
  final Set<Definition> definitions = new LinkedHashSet<>();
  /** The methods that were left out, and why. */
  final Set<String> omissions = new LinkedHashSet<>();

  String name; // set by the Namer

  private final JarLoader jars;
  private final TypeMapper types;

  Service(Class<?> type, JarLoader jars, TypeMapper types) throws Unmappable {
    this.type = type;
    this.jars = jars;
    this.types = types;
    noteMissingParents(type);
    Collection<Method> methods = remoteMethods();
    for (Method method : methods) {
      try {
        Rpc rpc = map(method);
        // Those left out count, so that a name stays when a missing jar is added.
        rpc.overloaded =
            methods.stream().filter(other -> other.getName().equals(method.getName())).count() > 1;
        rpcs.add(rpc);
      } catch (Unmappable e) {
        omissions.add("method " + type.getName() + "." + signature(method) + ": " + e.getMessage());
      }
    }
    collectDefinitions();
  }

  List<String> allOmissions() {
    Set<String> all = new LinkedHashSet<>(omissions);
    definitions.forEach(definition -> all.addAll(definition.omissions));
    return new ArrayList<>(all);
  }

  private void noteMissingParents(Class<?> child) {
    for (Class<?> parent : child.getInterfaces()) {
      try {
        jars.check(parent);
        noteMissingParents(parent);
      } catch (Unmappable e) {
        omissions.add("the methods of " + parent.getName() + ": " + e.getMessage());
      }
    }
  }

  /** Sorted by signature. Of those that share one, the one with the narrowest result stays. */
  private Collection<Method> remoteMethods() throws Unmappable {
    Method[] all = jars.reflect(type::getMethods);
    Arrays.sort(all, Comparator.comparing(Method::toString));
    Map<String, Method> methods = new TreeMap<>();
    for (Method listed : all) {
      Method method = listed.isSynthetic() ? declaration(listed, type) : listed;
      if (method == null || Modifier.isStatic(method.getModifiers())) continue;
      methods.merge(signature(method), method,
          (old, next) -> next.getReturnType().isAssignableFrom(old.getReturnType()) ? old : next);
    }
    methods.keySet().removeAll(LOCAL_METHODS);
    return methods.values();
  }

  /**
   * The inherited method that `bridge` overrides, or null. A caller that holds the parent interface
   * still sends that signature, and only the original has the generic types.
   */
  private static Method declaration(Method bridge, Class<?> owner) {
    for (Method method : owner.getDeclaredMethods()) {
      if (!method.isSynthetic() && signature(method).equals(signature(bridge))) return method;
    }
    for (Class<?> parent : owner.getInterfaces()) {
      Method method = declaration(bridge, parent);
      if (method != null) return method;
    }
    return null;
  }

  private static String signature(Method method) {
    return Arrays.stream(method.getParameterTypes())
        .map(Class::getTypeName)
        .collect(Collectors.joining(", ", method.getName() + "(", ")"));
  }

  private Rpc map(Method method) throws Unmappable {
    Rpc rpc = new Rpc();
    rpc.method = method;
    JavaType owner = jars.reflect(() -> JavaType.of(type).as(method.getDeclaringClass()));
    for (Parameter parameter : method.getParameters()) {
      JavaType resolved = jars.reflect(() -> owner.resolve(parameter.getParameterizedType()));
      Field field = types.mapParameter(resolved, parameter.getType());
      field.javaName = parameter.getName();
      rpc.request.fields.add(field);
      rpc.parameterClasses.add(resolved.raw);
    }
    JavaType result = jars.reflect(() -> owner.resolve(method.getGenericReturnType()));
    if (result.raw == CompletableFuture.class) result = result.argument(0);
    if (result.raw != void.class && result.raw != Void.class) {
      rpc.response.fields.add(types.map(result).named("value"));
    }
    for (Type thrown : jars.reflect(method::getGenericExceptionTypes)) {
      rpc.exceptions.add(jars.reflect(() -> owner.resolve(thrown)).raw.getName());
    }
    return rpc;
  }

  private void collectDefinitions() {
    Deque<Definition> waiting = new ArrayDeque<>();
    for (Rpc rpc : rpcs) waiting.addAll(List.of(rpc.request, rpc.response));
    while (!waiting.isEmpty()) {
      Definition definition = waiting.remove();
      if (!definitions.add(definition)) continue;
      types.complete(definition);
      for (Field field : definition.fields) {
        if (field.definition != null) waiting.add(field.definition);
      }
    }
  }
}
