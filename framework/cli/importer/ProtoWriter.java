import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/** Prints an API that has its names. An option appears only where the default is wrong. */
final class ProtoWriter {
  /** Goes up when the same jars would give other names, numbers or types. */
  static final int FORMAT = 2;

  static final String TITLE = "tandem import-java, format ";
  static final String ADVICE =
      "Keep and edit this file: importing into it again adds what is new in Java.";

  private static final Map<String, String> IMPORTS =
      Map.of(
          JdkTypes.DURATION, "google/protobuf/duration.proto",
          JdkTypes.TIMESTAMP, "google/protobuf/timestamp.proto",
          JdkTypes.JAVA_VALUE, "tandem/java_value.proto");

  private final String javaPackage;
  private final String protoPackage;
  /** Null for proto3. */
  private final Edition edition;

  ProtoWriter(String javaPackage, String protoPackage, Edition edition) {
    this.javaPackage = javaPackage;
    this.protoPackage = protoPackage;
    this.edition = edition;
  }

  static String packageFor(String javaPackage) {
    if (javaPackage.isEmpty()) return "";
    List<String> parts = new ArrayList<>();
    for (String part : javaPackage.split("\\.")) {
      if (Identifiers.CPP_WORDS.contains(part)) part += "_";
      parts.add(part.matches("\\w+") ? part : Identifiers.plain(part));
    }
    return String.join(".", parts);
  }

  List<String> file(Api api) {
    List<String> lines = new ArrayList<>();
    lines.addAll(List.of("// " + TITLE + FORMAT, "// " + ADVICE, "", "syntax = \"proto3\";", ""));
    if (!protoPackage.isEmpty()) lines.addAll(List.of("package " + protoPackage + ";", ""));
    imports(api).forEach(file -> lines.add("import " + quote(file) + ";"));
    lines.addAll(List.of("", "option java_package = " + quote(javaPackage) + ";"));
    api.services.forEach(service -> lines.addAll(service(service)));
    api.definitions.forEach(definition -> lines.addAll(definition(definition)));
    return lines;
  }

  static Set<String> imports(Api api) {
    Set<String> imports = new TreeSet<>(Set.of("tandem/options.proto"));
    for (Definition definition : api.definitions) {
      for (Field field : definition.fields) {
        String file = field.protoType == null ? null : IMPORTS.get(field.protoType);
        if (file != null) imports.add(file);
      }
    }
    return imports;
  }

  /** The lines of a service, after an empty one. */
  List<String> service(Service service) {
    List<String> body = new ArrayList<>();
    body.add(option("java_interface", service.type.getName()));
    body.addAll(allow(service.name, Edition.TITLE_CASE));
    body.replaceAll(option -> "option " + option + ";");
    if (!service.rpcs.isEmpty()) body.add("");
    body.addAll(rpcs(service));
    service.omissions.forEach(omission -> body.add("// Left out " + Identifiers.oneLine(omission)));
    return spaced(block("service " + service.name, body));
  }

  List<String> rpcs(Service service) {
    Set<String> rpcNames = new HashSet<>(service.namesInUse);
    service.rpcs.forEach(rpc -> rpcNames.add(rpc.name));
    List<String> lines = new ArrayList<>();
    for (Service.Rpc rpc : service.rpcs) {
      List<String> options = new ArrayList<>();
      String method = rpc.method.getName();
      if (!method.equals(Identifiers.lowerFirst(rpc.name))) {
        options.add(option("java_method", method));
      }
      rpc.exceptions.forEach(exception -> options.add(option("java_throws", exception)));
      options.addAll(allow(rpc.name, Edition.TITLE_CASE));
      options.replaceAll(option -> "option " + option + ";");
      String head =
          "rpc " + rpc.name + (rpc.streamsRequests ? "(stream " : "(")
              + reference(rpc.request, rpcNames) + ") returns "
              + (rpc.streamsResponses ? "(stream " : "(") + reference(rpc.response, rpcNames) + ")";
      lines.addAll(options.isEmpty() ? List.of(head + ";") : block(head, options));
    }
    return lines;
  }

