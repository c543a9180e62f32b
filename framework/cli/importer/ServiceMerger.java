import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** Brings one service of an existing file up to date with its Java interface. */
final class ServiceMerger {
  private final Service service;
  private final ProtoNode node;
  private final ProtoFile file;
  private final ProtoWriter writer;
  private final Report report;
  private final ShapeReader shapes;
  private final boolean isRecorded;
  /** The record's words for its methods, as the last import left them. */
  private final Map<String, String> recorded;
  /** The file's rpcs by those words. */
  private final Map<String, ProtoNode> present = new LinkedHashMap<>();
  /** The methods of rpcs whose parameters are declared in another file. */
  private final Set<String> unreadable = new HashSet<>();

  ServiceMerger(
      Service service, ProtoNode node, ProtoFile file, ProtoWriter writer, Report report) {
    this.service = service;
    this.node = node;
    this.file = file;
    this.writer = writer;
    this.report = report;
    shapes = new ShapeReader(file);
    isRecorded = file.record.entries.containsKey(ImportRecord.key(service));
    recorded = file.record.add(ImportRecord.key(service), node.name).hashByMember;
    service.name = node.name;
    for (ProtoNode rpc : node.all(ProtoNode.Kind.RPC)) {
      service.namesInUse.add(rpc.name);
      String method = rpc.option("java_method", Identifiers.lowerFirst(rpc.name));
      List<String> classes = shapes.parameterClasses(rpc);
      if (classes.contains(Shape.UNKNOWN)) {
        unreadable.add(method);
      } else {
        present.put(
            Fingerprints.method(method, classes, rpc.streamsRequests, rpc.streamsResponses), rpc);
      }
    }
  }

  /** Updates the rpcs that the file has, and the record. Leaves the service its new rpcs only. */
  void compare() {
    Map<String, String> hashes = Fingerprints.members(service);
    List<Service.Rpc> added = new ArrayList<>();
    for (Service.Rpc rpc : service.rpcs) {
      String word = Fingerprints.method(rpc);
      String old = recorded.get(word);
      ProtoNode existing = present.get(word);
      if (existing != null) {
        if (!hashes.get(word).equals(old) && !typesAgree(rpc, existing, old != null)) {
          hashes.put(word, ImportRecord.RETYPED);
        }
        addExceptions(rpc, existing);
      } else if (old == null || old.equals(ImportRecord.RETYPED)) {
        if (isRecorded || !unreadable.contains(rpc.method.getName())) added.add(rpc);
      }
    }
    present.forEach(
        (word, rpc) -> {
          if (hashes.containsKey(word) || (isRecorded && !recorded.containsKey(word))) return;
          report.removed(rpc);
          if (isRecorded) hashes.put(word, recorded.get(word));
        });
    recorded.clear();
    recorded.putAll(hashes);
    service.rpcs.retainAll(added);
  }

  /** Without a hash from before, a difference may be the user's doing, and is only noted. */
  private boolean typesAgree(Service.Rpc rpc, ProtoNode existing, boolean javaChanged) {
    ShapeComparison comparison =
        new ShapeComparison(
            file,
            javaChanged ? ShapeComparison.Mode.COMPATIBLE : ShapeComparison.Mode.IGNORING_BOXES);
    if (comparison.agree(shapesOf(rpc.request), shapes.signature(existing.type, existing))
        && comparison.agree(
            shapesOf(rpc.response), shapes.signature(existing.responseType, existing))) {
      return true;
    }
    String result = rpc.response.fields.isEmpty() ? "void" : "" + rpc.response.fields.get(0).type;
    String text =
        rpc.request.fields.stream()
            .map(field -> field.type.toString())
            .collect(Collectors.joining(", ", result + " " + rpc.method.getName() + "(", ")"));
    text = existing.path() + " does not match its Java types, " + text;
    if (javaChanged) {
      report.problem(text + "; change its messages, or delete it and import again");
    } else {
      report.note(text);
    }
    return !javaChanged;
  }

  private static List<Shape> shapesOf(Definition message) {
    return message.fields.stream().map(Shape::of).collect(Collectors.toList());
  }

  private void addExceptions(Service.Rpc rpc, ProtoNode existing) {
    Set<String> listed = new HashSet<>();
    for (ProtoNode option : existing.options("java_throws")) {
      listed.add(option.value);
      if (!rpc.exceptions.contains(option.value)
          && recorded.containsKey(Fingerprints.thrown(rpc, option.value))) {
        report.note(existing.path() + " lists " + option.value + ", which Java no longer declares");
      }
    }
    List<String> lines = new ArrayList<>();
    for (String exception : rpc.exceptions) {
      if (listed.contains(exception) || recorded.containsKey(Fingerprints.thrown(rpc, exception))) {
        continue;
      }
      lines.add("option " + writer.option("java_throws", exception) + ";");
    }
    file.editor.append(existing, lines);
  }

  /** Once they have names. */
  void writeNewRpcs() {
    file.editor.append(node, writer.rpcs(service));
    file.removeOmissions(node, service.omissions);
    service.rpcs.forEach(rpc -> report.note("added " + node.name + "." + rpc.name));
  }
}
