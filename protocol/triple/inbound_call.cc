#include "protocol/triple/inbound_call.h"

#include <utility>
#include <vector>

#include "protocol/triple/wrapper.h"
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
  if (head.is_form() && !body.empty())
    return codec().ReadJsonRequest(head.form(), "", body, request);
  if (!head.is_grpc()) return codec().ReadJsonRequest(head.form(), body, head.query(), request);
  TANDEM_ASSIGN_OR_RETURN(const bool compressed,
                          DecodeMessage(body, parts_.connection->settings().payload, request,
                                        parts_.wrapping, head.SuggestsWrapper(target_)));
  SetReceivedCompressed(compressed);
  return absl::OkStatus();
}

absl::StatusOr<std::string> InboundCall::SerializeReply() {
  const size_t payload = parts_.connection->settings().payload;
  if (method().server_streaming()) return "";
  if (parts_.head->is_grpc()) {
    const bool compress = compression().value_or(target_.endpoint->compresses());
    auto encoded =
        EncodeMessage(reply(), parts_.wrapping, compress && parts_.head->accepts_gzip(), payload);
    if (parts_.wrapping == nullptr) NoteReplySize(reply().GetCachedSize());
    if (parts_.wrapping != nullptr && encoded.ok() && !compress) NoteReplySize(encoded->size());
    return encoded;
  }
  TANDEM_ASSIGN_OR_RETURN(std::string json, codec().WriteJsonReply(parts_.head->form(), reply()));
  if (json.size() <= payload) return json;
  return absl::ResourceExhaustedError(
      Cat("a reply of ", json.size(), " bytes exceeds the provider's payload=", payload));
}

// To Java a failing status is a fault of the call, to be tried again. What a handler has thrown is
// an exception, in a reply that succeeds.
void InboundCall::AnswerError(const absl::Status& error, bool thrown) {
  const RequestHead& head = *parts_.head;
  response_ = head.Failure(error);
  if (!thrown || head.form() == CallForm::kProtobuf) return;
  const std::vector<JavaException> exceptions = JavaExceptionsOf(error);
  if (!head.is_grpc()) {
    if (!exceptions.empty()) response_ = JsonFailure(exceptions.front().message, 500);
    return;
  }
  if (parts_.messages != nullptr) return;
  const absl::StatusOr<builtin::Wrapper> wrapper = parts_.wrapping->WrapError(error);
  absl::StatusOr<std::string> body =
      wrapper.ok() ? EncodeMessage(*wrapper, false, parts_.connection->settings().payload)
                   : wrapper.status();
  if (!body.ok()) return parts_.connection->NoteFailedCall(body.status());
  response_ = {};
  response_.body = *std::move(body);
  response_.headers.emplace_back(kExceptionKey, "3");  // Dubbo's code for the service's own
  if (head.from_tandem()) response_.trailers.emplace_back(kCodeKey, Cat(error.raw_code()));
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
  if (!outcome.ok()) AnswerError(outcome, /*thrown=*/began() && !status.ok());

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
  if (reason == Refusal::kNoRoom || reason == Refusal::kNoMemory || reason == Refusal::kLimited) {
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
