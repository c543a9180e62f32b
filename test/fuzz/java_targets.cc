// Java's values, in each serialization and as JSON.

#include <memory>
#include <string>

#include "google/protobuf/text_format.h"
#include "google/protobuf/util/field_comparator.h"
#include "google/protobuf/util/message_differencer.h"
#include "protocol/codec/json_request.h"
#include "protocol/java/exceptions.h"
#include "spi/base/text.h"
#include "tandem/java_value.h"
#include "test/fuzz/specimen.pb.h"
#include "test/fuzz/targets.h"
#include "test/protocol/java/bodies.h"

namespace tandem::fuzz {
namespace {

namespace pb = google::protobuf;
using test::Spelling;

// References can make more than this of a small input, which is slow to compare.
constexpr size_t kMostCompared = 16 * 1024;

// Writing may add a level: for an empty list, or for the parts of a time.
bool IsTooDeep(const absl::Status& status) {
  const std::string_view text = StdView(status.message());
  return text.substr(0, text.rfind(", at byte "))
      .ends_with(Cat("nested more than ", java::kMaxDepth, " deep"));
}

bool AreEqual(const pb::Message& one, const pb::Message& other) {
  pb::util::DefaultFieldComparator comparator;
  comparator.set_treat_nan_as_equal(true);
  pb::util::MessageDifferencer differencer;
  differencer.set_field_comparator(&comparator);
  return differencer.Compare(one, other);
}

const java::Signature& ParametersOf(const pb::Message& request) {
  static const auto lab =
      java::ServiceMapping::Of(*Specimen::descriptor()->file()->service(0)).value();
  return lab->method(request.GetDescriptor() == Specimen::descriptor() ? 0 : 1).parameters;
}

// The first trip may settle what a peer spelled oddly, such as an int in a list of longs.
template <Spelling kSpelling>
bool Untyped(std::string_view input) {
  const absl::StatusOr<JavaValue> value = test::ReadUntyped(input, kSpelling);
  if (!value.ok() || value->ByteSizeLong() > kMostCompared) return value.ok();
  JavaToJson(*value).IgnoreError();
  java::Thrown::Read(*test::SerializationOf(kSpelling)->NewReader(input), nullptr).IgnoreError();
  for (const Spelling spelling : {Spelling::kHessian, Spelling::kFastjson2}) {
    const absl::StatusOr<std::string> body = test::WriteBody(*value, spelling);
    if (!body.ok()) continue;
    const absl::StatusOr<JavaValue> again = test::ReadUntyped(*body, spelling);
    if (!again.ok()) continue;
    const absl::StatusOr<std::string> second = test::WriteBody(*again, spelling);
    if (!second.ok() || spelling != kSpelling) continue;
    const absl::StatusOr<JavaValue> settled = test::ReadUntyped(*second, spelling);
    Require(settled.ok() ? AreEqual(*again, *settled) : IsTooDeep(settled.status()),
            "an untyped value survives a trip");
  }
  return true;
}

template <class Request>
bool ReadsAs(std::string_view input, Spelling spelling) {
  Request request;
  const java::Signature& parameters = ParametersOf(request);
  if (!test::ReadBody(input, parameters, request, spelling).ok()) return false;
  if (request.ByteSizeLong() > kMostCompared) return true;
  Require(Request().ParseFromString(request.SerializeAsString()) || request.ByteSizeLong() > 100,
          "what is read is valid protobuf");
  test::WriteBody(parameters, request, spelling).IgnoreError();

  // The fields themselves come back as they are, in each spelling.
  request.DiscardUnknownFields();
  if constexpr (std::is_same_v<Request, Specimen>) {
    request.clear_untyped();
    if (!request.has_page_size()) request.set_page_size(20);
  }
  for (const Spelling other : {Spelling::kHessian, Spelling::kMaps}) {
    // Reading is the more lenient: it takes an int for a short, and constants that it lacks.
    const absl::StatusOr<std::string> body = test::WriteBody(parameters, request, other);
    if (!body.ok()) continue;
    Request again;
    const absl::Status read = test::ReadBody(*body, parameters, again, other);
    again.DiscardUnknownFields();
    Require(read.ok() ? AreEqual(request, again) : IsTooDeep(read), "a message survives a trip");
  }
  return true;
}

template <Spelling kSpelling>
bool Mapping(std::string_view input) {
  if (kSpelling == Spelling::kHessian) ReadsAs<Specimen>(input, Spelling::kMaps);
  const bool spread = ReadsAs<Query>(input, kSpelling);
  return ReadsAs<Specimen>(input, kSpelling) || spread;
}

Inputs MessageSeeds(Spelling spelling) {
  Inputs seeds;
  for (const char* text : {
           R"(flag: true small: -70000 large: 5000000000 fixed: -1 wide: 9 single: 0.5 real: 1e-9
              text: "Zoë 😀" data: "\xff" letter: "é" state: "ON" color: COLOR_RED
              colors: [COLOR_RED, COLOR_UNSPECIFIED] numbers: [1, 300] gaps {} gaps { value: 3 })",
           R"(names { key: -4 value: "four" } node { name: "a" children { rank: 1 } title: "t" }
              plants { leaf { size: 2.5 } } plants { node {} } plants {}
              any { struct_value { fields { key: "k" value { list_value { values {
                number_value: 1 } values { string_value: "s" } } } } } })",
           R"(instant { seconds: 1700000000 nanos: 5 } date { seconds: -60 }
              duration { seconds: -1 nanos: -5 } decimal: "-1.50E+3" period: "P1Y-2M3D"
              integer: "-123456789012345678901" uuid: "123e4567-e89b-12d3-a456-426614174000"
              zoned: "2024-02-29T23:59:01.500+01:00[Europe/Paris]" span: "PT1H2M3.5S"
              stamp: "2024-01-01T00:00:00.001Z")",
           R"(by_node { key { name: "k" } value: 2 } by_node {} page_size: 7 locale: "en_GB"
              untyped { class_name: "f.Other" object_value {
                fields { name: "self" value { class_name: "f.Other" enclosing: 1 } }
                fields { name: "all" value { class_name: "com.google.common.collect.ImmutableMap"
                  map_value { entries { key { class_name: "f.Color" enum_value: "RED" }
                    value { class_name: "long[]" list_value { values { long_value: 5 } } } } } } }
                fields { name: "c" value { class_name: "java.lang.Character" string_value: "c" } }
              } })",
       }) {
    Specimen specimen;
    Require(pb::TextFormat::ParseFromString(text, &specimen), "a seed is valid");
    seeds.push_back(test::WriteBody(ParametersOf(specimen), specimen, spelling).value());
  }
  return seeds;
}

