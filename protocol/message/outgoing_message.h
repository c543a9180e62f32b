#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/message.h"
#include "spi/base/buffer.h"
#include "tandem/call.h"

namespace tandem::internal {

// A request that outlives its caller's message, in protobuf's encoding. Every attempt sends these
// bytes. They are parsed again only if a filter, or an attempt in another encoding, asks for them.
// Owner: the call. Threads: any.
class EncodedRequest {
 public:
  // While one lives, Message() on its thread is the caller's own.
  class OriginalScope {
   public:
    OriginalScope(const EncodedRequest* encoded, const google::protobuf::Message& original);
    OriginalScope(const OriginalScope&) = delete;
    OriginalScope& operator=(const OriginalScope&) = delete;
    ~OriginalScope();

   private:
    friend class EncodedRequest;

    const EncodedRequest* const encoded_;
    const google::protobuf::Message& original_;
    const OriginalScope* const outer_;
  };

  // `prototype` is null for a type that has no generated class.
  EncodedRequest(const google::protobuf::Message& request,
                 const google::protobuf::Message* prototype);

  // Valid as long as this object. Incomplete if the request is one that protobuf would not parse.
  const google::protobuf::Message& Decoded() const;

  // Valid until the caller returns, and never incomplete.
  absl::StatusOr<const google::protobuf::Message*> Message() const;

 private:
  friend class OutgoingMessage;

  Buffer bytes_;
  absl::Status sendable_;
  const google::protobuf::Message* const prototype_;
  mutable std::once_flag decode_once_;
  mutable std::unique_ptr<google::protobuf::Message> decoded_;
  mutable absl::Status decodable_;
};

// A message on its way into a frame, whether or not it has been serialized before. It borrows that.
class OutgoingMessage {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): every message is one.
  OutgoingMessage(const google::protobuf::Message& message) : message_(&message) {}
  static OutgoingMessage RequestOf(const Invocation& call);

  // For another encoding than protobuf's.
  absl::StatusOr<const google::protobuf::Message*> Message() const {
    return encoded_ != nullptr ? encoded_->Message() : message_;
  }

  // Its size, or why it cannot be sent. It must come before a write.
  absl::StatusOr<size_t> Measure() const;
  void WriteTo(char* room) const;
  void WriteTo(google::protobuf::io::CodedOutputStream& output) const;

 private:
  explicit OutgoingMessage(const EncodedRequest& encoded) : encoded_(&encoded) {}

  const google::protobuf::Message* message_ = nullptr;
  const EncodedRequest* encoded_ = nullptr;
};

// The request, for code that keeps no reference to it.
const google::protobuf::Message& PeekRequest(const Invocation& call);

}  // namespace tandem::internal
