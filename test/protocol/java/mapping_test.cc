// The options, and how each kind of value goes between a message and Java's objects.

#include <limits>
#include <string>
#include <tuple>
#include <vector>

#include "spi/base/text.h"
#include "test/protocol/java/schema.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

using Row = std::pair<std::string, std::string>;

const std::string kTypes = R"(
  message Item { string sku = 1; int32 unit_count = 2; }
  enum State { STATE_UNSPECIFIED = 0; STATE_NEW = 1; STATE_PAID = 2; }
  message Longs { option @form = VALUE; repeated int64 values = 1; }
  message MaybeLong { option @form = VALUE; optional int64 value = 1; }
  message Card { string number = 1; }
  message Cash { int64 cents = 1; }
  message AnyPayment { option @form = SUBCLASSES; oneof kind { Card card = 1; Cash cash = 2; } }
)";

Schema Taking(const std::string& fields) { return Schema::Taking(fields, kTypes); }

Schema Declared(const std::string& type, const std::string& java_type) {
  return Taking(Cat(type, " v = 1 [@type = '", java_type, "'];"));
}

Java Item(const Java& sku, const Java& count) {
  return Object("shop.Item", {{"sku", sku}, {"unitCount", count}});
}

TEST_CASE("each of protobuf's encodings of a number keeps its value") {
  for (const std::string type : {"int32", "sint32", "sfixed32"}) {
    Taking(type + " v = 1;").CheckBothWays("v: -2147483648", {INT32_MIN});
  }
  for (const std::string type : {"int64", "sint64", "sfixed64"}) {
    Taking(type + " v = 1;").CheckBothWays("v: -9223372036854775808", {Long(INT64_MIN)});
  }
  for (const std::string type : {"uint32", "fixed32", "uint64", "fixed64"}) {
    Taking(type + " v = 536870911;").CheckBothWays("v: 4294967295", {Long(UINT32_MAX)});
  }
  CHECK(Schema::Taking("optional group G = 1 { optional int32 n = 2; }", "", "proto2")
            .Read({Object("shop.Call$G", {{"n", 7}})}) == "G { n: 7 }");
}

TEST_CASE("of a list or an object that comes twice, only the last counts") {
  const Schema schema = Schema::Taking(
      "Box v = 1;", kTypes + "message Box { repeated int32 ns = 1; Item item = 2; int32 n = 65; }");
  CHECK(schema.Read({Object("shop.Box", {{"ns", List({1, 2})},
                                         {"item", Item("old", 1)},
                                         {"n", 5},
                                         {"ns", List({3})},
                                         {"item", Item(Null(), 2)},
                                         {"ns", Null()}})}) ==
        "v { ns: 3 item { unit_count: 2 } n: 5 }");
}

TEST_CASE("a field's type gives its Java type") {
  for (const auto& [type, descriptor] :
       std::vector<Row>{{"bool", "Z"},
                        {"int32", "I"},
                        {"sint32", "I"},
                        {"uint32", "J"},
                        {"int64", "J"},
                        {"fixed64", "J"},
                        {"float", "F"},
                        {"double", "D"},
                        {"bytes", "[B"},
                        {"string", "Ljava/lang/String;"},
                        {"optional bool", "Ljava/lang/Boolean;"},
                        {"optional int32", "Ljava/lang/Integer;"},
                        {"google.protobuf.Int64Value", "Ljava/lang/Long;"},
                        {"google.protobuf.Timestamp", "Ljava/time/Instant;"},
                        {"google.protobuf.Duration", "Ljava/time/Duration;"},
                        {"google.protobuf.Value", "Ljava/lang/Object;"},
                        {"google.protobuf.Struct", "Ljava/util/Map;"},
                        {"google.protobuf.ListValue", "Ljava/util/List;"},
                        {"repeated Item", "Ljava/util/List;"},
                        {"map<string, Item>", "Ljava/util/Map;"},
                        {"Longs", "Ljava/util/List;"},
                        {"Item", "Lshop/Item;"},
                        {"State", "Lshop/State;"}}) {
    CHECK(Taking(type + " v = 1;").method().parameter_types == descriptor);
  }
}

