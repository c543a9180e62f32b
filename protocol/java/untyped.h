#pragma once

// Java values of no declared type, such as an Object's, in the terms of JSON.

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/struct.pb.h"
#include "protocol/hessian/writer.h"
#include "protocol/java/graph_reader.h"

namespace tandem::java {

// Takes one value, in the order of its text. Each entry of a map is a Key() and then a value.
class UntypedSink {
 public:
  virtual void Null() = 0;
  virtual void Bool(bool value) = 0;
  virtual void Integer(int64_t value) = 0;
  virtual void Real(double value) = 0;
  virtual void Text(std::string_view value) = 0;
  virtual void BeginList() = 0;
  virtual void BeginMap() = 0;
  virtual void Key(std::string_view key) = 0;
  virtual void End() = 0;

 protected:
  ~UntypedSink() = default;
};

// An object becomes a map with a "class" entry, a binary becomes Base64, and dates and the JDK's
// value classes become their text.
void ReadUntyped(GraphReader& graph, hessian::Kind kind, UntypedSink& sink);
void ReadUntyped(GraphReader& graph, hessian::Kind kind, google::protobuf::Value& value);

// A whole number is written as an int or a long, whichever is the first that holds it.
absl::Status WriteUntyped(hessian::Writer& out, const google::protobuf::Value& value);
void WriteUntypedInteger(hessian::Writer& out, int64_t value);

// Fails the reader if a double would change `value`.
double ExactDouble(hessian::Reader& in, int64_t value);

// Whether `value` stays finite, and other than zero, if it is so now.
inline bool FitsFloat(double value) {
  const double size = std::abs(value);
  return !std::isfinite(value) || size == 0 || (size > 0x1p-150 && size < 0x1.ffffffp127);
}

}  // namespace tandem::java
