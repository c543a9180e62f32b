import java.io.Serializable;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Parameter;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** An interface's methods as rpcs. */
final class Service {
  static final class Rpc {
    final Definition request = new Definition(Definition.Kind.REQUEST, null);
    final Definition response = new Definition(Definition.Kind.RESPONSE, null);
    final List<Class<?>> parameterClasses = new ArrayList<>();
    final Set<String> exceptions = new LinkedHashSet<>();
    Method method;
    boolean overloaded;
    boolean streamsRequests;
    boolean streamsResponses;
    String name; // set by the Namer
  }

  /** A Java proxy answers these itself. */
  private static final Set<String> LOCAL_METHODS =
      Set.of("equals(java.lang.Object)", "hashCode()", "toString()");

  private static final String OBSERVER = "org.apache.dubbo.common.stream.StreamObserver";
  private static final Set<Class<?>> FUTURES =
      Set.of(CompletableFuture.class, CompletionStage.class, Future.class);

  final Class<?> type;
  final List<Rpc> rpcs = new ArrayList<>();
  /** The messages of the exceptions that it may throw. */
  final Set<Definition> exceptions = new LinkedHashSet<>();
  /** The rpcs that it has in the file that is being added to. */
  final Set<String> namesInUse = new HashSet<>();
  /** The interfaces that its methods take as callbacks. */
  final Set<Class<?>> callbacks = new HashSet<>();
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
    jars.exceptionsBeside(type).forEach(this::addException);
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

  static String signature(Method method) {
    return Arrays.stream(method.getParameterTypes())
        .map(Class::getTypeName)
        .collect(Collectors.joining(", ", method.getName() + "(", ")"));
  }

  private Rpc map(Method method) throws Unmappable {
    Rpc rpc = new Rpc();
    rpc.method = method;
    JavaType owner = jars.reflect(() -> JavaType.of(type).as(method.getDeclaringClass()));
    List<JavaType> parameters = new ArrayList<>();
    for (Parameter parameter : method.getParameters()) {
      parameters.add(resolve(owner, parameter::getParameterizedType, parameter.getType()));
    }
    parameters.forEach(parameter -> rpc.parameterClasses.add(parameter.raw));
    JavaType result = resolve(owner, method::getGenericReturnType, method.getReturnType());
    refuseProtobuf(result);
    for (JavaType parameter : parameters) refuseProtobuf(parameter);

    int count = parameters.size();
    if (count > 0 && isObserver(parameters.get(count - 1))) {
      rpc.streamsRequests = count == 1 && isObserver(result);
      rpc.streamsResponses = rpc.streamsRequests || (count <= 2 && result.raw == void.class);
    }
    if (rpc.streamsRequests) {
      JavaType element = result.argument(0);
      rpc.request.fields.add(types.mapParameter(element, element.raw).named("value"));
    }
    if (rpc.streamsResponses) result = parameters.remove(count - 1).argument(0);
    if (isObserver(result)) throw new Unmappable("it returns a StreamObserver, but is no stream");
    refuseCallbacks(parameters);
    for (int i = 0; i < parameters.size(); i++) {
      Parameter parameter = method.getParameters()[i];
      Field field = types.mapParameter(parameters.get(i), parameter.getType());
      field.javaName = parameter.getName();
      rpc.request.fields.add(field);
    }
    if (FUTURES.contains(result.raw)) result = result.argument(0);
    if (result.raw != void.class && result.raw != Void.class) {
      rpc.response.fields.add(types.mapWrapped(result).named("value"));
    }
    for (Type thrown : jars.reflect(method::getGenericExceptionTypes)) {
      Class<?> exception = jars.reflect(() -> owner.resolve(thrown)).raw;
      rpc.exceptions.add(exception.getName());
      if (!JdkTypes.isJdk(exception)) addException(exception);
    }
    return rpc;
  }

  private JavaType resolve(JavaType owner, Supplier<Type> generic, Class<?> erased) {
    try {
      return jars.reflect(() -> owner.resolve(generic.get()));
    } catch (Unmappable e) {
      return JavaType.of(erased);
    }
  }

  private void addException(Class<?> exception) {
    Definition message = types.mapWrapped(JavaType.of(exception)).definition;
    if (message != null) exceptions.add(message);
  }

  private static boolean isObserver(JavaType type) {
    return type.raw.getName().equals(OBSERVER);
  }

  private void refuseProtobuf(JavaType part) throws Unmappable {
    if (jars.isProtobufMessage(part.raw)) {
      throw new Unmappable(
          part.raw.getName() + " is generated by protoc; use the .proto file that it came from");
    }
    for (JavaType argument : part.arguments) refuseProtobuf(argument);
  }

  private void refuseCallbacks(List<JavaType> parameters) throws Unmappable {
    List<String> names = new ArrayList<>();
    for (JavaType parameter : parameters) {
      if (!isObserver(parameter) && !isCallback(parameter.raw)) continue;
      callbacks.add(parameter.raw);
      names.add(parameter.raw.getName());
    }
    if (!names.isEmpty()) throw new Unmappable(names.get(0) + " is a callback parameter");
  }

  private boolean isCallback(Class<?> raw) throws Unmappable {
    if (!raw.isInterface()) return false;
    if (JdkTypes.isJdk(raw)) return raw.getPackageName().equals("java.util.function");
    return !Serializable.class.isAssignableFrom(raw)
        && !JdkTypes.isContainer(raw)
        && Arrays.stream(jars.reflect(raw::getMethods))
            .anyMatch(method -> Modifier.isAbstract(method.getModifiers()))
        && jars.subclassesOf(raw).isEmpty();
  }
}