TEST_CASE("java_type gives another") {
  for (const auto& [type, java_type, descriptor] :
       std::vector<std::tuple<std::string, std::string, std::string>>{
           {"int32", "byte", "B"},
           {"int32", "Short", "Ljava/lang/Short;"},
           {"int64", "int", "I"},
           {"double", "float", "F"},
           {"string", "char", "C"},
           {"string", "char[]", "[C"},
           {"string", "BigDecimal", "Ljava/math/BigDecimal;"},
           {"string", "enum a.B$C", "La/B$C;"},
           {"repeated int32", "int[]", "[I"},
           {"repeated bytes", "byte[][]", "[[B"},
           {"repeated Longs", "long[][]", "[[J"},
           {"repeated string", " Set < UUID > ", "Ljava/util/Set;"},
           {"map<string, int32>", "TreeMap<enum a.B, Short>", "Ljava/util/TreeMap;"},
           {"google.protobuf.Timestamp", "java.sql.Timestamp", "Ljava/sql/Timestamp;"},
           {"Item", "java.io.Serializable", "Ljava/io/Serializable;"}}) {
    CHECK(Declared(type, java_type).method().parameter_types == descriptor);
  }
}

TEST_CASE("names have defaults, and options replace them") {
  const Schema schema(R"(
    option java_package = 'com.shop';
    service Shop {
      rpc FindOrder(Order) returns (Order);
      rpc FindByLine(Order.Line) returns (Order) { option @method = 'findOrder'; }
    }
    message Order {
      message Line { int32 n = 1; }
      enum PayState { PAY_STATE_NEW = 0; SENT = 1; PAY_STATE_X = 2 [@constant = 'lost']; }
      Line first_line = 1;
      repeated PayState states = 2 [@field = 'all_states'];
      Renamed r = 3;
      Colour c = 4;
    }
    message Renamed { option @class = 'org.x.Other'; }
    enum Colour { option @enum = 'org.x.Color'; RED = 0; })");
  CHECK(schema.method(0).name == "findOrder");
  CHECK(schema.method(0).parameter_types == "Lcom/shop/Order;");
  CHECK(schema.method(1).name == "findOrder");
  CHECK(schema.method(1).parameter_types == "Lcom/shop/Order$Line;");
  const auto state = [](const char* name) { return Enum("com.shop.Order$PayState", name); };
  schema.CheckBothWays(
      "first_line { n: 1 } states: PAY_STATE_NEW states: SENT states: PAY_STATE_X r { }",
      {Object("com.shop.Order", {{"firstLine", Object("com.shop.Order$Line", {{"n", 1}})},
                                 {"all_states", List({state("NEW"), state("SENT"), state("lost")})},
                                 {"r", Object("org.x.Other", {})},
                                 {"c", Enum("org.x.Color", "RED")}})});
}

TEST_CASE("parameters go by field number, and an empty VALUE is void") {
  const Schema schema = Taking("string b = 7; int32 a = 2;");
  CHECK(schema.method().parameter_types == "ILjava/lang/String;");
  CHECK(schema.method().result.size() == 0);
  schema.CheckBothWays("a: 1 b: 'x'", {1, "x"});
  CHECK(Taking("").method().parameter_types.empty());
}

