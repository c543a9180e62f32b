#pragma once

// Java's values to and from the body of a call, in either serialization.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "protocol/java/generalizer.h"
#include "protocol/java/json.h"
#include "protocol/java/message_reader.h"
#include "protocol/java/message_writer.h"
#include "protocol/java/untyped.h"
#include "protocol/serialization/builtin_serializations.h"
#include "spi/base/status_macros.h"

namespace tandem::test {

// kMaps is Hessian as a generic caller has it.
enum class Spelling : uint8_t { kHessian, kMaps, kFastjson2 };

inline std::shared_ptr<Serialization> SerializationOf(Spelling spelling) {
  return spelling == Spelling::kFastjson2 ? MakeFastjson2Serialization()
                                          : MakeHessian2Serialization();
}

inline absl::StatusOr<std::string> WriteBody(const java::Signature& signature,
                                             const google::protobuf::Message& message,
                                             Spelling spelling) {
  std::string body;
  const auto writer = SerializationOf(spelling)->NewWriter(body);
  absl::Status status;
  for (size_t i = 0; i < signature.size() && status.ok(); ++i) {
    status.Update(writer->AsJava()->Write([&](java::Encoder& out) {
      java::Generalizer maps(out);
      status = java::WriteValue(signature, i, message, spelling == Spelling::kMaps ? maps : out);
    }));
  }
  if (!status.ok()) return status;
  return body;
}

inline absl::Status ReadBody(std::string_view body, const java::Signature& signature,
                             google::protobuf::Message& message, Spelling spelling) {
  const auto reader = SerializationOf(spelling)->NewReader(body);
  java::ItemReader& items = *reader->AsJava();
  std::vector<java::Value> values(signature.size());
  for (java::Value& value : values) value = items.Read();
  TANDEM_RETURN_IF_ERROR(java::ReadValues(
      values, items.graph(), signature,
      spelling == Spelling::kMaps ? java::Conversion::kLoose : java::Conversion::kExact, message));
  return reader->position() == body.size() ? absl::OkStatus()
                                           : absl::DataLossError("bytes are left");
}

inline absl::StatusOr<std::string> WriteBody(const JavaValue& value, Spelling spelling) {
  std::string body;
  TANDEM_RETURN_IF_ERROR(SerializationOf(spelling)->NewWriter(body)->AsJava()->Write(
      [&](java::Encoder& out) { java::WriteUntyped(value, out); }));
  return body;
}

// Each reads the body's first value.
inline absl::StatusOr<JavaValue> ReadUntyped(std::string_view body, Spelling spelling) {
  const auto reader = SerializationOf(spelling)->NewReader(body);
  java::ItemReader& items = *reader->AsJava();
  JavaValue value;
  TANDEM_RETURN_IF_ERROR(java::EncodeUntyped(
      value, [&](java::Encoder& out) { java::Replay(items.Read(), items.graph(), out); }));
  return value;
}

inline absl::StatusOr<std::string> ReadAsJson(std::string_view body,
                                              Spelling spelling = Spelling::kHessian) {
  const auto reader = SerializationOf(spelling)->NewReader(body);
  return java::ToJson(reader->AsJava()->Read(), reader->AsJava()->graph());
}

}  // namespace tandem::test
