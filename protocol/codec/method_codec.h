#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "protocol/java/exceptions.h"
#include "protocol/java/graph.h"
#include "protocol/java/mapping.h"
#include "protocol/message/message_layout.h"
#include "protocol/serialization/builtin_serializations.h"
#include "tandem/call.h"
#include "tandem/serialization.h"

namespace tandem {

inline constexpr std::string_view kEchoMethod = "$echo";
inline constexpr std::string_view kGenericMethod = "$invoke";
inline constexpr std::string_view kGenericParameterTypes =
    "Ljava/lang/String;[Ljava/lang/String;[Ljava/lang/Object;";

// The method that a generic call is for. Its first two arguments say.
struct GenericTarget {
  // The view belongs to the reader.
  static absl::StatusOr<GenericTarget> Read(java::ItemReader& items);
  static absl::StatusOr<GenericTarget> Read(ObjectReader& reader);

  std::string_view method;
  std::optional<std::string> parameter_types;  // as JVM descriptors, if the caller gave them
};

// How the request and the reply of one call stand in their bodies.
// All but the first need a serialization of Java's objects.
enum class CallForm : uint8_t {
  kProtobuf,  // each message whole
  kObjects,   // Java's plain objects
  // A provider's side of `$invoke`, by the attachment `generic`.
  kGenericMaps,
  kGenericRawReturn,
  kGenericProtobufJson,
  kGenericJson,  // a consumer's side of it, for the messages of tandem/generic.proto
};

absl::StatusOr<CallForm> GenericForm(std::string_view manner);

// The messages of one method in every encoding, worked out at Export or Refer. Protocols only frame
// what it writes and reads.
// Owner: a route or an invoker. Immutable, so any thread.
class MethodCodec {
 public:
  // One for each method, by index. A consumer maps Java's objects only if asked to.
  static absl::StatusOr<std::vector<MethodCodec>> ForProvider(
      const google::protobuf::ServiceDescriptor& service);
  static absl::StatusOr<std::vector<MethodCodec>> ForConsumer(
      const google::protobuf::ServiceDescriptor& service, bool maps_objects);

  const google::protobuf::MethodDescriptor& method() const { return *method_; }
  // Null if Java could not hold its messages, or they are not mapped.
  const java::MethodMapping* java() const { return java_; }
  // The request's protobuf class, as the JVM spells it.
  const std::string& request_descriptor() const { return request_descriptor_; }

  // The consumer's. `reader` is null for a null result.
  absl::Status WriteRequest(CallForm form, ObjectWriter& writer, const ClientCall& call) const;
  absl::Status ReadReply(CallForm form, ObjectReader* reader,
                         google::protobuf::Message& reply) const;
  // The same, and those below, in any form but kProtobuf.
  absl::Status WriteRequest(CallForm form, java::ItemWriter& items,
                            const google::protobuf::Message& request) const;
  absl::Status ReadReply(CallForm form, java::ItemReader* items,
                         google::protobuf::Message& reply) const;

  // The rest is the provider's.
  const google::protobuf::Message& request_prototype() const { return *request_prototype_; }
  const google::protobuf::Message& reply_prototype() const { return *reply_prototype_; }
  // A stream's reader may outlive the export.
  const std::shared_ptr<const MessageLayout>& request_layout() const { return request_layout_; }

  // A generic call's reader stands after its GenericTarget.
  absl::Status ReadRequest(CallForm form, ObjectReader& reader,
                           google::protobuf::Message& request) const;
  absl::Status WriteReply(CallForm form, ObjectWriter& writer,
                          const google::protobuf::Message& reply) const;
  absl::Status WriteError(CallForm form, ObjectWriter& writer, const absl::Status& error) const;
  absl::Status ReadRequest(CallForm form, java::ItemReader& items,
                           google::protobuf::Message& request) const;
  absl::Status WriteReply(CallForm form, java::ItemWriter& items,
                          const google::protobuf::Message& reply) const;
  absl::Status WriteError(CallForm form, java::ItemWriter& items, const absl::Status& error) const;

  // For a body that is one JSON text: protobuf's, or under kObjects that of a Java provider.
  absl::Status ReadJsonRequest(CallForm form, std::string_view body, std::string_view query,
                               google::protobuf::Message& request) const;
  absl::StatusOr<std::string> WriteJsonReply(CallForm form,
                                             const google::protobuf::Message& reply) const;

 private:
  MethodCodec(const google::protobuf::MethodDescriptor& method,
              std::shared_ptr<const java::ServiceMapping> mapping);

  const google::protobuf::MethodDescriptor* method_;
  std::shared_ptr<const java::ServiceMapping> mapping_;
  const java::MethodMapping* java_;
  bool maps_interface_;  // or else its mapping is only for generic calls
  internal::MessageClass request_class_;
  internal::MessageClass reply_class_;
  std::string request_descriptor_;
  const google::protobuf::Message* request_prototype_ = nullptr;
  const google::protobuf::Message* reply_prototype_ = nullptr;
  std::shared_ptr<const MessageLayout> request_layout_;
};

}  // namespace tandem