TEST_CASE("a wrong option is refused, with the name of what has it") {
  for (const auto& [type, java_type] : std::vector<Row>{{"int32", "String"},
                                                        {"bool", "int"},
                                                        {"double", "long"},
                                                        {"bytes", "BigDecimal"},
                                                        {"string", "a.Unknown"},
                                                        {"string", "UUID[]"},
                                                        {"int32", "List<Integer>"},
                                                        {"google.protobuf.Timestamp", "LocalDate"},
                                                        {"google.protobuf.Duration", "Instant"},
                                                        {"map<string, string>", "List<String>"},
                                                        {"repeated int32", "List<String>"}}) {
    CHECK_THAT(Declared(type, java_type).error(), Has("shop.Call.v: (tandem.java_type) names"));
  }
  for (const char* type : {"String", "BigDecimal", "byte[]", "Map<String, String>", "enum a.B"}) {
    CHECK_THAT(Declared("repeated string", type).error(), Has("shop.Call.v: a repeated field is"));
  }
  for (const char* type : {"", "List<", "List<?>", "int[", "a b", "enum", "List<String>>"}) {
    CHECK_THAT(Declared("string", type).error(), Has("shop.Call.v: ") && Has("not a Java type"));
  }
  for (const auto& [body, problem] : std::vector<Row>{
           {"option @form = VALUE; int32 a = 1; int32 b = 2;", "a VALUE has at most one field"},
           {"option @form = VALUE; M m = 1;", "a VALUE is its own value"},
           {"option @form = ARGUMENTS;", "ARGUMENTS cannot be a field"},
           {"option @form = SUBCLASSES; Card a = 1;", "plain messages in one oneof"},
           {"option @form = SUBCLASSES; oneof k { int32 a = 1; }", "plain messages in one oneof"},
           {"option @form = SUBCLASSES; oneof k { Card a = 1; Card b = 2; }",
            "two fields stand for shop.Card"},
           {"int32 a = 1; int32 b = 2 [@field = 'a'];", "two fields stand for a"}}) {
    CHECK_THAT(Schema::Taking("M m = 1;", Cat(kTypes, "message M {", body, "}")).error(),
               Has("shop.M") && Has(problem));
  }
  CHECK(Schema("service S { rpc A(M) returns (M); }"
               "message M { option @form = ARGUMENTS; int32 a = 1; int32 b = 2; }")
            .error() == "shop.S.A: a Java method has only one result");
  CHECK(Schema("service S { rpc A(M) returns (M); rpc B(M) returns (M) { option @method = 'a'; } }"
               "message M {}")
            .error() == "shop.S.B: it and A both stand for a(Lshop/M;)");
}

TEST_CASE("scalars go both ways at their edges") {
  Taking("bool a = 1; bool b = 2;").CheckBothWays("a: true", {true, false});
  Taking("int32 a = 1; int32 b = 2;")
      .CheckBothWays("a: -2147483648 b: 2147483647", {INT32_MIN, INT32_MAX});
  Taking("int64 a = 1; uint64 b = 2; uint32 c = 3;")
      .CheckBothWays("a: -9223372036854775808 b: 9223372036854775807 c: 4294967295",
                     {Long(INT64_MIN), Long(INT64_MAX), Long(UINT32_MAX)});
  Declared("repeated int32", "List<Byte>").CheckBothWays("v: -128 v: 127", {List({-128, 127})});
  Declared("repeated int64", "short[]")
      .CheckBothWays("v: -32768 v: 32767", {List({-32768, 32767}, "[short")});
  using Double = std::numeric_limits<double>;
  Taking("repeated double v = 1;")
      .CheckBothWays("v: 0.1 v: 1.7976931348623157e+308 v: -inf v: nan",
                     {List({0.1, Double::max(), -Double::infinity(), Double::quiet_NaN()})});
  Taking("repeated float v = 1;")
      .CheckBothWays(
          "v: 0.1 v: 3.40282347e+38 v: inf",
          {List({double{0.1F}, double{std::numeric_limits<float>::max()}, Double::infinity()})});
  Taking("string a = 1; bytes b = 2;")
      .CheckBothWays("a: '订单\U0001F600' b: '\\000\\377'",
                     {"订单\U0001F600", Binary(std::string("\0\xFF", 2))});
  Declared("string", "char").CheckBothWays("v: '单'", {"单"});
  CHECK(Declared("string", "char").Write("") == BodyOf({std::string(1, '\0')}));
}

TEST_CASE("a number of another kind is read if nothing is lost") {
  CHECK(Taking("int32 a = 1; int64 b = 2; int64 c = 3; double d = 4; double e = 5;")
            .Read({Long(1), 2, 3.0, 4, Long(5)}) == "a: 1 b: 2 c: 3 d: 4 e: 5");
}

