import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The words that the record has for what is in Java. */
final class Fingerprints {
  /** A field's hash is those of its type and of these options, with dots between. */
  static final List<String> FIELD_OPTIONS = List.of("java_default", "java_property");

  /** Each field, constant or subclass with its hash, in Java's order. */
  static Map<String, String> members(Definition definition) {
    Map<String, String> hashes = new LinkedHashMap<>();
    definition.constants.forEach(constant -> hashes.put(ImportRecord.word(constant.javaName), ""));
    for (Field field : definition.fields) {
      String hash =
          String.join(".", ImportRecord.hash(typeOf(field)), ImportRecord.hash(field.javaDefault),
              ImportRecord.hash(field.javaProperty));
      boolean isObject = definition.kind == Definition.Kind.OBJECT;
      hashes.put(ImportRecord.word(field.javaName), isObject ? hash.replaceAll("\\.+$", "") : "");
    }
    return hashes;
  }

  /** The hash of a field's type for 0, and those of its options from 1. */
  static String part(String hash, int index) {
    String[] parts = hash.split("\\.");
    return index < parts.length ? parts[index] : "";
  }

  /** Each method with the hash of its types, and each exception that it declares. */
  static Map<String, String> members(Service service) {
    Map<String, String> hashes = new LinkedHashMap<>();
    for (Service.Rpc rpc : service.rpcs) {
      List<String> types = new ArrayList<>();
      rpc.request.fields.forEach(field -> types.add(typeOf(field)));
      rpc.response.fields.forEach(field -> types.add(typeOf(field)));
      hashes.put(method(rpc), ImportRecord.hash(types.toString()));
      rpc.exceptions.forEach(exception -> hashes.put(thrown(rpc, exception), ""));
    }
    return hashes;
  }

  static String method(Service.Rpc rpc) {
    List<String> classes = new ArrayList<>();
    rpc.request.fields.forEach(field -> classes.add(field.javaType.replaceAll("<.*>", "")));
    return method(rpc.method.getName(), classes, rpc.streamsRequests, rpc.streamsResponses);
  }

  static String method(
      String name, List<String> classes, boolean streamsRequests, boolean streamsResponses) {
    String signature = classes + " " + streamsRequests + " " + streamsResponses;
    return ImportRecord.word(name) + "#" + ImportRecord.hash(signature);
  }

  static String thrown(Service.Rpc rpc, String exception) {
    return method(rpc) + "!" + ImportRecord.hash(exception);
  }

  private static String typeOf(Field field) {
    return field.type + " " + Shape.of(field);
  }
}
