package org.example.interop.mirror;

import static org.example.interop.mirror.Values.LOCAL;
import static org.example.interop.mirror.Values.MILLIS;
import static org.example.interop.mirror.Values.NINETEEN_DIGITS;
import static org.example.interop.mirror.Values.list;
import static org.example.interop.mirror.Values.map;

import com.example.mirror.Basket;
import com.example.mirror.Circle;
import com.example.mirror.Form;
import com.example.mirror.Item;
import com.example.mirror.Leaf;
import com.example.mirror.RefusedException;
import com.example.mirror.Result;
import com.example.mirror.Tree;
import com.example.mirror.Visitor;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.dubbo.rpc.service.GenericService;
import org.apache.dubbo.common.Version;

/** Calls through $invoke, with the loose arguments that gateways and test tools send. */
final class GenericCases {
  private static final String FORM = Form.class.getName();
  private static final String ITEM = Item.class.getName();

  private final List<Case> cases = new ArrayList<>();

  private GenericCases() {}

  static List<Case> all() {
    GenericCases suite = new GenericCases();
    suite.addMethods();
    suite.addForms();
    suite.addCollections();
    suite.addOtherObjects();
    suite.addExceptions();
    return suite.cases;
  }

  private void addMethods() {
    String[] addTypes = {"long", "int"};
    invoke("add", "add", addTypes, NINETEEN_DIGITS, 1);
    invoke("Integer for long, Long for int", "add", addTypes, 7, 1L);
    invoke("text for long and int", "add", addTypes, "7", "1");
    invoke("BigDecimal for long", "add", addTypes, new BigDecimal("7"), 1);
    invoke("Double for long", "add", addTypes, 7.0, 1);
    invoke("no type names", "add", null, 7L, 1);
    invoke("over()", "over", new String[0]);
    invoke("over(int)", "over", new String[] {"int"}, 1);
    invoke("over(String)", "over", new String[] {"java.lang.String"}, "1");
    invoke("over(Form, int)", "over", new String[] {FORM, "int"}, map(), 1);
    invoke("blank", "blank", new String[0]);
    invoke("void", "reflectAttachments", new String[0]);
    echo("later", "later", Basket.class, map("tags", list("a")));
    cases.add(Case.asJava("$invokeAsync", endpoint -> endpoint.proxy(GenericService.class)
        .$invokeAsync("add", addTypes, new Object[] {7L, 1}).join()));
  }

  private void addForms() {
    echo("null for an object", "form", Form.class, null);
    form("missing fields with initializers");
    form("with class", "class", FORM, "name", "Ada");
    form("without class", "name", "Ada");
    form("unknown field", "colour", "red");
    form("null for an initialized field", "pageSize", null);
    form("0 for an initialized field", "retries", 0);
    form("Integer for Long", "id", 7);
    form("text for Long", "id", String.valueOf(NINETEEN_DIGITS));
    form("BigDecimal for Long", "id", new BigDecimal(NINETEEN_DIGITS));
    form("text for int", "age", "41");
    form("Long for int", "age", 41L);
    form("text for Boolean", "vip", "true");
    form("0 for Boolean", "vip", 0);
    form("1 for Boolean", "vip", 1);
    form("active for isActive", "active", true);
    form("isActive", "isActive", true);
    form("text for boolean", "active", "true");
    form("0 for boolean", "active", 0);
    form("number for String", "name", 7);
    form("BigDecimal", "price", new BigDecimal("19.90"));
    form("text for BigDecimal", "price", "19.90");
    form("Double for BigDecimal", "price", 19.9);
    if (!Version.getVersion().startsWith("2.")) { // That makes it 19.0.
      form("Integer for BigDecimal", "price", 19);
    }
    form("Integer for Double", "ratio", 2);
    form("text for Double", "ratio", "0.5");
    form("Date", "born", new Date(MILLIS));
    form("text for Date", "born", "2023-11-14 22:13:20");
    form("milliseconds for Date", "born", MILLIS);
    form("LocalDateTime", "local", LOCAL);
    form("text for LocalDateTime", "local", "2023-11-14T22:13:20");
    form("name for an enum", "tier", "SILVER");
    form("name for an enum with a body", "tier", "GOLD");
    form("Integers for List<Long>", "ids", list(5, 6));
    form("array for a list", "ids", new Long[] {5L, 6L});
    form("byte[]", "blob", new byte[] {0, -1});
    form("list for byte[]", "blob", list(0, -1));
  }

