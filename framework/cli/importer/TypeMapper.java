import java.io.Serializable;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** Chooses the field for a Java type, and makes the messages and enums that it needs. */
final class TypeMapper {
  /** Stops a class such as `Nest<T>` with a field `Nest<List<T>>`, which never repeats itself. */
  private static final int MAX_TYPE_DEPTH = 8;

  private final JarLoader jars;
  private final boolean keepNullCollections;
  private final Map<String, Definition> definitions = new HashMap<>();
  private final Set<Class<?>> openContainers = new HashSet<>();

  TypeMapper(JarLoader jars, boolean keepNullCollections) {
    this.jars = jars;
    this.keepNullCollections = keepNullCollections;
  }

  /** The field for a Java field or result. */
  Field map(JavaType type) throws Unmappable {
    if (JdkTypes.isContainer(type.raw) && !keepNullCollections) return container(type);
    Field field = single(type);
    boolean isScalar = field.protoType != null && !field.protoType.contains(".");
    if (isScalar && !type.raw.isPrimitive()) field.label = "optional";
    return field;
  }

  /** A call names the `erased` class of a parameter, which differs if that is a type variable. */
  Field mapParameter(JavaType type, Class<?> erased) throws Unmappable {
    Field field = map(type);
    if (type.raw == erased) return field;
    // Other fields take their Java type from the option, so a message has to come in between.
    boolean acceptsAnyType =
        JdkTypes.VALUE.equals(field.protoType) || (field.definition != null && isSingular(field));
    if (!acceptsAnyType) field = wrap(type, field);
    field.javaType = JdkTypes.spell(erased);
    field.needsJavaType = true;
    return field;
  }

  private static boolean isSingular(Field field) {
    return field.keyType == null && !field.label.equals("repeated");
  }

  /** Adds a class's fields. This waits until the class is known to be used, and ends recursion. */
  void complete(Definition message) {
    if (message.kind != Definition.Kind.OBJECT) return;
    List<java.lang.reflect.Field> members = new ArrayList<>();
    for (Class<?> owner = message.type.raw; owner != null; owner = owner.getSuperclass()) {
      members.addAll(0, serializedFields(owner));
    }
    Map<String, Class<?>> lastOwner = new HashMap<>();
    members.forEach(member -> lastOwner.put(member.getName(), member.getDeclaringClass()));
    for (java.lang.reflect.Field member : members) {
      Class<?> owner = member.getDeclaringClass();
      try {
        Class<?> hider = lastOwner.get(member.getName());
        if (hider != owner) throw new Unmappable("a field of " + hider.getName() + " hides it");
        Field field =
            map(jars.reflect(() -> message.type.as(owner).resolve(member.getGenericType())));
        field.javaName = member.getName();
        message.fields.add(field);
      } catch (Unmappable e) {
        message.omissions.add(
            "field " + owner.getName() + "." + member.getName() + ": " + e.getMessage());
      }
    }
  }

  private static List<java.lang.reflect.Field> serializedFields(Class<?> owner) {
    return Arrays.stream(owner.getDeclaredFields())
        .filter(member -> (member.getModifiers() & (Modifier.STATIC | Modifier.TRANSIENT)) == 0)
        .filter(member -> !member.isSynthetic())
        .collect(Collectors.toList());
  }

  /** A field without a label, as an element of a collection needs. */
  private Field single(JavaType type) throws Unmappable {
    Class<?> raw = type.raw;
    if (JdkTypes.isContainer(raw)) return wrap(type, container(type));
    Field field = new Field();
    field.javaType = JdkTypes.spell(raw);
    field.protoType = JdkTypes.protoType(raw);
    if (field.protoType != null) {
      field.needsJavaType = !JdkTypes.isDefault(raw);
    } else {
      field.definition = raw.isEnum() ? enumeration(type) : objectOrSubclasses(type);
    }
    return field;
  }

  private Field wrap(JavaType type, Field content) {
    Field field = new Field();
    field.javaType = content.javaType;
    field.definition = define(Definition.Kind.WRAPPER, type);
    if (field.definition.fields.isEmpty()) {
      field.definition.fields.add(content.named(isSingular(content) ? "value" : "values"));
    }
    return field;
  }

  private Field container(JavaType type) throws Unmappable {
    Class<?> raw = type.raw;
    if (raw.isArray()) {
      Field field = single(type.argument(0));
      field.label = "repeated";
      field.javaType += "[]";
      field.needsJavaType = true;
      return field;
    }
    if (!JdkTypes.isKnownContainer(raw) && !canBeMade(raw)) {
      throw new Unmappable(raw.getName() + " is a collection without a plain constructor");
    }
    if (!JdkTypes.isJdk(raw) && !openContainers.add(raw)) {
      throw new Unmappable(raw.getName() + " is a collection of itself");
    }
    try {
      return JdkTypes.isMap(raw) ? mapOf(type) : collectionOf(type);
    } finally {
      openContainers.remove(raw);
    }
  }

