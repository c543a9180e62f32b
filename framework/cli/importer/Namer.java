import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** Names what has no name yet, so that nothing clashes in the .proto file or in its C++. */
final class Namer {
  /** Macros, and members of a generated class, which cannot be the class's name too. */
  private static final Set<String> RESERVED_TYPES =
      Identifiers.words(
          "BUFSIZ Clear CopyFrom EOF GetDescriptor GetMetadata GetReflection INFINITY"
              + " IsInitialized MergeFrom NAN NULL New Swap");

  /** The C library's macros that look like an enum's prefixed constant. */
  private static final Set<String> RESERVED_CONSTANTS =
      Identifiers.words(
          "CHAR_BIT CHAR_MAX CHAR_MIN CLOCK_MONOTONIC CLOCK_REALTIME EXIT_FAILURE EXIT_SUCCESS"
              + " INT_MAX INT_MIN LINE_MAX LOCK_READ LOCK_WRITE LONG_MAX LONG_MIN NAME_MAX PATH_MAX"
              + " SEEK_CUR SEEK_DATA SEEK_END SEEK_SET SIZE_MAX SIZE_WIDTH TIME_ERROR TIME_OK"
              + " TIME_UTC TIME_WAIT");

  private static final Set<String> RESERVED_FIELDS =
      Identifiers.words(
          "default_instance descriptor internal_default_instance mutable_unknown_fields"
              + " unknown_fields");

  private final Api api;
  /** Messages, enums, constants and services share the package's scope. */
  private final Set<String> taken = new HashSet<>(RESERVED_TYPES);

  private final Map<Class<?>, String> classNames = new HashMap<>();

  /** `namesInUse` are those of the file that is being added to. */
  Namer(Api api, Set<String> namesInUse) {
    this.api = api;
    taken.addAll(RESERVED_CONSTANTS);
    taken.addAll(namesInUse);
  }

  void nameAll() {
    for (Service service : api.services) {
      if (service.name == null) service.name = claim(taken::add, choicesFor(service.type));
    }
    nameClasses();
    List<Definition> definitions = new ArrayList<>(api.definitions);
    definitions.sort(Comparator.comparing(definition -> definition.kind));
    for (Definition definition : definitions) {
      if (definition.type != null && definition.name == null) definition.name = nameOf(definition);
    }
    api.services.forEach(Namer::nameRpcs);
    nameRpcMessages();
    for (Definition definition : definitions) {
      if (definition.kind == Definition.Kind.ENUM) nameConstants(definition);
      nameFields(definition);
    }
  }

  private static String[] choicesFor(Class<?> type) {
    String[] names = qualifiedNames(type);
    names[0] = Identifiers.simpleName(type);
    return names;
  }

  /** The first of `choices` that `take` accepts, or else the last with a number after it. */
  private static String claim(Predicate<String> take, String... choices) {
    for (String choice : choices) {
      if (take.test(choice)) return choice;
    }
    for (int number = 2; ; number++) {
      String choice = choices[choices.length - 1] + number;
      if (take.test(choice)) return choice;
    }
  }

  private String claimGenerated(String head, String tail) {
    return claim(taken::add, head + tail, head + "Rpc" + tail);
  }

  /** Of classes with one simple name, a top-level one nearest to an interface keeps it. */
  private void nameClasses() {
    Set<String> homes = new HashSet<>();
    api.services.forEach(service -> homes.add(service.type.getPackageName()));
    for (Definition definition : api.definitions) {
      if (definition.name != null && definition.isPlainClass()) {
        classNames.putIfAbsent(definition.type.raw, definition.simpleName());
      }
    }
    List<Class<?>> classes =
        api.definitions.stream()
            .filter(Definition::standsForClass)
            .<Class<?>>map(definition -> definition.type.raw)
            .distinct()
            .filter(type -> !classNames.containsKey(type))
            .sorted(
                Comparator.<Class<?>, Boolean>comparing(type -> type.getName().contains("$"))
                    .thenComparing(type -> !homes.contains(type.getPackageName()))
                    .thenComparing(Class::getName))
            .collect(Collectors.toList());
    for (Class<?> type : classes) {
      String name = Identifiers.simpleName(type);
      if (taken.add(name)) classNames.put(type, name);
    }
    for (Class<?> type : classes) {
      classNames.computeIfAbsent(type, clashing -> claim(taken::add, qualifiedNames(clashing)));
    }
  }

  /** "a.Order$Line" gives "Line", "OrderLine" and "AOrderLine". */
  private static String[] qualifiedNames(Class<?> type) {
    String[] parts = type.getName().split("[.$]+");
    String[] names = new String[parts.length];
    String name = "";
    for (int i = 0; i < parts.length; i++) {
      name = Identifiers.pascalCase(parts[parts.length - 1 - i]) + name;
      names[i] = name;
    }
    return names;
  }

  private String nameOf(Definition definition) {
    JavaType type = definition.type;
    switch (definition.kind) {
      case SUBCLASSES:
        return claimGenerated("Any", label(type));
      case ENTRY:
        return claimGenerated(contents(type), "Entry");
      case OPTIONAL:
        return claimGenerated("Optional", label(type.argument(0)));
      case WRAPPER:
        if (!JdkTypes.isContainer(type.raw)) return claimGenerated(label(type), "Value");
        return claimGenerated(contents(type), className(type.raw));
      default:
        if (type.arguments.isEmpty()) return className(type.raw);
        return claimGenerated(className(type.raw), "Of" + labels(type, "And"));
    }
  }

