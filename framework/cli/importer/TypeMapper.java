import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;

/**
 * Chooses the field for a Java type, and makes the messages and enums that it needs. A type that no
 * typed field can stand for becomes a JavaValue.
 */
final class TypeMapper {
  /** Stops a class such as `Nest<T>` with a field `Nest<List<T>>`, which never repeats itself. */
  private static final int MAX_TYPE_DEPTH = 8;

  private static final Set<String> MAP_KEYS = Set.of("bool", "int32", "int64", "string");

  /** Why classes that would have a message with more jars, or a newer JDK, have none. */
  final Set<String> unloadable = new TreeSet<>();
  /** The declared class of each field, parameter, result and element. */
  final Set<Class<?>> dataClasses = new HashSet<>();

  private final JarLoader jars;
  private final boolean keepNullCollections;
  private final Map<String, Definition> definitions = new HashMap<>();
  private final Set<Definition> completed = new HashSet<>();
  private final Set<Definition> withSubclasses = new HashSet<>();

  TypeMapper(JarLoader jars, boolean keepNullCollections) {
    this.jars = jars;
    this.keepNullCollections = keepNullCollections;
  }

  /** The field for a Java field. */
  private Field map(JavaType type) {
    return isContainer(type) && !keepNullCollections ? container(type) : mapWrapped(type);
  }

  /** The field for a result, which can be null even if it is a collection. */
  Field mapWrapped(JavaType type) {
    Field field = single(type);
    if (field.isScalar() && !type.raw.isPrimitive()) field.label = "optional";
    return field;
  }

  /** A call names the `erased` class of a parameter, which differs if that is a type variable. */
  Field mapParameter(JavaType type, Class<?> erased) {
    Field field = mapWrapped(type);
    if (type.raw == erased) return field;
    boolean isJavaValue = JdkTypes.JAVA_VALUE.equals(field.protoType);
    // Other fields take their Java type from the option, so a message has to come in between.
    if (!isJavaValue && (field.definition == null || type.raw == Optional.class)) {
      field = wrap(Definition.Kind.WRAPPER, type, field);
    }
    field.javaType = JdkTypes.spell(erased);
    field.needsJavaType = !isJavaValue || erased != Object.class;
    return field;
  }

  /** Adds a class's fields. This waits until the class is known to be used, and ends recursion. */
  void complete(Definition message) {
    if (message.kind != Definition.Kind.OBJECT || !completed.add(message)) return;
    Class<?> raw = message.type.raw;
    Map<String, java.lang.reflect.Field> members = new LinkedHashMap<>();
    for (java.lang.reflect.Field member : inheritedAndOwnFields(raw)) {
      members.remove(member.getName()); // hidden
      members.put(member.getName(), member);
    }
    FieldDefaults defaults = new FieldDefaults(raw, jars);
    BeanProperties properties = new BeanProperties(raw, members.keySet(), jars);
    for (java.lang.reflect.Field member : members.values()) {
      Field field = map(typeOf(member, message.type));
      field.javaName = member.getName();
      field.usesTypeVariable = usesTypeVariable(member);
      field.javaProperty = properties.claim(member.getName());
      field.javaDefault = defaults.of(member, field);
      if (field.javaDefault != null && member.getType().isPrimitive()) {
        field.label = "optional";
        field.needsJavaType = true;
      }
      message.fields.add(field);
    }
    Class<?> parent = raw.getSuperclass();
    if (parent != Object.class) message.superclass = parent.getName();
    while (!JdkTypes.isJdk(parent) && !hasPlainMessage(parent)) parent = parent.getSuperclass();
    if (!JdkTypes.isJdk(parent)) message.parent = object(supertype(message.type, parent));
  }

  private JavaType typeOf(java.lang.reflect.Field member, JavaType holder) {
    JavaType owner = supertype(holder, member.getDeclaringClass());
    try {
      return jars.reflect(() -> owner.resolve(member.getGenericType()));
    } catch (Unmappable e) {
      return JavaType.of(member.getType());
    }
  }

  private boolean usesTypeVariable(java.lang.reflect.Field member) {
    try {
      return jars.reflect(() -> JavaType.hasVariable(member.getGenericType()));
    } catch (Unmappable e) {
      return false;
    }
  }

