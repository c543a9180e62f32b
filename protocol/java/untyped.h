#pragma once

// Values of no declared type, such as an Object's, as messages hold them.

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "google/protobuf/struct.pb.h"
#include "protocol/java/encoder.h"
#include "protocol/java/graph.h"
#include "tandem/java_value.pb.h"

namespace tandem::java {

// Each of Java's containers can become a map, its entry, and a value.
inline constexpr int kMostMessageNesting = 4 * kMaxDepth;

// `write` writes one value, which replaces `value`. Its memory is charged to the ParseBudget.
absl::Status EncodeUntyped(JavaValue& value, absl::FunctionRef<void(Encoder&)> write);
// The same in the terms of JSON: an object becomes a map with a "class" entry, a binary becomes
// Base64, and dates and the JDK's value classes become their text.
absl::Status EncodeUntyped(google::protobuf::Value& value, absl::FunctionRef<void(Encoder&)> write);

// The graph borrows `value`.
Value DecodeUntyped(const JavaValue& value, Graph& graph, int depth = 0);
// A whole number is an int or a long, whichever is the first that holds it.
Value DecodeUntyped(const google::protobuf::Value& value, Graph& graph, int depth = 0);

void WriteUntyped(const auto& value, Encoder& out) {
  Graph graph;
  graph.AllowAnyCopies();
  Replay(DecodeUntyped(value, graph), graph, out);
}

// Whether a double would leave `value` as it is.
inline bool FitsDouble(int64_t value) {
  const auto real = static_cast<double>(value);
  return real < 0x1p63 && static_cast<int64_t>(real) == value;
}

}  // namespace tandem::java
