package org.example.interop.mirror;

import com.alibaba.fastjson2.JSON;
import com.example.mirror.Mirror;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigDecimal;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;

/**
 * Sends the same JSON requests over HTTP/1.1 to two tri ports. Where Java answers 200, the status
 * and the parsed body must be the same; where the method throws, the status.
 */
final class HttpComparison {
  private final Tally tally = new Tally();
  private final int javaPort;
  private final int otherPort;

  HttpComparison(int javaPort, int otherPort) {
    this.javaPort = javaPort;
    this.otherPort = otherPort;
  }

  String run() throws IOException {
    compareShapes();
    compareForms();
    compareOtherValues();
    compareOverload("over~S", "['tea']", "String");
    compareOverload("over~S", "'tea'", "String");
    compareOverload("over~S?text=tea", null, "String");
    compareOverload("over~i", "[1]", "int");
    compareOverload("over~Fi", "[{'name': 'Ada'}, 1]", "Form,int");
    compareException("refuse", "[409, 'sold out']");
    compareException("refuse", "{'code': 409, 'text': 'sold out'}");
    return tally.answer();
  }

  private void compareShapes() throws IOException {
    post("add", "[1, 2]", "{'a': 1, 'b': 2}", "{'b': 2, 'a': 1}", "[1234567890123456789, 1]",
        "['7', '1']");
    post("add/", "[1, 2]");
    get("add?a=1&b=2");
    get("add/?a=1&b=2");
    get("blank");
    post("blank", "[]", "");
    post("reflectAttachments", "[]");
    post("strings", "['a', 'b']", "['a', null]", "['é茶🍵', 'b']");
    post("later", "[{'tags': ['a']}]");
  }

  private void compareForms() throws IOException {
    post("form", "[{'name': 'Ada'}]", "{'name': 'Ada'}", "[{}]", "[null]", "[{'colour': 'red'}]",
        "[{'id': 1234567890123456789}]", "[{'id': '7'}]", "[{'vip': false}]",
        "[{'active': true}]", "[{'price': 19.90}]", "[{'price': '19.90'}]", "[{'ratio': 2}]",
        "[{'born': 1700000000000}]", "[{'born': 1700000000123}]",
        "[{'born': '2023-11-14 22:13:20'}]", "[{'born': '2023-11-14T22:13:20Z'}]",
        "[{'local': '2023-11-14 22:13:20'}]", "[{'local': '2023-11-14T22:13:20.123'}]",
        "[{'tier': 'SILVER'}]", "[{'ids': [5, 1234567890123456789]}]", "[{'blob': [0, -1, 7]}]",
        "[{'pageSize': null}]", "[{'retries': 0}]");
  }

  private void compareOtherValues() throws IOException {
    post("any", "['tea']", "[1234567890123456789]", "[2.5]", "[true]", "[null]",
        "[{'a': [1, null]}]", "{'a': 1}", "'tea'");
    post("extras", "[{'id': 1234567890123456789, 'tags': ['a']}]", "[{'a': null}]");
    post("result", "[{'code': 1, 'data': {'id': 5}}]");
    post("basket", "[{'tags': []}]", "[{'items': [{'name': 'tea', 'quantity': 2}]}]",
        "[{'counts': {'a': 5}}]", "[{'bySize': {'LARGE': 1}}]", "[{'grid': [[1], [2, 3]]}]");
    post("visitor", "[{'plainChar': 'x', 'localDate': '2023-11-14'}]",
        "[{'plainChar': 'x', 'uuid': '123e4567-e89b-12d3-a456-426614174000'}]");
    post("tree", "[{'name': 'root', 'children': [{'name': 'a'}]}]");
  }

  private void get(String path) throws IOException {
    compare(path, null);
  }

  /** Bodies are written with single quotes. */
  private void post(String path, String... bodies) throws IOException {
    for (String body : bodies) {
      compare(path, body);
    }
  }

  private void compare(String path, String body) throws IOException {
    Reply reference = send(javaPort, path, body);
    Reply ours = send(otherPort, path, body);
    tally.count(reference.status == 200);
    if (reference.status == 200) {
      check(path, body, reference.describe(), ours.describe());
    }
  }

  private void compareException(String path, String body) throws IOException {
    tally.count(true);
    check(path, body,
        send(javaPort, path, body).describeStatus(), send(otherPort, path, body).describeStatus());
  }

  /**
   * Java finds every suffix ambiguous once a name has an overload without parameters. So the
   * answer must be that of the overload that the suffix names, or else have Java's status.
   */
  private void compareOverload(String path, String body, String result) throws IOException {
    Reply reference = send(javaPort, path, body);
    Reply ours = send(otherPort, path, body);
    tally.count(reference.status == 200);
    if (ours.status == 200) {
      check(path, body, new Reply(200, '"' + result + '"').describe(), ours.describe());
    } else {
      check(path, body, reference.describeStatus(), ours.describeStatus());
    }
  }

  private void check(String path, String body, Node reference, Node ours) {
    String name = body == null ? "GET " + path : "POST " + path + " " + body;
    Difference.between(reference, ours).ifPresent(found -> tally.add(name, found));
  }

  /** A null body makes it a GET. */
  private static Reply send(int port, String path, String body) throws IOException {
    URI uri = URI.create("http://loopback:" + port + "/" + Mirror.class.getName() + "/" + path);
    HttpURLConnection connection = (HttpURLConnection) uri.toURL().openConnection(Proxy.NO_PROXY);
    connection.setReadTimeout(Endpoint.TIMEOUT_MILLIS);
    connection.setRequestProperty("Accept", "*/*");
    // On a connection that is kept alive, a request to Dubbo 3.3.6 now and then gets no answer.
    connection.setRequestProperty("Connection", "close");
    if (body != null) {
      connection.setRequestProperty("Content-Type", "application/json");
      connection.setDoOutput(true);
      connection.getOutputStream().write(body.replace('\'', '"').getBytes(StandardCharsets.UTF_8));
    }
    try {
      int status = connection.getResponseCode();
      InputStream in = status < 400 ? connection.getInputStream() : connection.getErrorStream();
      byte[] bytes = in == null ? new byte[0] : in.readAllBytes();
      return new Reply(status, new String(bytes, StandardCharsets.UTF_8));
    } finally {
      connection.disconnect();
    }
  }

  /** Members have no order, and numbers are compared by value. */
  private static Node describeJson(Object json) {
    if (json instanceof Map) {
      Node object = new Node("object");
      ((Map<?, ?>) json).forEach((key, value) -> object.add(key.toString(), describeJson(value)));
      return object;
    }
    if (json instanceof List) {
      Node array = new Node("array");
      for (Object element : (List<?>) json) {
        array.add(String.valueOf(array.parts.size()), describeJson(element));
      }
      return array;
    }
    if (json instanceof Number) {
      return new Node(new BigDecimal(json.toString()).stripTrailingZeros().toPlainString());
    }
    return Describer.describe(json);
  }

  private static final class Reply {
    final int status;
    private final String body;

    Reply(int status, String body) {
      this.status = status;
      this.body = body;
    }

    Node describeStatus() {
      return new Node("status " + status);
    }

    Node describe() {
      return describeStatus().add("body",
          JSON.isValid(body) ? describeJson(JSON.parse(body)) : new Node("not JSON: " + body));
    }
  }
}
