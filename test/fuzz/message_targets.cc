// What looks at a request's message before protobuf does.

#include <optional>
#include <string>

#include "protocol/codec/json_request.h"
#include "protocol/message/message_layout.h"
#include "protocol/triple/wrapper.h"
#include "spi/log/protobuf_log.h"
#include "test/fuzz/specimen.pb.h"
#include "test/fuzz/targets.h"

namespace tandem::fuzz {
namespace {

std::optional<size_t> Estimate(std::string_view bytes, int piece) {
  static MessageLayouts layouts;
  static const MessageLayout& layout = layouts.Of(Specimen::default_instance());
  std::vector<std::string_view> pieces;
  for (std::string_view rest = bytes; !rest.empty(); rest.remove_prefix(pieces.back().size())) {
    pieces.push_back(rest.substr(0, piece));
  }
  return layout.ParsedSize(pieces);
}

bool Layout(std::string_view input) {
  const ProtobufLogScope log_scope;
  const std::optional<size_t> estimate = Estimate(input, -1);
  Require(Estimate(input, 3) == estimate, "a message weighs the same however it is cut");
  Specimen specimen;
  if (!specimen.ParsePartialFromArray(input.data(), static_cast<int>(input.size()))) return false;
  Require(estimate.has_value(), "what protobuf can parse can be measured");
  // SpaceUsedLong() includes what a parse with an arena would not need, such as a map's buckets.
  Require(specimen.SpaceUsedLong() < (4 * *estimate) + (8 * sizeof specimen),
          "the estimate is not far too low");
  return true;
}

bool JsonRequest(std::string_view input) {
  const std::string_view query = TakeUntil('\n', input);
  Specimen specimen;
  return ParseJsonRequest(input, query, nullptr, specimen).ok();
}

// A line with the query, and the body.
Inputs JsonRequestSeeds() {
  return {
      "a=1\n"
      R"([{"flag":true,"fixed":-1,"wide":"7","text":"a text of some length"}])",
      "\n"
      R"({"numbers":[1,300],"colors":["COLOR_RED"],"names":{"1":"a"},"gaps":[{},{}]})",
      "\n"
      R"({'node':{children:[{"rank":1},{}]},"any":{"a":[null,"\""]},"duration":"1s"})"};
}

Inputs LayoutSeeds() {
  Inputs seeds;
  for (const std::string& seed : JsonRequestSeeds()) {
    Specimen specimen;
    Require(ParseJsonRequest(seed.substr(seed.find('\n')), "", nullptr, specimen).ok(),
            "the seed parses");
    seeds.push_back(specimen.SerializeAsString());
  }
  seeds.emplace_back("\xA3\x1F\xA8\x1F\x01\xA4\x1F");  // an unknown group
  return seeds;
}

bool Wrapper(std::string_view input) {
  const auto& type = *Specimen::descriptor();
  const auto view = triple::WrapperView::Parse(input);
  if (!view) return false;
  Require(view->IsWrapperRatherThan(type, /*suspect=*/true) ||
              !view->IsWrapperRatherThan(type, /*suspect=*/false),
          "suspicion only adds to what is taken for a wrapper");
  triple::WrapperReader items(input);
  GenericTarget::Read(items).IgnoreError();
  return true;
}

}  // namespace

std::vector<Target> MessageTargets() {
  return {
      {"message-layout", Layout, LayoutSeeds},
      {"json-request", JsonRequest, JsonRequestSeeds},
      {"wrapper", Wrapper, [] { return Inputs{"\n\bhessian4\x12\x02\x01x\x1A\x03int"}; }},
  };
}

}  // namespace tandem::fuzz
