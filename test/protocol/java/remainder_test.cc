// What a message's fields cannot hold goes back to Java all the same, and C++ can get at it.

#include <algorithm>
#include <string>
#include <vector>

#include "tandem/java_value.h"
#include "test/protocol/java/schema.h"
#include "test/protocol/java/shop.pb.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

const std::string kTypes = R"(
  message Node { optional string name = 1; Node up = 2; repeated Node kids = 3; }
  enum State { STATE_UNSPECIFIED = 0; STATE_NEW = 1; }
  message Pair { option @form = ENTRY; Node key = 1; optional int64 value = 2; }
)";

Schema Taking(const std::string& fields) { return Schema::Taking(fields, kTypes); }

Java Node(const Java& name, const Java& up = Null(), const Java& kids = Null()) {
  return Object("shop.Node", {{"name", name}, {"up", up}, {"kids", kids}});
}

Java Guava(const std::string& name, const std::vector<std::pair<std::string, Java>>& fields) {
  return Object("com.google.common.collect." + name + "$SerializedForm", fields);
}

template <class Message>
Message FromJava(const Java& value) {
  return Must(FromJavaValue<Message>(Must(ReadUntyped(BodyOf({value}), Spelling::kHessian))));
}

TEST_CASE("a null collection or element looks empty, and goes back as null") {
  const Schema schema =
      Taking("repeated string a = 1; map<string, int64> b = 2; repeated Node c = 3;");
  schema.CheckEcho({Null(), Null(), Null()});
  const std::vector<Java> holes = {List({"a", Null(), ""}), Map({{"k", Null()}}), List({Null()})};
  CHECK(schema.Read(holes) == "a: 'a' a: '' a: '' b { key: 'k' value: 0 } c { }");
  schema.CheckEcho(holes);
}

TEST_CASE("what C++ sets replaces the null, and what it adds leaves the rest alone") {
  const Schema schema = Taking("repeated string a = 1; map<string, int64> b = 2;");
  schema.CheckEcho({Null(), Null()}, "a: 'x' b { key: 'k' value: 1 }",
                   {List({"x"}), Map({{"k", Long(1)}})});
  schema.CheckEcho({List({Null()}, "java.util.LinkedList"), Null()}, "a: 'x'",
                   {List({Null(), "x"}, "java.util.LinkedList"), Null()});
  schema.CheckEcho({List({"a"}, "java.util.Collections$SingletonList"), Null()}, "a: 'x'",
                   {List({"a", "x"}), Null()});
}

TEST_CASE("a null that has moved in its list is never sent as an empty value") {
  const auto tags_after = [](const auto& change) {
    auto crate = FromJava<Crate>(Object("com.shop.Crate", {{"tags", List({"c", Null(), "a"})}}));
    change(*crate.mutable_tags());
    const absl::StatusOr<JavaValue> value = ToJavaValue(crate);
    return value.ok() ? Must(JavaToJson(JavaMember(*value, "tags"))) : MessageOf(value);
  };
  CHECK(tags_after([](auto& tags) { tags.RemoveLast(); }) == R"(["c",null])");
  CHECK(tags_after([](auto& tags) { tags[1] = "b"; }) == R"(["c","b","a"])");
  CHECK(tags_after([](auto& tags) { tags.erase(tags.begin() + 1); }) == R"(["c","a"])");
  CHECK_THAT(tags_after([](auto& tags) { std::sort(tags.begin(), tags.end()); }),
             Has("Crate.tags: the list had nulls, and they have moved"));
}

TEST_CASE("a remainder that a peer has made or changed counts for nothing") {
  std::string bytes = FromJava<Crate>(Object("com.shop.ColdCrate", {})).SerializeAsString();
  Crate crate;
  REQUIRE(crate.ParseFromString(bytes));
  CHECK(JavaClassOf(crate) == "com.shop.ColdCrate");
  bytes.replace(bytes.find("Cold"), 4, "Evil");
  REQUIRE(crate.ParseFromString(bytes));
  CHECK(JavaClassOf(crate) == "com.shop.Crate");
}

