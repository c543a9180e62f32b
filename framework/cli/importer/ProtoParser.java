import java.io.IOException;

/** Reads the structure of a .proto file. Whether its names and numbers agree is left to protoc. */
final class ProtoParser {
  /** protoc has the same limit. */
  private static final int MAX_NESTING = 32;

  private final ProtoTokenizer in;
  private int depth;
  /** "proto3", or the edition. */
  private String syntax = "proto3";

  private ProtoParser(ProtoTokenizer in) {
    this.in = in;
  }

  static ProtoNode parse(String path, String text) throws IOException {
    ProtoParser parser = new ProtoParser(new ProtoTokenizer(path, text));
    ProtoNode file = new ProtoNode(ProtoNode.Kind.FILE, null, 0);
    while (!parser.in.token.isEmpty()) parser.statement(file);
    return file;
  }

  private void statement(ProtoNode parent) throws IOException {
    if (in.take(";")) return;
    int start = in.start;
    ProtoNode.Kind scope = parent.kind;
    boolean holdsTypes = scope == ProtoNode.Kind.FILE || scope == ProtoNode.Kind.MESSAGE;
    if (holdsTypes && syntax.equals("2024") && !in.take("export")) in.take("local");
    ProtoNode node;
    if (in.take("option")) {
      node = option(parent, start);
      in.expect(";");
    } else if (holdsTypes && in.take("message")) {
      node = block(ProtoNode.Kind.MESSAGE, parent, start);
    } else if (holdsTypes && in.take("enum")) {
      node = block(ProtoNode.Kind.ENUM, parent, start);
    } else if (holdsTypes && in.take("extend")) {
      name();
      skipBraces();
      return;
    } else if (scope == ProtoNode.Kind.FILE) {
      node = fileStatement(parent, start);
    } else if (scope == ProtoNode.Kind.SERVICE) {
      node = rpc(parent, start);
    } else if (scope == ProtoNode.Kind.RPC) {
      throw in.expected("an option");
    } else if (in.take("reserved") || (holdsTypes && isEdition() && in.take("extensions"))) {
      reserved(parent);
      return;
    } else if (scope == ProtoNode.Kind.MESSAGE && in.take("oneof")) {
      node = block(ProtoNode.Kind.ONEOF, parent, start);
    } else {
      node = member(parent, start);
    }
    node.end = in.previousEnd;
  }

  private ProtoNode fileStatement(ProtoNode file, int start) throws IOException {
    if (in.take("service")) return block(ProtoNode.Kind.SERVICE, file, start);
    ProtoNode node;
    boolean isEdition = in.take("edition");
    if (isEdition || in.take("syntax")) {
      node = new ProtoNode(ProtoNode.Kind.SYNTAX, file, start);
      in.expect("=");
      node.name = in.string();
      if (isEdition && !Edition.KNOWN.contains(node.name)) {
        throw in.error("edition " + ProtoWriter.quote(node.name) + " needs a newer tandem");
      }
      if (!isEdition && !node.name.equals("proto3")) throw in.error("the syntax is not proto3");
      syntax = node.name;
    } else if (in.take("package")) {
      node = new ProtoNode(ProtoNode.Kind.PACKAGE, file, start);
      node.name = name();
    } else if (in.take("import")) {
      node = new ProtoNode(ProtoNode.Kind.IMPORT, file, start);
      if (in.token.matches("public|weak|option")) node.label = in.next();
      node.name = in.string();
    } else {
      throw in.expected("a declaration such as a message");
    }
    in.expect(";");
    return node;
  }

  private ProtoNode block(ProtoNode.Kind kind, ProtoNode parent, int start) throws IOException {
    ProtoNode node = new ProtoNode(kind, parent, start);
    node.name = in.word();
    body(node);
    return node;
  }