  /** The lines of a message or an enum, after an empty one. */
  List<String> definition(Definition definition) {
    boolean isEnum = definition.kind == Definition.Kind.ENUM;
    List<String> body = new ArrayList<>();
    if (definition.standsForClass()) {
      String actual = definition.type.raw.getName();
      if (!actual.equals((javaPackage.isEmpty() ? "" : javaPackage + ".") + definition.name)) {
        body.add(option(isEnum ? "java_enum" : "java_class", actual));
      }
    }
    if (definition.kind.form != null) body.add(plainOption("java_form", definition.kind.form));
    if (definition.superclass != null) body.add(option("java_superclass", definition.superclass));
    body.addAll(allow(definition.name, Edition.TITLE_CASE));
    body.replaceAll(option -> "option " + option + ";");
    if (isEnum) {
      String name = definition.nullConstant;
      body.add(name + " = 0" + bracketed(allow(name, Edition.UPPER_CASE)) + ";");
    }
    boolean isOneof = definition.kind == Definition.Kind.SUBCLASSES;
    body.addAll(isOneof ? block("oneof kind", members(definition)) : members(definition));
    return spaced(block((isEnum ? "enum " : "message ") + definition.name, body));
  }

  /** A line for each field or constant. */
  List<String> members(Definition definition) {
    List<String> lines = new ArrayList<>();
    int number = definition.lastNumberInUse;
    String prefix = Identifiers.upperSnakeCase(definition.simpleName()) + "_";
    for (Definition.Constant constant : definition.constants) {
      List<String> options = new ArrayList<>();
      if (!constant.name.equals(prefix + constant.javaName)) {
        options.add(option("java_constant", constant.javaName));
      }
      options.add(plainOption("java_ordinal", "" + constant.ordinal));
      options.addAll(allow(constant.name, Edition.UPPER_CASE));
      lines.add(constant.name + " = " + ++number + bracketed(options) + ";");
    }
    // protoc declares a message for each map's entries, which hides any other of that name.
    Set<String> hidden = new HashSet<>(definition.namesInUse);
    definition.namesInUse.forEach(name -> hidden.add(Identifiers.pascalCase(name) + "Entry"));
    for (Field field : definition.fields) {
      if (field.keyType != null) hidden.add(Identifiers.pascalCase(field.name) + "Entry");
    }
    for (Field field : definition.fields) {
      lines.add(typeOf(field, hidden) + " " + field.name + " = " + ++number
          + bracketed(optionsOf(field, definition)) + ";");
    }
    return lines;
  }

  private static List<String> block(String head, List<String> body) {
    List<String> lines = new ArrayList<>(List.of(head + " {"));
    body.forEach(line -> lines.add(line.isEmpty() ? line : "  " + line));
    lines.add("}");
    return lines;
  }

  private static List<String> spaced(List<String> lines) {
    lines.add(0, "");
    return lines;
  }

  private String typeOf(Field field, Set<String> hidden) {
    String type =
        field.definition != null ? reference(field.definition, hidden) : absolute(field.protoType);
    if (field.keyType != null) return "map<" + field.keyType + ", " + type + ">";
    boolean isBare = field.label.isEmpty() || (edition != null && field.isSingular());
    return isBare ? type : field.label + " " + type;
  }

  private List<String> optionsOf(Field field, Definition message) {
    List<String> options = new ArrayList<>();
    String assumed = Identifiers.lowerFirst(Identifiers.pascalCase(field.name));
    if (message.kind == Definition.Kind.OBJECT && !assumed.equals(field.javaName)) {
      options.add(option("java_field", field.javaName));
    }
    if (field.needsJavaType) options.add(option("java_type", field.javaType));
    if (field.javaDefault != null) options.add(option("java_default", field.javaDefault));
    if (field.javaProperty != null) options.add(option("java_property", field.javaProperty));
    if (edition != null) options.addAll(edition.presenceOf(field));
    options.addAll(allow(field.name, Edition.LOWER_CASE));
    return options;
  }

  private List<String> allow(String name, String style) {
    return edition == null ? List.of() : edition.allow(name, style);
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

  String option(String name, String text) {
    return plainOption(name, quote(text));
  }

  String plainOption(String name, String value) {
    return "(" + absolute("tandem." + name) + ") = " + value;
  }

  private static String bracketed(List<String> options) {
    return options.isEmpty() ? "" : " [" + String.join(", ", options) + "]";
  }

  static String quote(String text) {
    StringBuilder quoted = new StringBuilder("\"");
    for (char letter : text.toCharArray()) {
      if (letter == '\\' || letter == '"') quoted.append('\\');
      boolean isControl = letter < ' ' || letter == 127;
      quoted.append(isControl ? String.format("\\%03o", (int) letter) : letter);
    }
    return quoted.append('"').toString();
  }
}
