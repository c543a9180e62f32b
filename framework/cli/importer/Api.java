import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** The services of one import, with every message and enum that they reach. */
final class Api {
  final List<Service> services = new ArrayList<>();
  /** Those of the rpcs first, then the others as they are reached. */
  final Set<Definition> definitions = new LinkedHashSet<>();

  final TypeMapper types;

  Api(Collection<Class<?>> interfaces, JarLoader jars, boolean keepNullCollections)
      throws Unmappable {
    types = new TypeMapper(jars, keepNullCollections);
    for (Class<?> type : interfaces) services.add(new Service(type, jars, types));
    Deque<Definition> waiting = new ArrayDeque<>();
    for (Service service : services) {
      for (Service.Rpc rpc : service.rpcs) waiting.addAll(List.of(rpc.request, rpc.response));
    }
    services.forEach(service -> waiting.addAll(service.exceptions));
    // A class that was first reached as a superclass learns of its subclasses later.
    do {
      collect(waiting);
      definitions.forEach(definition -> waiting.addAll(definition.relatives()));
      waiting.removeIf(definitions::contains);
    } while (!waiting.isEmpty());
  }

  private void collect(Deque<Definition> waiting) {
    while (!waiting.isEmpty()) {
      Definition definition = waiting.remove();
      if (!definitions.add(definition)) continue;
      types.complete(definition);
      for (Field field : definition.fields) {
        if (field.definition != null) waiting.add(field.definition);
      }
    }
  }

  /** The package that holds all the interfaces, or else that of the first. */
  String javaPackage() {
    String first = services.get(0).type.getPackageName();
    for (String name = first; !name.isEmpty(); name = name.replaceFirst("\\.?[^.]*$", "")) {
      String prefix = name + ".";
      if (services.stream().allMatch(s -> s.type.getName().startsWith(prefix))) return name;
    }
    return first;
  }
}