  private void addCollections() {
    echo("list argument", "strings", List.class, list("a", null));
    echo("array for a list argument", "strings", List.class, new String[] {"a"});
    echo("map argument", "extras", Map.class, map("id", 5L, "ratio", 2.0, "tags", list("a")));
    basket("list for String[]", "names", list("a", null));
    basket("list for int[]", "ints", list(1, 2));
    basket("Integers for long[]", "longs", list(1, 2));
    basket("lists for int[][]", "grid", list(list(1), list(2, 3)));
    basket("list for a set", "codes", list("a", "b"));
    basket("names for a list of enums", "sizes", list("LARGE"));
    basket("maps for a list of objects", "items", list(map("name", "tea", "quantity", 2)));
    basket("maps for an array of objects", "itemArray", list(map("name", "tea")));
    basket("maps for a map of objects", "itemsByName", map("a", map("name", "tea")));
    basket("Integers for a map of Long", "counts", map("a", 5));
    basket("text for Long keys", "byId", map("5", "a"));
  }

  private void addOtherObjects() {
    echo("5L for Object", "any", Object.class, 5L);
    echo("map for Object", "any", Object.class, map("name", "tea"));
    echo("map with class for Object", "any", Object.class, map("class", ITEM, "name", "tea"));
    echo("Result", "result", Result.class, map("code", 1, "data", NINETEEN_DIGITS));
    echo("subclass", "tree", Tree.class, map("class", Leaf.class.getName(), "weight", 1.5));
    echo("abstract field", "tree", Tree.class,
        map("shape", map("class", Circle.class.getName(), "radius", 2)));
    echo("text for char", "visitor", Visitor.class, map("plainChar", "x"));
    echo("Integer for short", "visitor", Visitor.class, map("plainShort", 7));
    echo("text for BigInteger", "visitor", Visitor.class, map("serial", "12345678901234567890"));
    echo("text for LocalDate", "visitor", Visitor.class, map("localDate", "2023-11-14"));
  }

  private void addExceptions() {
    String[] refuseTypes = {"int", "java.lang.String"};
    cases.add(Case.asJava("refuse", call("refuse", refuseTypes, 409, "sold out")));
    for (Class<?> type : List.of(IllegalStateException.class, RefusedException.class)) {
      Map<String, Object> exception = map("class", type.getName(), "message", "closed");
      cases.add(Case.asJava("raise " + type.getSimpleName(),
          call("raise", new String[] {"java.lang.Throwable"}, exception)));
    }
  }

  private void form(String name, Object... fields) {
    echo("Form: " + name, "form", Form.class, map(fields));
  }

  private void basket(String name, String field, Object value) {
    echo("Basket: " + name, "basket", Basket.class, map(field, value));
  }

  private void echo(String name, String method, Class<?> type, Object argument) {
    invoke(name, method, new String[] {type.getName()}, new Object[] {argument});
  }

  private void invoke(String name, String method, String[] types, Object... arguments) {
    cases.add(Case.asJava(name, call(method, types, arguments)));
  }

  private static Case.Call call(String method, String[] types, Object... arguments) {
    return endpoint ->
        withPlainMaps(endpoint.proxy(GenericService.class).$invoke(method, types, arguments));
  }

  /** Makes every map in a result a HashMap without null values. */
  private static Object withPlainMaps(Object value) {
    if (value instanceof Map) {
      Map<Object, Object> plain = new HashMap<>((Map<?, ?>) value);
      plain.values().removeIf(Objects::isNull);
      plain.replaceAll((key, member) -> withPlainMaps(member));
      return plain;
    }
    if (value instanceof ArrayList) {
      List<Object> plain = new ArrayList<>((List<?>) value);
      plain.replaceAll(GenericCases::withPlainMaps);
      return plain;
    }
    if (value != null && value.getClass() == Object[].class) {
      return Arrays.stream((Object[]) value).map(GenericCases::withPlainMaps).toArray();
    }
    return value;
  }
}