  private void body(ProtoNode node) throws IOException {
    if (++depth > MAX_NESTING) throw in.error("messages are nested too deeply");
    node.open = in.start;
    in.expect("{");
    while (!in.token.equals("}") && !in.token.isEmpty()) statement(node);
    node.close = in.start;
    in.expect("}");
    depth--;
  }

  private ProtoNode rpc(ProtoNode service, int start) throws IOException {
    ProtoNode rpc = new ProtoNode(ProtoNode.Kind.RPC, service, start);
    in.expect("rpc");
    rpc.name = in.word();
    in.expect("(");
    rpc.streamsRequests = in.take("stream");
    rpc.type = name();
    in.expect(")");
    in.expect("returns");
    in.expect("(");
    rpc.streamsResponses = in.take("stream");
    rpc.responseType = name();
    in.expect(")");
    if (!in.take(";")) body(rpc);
    return rpc;
  }

  private ProtoNode member(ProtoNode parent, int start) throws IOException {
    boolean isField = parent.kind != ProtoNode.Kind.ENUM;
    ProtoNode node =
        new ProtoNode(isField ? ProtoNode.Kind.FIELD : ProtoNode.Kind.CONSTANT, parent, start);
    if (isField) {
      if (in.token.equals("optional") || in.token.equals("repeated")) node.label = in.next();
      node.type = name();
      if (node.type.equals("map") && in.take("<")) {
        node.keyType = name();
        in.expect(",");
        node.type = name();
        in.expect(">");
      }
    }
    node.name = in.word();
    in.expect("=");
    node.number = in.integer();
    if (in.token.equals("[")) {
      node.open = in.start;
      in.next();
      do {
        option(node, in.start).end = in.previousEnd;
      } while (in.take(","));
      node.close = in.start;
      in.expect("]");
    }
    in.expect(";");
    return node;
  }

  private ProtoNode option(ProtoNode parent, int start) throws IOException {
    ProtoNode option = new ProtoNode(ProtoNode.Kind.OPTION, parent, start);
    do {
      boolean isExtension = in.take("(");
      String part = isExtension ? name().replaceFirst("^\\.", "") : in.word();
      option.name += (option.name.isEmpty() ? "" : ".") + part;
      if (isExtension) in.expect(")");
    } while (in.take("."));
    in.expect("=");
    if (in.atString()) {
      option.value = in.string();
    } else if (in.token.equals("{")) {
      skipBraces();
      option.value = "";
    } else {
      // A number such as -1.5e+3 is several tokens.
      option.value = "";
      while (in.token.matches("[-+.]|\\w+") && (option.value.matches("[-+]?")
          || in.start == in.previousEnd)) {
        option.value += in.next();
      }
      if (option.value.isEmpty()) throw in.expected("a value");
    }
    return option;
  }

  private void reserved(ProtoNode owner) throws IOException {
    do {
      if (in.atString() || (isEdition() && in.token.matches("[A-Za-z_]\\w*"))) {
        owner.reservedNames.add(in.atString() ? in.string() : in.word());
        continue;
      }
      int first = in.integer();
      boolean isRange = in.take("to");
      if (isRange && in.take("max")) {
        owner.reservedFrom = Math.min(owner.reservedFrom, first);
      } else {
        owner.lastReserved = Math.max(owner.lastReserved, isRange ? in.integer() : first);
      }
    } while (in.take(","));
    in.expect(";");
  }

  private boolean isEdition() {
    return !syntax.equals("proto3");
  }

  private String name() throws IOException {
    StringBuilder name = new StringBuilder(in.take(".") ? "." : "").append(in.word());
    while (in.take(".")) name.append('.').append(in.word());
    return name.toString();
  }

  private void skipBraces() throws IOException {
    in.expect("{");
    for (int open = 1; open > 0; in.next()) {
      if (in.token.isEmpty()) throw in.expected("\"}\"");
      if (in.token.equals("{")) open++;
      if (in.token.equals("}")) open--;
    }
  }
}