TEST_CASE("a field that the message leaves out never fails a call, however far it leads") {
  constexpr int kLines = 2000;
  std::vector<Java> lines;
  std::vector<Java> all;
  for (int i = 0; i < kLines; ++i)
    all.push_back(Object("shop.Line", {{"n", i}, {"order", Reference(2)}}));
  lines.push_back(
      Object("shop.Line", {{"n", -1}, {"order", Object("shop.Order", {{"lines", List(all)}})}}));
  for (int i = 0; i < kLines; ++i) lines.push_back(Reference(4 + i));
  const Schema schema = Schema::Taking("repeated Line v = 1;", "message Line { int32 n = 1; }");
  const auto request = schema.Request();
  REQUIRE_OK(schema.Read(BodyOf({List(lines)}), *request));
  CHECK(request->ByteSizeLong() < 4 << 20);
}

TEST_CASE("a map keeps its class, its order and keys of any type") {
  Taking("map<string, int32> v = 1;")
      .CheckEcho({Map({{"z", 1}, {Null(), 2}, {"a", 3}, {"m", 4}}, "java.util.LinkedHashMap")});
  const Schema pairs = Taking("repeated Pair v = 1;");
  CHECK(pairs.method().parameter_types == "Ljava/util/Map;");
  const Java map = Map({{Node("k"), Long(1)}, {Null(), Null()}});
  CHECK(pairs.Read({map}) == "v { key { name: 'k' } value: 1 } v { }");
  pairs.CheckEcho({map});
}

TEST_CASE("Guava's collections are read as collections") {
  const Schema schema = Taking("repeated string a = 1; map<string, int32> b = 2;");
  const std::vector<Java> arguments = {
      Guava("ImmutableList", {{"elements", List({"a"}, "[object")}}),
      Guava("ImmutableMap", {{"keys", List({"k"}, "[object")}, {"values", List({1}, "[object")}})};
  CHECK(schema.Read(arguments) == "a: 'a' b { key: 'k' value: 1 }");
  schema.CheckEcho(arguments);
}

TEST_CASE("a child's reference to its parent is unset in C++, and goes back") {
  const Schema schema = Taking("Node v = 1;");
  const Java family = Node("root", Null(), List({Node("kid", Reference(0)), Reference(0)}));
  CHECK(schema.Read({family}) == "v { name: 'root' kids { name: 'kid' } kids { } }");
  schema.CheckEcho({family});
}

TEST_CASE("a child that is taken from its parent has none") {
  const auto root = FromJava<Crate>(
      Object("com.shop.Crate", {{"inner", Object("com.shop.Crate", {{"inner", Reference(0)}})}}));
  const std::string body = Must(WriteBody(Must(ToJavaValue(root.inner())), Spelling::kHessian));
  CHECK_THAT(Must(ReadAsJson(body)), Has(R"("inner":null)"));
}

TEST_CASE("a subclass, a newer field, an unknown constant and half a character all go back") {
  Taking("Node v = 1;")
      .CheckEcho({Object("shop.Leaf",
                         {{"name", "a"}, {"up", Null()}, {"kids", List({})}, {"size", Long(5)}})});
  Taking("State a = 1; repeated State b = 2;")
      .CheckEcho({Enum("shop.State", "LOST"), List({Enum("shop.State", "GONE"), Null()})});
  const Java half = Raw("\2a\xED\xA0\xBC");
  CHECK(Taking("string v = 1;").Read({half}) == "v: 'a\uFFFD'");
  Taking("string a = 1; tandem.JavaValue b = 2;").CheckEcho({half, half});
}

TEST_CASE("a JavaValue keeps every class") {
  const Java value =
      Map({{"long", Long(INT64_MAX)},
           {5, 2.0},
           {Date(1500), Binary("b")},
           {Enum("shop.State", "NEW"), Object("java.math.BigDecimal", {{"value", "1.10"}})},
           {Null(), List({Node("n"), Reference(0)}, "[object")}},
          "java.util.TreeMap");
  Taking("tandem.JavaValue v = 1;").CheckEcho({value});
  const JavaValue read = Must(ReadUntyped(BodyOf({value}), Spelling::kHessian));
  CHECK(JavaInteger(JavaMember(read, "long")) == INT64_MAX);
  CHECK_FALSE(JavaInteger(JavaMember(JavaMember(read, "none"), "deeper")).has_value());
}

