#include "protocol/message/outgoing_message.h"

#include <cstdint>
#include <utility>

#include "protocol/message/parse.h"
#include "spi/base/status_macros.h"
#include "spi/log/protobuf_log.h"

namespace tandem::internal {
namespace {

// Deeper than any protocol carries.
constexpr int kMaxDepth = 1000;

constinit thread_local const EncodedRequest::OriginalScope* current_scope = nullptr;

}  // namespace

EncodedRequest::OriginalScope::OriginalScope(const EncodedRequest* encoded,
                                             const google::protobuf::Message& original)
    : encoded_(encoded), original_(original), outer_(std::exchange(current_scope, this)) {}

EncodedRequest::OriginalScope::~OriginalScope() { current_scope = outer_; }

EncodedRequest::EncodedRequest(const google::protobuf::Message& request,
                               const google::protobuf::Message* prototype)
    : sendable_(CheckRequiredFields(request)), prototype_(prototype) {
  if (prototype == nullptr) decoded_.reset(request.New());
  const size_t size = request.ByteSizeLong();
  decodable_ = CheckSize(request, size);
  sendable_.Update(decodable_);
  if (size == 0 || !decodable_.ok()) return;
  bytes_.Reserve(size);
  OutgoingMessage(request).WriteTo(bytes_.room().data());
  bytes_.Commit(size);
}

const google::protobuf::Message& EncodedRequest::Decoded() const {
  std::call_once(decode_once_, [this] {
    if (decoded_ == nullptr) decoded_.reset(prototype_->New());
    decodable_.Update(ParseOwnMessage(bytes_.view(), *decoded_, kMaxDepth));
  });
  return *decoded_;
}

absl::StatusOr<const google::protobuf::Message*> EncodedRequest::Message() const {
  if (current_scope != nullptr && current_scope->encoded_ == this) return &current_scope->original_;
  const google::protobuf::Message& decoded = Decoded();
  TANDEM_RETURN_IF_ERROR(decodable_);
  return &decoded;
}

OutgoingMessage OutgoingMessage::RequestOf(const Invocation& call) {
  const EncodedRequest* const encoded = call.encoded_request();
  return encoded != nullptr ? OutgoingMessage(*encoded) : OutgoingMessage(call.request());
}

absl::StatusOr<size_t> OutgoingMessage::Measure() const {
  if (encoded_ != nullptr) {
    TANDEM_RETURN_IF_ERROR(encoded_->sendable_);
    return encoded_->bytes_.size();
  }
  TANDEM_RETURN_IF_ERROR(CheckRequiredFields(*message_));
  const size_t size = message_->ByteSizeLong();
  TANDEM_RETURN_IF_ERROR(CheckSize(*message_, size));
  return size;
}

void OutgoingMessage::WriteTo(char* room) const {
  if (encoded_ != nullptr) {
    encoded_->bytes_.view().copy(room, encoded_->bytes_.size());
    return;
  }
  const ProtobufLogScope log_scope;
  (void)message_->SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(room));
}

void OutgoingMessage::WriteTo(google::protobuf::io::CodedOutputStream& output) const {
  if (encoded_ != nullptr) {
    const std::string_view bytes = encoded_->bytes_.view();
    return output.WriteRaw(bytes.data(), static_cast<int>(bytes.size()));
  }
  const ProtobufLogScope log_scope;
  message_->SerializeWithCachedSizes(&output);
}

const google::protobuf::Message& PeekRequest(const Invocation& call) {
  const auto message = OutgoingMessage::RequestOf(call).Message();
  return message.ok() ? **message : call.request();
}

}  // namespace tandem::internal
