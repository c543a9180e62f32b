// References, and bodies that are too deep, too large or broken.

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "spi/base/text.h"
#include "test/protocol/java/schema.h"
#include "test/protocol/serialization/bytes.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

const std::string kNode = R"(message Node {
  string name = 1; Node next = 2; repeated Node children = 3; repeated string tags = 4;
  repeated string numbers = 5 [@type = 'List<BigInteger>'];
})";

const std::string kTooManyCopies = "references repeat more than 16777216 bytes plus 32 times";

Schema Nodes() { return Schema::Taking("Node v = 1;", kNode); }

Java Node(const std::vector<std::pair<std::string, Java>>& fields) {
  return Object("shop.Node", fields);
}

TEST_CASE("a reference reads as a copy, across parameters too") {
  CHECK(Schema::Taking("repeated Node a = 1; Node b = 2; repeated Node c = 3;", kNode)
            .Read({List({Node({{"name", "x"}}), Reference(1)}), Reference(1), Reference(0)}) ==
        "a { name: 'x' } a { name: 'x' } b { name: 'x' } c { name: 'x' } c { name: 'x' }");
}

TEST_CASE("a reference finds what an unknown field held, and later classes keep their numbers") {
  const Java hidden = Object("shop.Hidden", {{"name", "h"}, {"tags", List({"t"}, "a.Set")}});
  const Java later = Object("shop.Later", {{"tags", List({"u"}, "a.Set")}});
  CHECK(Nodes().Read({Node({{"unknown", hidden},
                            {"next", Reference(1)},
                            {"children", List({later, Reference(4)})},
                            {"tags", Reference(2)}})}) ==
        "v { next { name: 'h' tags: 't' } children { tags: 'u' } children { tags: 'u' } "
        "tags: 't' }");
}

TEST_CASE("enums and the parts of a time may be references") {
  CHECK(Schema::Taking("repeated E v = 1;", "enum E { A = 0; B = 1; }")
            .Read({List({Enum("shop.E", "B"), Reference(1)})}) == "v: B v: B");
  const Java day = Time("LocalDate", {{"year", 2024}, {"month", 1}, {"day", 2}});
  const Java time = Time("LocalTime", {{"hour", 3}, {"minute", 4}, {"second", 0}, {"nano", 0}});
  CHECK(
      Schema::Taking("string a = 1 [@type = 'LocalDate']; string b = 2 [@type = 'LocalDateTime'];")
          .Read({day, Time("LocalDateTime", {{"date", Reference(0)}, {"time", time}})}) ==
      "a: '2024-01-02' b: '2024-01-02T03:04'");
}

TEST_CASE("a cycle ends where it closes, and JSON refuses it") {
  CHECK(Nodes().Read({Node({{"next", Reference(0)}})}) == "v { }");
  CHECK_THAT(MessageOf(ReadAsJson(BodyOf({List({Reference(0)})}))), Has("contains itself"));
  CHECK(Nodes().Read({Node({{"next", Node({{"parent", Reference(0)}})}})}) == "v { next { } }");
  CHECK_THAT(Nodes().Read({Node({{"next", Reference(1)}})}), Has("reference 1 is not among"));
}

TEST_CASE("values nest 256 deep and no deeper") {
  const Schema schema = Nodes();
  const auto chain = [&](int depth) {
    return Node({{"next", Raw(std::string(depth - 1, '\x60') + "N")}});
  };
  const auto text = [](int depth) {
    return Cat("v {", Repeat("next {", depth - 1), Repeat("}", depth));
  };
  const std::string too_deep = "nested more than 256 deep";
  CHECK_OK(schema.Read(BodyOf({chain(256)}), *schema.Request()));
  CHECK_THAT(schema.Read({chain(257)}), Has(too_deep));
  CHECK_THAT(schema.Read({Node({{"unknown", Raw(std::string(1'000'000, 'W'))}})}), Has(too_deep));
  CHECK_THAT(MessageOf(ReadAsJson(std::string(1'000'000, 'W'))), Has(too_deep));
  CHECK_THAT(schema.Write(text(255)), !Has("error"));
  CHECK_THAT(schema.Write(text(256)), Has(too_deep));  // Its empty lists are a level too.

  // Each is flat in the body, and one deeper than the last when read.
  std::vector<Java> links = {Node({{"next", Null()}})};
  for (int i = 0; i < 300; ++i) links.push_back(Node({{"next", Reference(i + 2)}}));
  CHECK_THAT(schema.Read({Node({{"children", List(links)}})}), Has(too_deep));
}

TEST_CASE("a declared length is not believed") {
  CHECK_THAT(Nodes().Read({Node({{"tags", Raw(Bytes("58 49 7FFFFFFF"))}})}),
             Has("Call: hessian2: 2147483647 items are declared"));
  CHECK_THAT(Nodes().Read({Raw(Repeat(Bytes("58 CB E8"), 200) + std::string(1000, 'N'))}),
             Has("more items are declared"));
  CHECK_THAT(Nodes().Read({Raw(Bytes("43 01 'A' 49 7FFFFFFF"))}), Has("items are declared"));
  CHECK_THAT(Nodes().Read({Node({{"name", Raw(Bytes("53 FFFF 'abc'"))}})}), Has("the body ends"));
}