Inputs Fastjson2Seeds() {
  Inputs seeds = MessageSeeds(Spelling::kFastjson2);
  // With references by path, which our writer makes only for cycles.
  seeds.push_back(std::string(4, '\0') +
                  "\xA6\x7FMnode\1\xA6\x7FMname\2Ja\xA5\x7FPuntyped\3\x96\x93O$.node\x93L#-1\xA5");
  seeds.back()[3] = static_cast<char>(seeds.back().size() - 4);
  return seeds;
}

absl::StatusOr<std::string> ThroughHessian(std::string_view json) {
  java::Graph graph;
  TANDEM_ASSIGN_OR_RETURN(const java::Value arguments, java::DecodeJsonArguments(json, graph));
  std::string body;
  TANDEM_RETURN_IF_ERROR(MakeHessian2Serialization()->NewWriter(body)->AsJava()->Write(
      [&](java::Encoder& out) { java::Replay(arguments, graph, out); }));
  absl::StatusOr<std::string> again = test::ReadAsJson(body);
  Require(again.ok(), "JSON becomes one valid value");
  return again;
}

bool JsonArguments(std::string_view input) {
  const absl::StatusOr<std::string> json = ThroughHessian(input);
  if (json.ok()) Require(ThroughHessian(*json) == json, "arguments survive a trip");
  return json.ok();
}

Inputs JsonArgumentSeeds() {
  return {"[]", R"([1, -2.5e3, 9000000000, "Zoë \ud83d\ude00", null, true])",
          R"([{"class": "f.Node", "children": [[], [{}], [1, [2]]]}])"};
}

// A line with the query, and the body.
bool JavaJsonRequest(std::string_view input) {
  const std::string_view query = TakeUntil('\n', input);
  Query spread;
  Specimen whole;
  const bool valid = ParseJavaJsonRequest(input, query, ParametersOf(spread), spread).ok();
  if (!ParseJavaJsonRequest(input, query, ParametersOf(whole), whole).ok()) return valid;
  java::EncodeJson(java::JsonStyle::kHttp, [&](java::Encoder& out) {
    java::WriteValue(ParametersOf(whole), 0, whole, out).IgnoreError();
  }).IgnoreError();
  return true;
}

Inputs JavaJsonRequestSeeds() {
  return {"name=a%20b&shelf=2\n",
          "\n"
          R"(["a", "3", {"children": [{"rank": 1}]}, {"k": {}}])",
          "\n"
          R"({"flag": 1, "decimal": 19.90, "date": "2024-01-02 03:04:05", "data": [1, -1],
              "untyped": [{"class": "f.Leaf", "size": "2"}], "plants": [{"class": "f.Node"}]})"};
}

}  // namespace

Inputs HessianSeeds() {
  Inputs seeds = MessageSeeds(Spelling::kHessian);
  for (std::string& maps : MessageSeeds(Spelling::kMaps)) seeds.push_back(std::move(maps));
  // Two with references to what is whole, which our writer does not make.
  seeds.emplace_back("H\4nodeH\4name\1a\10children\x7AH\4rank\x91ZQ\x93Z\3anyQ\x91Z");
  seeds.emplace_back("\1a\x92H\5title\1bZH\1kQ\x90Z");
  return seeds;
}

std::vector<Target> JavaTargets() {
  return {
      {"hessian-values", Untyped<Spelling::kHessian>, HessianSeeds},
      {"fastjson2-values", Untyped<Spelling::kFastjson2>, Fastjson2Seeds},
      {"hessian-mapping", Mapping<Spelling::kHessian>, HessianSeeds},
      {"fastjson2-mapping", Mapping<Spelling::kFastjson2>, Fastjson2Seeds},
      {"json-arguments", JsonArguments, JsonArgumentSeeds},
      {"java-json-request", JavaJsonRequest, JavaJsonRequestSeeds},
  };
}

}  // namespace tandem::fuzz
