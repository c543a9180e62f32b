#pragma once

// Java's values as JSON, for generic calls and for callers over HTTP.

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "protocol/java/encoder.h"
#include "protocol/java/graph.h"

namespace tandem::java {

enum class JsonStyle : uint8_t {
  // Of a generic consumer. An object has its class under "class", and a Date is milliseconds. A
  // number must fit a long or a double.
  kGeneric,
  // Of Java's own HTTP port. An object has neither its class nor its null fields, and a date is
  // local. A number keeps every digit.
  kHttp,
};

// Objects become maps. The graph borrows nothing.
Value DecodeJson(std::string_view json, JsonStyle style, Graph& graph);
// The arguments of a generic call, which are an array. Empty text is an empty one.
absl::StatusOr<Value> DecodeJsonArguments(std::string_view json, Graph& graph);

// `write` writes one value.
absl::StatusOr<std::string> EncodeJson(JsonStyle style, absl::FunctionRef<void(Encoder&)> write);
absl::StatusOr<std::string> ToJson(Value value, Graph& graph);

}  // namespace tandem::java
