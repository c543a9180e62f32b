import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Finds the messages and enums of an existing file that an import's definitions already have. */
final class DefinitionMatcher {
  private final ProtoFile file;
  private final Map<Definition, ProtoNode> matches = new HashMap<>();
  /** By form and Java class; wrappers and entries by their form alone. */
  private final Map<String, List<ProtoNode>> candidates = new HashMap<>();
  /** Matched, or recorded for a class that this import may not reach. */
  private final Set<ProtoNode> claimed = new HashSet<>();

  DefinitionMatcher(ProtoFile file) {
    this.file = file;
    Set<ProtoNode> ofRpcs = new HashSet<>();
    for (ProtoNode service : file.root.all(ProtoNode.Kind.SERVICE)) {
      for (ProtoNode rpc : service.all(ProtoNode.Kind.RPC)) {
        ofRpcs.add(file.resolve(rpc.type, rpc));
        ofRpcs.add(file.resolve(rpc.responseType, rpc));
      }
    }
    Set<String> recordedNames = new HashSet<>();
    file.record.entries.values().forEach(entry -> recordedNames.add(entry.name));
    for (ProtoNode node : file.types.values()) {
      String key = node.form();
      if (!key.matches("VALUE|ENTRY")) {
        key += " " + file.javaClass(node);
      } else if (ofRpcs.contains(node) || node.name.endsWith("Response")) {
        continue;
      }
      candidates.computeIfAbsent(key, absent -> new ArrayList<>()).add(node);
      if (recordedNames.contains(node.path())) claimed.add(node);
    }
  }

  /** Null if the file lacks it. */
  ProtoNode nodeOf(Definition definition) {
    return matches.get(definition);
  }

  void matchAll(Api api) {
    api.definitions.addAll(oneofsOfConcreteClasses(api));
    List<Definition> recorded = new ArrayList<>();
    List<Definition> others = new ArrayList<>();
    for (Definition definition : api.definitions) {
      if (definition.standsForClass()) {
        ImportRecord.Entry entry = file.record.entries.get(ImportRecord.key(definition));
        (entry != null ? recorded : others).add(definition);
        for (ProtoNode node : candidatesFor(definition)) {
          if (entry != null && node.path().equals(entry.name)) match(definition, node);
        }
      } else if (definition.type != null) {
        matchWrapper(definition);
      }
    }
    recorded.forEach(definition -> matchByContent(definition, true));
    others.forEach(definition -> matchByContent(definition, false));
  }

  /** Format 1 wrote these. They are never added, but those that exist get new subclasses. */
  private List<Definition> oneofsOfConcreteClasses(Api api) {
    List<Definition> oneofs = new ArrayList<>();
    for (Definition definition : api.definitions) {
      if (definition.kind != Definition.Kind.OBJECT
          || !candidates.containsKey("SUBCLASSES " + definition.type.raw.getName())) {
        continue;
      }
      List<Definition> choices = new ArrayList<>(List.of(definition));
      choices.addAll(definition.subclasses);
      oneofs.add(api.types.oneOf(definition.type, choices));
    }
    return oneofs;
  }

  private List<ProtoNode> candidatesFor(Definition definition) {
    return candidates.getOrDefault(
        definition.kind + " " + definition.type.raw.getName(), List.of());
  }

  private void matchByContent(Definition definition, boolean isRecorded) {
    if (matches.containsKey(definition)) return;
    for (ProtoNode node : candidatesFor(definition)) {
      if (!claimed.contains(node)
          && (isRecorded || showsItsArguments(definition, node))
          && comparison().hasSameArguments(definition, node)) {
        match(definition, node);
        return;
      }
    }
  }

  /** A message without the fields that use a type argument could be of any instantiation. */
  private boolean showsItsArguments(Definition definition, ProtoNode message) {
    if (definition.type.raw.getTypeParameters().length == 0) return true;
    Set<String> wanted = new HashSet<>();
    for (Field field : definition.fields) {
      if (field.usesTypeVariable) wanted.add(field.javaName);
    }
    return wanted.isEmpty()
        || message.members().stream().anyMatch(m -> wanted.contains(file.javaName(m, message)));
  }

  /** Several may share one message, which is never changed. */
  private void matchWrapper(Definition wrapper) {
    List<Shape> wanted = new ArrayList<>();
    wrapper.fields.forEach(field -> wanted.add(Shape.of(field)));
    ShapeReader reader = new ShapeReader(file);
    for (ProtoNode node : candidates.getOrDefault(wrapper.kind.form, List.of())) {
      List<Shape> found = new ArrayList<>();
      node.members().forEach(member -> found.add(reader.of(member)));
      if (comparison().agree(wanted, found) && isSpelledAlike(wrapper, node)) {
        match(wrapper, node);
        return;
      }
    }
  }

  /** Rules out a google.protobuf.Value for a JavaValue, a lost null, and types of other files. */
  private boolean isSpelledAlike(Definition wrapper, ProtoNode message) {
    List<ProtoNode> members = message.members();
    for (int i = 0; i < members.size(); i++) {
      Field field = wrapper.fields.get(i);
      ProtoNode member = members.get(i);
      if (!field.label.equals(member.label)) return false;
      if (field.definition == null) {
        if (!field.protoType.equals(member.type.replaceFirst("^\\.", ""))) return false;
        continue;
      }
      ProtoNode inner = file.resolve(member.type, member);
      Definition.Kind kind = field.definition.kind;
      if (inner == null || !inner.form().equals(kind.form == null ? kind.name() : kind.form)) {
        return false;
      }
      if (!field.definition.standsForClass() && !isSpelledAlike(field.definition, inner)) {
        return false;
      }
    }
    return true;
  }

  private ShapeComparison comparison() {
    return new ShapeComparison(file, ShapeComparison.Mode.SAME);
  }

  private void match(Definition definition, ProtoNode node) {
    matches.put(definition, node);
    claimed.add(node);
    definition.name = node.path();
  }
}
