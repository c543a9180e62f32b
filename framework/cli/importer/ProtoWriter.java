import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;

/** Prints a service that has its names. An option appears only where the default is wrong. */
final class ProtoWriter {
  /** Goes up when the same jars would give other names or numbers. */
  private static final int FORMAT = 1;

  private static final Map<String, String> IMPORTS =
      Map.of(
          JdkTypes.DURATION, "google/protobuf/duration.proto",
          JdkTypes.TIMESTAMP, "google/protobuf/timestamp.proto",
          JdkTypes.VALUE, "google/protobuf/struct.proto");

  private final Service service;
  private final String javaPackage;
  private final String protoPackage;
  private final StringBuilder out = new StringBuilder();

  ProtoWriter(Service service, String givenPackage) {
    this.service = service;
    javaPackage = service.type.getPackageName();
    protoPackage = givenPackage.isEmpty() ? packageFor(javaPackage) : givenPackage;
  }

  private static String packageFor(String javaPackage) {
    if (javaPackage.isEmpty()) return "";
    List<String> parts = new ArrayList<>();
    for (String part : javaPackage.split("\\.")) {
      if (Identifiers.CPP_WORDS.contains(part)) part += "_";
      parts.add(part.matches("\\w+") ? part : Identifiers.plain(part));
    }
    return String.join(".", parts);
  }

  String write() {
    writeHeader();
    writeService();
    for (Definition definition : service.definitions) {
      line("");
      if (definition.kind == Definition.Kind.ENUM) {
        writeEnum(definition);
      } else {
        writeMessage(definition);
      }
    }
    return out.toString();
  }

  private void writeHeader() {
    line("// tandem import-java, format " + FORMAT + ", from " + service.type.getName());
    line("// Keep and edit this file: another import may number the fields differently.");
    line("");
    line("syntax = \"proto3\";");
    line("");
    if (!protoPackage.isEmpty()) {
      line("package " + protoPackage + ";");
      line("");
    }
    Set<String> imports = new TreeSet<>(Set.of("tandem/options.proto"));
    for (Definition definition : service.definitions) {
      for (Field field : definition.fields) {
        String file = field.protoType == null ? null : IMPORTS.get(field.protoType);
        if (file != null) imports.add(file);
      }
    }
    imports.forEach(file -> line("import " + quote(file) + ";"));
    line("");
    line("option java_package = " + quote(javaPackage) + ";");
    line("");
  }

  private void writeService() {
    Set<String> rpcNames = service.rpcs.stream().map(rpc -> rpc.name).collect(Collectors.toSet());
    line("service " + service.name + " {");
    line("  option " + option("java_interface", service.type.getName()) + ";");
    if (!service.rpcs.isEmpty()) line("");
    for (Service.Rpc rpc : service.rpcs) {
      List<String> options = new ArrayList<>();
      String method = rpc.method.getName();
      if (!method.equals(Identifiers.lowerFirst(rpc.name))) {
        options.add(option("java_method", method));
      }
      rpc.exceptions.forEach(exception -> options.add(option("java_throws", exception)));
      line("  rpc " + rpc.name + "(" + reference(rpc.request, rpcNames) + ") returns ("
          + reference(rpc.response, rpcNames) + (options.isEmpty() ? ");" : ") {"));
      options.forEach(option -> line("    option " + option + ";"));
      if (!options.isEmpty()) line("  }");
    }
    writeOmissions(service.omissions);
    line("}");
  }

  private void writeEnum(Definition enumeration) {
    line("enum " + enumeration.name + " {");
    writeClassOption("java_enum", enumeration);
    line("  " + enumeration.nullConstant + " = 0;");
    String prefix = Identifiers.upperSnakeCase(enumeration.name) + "_";
    int number = 0;
    for (Map.Entry<String, String> constant : enumeration.constants.entrySet()) {
      List<String> options = new ArrayList<>();
      if (!constant.getValue().equals(prefix + constant.getKey())) {
        options.add(option("java_constant", constant.getKey()));
      }
      line("  " + constant.getValue() + " = " + ++number + bracketed(options) + ";");
    }
    line("}");
  }

  private void writeMessage(Definition message) {
    line("message " + message.name + " {");
    if (message.standsForClass()) writeClassOption("java_class", message);
    if (message.kind.form != null) {
      line("  option (" + absolute("tandem.java_form") + ") = " + message.kind.form + ";");
    }
    // protoc declares a message for each map's entries, which hides any other of that name.
    Set<String> entries =
        message.fields.stream()
            .filter(field -> field.keyType != null)
            .map(field -> Identifiers.pascalCase(field.name) + "Entry")
            .collect(Collectors.toSet());
    boolean isOneof = message.kind == Definition.Kind.SUBCLASSES;
    if (isOneof) line("  oneof kind {");
    int number = 0;
    for (Field field : message.fields) {
      line((isOneof ? "    " : "  ") + typeOf(field, entries) + " " + field.name + " = " + ++number
          + bracketed(optionsOf(field, message)) + ";");
    }
    if (isOneof) line("  }");
    writeOmissions(message.omissions);
    line("}");
  }

  private String typeOf(Field field, Set<String> hidden) {
    String type =
        field.definition != null ? reference(field.definition, hidden) : absolute(field.protoType);
    if (field.keyType != null) return "map<" + field.keyType + ", " + type + ">";
    return field.label.isEmpty() ? type : field.label + " " + type;
  }

  private List<String> optionsOf(Field field, Definition message) {
    List<String> options = new ArrayList<>();
    String assumed = Identifiers.lowerFirst(Identifiers.pascalCase(field.name));
    if (message.kind == Definition.Kind.OBJECT && !assumed.equals(field.javaName)) {
      options.add(option("java_field", field.javaName));
    }
    if (field.needsJavaType) options.add(option("java_type", field.javaType));
    return options;
  }

  private void writeClassOption(String name, Definition definition) {
    String actual = definition.type.raw.getName();
    String assumed = javaPackage.isEmpty() ? definition.name : javaPackage + "." + definition.name;
    if (!actual.equals(assumed)) line("  option " + option(name, actual) + ";");
  }

  private void writeOmissions(Collection<String> omissions) {
    omissions.forEach(omission -> line("  // Left out " + omission));
  }

  private String reference(Definition definition, Set<String> hidden) {
    if (!hidden.contains(definition.name)) return definition.name;
    return (protoPackage.isEmpty() ? "." : "." + protoPackage + ".") + definition.name;
  }

  /** In the package `com.google.pay`, protoc would take `google.protobuf` for a part of `com`. */
  private String absolute(String name) {
    int dot = name.indexOf('.');
    boolean hidden = dot > 0 && (protoPackage + ".").contains("." + name.substring(0, dot + 1));
    return hidden ? "." + name : name;
  }

  private String option(String name, String value) {
    return "(" + absolute("tandem." + name) + ") = " + quote(value);
  }

  private static String bracketed(List<String> options) {
    return options.isEmpty() ? "" : " [" + String.join(", ", options) + "]";
  }

  private static String quote(String text) {
    return "\"" + text.replace("\\", "\\\\").replace("\"", "\\\"") + "\"";
  }

  private void line(String text) {
    out.append(Identifiers.oneLine(text)).append('\n');
  }
}
