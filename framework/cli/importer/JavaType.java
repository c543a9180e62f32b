import java.lang.reflect.Array;
import java.lang.reflect.GenericArrayType;
import java.lang.reflect.MalformedParameterizedTypeException;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.lang.reflect.TypeVariable;
import java.lang.reflect.WildcardType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** A type whose variables and wildcards have been replaced by classes. Immutable. */
final class JavaType {
  final Class<?> raw;
  /** The type arguments, which a raw type lacks; or an array's element type. */
  final List<JavaType> arguments;
  /** Set while {@link #narrowTo} looks for this variable's value. */
  private final Type unknown;

  private JavaType(Class<?> raw, List<JavaType> arguments, Type unknown) {
    this.raw = raw;
    this.arguments = arguments;
    this.unknown = unknown;
  }

  static JavaType of(Class<?> raw) {
    return new JavaType(raw, raw.isArray() ? List.of(of(raw.getComponentType())) : List.of(), null);
  }

  /** This type, with the bounds of its class's type parameters as arguments if it is raw. */
  JavaType withArguments() {
    if (!arguments.isEmpty()) return this;
    List<JavaType> bounds = new ArrayList<>();
    for (Type variable : raw.getTypeParameters()) bounds.add(of(erase(variable)));
    return new JavaType(raw, bounds, null);
  }

  /** What `type` means in a member that this type's class declares. */
  JavaType resolve(Type type) {
    Map<Type, JavaType> bindings = new HashMap<>();
    for (int i = 0; i < arguments.size(); i++) {
      bindings.put(raw.getTypeParameters()[i], arguments.get(i));
    }
    return resolve(type, bindings);
  }

  private static JavaType resolve(Type type, Map<Type, JavaType> bindings) {
    if (type instanceof Class) return of((Class<?>) type);
    if (type instanceof WildcardType) {
      return resolve(((WildcardType) type).getUpperBounds()[0], bindings);
    }
    if (type instanceof GenericArrayType) {
      JavaType element = resolve(((GenericArrayType) type).getGenericComponentType(), bindings);
      return new JavaType(Array.newInstance(element.raw, 0).getClass(), List.of(element), null);
    }
    if (type instanceof TypeVariable) {
      if (bindings.containsKey(type)) return bindings.get(type);
      // A bound may mention its own variable, as in `T extends Node<T>`.
      Map<Type, JavaType> inner = new HashMap<>(bindings);
      inner.put(type, of(erase(type)));
      return resolve(((TypeVariable<?>) type).getBounds()[0], inner);
    }
    Class<?> raw = erase(type);
    List<JavaType> arguments = new ArrayList<>();
    for (Type given : ((ParameterizedType) type).getActualTypeArguments()) {
      JavaType argument = resolve(given, bindings);
      // The `?` of `Box<?>` still has the bound that Box declares.
      Class<?> bound = erase(raw.getTypeParameters()[arguments.size()]);
      boolean tooWide = given instanceof WildcardType && argument.raw == Object.class;
      arguments.add(tooWide ? of(bound) : argument);
    }
    return new JavaType(raw, arguments, null);
  }

  static boolean hasVariable(Type type) {
    if (type instanceof WildcardType) return hasVariable(((WildcardType) type).getUpperBounds()[0]);
    if (type instanceof GenericArrayType) {
      return hasVariable(((GenericArrayType) type).getGenericComponentType());
    }
    if (!(type instanceof ParameterizedType)) return type instanceof TypeVariable;
    Type[] given = ((ParameterizedType) type).getActualTypeArguments();
    return List.of(given).stream().anyMatch(JavaType::hasVariable);
  }

  private static Class<?> erase(Type type) {
    if (type instanceof TypeVariable) return erase(((TypeVariable<?>) type).getBounds()[0]);
    return (Class<?>) (type instanceof Class ? type : ((ParameterizedType) type).getRawType());
  }

  /** This type as its supertype `base`: an `ArrayList<Long>` is a `Collection<Long>`. */
  JavaType as(Class<?> base) {
    if (raw == base) return this;
    if (base == Object.class) return of(base);
    Class<?> parent = raw.getSuperclass();
    if (parent != null && base.isAssignableFrom(parent)) {
      return resolve(raw.getGenericSuperclass()).as(base);
    }
    for (Type candidate : interfaces()) {
      if (base.isAssignableFrom(erase(candidate))) return resolve(candidate).as(base);
    }
    throw new IllegalArgumentException(this + " is not a " + base.getName());
  }

  private Type[] interfaces() {
    try {
      return raw.getGenericInterfaces();
    } catch (MalformedParameterizedTypeException e) { // One of them is missing from the jars.
      return raw.getInterfaces();
    }
  }

  JavaType argument(int index) {
    return arguments.isEmpty() ? of(Object.class) : arguments.get(index);
  }

  /** `subclass` with the type arguments that make it one of this type, or null if none do. */
  JavaType narrowTo(Class<?> subclass) {
    if (arguments.isEmpty()) return of(subclass);
    List<JavaType> unknowns = new ArrayList<>();
    for (Type variable : subclass.getTypeParameters()) {
      unknowns.add(new JavaType(erase(variable), List.of(), variable));
    }
    Map<Type, JavaType> found = new HashMap<>();
    if (!match(new JavaType(subclass, unknowns, null).as(raw), found)) return null;
    unknowns.replaceAll(variable -> resolve(variable.unknown, found));
    return new JavaType(subclass, unknowns, null);
  }

  // Subclasses match too, since an argument may have been a wildcard.
  private boolean match(JavaType pattern, Map<Type, JavaType> found) {
    if (pattern.unknown != null) {
      if (!pattern.raw.isAssignableFrom(raw)) return raw.isAssignableFrom(pattern.raw);
      found.put(pattern.unknown, this);
      return true;
    }
    if (!raw.isAssignableFrom(pattern.raw)) return false;
    if (arguments.isEmpty()) return true;
    List<JavaType> others = (raw.isArray() ? pattern : pattern.as(raw)).arguments;
    for (int i = 0; i < others.size(); i++) {
      if (!arguments.get(i).match(others.get(i), found)) return false;
    }
    return true;
  }

  int depth() {
    return 1 + arguments.stream().mapToInt(JavaType::depth).max().orElse(0);
  }

  @Override
  public String toString() {
    if (raw.isArray()) return arguments.get(0) + "[]";
    if (arguments.isEmpty()) return raw.getName();
    return arguments.stream()
        .map(JavaType::toString)
        .collect(Collectors.joining(", ", raw.getName() + "<", ">"));
  }
}