TEST_CASE("a value that the field cannot hold fails") {
  for (const auto& [type, value, problem] : std::vector<std::tuple<std::string, Java, std::string>>{
           {"int32", Long(2147483648), "2147483648 does not fit in int32"},
           {"uint32", -1, "-1 does not fit in uint32"},
           {"uint64", Long(-1), "-1 does not fit in uint64"},
           {"int64", 0.5, "not a whole number"},
           {"int64", 0x1p63, "not a whole number"},
           {"int64", std::numeric_limits<double>::quiet_NaN(), "not a whole number"},
           {"double", Long((int64_t{1} << 53) + 1), "does not fit in a double"},
           {"double", Long(INT64_MAX), "does not fit in a double"},
           {"float", 1e39, "does not fit in float"},
           {"float", 1e-50, "does not fit in float"},
           {"int32", "1", "expected"},
           {"bool", 1, "expected"},
           {"string", 1, "expected"},
           {"bytes", "x", "expected"},
           {"State", 1, "expected"},
           {"repeated int32", 1, "expected"},
           {"map<string, string>", List({}), "expected"},
           {"State", Item("a", 1), "expected an enum"},
           {"Item", "x", "expected a shop.Item"},
           {"Item", Object("java.math.BigDecimal", {{"value", "1"}}), "expected a shop.Item"},
           {"map<int32, int32>", Map({{"x", 1}}), "is not a number"}}) {
    CHECK_THAT(Taking(type + " v = 1;").Read({value}), Has("error: Call.v: ") && Has(problem));
  }
}

TEST_CASE("a value that Java cannot hold fails") {
  for (const auto& [type, java_type, value] :
       std::vector<std::tuple<std::string, std::string, std::string>>{
           {"int32", "byte", "128"},
           {"int32", "short", "-32769"},
           {"int64", "int", "2147483648"},
           {"uint64", "long", "9223372036854775808"},
           {"double", "float", "1e39"},
           {"double", "float", "1e-50"},
           {"string", "char", "'ab'"},
           {"string", "char", "'\U0001F600'"}}) {
    CHECK_THAT(Declared(type, java_type).Write("v: " + value),
               Has("error: Call.v: ") && Has("does not fit in Java's " + java_type));
  }
}

TEST_CASE("an error gives the path through fields, lists and maps") {
  const Schema schema = Schema::Taking(
      "repeated Box boxes = 1;",
      "message Box { map<string, Part> by_name = 1; } message Part { uint64 unit_count = 1; }");
  const Java bad = Map({{"k", Object("shop.Part", {{"unitCount", -1}})}});
  const std::string path = "error: Call.boxes[1].by_name[k].unit_count: ";
  CHECK_THAT(schema.Read({List({Object("shop.Box", {}), Object("shop.Box", {{"byName", bad}})})}),
             Has(path));
  CHECK_THAT(schema.Write("boxes {} boxes { by_name { key: 'k' value { "
                          "unit_count: 9223372036854775808 } } }"),
             Has(path));
}

TEST_CASE("null is unset, and zero is not") {
  const Schema schema = Taking(
      "optional int32 a = 1; optional string b = 2; Item c = 3; State d = 4; Longs e = 5;"
      "google.protobuf.BoolValue f = 6;");
  schema.CheckBothWays("", std::vector(6, Null()));
  schema.CheckBothWays("a: 0 b: '' c { } d: STATE_NEW e { } f { }",
                       {0, "", Item("", 0), Enum("shop.State", "NEW"), List({}), false});
}

TEST_CASE("null reads as empty text or an empty collection, but never as 0") {
  const Schema schema = Taking("string a = 1; repeated int32 b = 2; map<int32, int32> c = 3;");
  CHECK(schema.Read({Null(), Null(), Null()}).empty());
  CHECK(schema.Write("") == BodyOf({"", List({}), Map({})}));
  CHECK(Declared("string", "BigDecimal").Write("") == BodyOf({Null()}));
  for (const char* type : {"bool", "int32", "int64", "double", "Colour"}) {
    CHECK_THAT(Schema::Taking(Cat(type, " v = 1;"), "enum Colour { RED = 0; }").Read({Null()}),
               Has("Call.v: null would read as 0"));
  }
  CHECK_THAT(Declared("optional int32", "int").Write(""), Has("Call.v: it is unset"));
  CHECK_THAT(Schema::Taking("required int32 v = 1;", "", "proto2").Read({Null()}),
             Has("required fields are null"));
  CHECK_THAT(Schema("service S { rpc A(M) returns (M); } message M {}").Read({Null()}),
             Has("null has no place here"));
}