  private String className(Class<?> type) {
    return type.isArray() ? "Array" : classNames.getOrDefault(type, Identifiers.simpleName(type));
  }

  private String label(JavaType type) {
    String name = className(type.raw);
    if (type.raw.isArray() || JdkTypes.isContainer(type.raw)) return contents(type) + name;
    return type.arguments.isEmpty() ? name : name + "Of" + labels(type, "And");
  }

  private String contents(JavaType container) {
    if (container.arguments.isEmpty() && JdkTypes.isJdk(container.raw)) return "Object";
    return labels(container, JdkTypes.isMap(container.raw) ? "To" : "And");
  }

  private String labels(JavaType type, String separator) {
    return type.arguments.stream().map(this::label).collect(Collectors.joining(separator));
  }

  private static void nameRpcs(Service service) {
    List<String> wanted = new ArrayList<>();
    for (Service.Rpc rpc : service.rpcs) wanted.add(rpcName(rpc, rpc.parameterClasses));
    Set<String> names = new HashSet<>(service.namesInUse);
    for (Service.Rpc rpc : service.rpcs) {
      String name = rpcName(rpc, rpc.parameterClasses);
      // `find(ID)` and the `find(Long)` that overrides it are two methods on the wire.
      if (Collections.frequency(wanted, name) > 1) {
        name = rpcName(rpc, List.of(rpc.method.getParameterTypes()));
      }
      // A method that Java gave other parameters leaves its old rpc in the file.
      if (service.namesInUse.contains(name) && !rpc.overloaded) {
        rpc.overloaded = true;
        name = rpcName(rpc, rpc.parameterClasses);
      }
      rpc.name = claim(names::add, name);
    }
  }

  /** Where two services have an rpc of one name, its messages start with the service's. */
  private void nameRpcMessages() {
    Map<String, Integer> uses = new HashMap<>();
    for (Service service : api.services) {
      service.rpcs.forEach(rpc -> uses.merge(rpc.name, 1, Integer::sum));
    }
    for (Service service : api.services) {
      for (Service.Rpc rpc : service.rpcs) {
        boolean shared =
            uses.get(rpc.name) > 1
                || (taken.contains(rpc.name + "Request") && taken.contains(rpc.name + "Response"));
        String head = shared ? service.name + rpc.name : rpc.name;
        rpc.request.name = claimGenerated(head, "Request");
        rpc.response.name = claimGenerated(head, "Response");
      }
    }
  }

  private static String rpcName(Service.Rpc rpc, List<Class<?>> parameters) {
    String name = Identifiers.pascalCase(rpc.method.getName());
    if (!rpc.overloaded || parameters.isEmpty()) return name;
    return parameters.stream()
        .map(Identifiers::simpleName)
        .collect(Collectors.joining("And", name + "By", ""));
  }

  private void nameConstants(Definition enumeration) {
    String prefix = Identifiers.upperSnakeCase(enumeration.simpleName()) + "_";
    Set<String> folded = foldedNamesInUse(enumeration);
    Predicate<String> take =
        name -> !taken.contains(name) && folded.add(Identifiers.folded(name)) && taken.add(name);
    if (enumeration.namesInUse.isEmpty()) {
      // The library knows the zero for null by how it ends.
      String zero = "UNSPECIFIED";
      while (!take.test(prefix + zero)) zero = "NULL_" + zero;
      enumeration.nullConstant = prefix + zero;
    }
    for (Definition.Constant constant : enumeration.constants) {
      String name = constant.javaName;
      if (!name.matches("[A-Z][A-Z0-9_]*")) name = Identifiers.upperSnakeCase(name);
      constant.name = claim(take, prefix + name);
    }
  }

  private static Set<String> foldedNamesInUse(Definition definition) {
    return definition.namesInUse.stream()
        .map(Identifiers::folded)
        .collect(Collectors.toCollection(HashSet::new));
  }

  private static void nameFields(Definition message) {
    Set<String> members = new HashSet<>(Identifiers.CPP_WORDS);
    members.addAll(RESERVED_FIELDS);
    boolean isOneof = message.kind == Definition.Kind.SUBCLASSES;
    if (isOneof) members.addAll(List.of("kind", "kind_case"));
    for (String name : message.namesInUse) {
      members.addAll(List.of(name, name + "_size", name + "_case"));
      for (String verb : Identifiers.words("add clear has mutable release set")) {
        members.add(verb + "_" + name);
      }
    }
    Set<String> folded = foldedNamesInUse(message);
    for (Field field : message.fields) {
      if (field.name != null) continue;
      String wanted =
          Identifiers.snakeCase(
              isOneof ? Identifiers.simpleName(field.definition.type.raw) : field.javaName);
      Predicate<String> take =
          name ->
              Collections.disjoint(members, accessors(field, name))
                  && folded.add(Identifiers.folded(name));
      field.name = claim(take, wanted, wanted + "_");
      members.addAll(accessors(field, field.name));
    }
  }

  /** What protoc may generate for a field: beside `items`, no field can be `items_size`. */
  private static List<String> accessors(Field field, String name) {
    List<String> names = new ArrayList<>(List.of(name, "clear_" + name, "mutable_" + name));
    if (!field.isSingular()) {
      names.addAll(List.of(name + "_size", "add_" + name));
    } else if (field.label.equals("optional") || !field.isScalar()) {
      names.addAll(List.of("has_" + name, "release_" + name));
    }
    names.add("set_" + name);
    return names;
  }
}
