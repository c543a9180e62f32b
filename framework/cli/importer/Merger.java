import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Adds what is new in an API to a file that an earlier import wrote, and keeps all the rest. */
final class Merger {
  private final Api api;
  private final JarLoader jars;
  private final ProtoFile file;
  private final Report report;
  private final ProtoWriter writer;
  private final DefinitionMatcher matcher;
  private final Map<Service, ServiceMerger> services = new LinkedHashMap<>();
  private final Map<Definition, DefinitionMerger> definitions = new LinkedHashMap<>();

  Merger(Api api, JarLoader jars, ProtoFile file, Report report) {
    this.api = api;
    this.jars = jars;
    this.file = file;
    this.report = report;
    writer = new ProtoWriter(file.javaPackage, file.protoPackage, file.edition);
    matcher = new DefinitionMatcher(file);
  }

  /** Returns the file's new bytes. */
  byte[] merge() throws IOException {
    String oldRecord = file.record.toString();
    matcher.matchAll(api);
    reportRemovedClasses();
    compareServices();
    for (Definition definition : api.definitions) {
      ProtoNode node = matcher.nodeOf(definition);
      if (node == null || !definition.standsForClass()) continue;
      definitions.put(definition, new DefinitionMerger(definition, node, file, writer, report));
    }
    // Comparing needs every definition whole.
    definitions.values().forEach(DefinitionMerger::compare);
    for (DefinitionMerger merger : definitions.values()) merger.keepNewMembers();
    api.definitions.retainAll(neededDefinitions());
    new Namer(api, file.namesInUse()).nameAll();

    file.updateTitle();
    addImports();
    services.values().forEach(ServiceMerger::writeNewRpcs);
    definitions.values().forEach(DefinitionMerger::writeNewMembers);
    List<String> lines = newDeclarations();
    List<ProtoNode> declarations = file.root.children;
    if (file.record.start < 0) {
      lines.addAll(file.record.lines());
    } else if (!file.record.toString().equals(oldRecord)) {
      file.editor.replace(file.record.start, file.record.end, file.record.toString());
    }
    file.editor.insertAfter(declarations.get(declarations.size() - 1).end, "", lines);
    return file.editor.result();
  }

  /** The file may also hold what came from other jars, so only the jars' packages count. */
  private void reportRemovedClasses() {
    Set<String> packages = new HashSet<>();
    jars.classNames().forEach(name -> packages.add(packageOf(name)));
    Map<String, ProtoNode> nodes = new LinkedHashMap<>();
    for (ProtoNode node : file.root.all(ProtoNode.Kind.SERVICE)) {
      nodes.put(node.option("java_interface", ""), node);
    }
    file.types.values().forEach(node -> nodes.put(file.javaClass(node), node));
    Set<String> recorded = file.record.classes();
    nodes.forEach(
        (name, node) -> {
          boolean isGone = packages.contains(packageOf(name)) && !jars.classNames().contains(name);
          if (isGone && recorded.contains(ImportRecord.word(name))) report.removed(node);
        });
  }

  private static String packageOf(String className) {
    return className.substring(0, className.lastIndexOf('.') + 1);
  }

  private void compareServices() {
    for (Service service : List.copyOf(api.services)) {
      String name = service.type.getName();
      for (ProtoNode node : file.root.all(ProtoNode.Kind.SERVICE)) {
        if (services.containsKey(service) || !node.option("java_interface", "").equals(name)) {
          continue;
        }
        services.put(service, new ServiceMerger(service, node, file, writer, report));
        services.get(service).compare();
      }
      if (!services.containsKey(service)
          && file.record.entries.containsKey(ImportRecord.key(service))) {
        report.note(name + " stays dropped; to get it back, delete its entry in the file's record");
        api.services.remove(service);
      }
    }
  }

  /** Those that the file has, and those that something new uses or is. */
  private Set<Definition> neededDefinitions() {
    Deque<Definition> waiting = new ArrayDeque<>(definitions.keySet());
    for (Service service : api.services) {
      for (Service.Rpc rpc : service.rpcs) waiting.addAll(List.of(rpc.request, rpc.response));
      service.exceptions.stream().filter(this::isUnrecorded).forEach(waiting::add);
    }
    Set<Definition> needed = new HashSet<>();
    while (!waiting.isEmpty()) {
      Definition definition = waiting.remove();
      boolean isExistingWrapper = !definition.standsForClass() && definition.name != null;
      if (isExistingWrapper || !needed.add(definition)) continue;
      for (Field field : definition.fields) {
        if (field.definition != null) waiting.add(field.definition);
      }
      definition.relatives().stream().filter(this::isUnrecorded).forEach(waiting::add);
    }
    return needed;
  }

  private boolean isUnrecorded(Definition definition) {
    return !file.record.entries.containsKey(ImportRecord.key(definition));
  }

  private void addImports() {
    List<ProtoNode> before = file.root.all(ProtoNode.Kind.SYNTAX);
    before.addAll(file.root.all(ProtoNode.Kind.PACKAGE));
    Set<String> missing = ProtoWriter.imports(api);
    for (ProtoNode node : file.root.all(ProtoNode.Kind.IMPORT)) {
      missing.remove(node.name);
      // Those of options only have to come last.
      if (!node.label.equals("option")) before.add(node);
    }
    List<String> lines = new ArrayList<>();
    missing.forEach(name -> lines.add("import " + ProtoWriter.quote(name) + ";"));
    file.editor.insertAfter(before.get(before.size() - 1).end, "", lines);
  }

  /** Also records them. */
  private List<String> newDeclarations() {
    List<String> lines = new ArrayList<>();
    for (Service service : api.services) {
      if (services.containsKey(service)) continue;
      file.record.addNew(service);
      lines.addAll(writer.service(service));
      report.note("added " + service.name);
    }
    for (Definition definition : api.definitions) {
      if (definitions.containsKey(definition)) continue;
      if (definition.standsForClass()) {
        file.record.addNew(definition);
        report.note("added " + definition.name);
      }
      lines.addAll(writer.definition(definition));
    }
    return lines;
  }
}