TEST_CASE("a name, which every object would look up again, has at most 1024 bytes") {
  CHECK(Nodes().Read({Node({{std::string(1024, 'f'), 1}})}) == "v { }");
  CHECK_THAT(Nodes().Read({Node({{std::string(1025, 'f'), 1}})}), Has("longer than 1024 bytes"));
  CHECK_THAT(Nodes().Read({Object(std::string(1025, 'C'), {})}), Has("longer than 1024 bytes"));
}

TEST_CASE("references that double at each step are refused") {
  std::vector<Java> steps = {Node({{"children", List({})}})};
  for (int i = 1; i < 60; ++i) {
    steps.push_back(Node({{"children", List({Reference(2 * i), Reference(2 * i)})}}));
  }
  const Java bomb = Node({{"children", List(steps)}});
  CHECK_THAT(Nodes().Read({bomb}), Has(kTooManyCopies));
  CHECK_THAT(MessageOf(ReadAsJson(BodyOf({bomb}))), Has(kTooManyCopies));
}

TEST_CASE("copies are weighed by their bytes, their values and the work that they take") {
  const Schema schema = Nodes();
  const auto copied = [&](const std::string& field, const Java& value, int times) {
    std::vector<Java> children(times + 1, Reference(2));
    children[0] = Node({{field, value}});
    return MessageOf(
        schema.Read(BodyOf({Node({{"children", List(children)}})}), *schema.Request()));
  };
  const std::string megabyte(1 << 20, 'x');
  CHECK(copied("name", megabyte, 47).empty());
  CHECK_THAT(copied("name", megabyte, 49), Has(kTooManyCopies));

  const Java empty_strings = List(std::vector<Java>(1000, ""));
  CHECK(copied("tags", empty_strings, 100).empty());
  CHECK_THAT(copied("tags", empty_strings, 600), Has(kTooManyCopies));

  const Java number = Object("java.math.BigInteger",
                             {{"signum", 1}, {"mag", List(std::vector<Java>(128, 1), "[int")}});
  CHECK(copied("numbers", List({number}), 100).empty());
  CHECK_THAT(copied("numbers", List({number}), 1100), Has(kTooManyCopies));
}

TEST_CASE("every truncation of a body fails, and what survives changed bytes is valid") {
  const Schema schema = Schema::Taking(
      R"(Node a = 1; map<int64, E> b = 2; repeated Any c = 3; google.protobuf.Value d = 4;
         string e = 5 [@type = 'ZonedDateTime']; google.protobuf.Duration f = 6;
         google.protobuf.Timestamp g = 7 [@type = 'Date']; float h = 8; bytes i = 9;
         string j = 10 [@type = 'UUID']; string k = 11 [@type = 'Period']; Node l = 12;)",
      kNode +
          "enum E { A = 0; } message Any { option @form = SUBCLASSES; oneof k { Node n = 1; } }");
  const std::string objects = R"(
    a { name: '订单\360\237\230\200' next { tags: 't' } numbers: '-123456789012345678901' }
    b { key: 5000000000 value: A } c { n { name: 'n' } } c { }
    d { struct_value { fields { key: 'k' value { list_value { values { number_value: 0.5 } } } } } }
    e: '2024-07-01T12:00:01.5+02:00[Europe/Paris]' f { seconds: -5000000000 nanos: -1 }
    g { seconds: 1 } h: 1e30 i: 'bytes' j: '00000000-0000-0001-ffff-fffffffffffe' k: 'P1Y2M3D')";
  std::string body = schema.Write(objects, GENERATE(Spelling::kHessian, Spelling::kMaps));
  body.replace(body.size() - 1, 1, BodyOf({Reference(1)}));  // in place of the last field's null
  REQUIRE_OK(schema.Read(body, *schema.Request()));

  for (size_t size = 0; size < body.size(); ++size) {
    REQUIRE(absl::IsInvalidArgument(schema.Read(body.substr(0, size), *schema.Request())));
  }
  std::mt19937 random(20880);
  int survivors = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string changed = body;
    for (int i = 0; i <= round % 3; ++i) {
      const size_t at = random() % changed.size();
      changed[at] = static_cast<char>(random());
    }
    INFO(absl::BytesToHexString(changed));
    const absl::StatusOr<std::string> json = ReadAsJson(Cat("W", changed, "Z"));
    REQUIRE((json.ok() || absl::IsInvalidArgument(json.status())));
    const auto request = schema.Request();
    if (!schema.Read(changed, *request).ok()) continue;
    ++survivors;
    REQUIRE(schema.Request()->ParseFromString(request->SerializeAsString()));
  }
  CHECK(survivors > 0);
}

TEST_CASE("Java's values read as JSON") {
  CHECK(Must(ReadAsJson(BodyOf(
            {List({Null(), true, Long(INT64_MIN), 0.5, HUGE_VAL, "\"\n", Binary("abc"), Date(0),
                   Object("java.math.BigDecimal", {{"value", "1.10"}}), Node({{"tags", List({})}}),
                   Map({{1, 2}, {Enum("shop.E", "A"), Map({})}})})}))) ==
        R"([null,true,-9223372036854775808,0.5,"Infinity","\"\n","YWJj",0,)"
        R"("1.10",{"class":"shop.Node","tags":[]},{"1":2,"A":{}}])");
}

}  // namespace
}  // namespace tandem::test
