#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "protocol/java/mapping.h"
#include "tandem/serialization.h"

namespace tandem::dubbo {

inline constexpr std::string_view kGenericMethod = "$invoke";
inline constexpr std::string_view kGenericParameterTypes =
    "Ljava/lang/String;[Ljava/lang/String;[Ljava/lang/Object;";

// The method that a generic call is for. Its first two arguments say.
struct GenericTarget {
  static absl::StatusOr<GenericTarget> Read(ObjectReader& reader);

  std::string_view method;
  std::optional<std::string> parameter_types;  // as JVM descriptors, if the caller gave them
};

// How the request and the reply of one call stand in their bodies. A value type that borrows what
// it is made from. All but Protobuf() need hessian2.
class CallForm {
 public:
  // Each message whole. `java_class` is that of the one which this side writes.
  static CallForm Protobuf(std::string_view java_class) {
    return {Kind::kProtobuf, nullptr, java_class};
  }
  static CallForm Objects(const java::MethodMapping& method) { return {Kind::kObjects, &method}; }
  // A provider's side of `$invoke`, in the `manner` that the attachment `generic` asks for.
  // `reply_class` is empty unless the method's ordinary result is a protobuf message.
  static absl::StatusOr<CallForm> Generic(const java::MethodMapping& method,
                                          std::string_view manner, std::string_view reply_class);
  // A consumer's side of it, for the messages of tandem/generic.proto.
  static CallForm GenericJson() { return {Kind::kJson, nullptr}; }

  CallForm() = default;

  // The consumer's. `reader` is null for a null result.
  absl::Status WriteArguments(ObjectWriter& writer, const google::protobuf::Message& request) const;
  absl::Status ReadResult(ObjectReader* reader, google::protobuf::Message& reply) const;

  // The provider's. A generic call's reader stands after its GenericTarget.
  absl::Status ReadArguments(ObjectReader& reader, google::protobuf::Message& request) const;
  absl::Status WriteResult(ObjectWriter& writer, const google::protobuf::Message& reply) const;
  void WriteError(ObjectWriter& writer, const absl::Status& error,
                  const google::protobuf::MethodDescriptor& method) const;

 private:
  enum class Kind : uint8_t { kProtobuf, kObjects, kMaps, kMapsToObjects, kProtobufJson, kJson };

  CallForm(Kind kind, const java::MethodMapping* method, std::string_view java_class = {})
      : kind_(kind), method_(method), java_class_(java_class) {}

  Kind kind_ = Kind::kProtobuf;
  const java::MethodMapping* method_ = nullptr;
  std::string_view java_class_;
};

}  // namespace tandem::dubbo
