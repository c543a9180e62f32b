#include "protocol/triple/inbound_call.h"

#include <utility>

#include "protocol/triple/framing.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::triple {

InboundCall::InboundCall(Parts parts)
    : ServedCall(parts.connection->last_activity(), parts.id, parts.body.size()),
      parts_(std::move(parts)) {
  target_ = std::move(parts_.target);
  peer_ = parts_.connection->remote_address();
  peer_identities_ = parts_.connection->peer_identities();
  peer_application_ = parts_.head->application();
  deadline_ = parts_.deadline;
  cancellation_ = parts_.cancellation;
  stream_ = parts_.messages;
  attachments() = std::move(parts_.attachments);
  if (parts_.messages != nullptr) {
    parts_.messages->SetCompression(target_.endpoint->compresses());
    parts_.messages->Attach(std::move(parts_.wire), &reply_headers());
  }
  memory_ = MemoryCharge(parts_.connection->back_pressure().input(),
                         Connection::kTaskWeight + parts_.head->bytes() + parts_.body.size());
  parts_.connection->BeginCall();
}

absl::Status InboundCall::Parse() {
  google::protobuf::Message& request = Prepare(parts_.body.size());
  std::string body = std::move(parts_.body);
  if (!Authenticate() || method().client_streaming()) return absl::OkStatus();
  absl::Status parsed = ParseWithin(*parts_.connection, memory_, [&](ParseBudget& budget) {
    budget.Expect(*codec().request_layout());
    budget.NoteInputFreed(body.size());
    return ReadBody(body, request);
  });
  if (postponed) parts_.body = std::move(body);
  return parsed;
}

absl::Status InboundCall::ReadBody(std::string_view body, google::protobuf::Message& request) {
  const RequestHead& head = *parts_.head;
  if (!head.is_grpc()) return codec().ReadJsonRequest(body, head.query(), request);
  TANDEM_ASSIGN_OR_RETURN(const bool compressed,
                          DecodeMessage(body, parts_.connection->settings().payload, request,
                                        head.SuggestsWrapper(target_)));
  SetReceivedCompressed(compressed);
  return absl::OkStatus();
}

absl::StatusOr<std::string> InboundCall::SerializeReply() {
  const size_t payload = parts_.connection->settings().payload;
  if (method().server_streaming()) return "";
  if (parts_.head->is_grpc()) {
    const bool compress = compression().value_or(target_.endpoint->compresses());
    auto encoded = EncodeMessage(reply(), compress && parts_.head->accepts_gzip(), payload);
    NoteReplySize(reply().GetCachedSize());
    return encoded;
  }
  TANDEM_ASSIGN_OR_RETURN(std::string json, MethodCodec::WriteJsonReply(reply()));
  if (json.size() <= payload) return json;
  return absl::ResourceExhaustedError(
      Cat("a reply of ", json.size(), " bytes exceeds the provider's payload=", payload));
}

absl::StatusCode InboundCall::Answer(const absl::Status& status) {
  absl::Status outcome = parts_.messages != nullptr ? parts_.messages->End(status) : status;
  if (outcome.ok()) {
    absl::StatusOr<std::string> body = SerializeReply();
    outcome = body.status();
    if (body.ok()) {
      response_.body = *std::move(body);
    } else {
      parts_.connection->NoteFailedCall(outcome);
    }
  }
  if (!outcome.ok()) response_ = parts_.head->Failure(outcome);

  absl::Status attached = AppendAttachments(reply_headers(), response_.headers);
  attached.Update(AppendAttachments(
      reply_attachments(), parts_.head->is_grpc() ? response_.trailers : response_.headers));
  if (!parts_.head->takes_utf8()) {
    attached.Update(CheckAscii(response_.headers));
    attached.Update(CheckAscii(response_.trailers));
  }
  if (!attached.ok()) {
    outcome = absl::InternalError(Cat("cannot write the reply: ", attached.message()));
    parts_.connection->NoteFailedCall(outcome);
    response_ = parts_.head->Failure(outcome);
  }
  return outcome.code();
}

// Whatever has no room for a call logs that itself.
void InboundCall::AnswerRefusal(Refusal reason, const absl::Status& why) {
  Answer(why);
  if (reason == Refusal::kNoRoom || reason == Refusal::kLimited) {
    parts_.head->MarkRefused(response_);
  } else {
    parts_.connection->NoteFailedCall(why);
  }
}

void InboundCall::Publish() {
  parts_.path->Respond(std::move(response_));
  parts_.connection->EndCall();
}

}  // namespace tandem::triple
