#pragma once

// Reading what Dubbo's peers write, where whatever is missing or of another type counts as empty.

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "absl/strings/numbers.h"
#include "tandem/url.h"

namespace tandem::discovery {

using Json = nlohmann::json;

inline Json ParseJson(std::string_view text) {
  return Json::parse(text, nullptr, /*allow_exceptions=*/false);
}

inline std::string Dump(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

inline const Json& Field(const Json& object, const char* key) {
  static const Json* const kNull = new Json();
  const auto found = object.find(key);
  return found == object.end() ? *kNull : *found;
}

inline std::string Text(const Json& json) {
  if (json.is_string()) return json.get<std::string>();
  return json.is_number() || json.is_boolean() ? json.dump() : "";
}

template <class Integer = int>
Integer Number(const Json& json) {
  Integer number = 0;
  return absl::SimpleAtoi(Text(json), &number) ? number : 0;
}

inline Url::Parameters ParametersOf(const Json& object) {
  Url::Parameters parameters;
  if (!object.is_object()) return parameters;
  for (const auto& [key, value] : object.items()) {
    if (!value.is_null()) parameters.emplace(key, Text(value));
  }
  return parameters;
}

}  // namespace tandem::discovery
