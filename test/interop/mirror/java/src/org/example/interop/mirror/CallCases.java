package org.example.interop.mirror;

import static org.example.interop.mirror.Values.MILLIS;
import static org.example.interop.mirror.Values.NINETEEN_DIGITS;
import static org.example.interop.mirror.Values.filledForm;
import static org.example.interop.mirror.Values.item;
import static org.example.interop.mirror.Values.linkedMap;
import static org.example.interop.mirror.Values.list;
import static org.example.interop.mirror.Values.map;
import static org.example.interop.mirror.Values.with;

import com.example.mirror.Basket;
import com.example.mirror.Form;
import com.example.mirror.Mirror;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.dubbo.rpc.service.EchoService;

/** The ways to call a method: overloads, primitives, futures, $echo and attachments. */
final class CallCases {
  private final List<Case> cases = new ArrayList<>();

  private CallCases() {}

  static List<Case> all() {
    CallCases suite = new CallCases();
    suite.addMethods();
    suite.addEchoes();
    suite.addAttachments();
    return suite.cases;
  }

  private void addMethods() {
    call("over()", "none", Mirror::over);
    call("over(int)", "int", mirror -> mirror.over(0));
    call("over(String)", "String", mirror -> mirror.over("7"));
    call("over(null String)", "String", mirror -> mirror.over(null));
    call("over(Form, int)", "Form,int", mirror -> mirror.over(filledForm(), 1));
    call("over(null Form, int)", "Form,int", mirror -> mirror.over(null, 1));
    call("add", 3L, mirror -> mirror.add(1, 2));
    call("add to zero", 0L, mirror -> mirror.add(5, -5));
    call("add 19 digits", NINETEEN_DIGITS + 1, mirror -> mirror.add(NINETEEN_DIGITS, 1));
    call("blank", new Form(), Mirror::blank);
    Basket basket = with(new Basket(), b -> b.items = list(item("tea", 2)));
    call("later", basket, mirror -> mirror.later(basket).join());
    call("later with null", null, mirror -> mirror.later(null).join());
  }

  private void addEchoes() {
    Map<String, Object> values = linkedMap("text", "tea 🍵", "null", null, "5L", 5L,
        "an object", item("tea", 2), "a map", map("ids", list(5L, NINETEEN_DIGITS)));
    values.forEach((name, value) ->
        call("$echo of " + name, value, mirror -> ((EchoService) mirror).$echo(value)));
  }

  private void addAttachments() {
    attach("nothing", map());
    attach("text", map("mirror-a", "tea", "mirror-b", "jam"));
    attach("empty text", map("mirror-a", ""));
    attach("punctuation", map("mirror-a", "a=b&c, 100%"));
    attach("Chinese text", map("mirror-a", "订单"));
    attach("a key with capitals", map("mirror-traceId", "tea"));
    attach("Integer", map("mirror-a", 7));
    attach("Long", map("mirror-a", 5L));
    attach("Boolean", map("mirror-a", true));
    attach("byte[]", map("mirror-a", new byte[] {0, -1, 7}));
    attach("Date", map("mirror-a", new Date(MILLIS)));
    attach("list", map("mirror-a", list("a", 5L)));
    attach("map", map("mirror-a", map("id", 5L)));
    attach("object", map("mirror-a", item("tea", 2)));
    call("attachment: another key", map(),
        mirror -> Attachments.reflect(mirror, map("other", "tea")));
  }

  private void attach(String name, Map<String, Object> attachments) {
    call("attachment: " + name, attachments, mirror -> Attachments.reflect(mirror, attachments));
  }

  private void call(String name, Object expected, Function<Mirror, Object> call) {
    cases.add(Case.returning(name, expected, endpoint -> call.apply(endpoint.mirror())));
  }
}