TEST_CASE("an element that can say that it is null does") {
  Taking("repeated MaybeLong v = 1;")
      .CheckBothWays("v { value: 0 } v { }", {List({Long(0), Null()})});
  Taking("repeated State v = 1;").CheckBothWays("v: STATE_UNSPECIFIED", {List({Null()})});
  Taking("repeated AnyPayment v = 1;").CheckBothWays("v { }", {List({Null()})});
}

TEST_CASE("a collection is written as its declared type and read from any") {
  for (const auto& [declared, sent] : std::vector<Row>{{"Collection<String>", ""},
                                                       {"Set<String>", "java.util.LinkedHashSet"},
                                                       {"SortedSet<String>", "java.util.TreeSet"},
                                                       {"Queue<String>", "java.util.LinkedList"},
                                                       {"String[]", "[string"}}) {
    const Schema schema = Declared("repeated string", declared);
    schema.CheckBothWays("v: 'b' v: 'a'", {List({"b", "a"}, sent)});
    CHECK(schema.Read({List({"a"}, "java.util.Collections$SingletonList")}) == "v: 'a'");
  }
  Declared("repeated Item", "shop.Item[]")
      .CheckBothWays("v { sku: 'a' } v { }", {List({Item("a", 0), Item("", 0)}, "[shop.Item")});
  Declared("map<string, Longs>", "SortedMap<enum shop.State, List<Long>>")
      .CheckBothWays("v { key: 'NEW' value { values: 1 } }",
                     {Map({{Enum("shop.State", "NEW"), List({Long(1)})}}, "java.util.TreeMap")});
}

TEST_CASE("fields match by name: others are skipped, and missing ones stay unset") {
  const Schema schema = Taking("Item v = 1; int32 after = 2;");
  const Java extra = Map({{"k", List({Item("z", 9), Date(0), Binary("b")})}});
  CHECK(schema.Read({Object("shop.GiftItem", {{"wrap", extra}, {"unitCount", 2}}), 5}) ==
        "v { unit_count: 2 } after: 5");
  CHECK(schema.Read({Object("shop.Item", {{"sku", "a"}, {"sku", "b"}, {"sku", Null()}}), 0}) ==
        "v { sku: 'b' }");
}

TEST_CASE("a oneof takes only one of its fields") {
  const Schema schema = Taking("oneof v { int32 a = 1; string b = 2; }");
  schema.CheckBothWays("b: 'x'", {Null(), "x"});
  CHECK_THAT(schema.Read({1, "x"}), Has("Call.b: ") && Has("oneof v is set too"));
}

TEST_CASE("an unknown constant is -1 in proto3, fails in proto2, and is never sent") {
  const Java lost = Enum("shop.State", "LOST");
  CHECK(Taking("State v = 1;").Read({lost}) == "v: -1");
  CHECK_THAT(Taking("State v = 1;").Write("v: -1"), Has("Call.v: shop.State has no constant"));
  CHECK_THAT(
      Schema::Taking("optional State v = 1;", "enum State { NEW = 0; }", "proto2").Read({lost}),
      Has("Call.v: ") && Has("LOST"));
  CHECK_THAT(Schema::Taking("State v = 1;", "enum State { NEW = 0; GONE = -1; }").Read({lost}),
             Has("Call.v: ") && Has("LOST"));
  Declared("string", "enum shop.State").CheckBothWays("v: 'LOST'", {lost});
}