  /** Raw if its type arguments cannot be read. */
  private JavaType supertype(JavaType type, Class<?> base) {
    try {
      return jars.reflect(() -> type.as(base));
    } catch (Unmappable e) {
      return JavaType.of(base);
    }
  }

  private static List<java.lang.reflect.Field> inheritedAndOwnFields(Class<?> type) {
    List<java.lang.reflect.Field> members = new ArrayList<>();
    for (Class<?> owner = type; !JdkTypes.isJdk(owner); owner = owner.getSuperclass()) {
      members.addAll(0, serializedFields(owner));
    }
    return members;
  }

  private static List<java.lang.reflect.Field> serializedFields(Class<?> owner) {
    return Arrays.stream(owner.getDeclaredFields())
        .filter(member -> (member.getModifiers() & (Modifier.STATIC | Modifier.TRANSIENT)) == 0)
        .filter(member -> !member.isSynthetic())
        .collect(Collectors.toList());
  }

  /** A field without a label, as an element of a collection needs. */
  private Field single(JavaType type) {
    Class<?> raw = type.raw;
    dataClasses.add(raw);
    if (isContainer(type)) return wrap(Definition.Kind.WRAPPER, type, container(type));
    if (raw == Optional.class) {
      Field field = wrap(Definition.Kind.OPTIONAL, type, mapWrapped(type.argument(0)));
      field.javaType = raw.getName();
      field.needsJavaType = true;
      return field;
    }
    Field field = new Field();
    field.type = type;
    field.javaType = JdkTypes.spell(raw);
    field.protoType = JdkTypes.protoType(raw);
    if (field.protoType == null) field.definition = definitionOf(type);
    if (field.definition == null) {
      if (field.protoType == null) field.protoType = JdkTypes.JAVA_VALUE;
      field.needsJavaType = !JdkTypes.isDefault(raw);
    }
    return field;
  }

  private Field wrap(Definition.Kind kind, JavaType type, Field content) {
    Field field = new Field();
    field.type = type;
    field.javaType = content.javaType;
    field.definition = define(kind, type.withArguments());
    if (field.definition.fields.isEmpty()) {
      field.definition.fields.add(content.named(content.isSingular() ? "value" : "values"));
    }
    return field;
  }

  /** False for a class such as `Tree extends ArrayList<Tree>`, whose wrappers would never end. */
  private boolean isContainer(JavaType type) {
    if (!JdkTypes.isContainer(type.raw)) return false;
    return type.raw.isArray() || JdkTypes.isJdk(type.raw) || !nestsDeeper(type, 2 * MAX_TYPE_DEPTH);
  }

  private boolean nestsDeeper(JavaType type, int limit) {
    if (!JdkTypes.isContainer(type.raw) && type.raw != Optional.class) return false;
    return limit == 0 || contents(type).arguments.stream().anyMatch(t -> nestsDeeper(t, limit - 1));
  }

  /** A supertype whose arguments are the element, or the key and the value. */
  private JavaType contents(JavaType type) {
    if (type.raw.isArray() || type.raw == Optional.class) return type;
    return supertype(type, JdkTypes.isMap(type.raw) ? Map.class : Iterable.class).withArguments();
  }

  private Field container(JavaType type) {
    Class<?> raw = type.raw;
    Field field;
    if (JdkTypes.isMap(raw)) {
      field = mapOf(raw, contents(type));
    } else {
      field = single(contents(type).argument(0));
      field.label = "repeated";
      field.javaType =
          raw.isArray() ? field.javaType + "[]" : JdkTypes.spell(raw) + "<" + field.javaType + ">";
      field.needsJavaType |= raw != List.class;
    }
    if (field.type != null) field.elementClass = field.type.raw;
    field.type = type;
    return field;
  }

  private Field mapOf(Class<?> raw, JavaType map) {
    Class<?> key = map.argument(0).raw;
    String keyType = key.isEnum() ? "string" : JdkTypes.protoType(key);
    if (keyType == null || !MAP_KEYS.contains(keyType)) return entriesOf(raw, map);
    Field field = single(map.argument(1));
    field.keyType = keyType;
    field.keyClass = key;
    String keyName = (key.isEnum() ? "enum " : "") + JdkTypes.spell(key);
    field.javaType = JdkTypes.spell(raw) + "<" + keyName + ", " + field.javaType + ">";
    field.needsJavaType |= raw != Map.class || !JdkTypes.isDefault(key);
    return field;
  }

