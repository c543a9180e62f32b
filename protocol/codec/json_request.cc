#include "protocol/codec/json_request.h"

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "protocol/serialization/protobuf_json.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

absl::Status SendAnObject(std::string_view problem, const google::protobuf::Descriptor& type) {
  return absl::InvalidArgumentError(
      Cat(problem, "; send a JSON object with the fields of ", type.full_name(), " as the body"));
}

absl::Status CheckQuery(std::string_view query, const google::protobuf::Descriptor& type) {
  for (const absl::string_view pair : absl::StrSplit(AbslView(query), '&', absl::SkipEmpty())) {
    const std::string key(pair.substr(0, pair.find('=')));
    if (type.FindFieldByName(key) != nullptr || type.FindFieldByCamelcaseName(key) != nullptr) {
      return SendAnObject(Cat(Quote(key), " is not read from the query"), type);
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::string_view TrimJson(std::string_view body) {
  return StdView(absl::StripAsciiWhitespace(absl::StripPrefix(AbslView(body), "\xEF\xBB\xBF")));
}

absl::Status ParseJsonRequest(std::string_view body, std::string_view query,
                              const java::MethodMapping* java, google::protobuf::Message& request) {
  const google::protobuf::Descriptor& type = *request.GetDescriptor();
  TANDEM_RETURN_IF_ERROR(CheckQuery(query, type));
  absl::string_view json = AbslView(TrimJson(body));

  // An array has the arguments in their order, which for a protobuf method is the one message.
  const bool positional = absl::EndsWith(json, "]") && absl::ConsumePrefix(&json, "[");
  if (positional) json = absl::StripAsciiWhitespace(json.substr(0, json.size() - 1));
  if (java != nullptr && java->parameters.size() > 0) {
    if (json.empty()) return SendAnObject("the arguments are missing", type);
    if (positional && java->parameters.spread != nullptr) {
      return SendAnObject(
          Cat("an array of arguments goes to the path of the Java method, ", java->name), type);
    }
  }
  absl::Status parsed =
      ParseProtobufJson(json.empty() ? "{}" : StdView(json), request, /*strict=*/java != nullptr);
  if (!absl::IsInvalidArgument(parsed)) return parsed;
  return absl::InvalidArgumentError(Cat("cannot read the body: ", parsed.message()));
}

}  // namespace tandem