TEST_CASE("SUBCLASSES chooses by class, and an unknown one is the base or none") {
  const Schema schema = Taking("repeated AnyPayment v = 1;");
  schema.CheckBothWays(
      "v { cash { cents: 5 } } v { card { number: '4' } }",
      {List({Object("shop.Cash", {{"cents", Long(5)}}), Object("shop.Card", {{"number", "4"}})})});
  const Java gift = Object("shop.GiftCard", {{"number", "9"}, {"from", "ada"}});
  CHECK(schema.Read({List({gift})}) == "v { }");
  schema.CheckEcho({List({gift})});
  CHECK(Schema::Taking("AnyCard v = 1;", kTypes + R"(message AnyCard {
          option @form = SUBCLASSES; option @class = 'shop.Card'; oneof k { Card card = 1; } })")
            .Read({gift}) == "v { card { number: '9' } }");
}

TEST_CASE("an Object is read in the terms of JSON") {
  const Schema schema = Taking("google.protobuf.Value v = 1;");
  schema.CheckBothWays("v { bool_value: true }", {true});
  schema.CheckBothWays("v { number_value: 7 }", {7});
  schema.CheckBothWays("v { number_value: 4294967296 }", {Long(4294967296)});
  schema.CheckBothWays(
      "v { list_value { values { number_value: 0.5 } values { null_value: NULL_VALUE } } }",
      {List({0.5, Null()})});
  schema.CheckBothWays("v { struct_value { fields { key: 'k' value { string_value: 'x' } } } }",
                       {Map({{"k", "x"}})});
  CHECK(schema.Read({Date(1500)}) == "v { string_value: '1970-01-01T00:00:01.500Z' }");
  CHECK(schema.Read({Binary("abc")}) == "v { string_value: 'YWJj' }");
  CHECK(schema.Read({Item("a", 1)}) ==
        schema.Read({Map({{"class", "shop.Item"}, {"sku", "a"}, {"unitCount", 1}})}));
  CHECK(schema.Read({Map({{"k", List({1})}, {"k", List({2})}})}) ==
        schema.Read({Map({{"k", List({2})}})}));
  CHECK_THAT(schema.Read({Long(INT64_MAX - 1)}), Has("does not fit in a double"));
}

TEST_CASE("a generic caller's maps and text stand for objects") {
  const Schema schema = Taking(
      "AnyPayment a = 1; State b = 2; string c = 3 [@type = 'LocalDate'];"
      "google.protobuf.Duration d = 4;");
  const std::string text =
      "a { cash { cents: 5 } } b: STATE_PAID c: '2024-02-29' d { seconds: 90 }";
  CHECK(schema.Read({Map({{"cents", 5}, {"class", "shop.Cash"}}), "PAID", "2024-02-29",
                     "PT1M30S"}) == text);
  CHECK(
      schema.Write(text, Spelling::kMaps) ==
      BodyOf({Map({{"class", "shop.Cash"}, {"cents", Long(5)}}), "PAID", "2024-02-29", "PT1M30S"}));
  CHECK_THAT(schema.Write("d { nanos: 1000000000 }", Spelling::kMaps), Has("Call.d: "));
  CHECK(Taking("map<int64, bool> v = 1;").Read({Map({{"-7", true}})}) ==
        "v { key: -7 value: true }");
}

// The JDK's value classes

Java Day(int year, int month, int day) {
  return Time("LocalDate", {{"day", day}, {"month", month}, {"year", year}});
}

Java Clock(int hour, int minute, int second, int nano) {
  return Time("LocalTime",
              {{"nano", nano}, {"second", second}, {"minute", minute}, {"hour", hour}});
}

Java Offset(int seconds) { return Time("ZoneOffset", {{"seconds", seconds}}); }

Java Seconds(const char* name, int64_t seconds, int nanos) {
  return Time(name, {{"seconds", Long(seconds)}, {"nanos", nanos}});
}

Java BigInteger(int signum, const std::vector<Java>& words) {
  return Object("java.math.BigInteger",
                {{"mag", List(words, "[int")}, {"bitCountPlusOne", 0}, {"signum", signum}});
}