TEST_CASE("a JavaValue is built from literals, JSON or a message") {
  const JavaValue built = MakeJavaMap({{"id", MakeJava(int64_t{5})},
                                       {"price", MakeJava("19.90", "java.math.BigDecimal")},
                                       {"tags", MakeJavaList({MakeJava("a"), {}})}});
  CHECK(Must(WriteBody(built, Spelling::kHessian)) ==
        BodyOf({Map({{"id", Long(5)},
                     {"price", Object("java.math.BigDecimal", {{"value", "19.90"}})},
                     {"tags", List({"a", Null()})}})}));
  CHECK(Must(JavaToJson(built)) == R"({"id":5,"price":"19.90","tags":["a",null]})");
  CHECK(Must(FromJavaValue<Parcel>(Must(JavaFromJson(R"({"weightGrams": "7"})")))).weight_grams() ==
        7);
  CHECK_THAT(MessageOf(WriteBody(MakeJava("x", "java.lang.Short"), Spelling::kHessian)),
             Has("is no \"java.lang.Short\""));
}

TEST_CASE("a cast keeps what the other class has") {
  const auto crate = FromJava<Crate>(Object("com.shop.ColdCrate", {{"degrees", -18}}));
  CHECK(JavaClassOf(crate) == "com.shop.ColdCrate");
  auto cold = Must(JavaCast<ColdCrate>(crate));
  CHECK(cold.degrees() == -18);
  cold.set_degrees(4);
  CHECK(Must(JavaCast<ColdCrate>(Must(JavaCast<Crate>(cold)))).degrees() == 4);
  CHECK_THAT(MessageOf(JavaCast<ColdCrate>(Crate())), Has("is no com.shop.ColdCrate"));
}

TEST_CASE("C++ can tell null from empty, and send it") {
  auto crate =
      FromJava<Crate>(Object("com.shop.Crate", {{"tags", List({"", Null()})},
                                                {"counts", Map({{"a", Null()}, {"b", 0}})}}));
  CHECK_FALSE(IsJavaNull(crate, Crate::kTagsFieldNumber));
  CHECK_FALSE(IsJavaNull(crate, Crate::kTagsFieldNumber, 0));
  CHECK(IsJavaNull(crate, Crate::kTagsFieldNumber, 1));
  CHECK(IsJavaNull(crate, Crate::kCountsFieldNumber, "a"));
  CHECK_FALSE(IsJavaNull(crate, Crate::kCountsFieldNumber, "b"));

  CHECK(JavaInteger(JavaMember(Must(ToJavaValue(crate)), "pageSize")) == 20);
  for (const int field : {Crate::kTagsFieldNumber, Crate::kPageSizeFieldNumber}) {
    SetJavaNull(crate, field);
    CHECK(IsJavaNull(crate, field));
  }
  CHECK_THAT(Must(JavaToJson(Must(ToJavaValue(crate)))),
             Has(R"("tags":null)") && Has(R"("pageSize":null)"));
}

TEST_CASE("a generic caller's text and numbers convert, unless that would change them") {
  const Schema schema = Taking("int64 a = 1; bool b = 2; bool c = 3; double d = 4;");
  const Java seven = Object("java.math.BigDecimal", {{"value", "7.00"}});
  CHECK(schema.Read({"7", "true", 0, seven}, Spelling::kMaps) == "a: 7 b: true d: 7");
  CHECK(schema.Read({seven, 1, "false", "0.5"}, Spelling::kMaps) == "a: 7 b: true d: 0.5");
  CHECK_THAT(schema.Read({"7.5", 0, 0, 0}, Spelling::kMaps), Has("error: Call.a: "));
  CHECK(Schema::Taking("M v = 1;", "message M { bool is_active = 1; }")
            .Read({Map({{"active", true}})}, Spelling::kMaps) == "v { is_active: true }");
}

TEST_CASE("an attachment keeps its object until its text is changed") {
  Attachments attachments;
  SetJavaAttachment(attachments, "ids", MakeJavaList({MakeJava(int64_t{5})}));
  CHECK(attachments.Get("ids") == "[5]");
  const auto serialization = SerializationOf(GENERATE(Spelling::kHessian, Spelling::kFastjson2));
  std::string body;
  serialization->NewWriter(body)->WriteAttachments(attachments);
  Attachments read;
  REQUIRE_OK(serialization->NewReader(body)->ReadAttachments(
      [&](std::string_view key, std::string_view value) { read.Set(key, value); }));
  CHECK(GetJavaAttachment(read, "ids").value_or(JavaValue()).DebugString() ==
        MakeJavaList({MakeJava(int64_t{5})}).DebugString());
  read.Set("ids", "none");
  CHECK(GetJavaAttachment(read, "ids").value_or(JavaValue()).string_value() == "none");
}

}  // namespace
}  // namespace tandem::test