  private boolean canBeMade(Class<?> type) throws Unmappable {
    return !Modifier.isAbstract(type.getModifiers())
        && Arrays.stream(jars.reflect(type::getDeclaredConstructors))
            .anyMatch(constructor -> constructor.getParameterCount() == 0);
  }

  private Field collectionOf(JavaType type) throws Unmappable {
    Field field = single(jars.reflect(() -> type.as(Iterable.class)).argument(0));
    field.label = "repeated";
    field.javaType = JdkTypes.spell(type.raw) + "<" + field.javaType + ">";
    field.needsJavaType |= type.raw != List.class;
    return field;
  }

  private Field mapOf(JavaType type) throws Unmappable {
    JavaType map = jars.reflect(() -> type.as(Map.class));
    Class<?> key = map.argument(0).raw;
    jars.check(key);
    String keyType = key.isEnum() ? "string" : JdkTypes.protoType(key);
    if (keyType == null || !Set.of("bool", "int32", "int64", "string").contains(keyType)) {
      throw new Unmappable("a proto map cannot have keys of " + key.getTypeName());
    }
    Field field = single(map.argument(1));
    field.keyType = keyType;
    String keyName = (key.isEnum() ? "enum " : "") + JdkTypes.spell(key);
    field.javaType = JdkTypes.spell(type.raw) + "<" + keyName + ", " + field.javaType + ">";
    field.needsJavaType |= type.raw != Map.class || !JdkTypes.isDefault(key);
    return field;
  }

  // getEnumConstants() would initialize the class.
  private Definition enumeration(JavaType type) throws Unmappable {
    Definition definition = define(Definition.Kind.ENUM, type);
    for (java.lang.reflect.Field member : jars.reflect(type.raw::getDeclaredFields)) {
      if (member.isEnumConstant()) definition.constants.put(member.getName(), null);
    }
    return definition;
  }

  private Definition objectOrSubclasses(JavaType type) throws Unmappable {
    Class<?> raw = type.raw;
    jars.check(raw);
    if (JdkTypes.isJdk(raw)) {
      throw new Unmappable(raw.getName() + " is a JDK class that has no mapping");
    }
    List<JavaType> choices = new ArrayList<>();
    boolean isAbstract = Modifier.isAbstract(raw.getModifiers());
    if (!isAbstract) choices.add(type);
    for (Class<?> subclass : jars.subclassesOf(raw)) {
      JavaType narrowed = jars.reflect(() -> type.narrowTo(subclass));
      if (narrowed != null) choices.add(narrowed);
    }
    if (choices.isEmpty()) {
      throw new Unmappable(raw.getName() + " is abstract, and the jars have no subclass of it");
    }
    return !isAbstract && choices.size() == 1 ? object(type) : subclasses(type, choices);
  }

  private Definition subclasses(JavaType type, List<JavaType> choices) throws Unmappable {
    Definition any = define(Definition.Kind.SUBCLASSES, type);
    if (!any.fields.isEmpty()) return any;
    Unmappable first = null;
    for (JavaType choice : choices) {
      try {
        Field field = new Field();
        field.definition = object(choice);
        any.fields.add(field);
      } catch (Unmappable e) {
        if (first == null) first = e;
        any.omissions.add(
            "class " + choice.raw.getName() + " as a " + type + ": " + e.getMessage());
      }
    }
    if (any.fields.isEmpty()) throw first;
    return any;
  }

  private Definition object(JavaType type) throws Unmappable {
    Class<?> raw = type.raw;
    String name = raw.getName();
    if (raw.isEnum() || JdkTypes.isContainer(raw)) {
      throw new Unmappable(name + " is an enum or a collection, which cannot be in a oneof");
    }
    if (type.depth() > MAX_TYPE_DEPTH) {
      throw new Unmappable(name + " has type arguments more than " + MAX_TYPE_DEPTH + " deep");
    }
    boolean serializable = Serializable.class.isAssignableFrom(raw);
    for (Class<?> owner = raw; owner != null; owner = owner.getSuperclass()) {
      Class<?> ancestor = owner;
      boolean hasFields = !jars.reflect(() -> serializedFields(ancestor)).isEmpty();
      if (JdkTypes.isJdk(owner) && (hasFields || owner == java.util.Date.class)) {
        throw new Unmappable(name + " extends " + owner.getName() + ", which has no mapping");
      }
      // A missing interface may be what makes it Serializable.
      if (!serializable) for (Class<?> parent : owner.getInterfaces()) jars.check(parent);
    }
    if (!serializable) throw new Unmappable(name + " is not Serializable");
    return define(Definition.Kind.OBJECT, type);
  }

  private Definition define(Definition.Kind kind, JavaType type) {
    return definitions.computeIfAbsent(kind + " " + type, key -> new Definition(kind, type));
  }
}