TEST_CASE("the JDK's classes are the text of their toString()") {
  const Java noon =
      Time("LocalDateTime", {{"time", Clock(12, 0, 0, 0)}, {"date", Day(2024, 7, 1)}});
  const auto zoned = [&](const char* zone) {
    return Time("ZonedDateTime", {{"zoneId", zone}, {"offset", Offset(7200)}, {"dateTime", noon}});
  };
  const std::string uuid = "00000000-0000-0001-ffff-fffffffffffe";
  for (const auto& [type, value, text] : std::vector<std::tuple<std::string, Java, std::string>>{
           {"BigDecimal", Object("java.math.BigDecimal", {{"value", "-19.90"}}), "-19.90"},
           {"BigDecimal", Object("java.math.BigDecimal", {{"value", "1E+30"}}), "1E+30"},
           {"BigInteger", BigInteger(0, {}), "0"},
           {"BigInteger", BigInteger(1, {1'000'000'000}), "1000000000"},
           {"BigInteger", BigInteger(1, {-1, -1}), "18446744073709551615"},
           {"BigInteger", BigInteger(-1, {1, 0, 0, 0}), "-79228162514264337593543950336"},
           {"UUID", Object("java.util.UUID", {{"value", uuid}}), uuid},
           {"UUID",
            Object("java.util.UUID", {{"leastSigBits", Long(-2)}, {"mostSigBits", Long(1)}}), uuid},
           {"Date", Date(-1), "1969-12-31T23:59:59.999Z"},
           {"Date", Date(INT64_MAX), "+292278994-08-17T07:12:55.807Z"},
           {"Date", Date(INT64_MIN), "-292275055-05-16T16:47:04.192Z"},
           {"java.sql.Timestamp", Object("java.sql.Timestamp", {{"value", Date(60'000)}}),
            "1970-01-01T00:01:00Z"},
           {"Instant", Seconds("Instant", 1'700'000'000, 1000), "2023-11-14T22:13:20.000001Z"},
           {"Instant", Seconds("Instant", -31'557'014'167'219'200, 0),
            "-1000000000-01-01T00:00:00Z"},
           {"Instant", Seconds("Instant", 31'556'889'864'403'199, 999'999'999),
            "+1000000000-12-31T23:59:59.999999999Z"},
           {"Duration", Seconds("Duration", 0, 0), "PT0S"},
           {"Duration", Seconds("Duration", 90'061, 120'000'000), "PT25H1M1.12S"},
           {"Duration", Seconds("Duration", -1, 500'000'000), "PT-0.5S"},
           {"Duration", Seconds("Duration", -61, 500'000'000), "PT-1M-0.5S"},
           {"Duration", Seconds("Duration", INT64_MIN, 0), "PT-2562047788015215H-30M-8S"},
           {"Duration", Seconds("Duration", INT64_MAX, 1), "PT2562047788015215H30M7.000000001S"},
           {"LocalDate", Day(2024, 2, 29), "2024-02-29"},
           {"LocalDate", Day(-1, 1, 1), "-0001-01-01"},
           {"LocalDate", Day(999'999'999, 12, 31), "+999999999-12-31"},
           {"LocalTime", Clock(0, 0, 0, 0), "00:00"},
           {"LocalTime", Clock(23, 59, 0, 100'000'000), "23:59:00.100"},
           {"LocalDateTime", noon, "2024-07-01T12:00"},
           {"OffsetTime",
            Time("OffsetTime", {{"zoneOffset", Offset(0)}, {"localTime", Clock(1, 2, 3, 4)}}),
            "01:02:03.000000004Z"},
           {"OffsetDateTime",
            Time("OffsetDateTime", {{"offset", Offset(-12'600)}, {"dateTime", noon}}),
            "2024-07-01T12:00-03:30"},
           {"ZonedDateTime", zoned("Europe/Paris"), "2024-07-01T12:00+02:00[Europe/Paris]"},
           {"ZonedDateTime", zoned("+02:00"), "2024-07-01T12:00+02:00"},
           {"ZoneId", Time("ZoneId", {{"zoneId", "Asia/Tokyo"}}), "Asia/Tokyo"},
           {"ZoneId", Offset(3600), "+01:00"},
           {"ZoneOffset", Offset(-3661), "-01:01:01"},
           {"Year", Time("Year", {{"year", 2024}}), "2024"},
           {"YearMonth", Time("YearMonth", {{"month", 3}, {"year", 2024}}), "2024-03"},
           {"MonthDay", Time("MonthDay", {{"day", 29}, {"month", 2}}), "--02-29"},
           {"Period", Time("Period", {{"days", 0}, {"months", 0}, {"years", 0}}), "P0D"},
           {"Period", Time("Period", {{"days", INT32_MIN}, {"months", 0}, {"years", 1}}),
            "P1Y-2147483648D"}}) {
    const Schema schema = Declared("string", type);
    const std::string request = Cat("v: '", text, "'");
    CHECK(schema.Read({value}) == request);
    const std::string written = schema.Write(request);
    INFO(request);
    CHECK(schema.Read({Raw(written)}) == request);
  }
}

TEST_CASE("text that is no such value fails both ways") {
  for (const auto& [type, text] : std::vector<Row>{{"BigDecimal", "1,5"},
                                                   {"BigDecimal", "."},
                                                   {"BigDecimal", "1E99999999999"},
                                                   {"BigInteger", "1.0"},
                                                   {"BigInteger", std::string(1300, '9')},
                                                   {"UUID", "1-2-3-4-5"},
                                                   {"LocalDate", "2023-02-29"},
                                                   {"LocalDate", "2024-1-1"},
                                                   {"LocalTime", "24:00"},
                                                   {"LocalDate", "+1000000000-01-01"},
                                                   {"Date", "+300000000-01-01T00:00:00Z"},
                                                   {"Instant", "yesterday"},
                                                   {"Duration", "PT"},
                                                   {"Duration", "PT2562047788015215H30M8S"},
                                                   {"ZoneOffset", "+18:01"},
                                                   {"Period", "P2147483648D"}}) {
    INFO(type << " " << text);
    CHECK_THAT(Declared("string", type).Write(Cat("v: '", text, "'")), Has("error: Call.v: "));
    CHECK_THAT(Declared("string", type).Read({text}), Has("error: Call.v: "));
  }
}

TEST_CASE("an object that is no such value fails") {
  for (const auto& [type, value, problem] : std::vector<std::tuple<std::string, Java, std::string>>{
           {"LocalDate", Day(2023, 2, 29), "out of range"},
           {"LocalDate", Day(2023, INT32_MAX, INT32_MIN), "out of range"},
           {"LocalTime", Clock(1, 0, 0, -1), "out of range"},
           {"ZoneOffset", Offset(INT32_MIN), "out of range"},
           {"Instant", Seconds("Instant", INT64_MAX, 0), "out of range"},
           {"Duration", Seconds("Duration", 0, 1'000'000'000), "out of range"},
           {"LocalDate", Time("LocalDate", {{"year", 2024}}), "lacks fields"},
           {"LocalDate", Clock(1, 0, 0, 0), "expected a java.time.LocalDate"},
           {"BigInteger", BigInteger(1, std::vector<Java>(129, 1)), "more than 4096 bits"}}) {
    CHECK_THAT(Declared("string", type).Read({value}), Has("error: Call.v: ") && Has(problem));
  }
}

TEST_CASE("Timestamp and Duration keep each side's convention for the fraction") {
  Taking("google.protobuf.Timestamp a = 1; google.protobuf.Duration b = 2;")
      .CheckBothWays("a { seconds: -2 nanos: 1 } b { seconds: -1 nanos: -999999999 }",
                     {Seconds("Instant", -2, 1), Seconds("Duration", -2, 1)});
  const Schema date = Declared("google.protobuf.Timestamp", "Date");
  date.CheckBothWays("v { seconds: -1 nanos: 999000000 }", {Date(-1)});
  CHECK(date.Write("v { nanos: 1999999 }") == BodyOf({Date(1)}));
  CHECK_THAT(date.Write("v { seconds: 9223372036854776 }"), Has("Call.v: the time is out of"));
}

}  // namespace
}  // namespace tandem::test