  private Field entriesOf(Class<?> raw, JavaType map) {
    Field key = map(map.argument(0)).named("key");
    Field value = map(map.argument(1)).named("value");
    Field field = new Field();
    field.label = "repeated";
    field.definition = define(Definition.Kind.ENTRY, map);
    if (field.definition.fields.isEmpty()) field.definition.fields.addAll(List.of(key, value));
    field.javaType = JdkTypes.spell(raw) + "<" + key.javaType + ", " + value.javaType + ">";
    field.needsJavaType = true;
    return field;
  }

  /** The enum or the message for a declared type, or null if it can have none. */
  private Definition definitionOf(JavaType type) {
    Class<?> raw = type.raw;
    try {
      if (jars.isProtobufMessage(raw)) return null;
      jars.check(raw);
      if (raw.isEnum()) return enumeration(type);
    } catch (Unmappable e) {
      unloadable.add(e.getMessage());
      return null;
    }
    if (JdkTypes.isJdk(raw) || JdkTypes.isContainer(raw)) return null;
    if (!hasPlainMessage(raw)) return oneOf(type, subclassMessages(type));
    Definition message = object(type);
    if (message != null && withSubclasses.add(message)) {
      subclassMessages(type).stream().filter(m -> m != null).forEach(message.subclasses::add);
    }
    return message;
  }

  private static boolean hasPlainMessage(Class<?> type) {
    return !Modifier.isAbstract(type.getModifiers()) || JdkTypes.isThrowable(type);
  }

  // getEnumConstants() would initialize the class.
  private Definition enumeration(JavaType type) throws Unmappable {
    java.lang.reflect.Field[] members = jars.reflect(type.raw::getDeclaredFields);
    Definition definition = define(Definition.Kind.ENUM, type);
    if (!completed.add(definition)) return definition;
    for (java.lang.reflect.Field member : members) {
      if (!member.isEnumConstant()) continue;
      Definition.Constant constant = new Definition.Constant();
      constant.javaName = member.getName();
      constant.ordinal = definition.constants.size();
      definition.constants.add(constant);
    }
    return definition;
  }

  /** With a null for each subclass that can have no message. */
  private List<Definition> subclassMessages(JavaType type) {
    List<Definition> messages = new ArrayList<>();
    for (Class<?> subclass : jars.subclassesOf(type.raw)) {
      JavaType narrowed;
      try {
        narrowed = jars.reflect(() -> type.narrowTo(subclass));
      } catch (Unmappable e) {
        narrowed = JavaType.of(subclass);
      }
      if (narrowed != null) messages.add(object(narrowed));
    }
    return messages;
  }

  /** Null unless there are choices, and a oneof can hold each of them. */
  Definition oneOf(JavaType type, List<Definition> choices) {
    if (choices.isEmpty() || choices.contains(null)) return null;
    Definition any = define(Definition.Kind.SUBCLASSES, type);
    if (!any.fields.isEmpty()) return any;
    for (Definition choice : choices) {
      Field field = new Field();
      field.type = choice.type;
      field.javaName = choice.type.raw.getName();
      field.definition = choice;
      any.fields.add(field);
    }
    return any;
  }

  /** Null if the class is not just the fields that the jars declare. */
  private Definition object(JavaType type) {
    Class<?> raw = type.raw;
    if (raw.isEnum() || JdkTypes.isContainer(raw) || type.depth() > MAX_TYPE_DEPTH) return null;
    try {
      for (Class<?> owner = raw; owner != null; owner = owner.getSuperclass()) {
        Class<?> ancestor = owner;
        boolean hasState =
            !jars.reflect(() -> serializedFields(ancestor)).isEmpty()
                || owner == java.util.Date.class;
        if (hasState && JdkTypes.isJdk(owner) && !JdkTypes.isThrowable(raw)) return null;
      }
    } catch (Unmappable e) {
      unloadable.add(raw.getName() + " cannot be loaded: " + e.getMessage());
      return null;
    }
    return define(Definition.Kind.OBJECT, type);
  }

  private Definition define(Definition.Kind kind, JavaType type) {
    return definitions.computeIfAbsent(kind + " " + type, key -> new Definition(kind, type));
  }
}
