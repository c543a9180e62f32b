#include "protocol/triple/inbound_call.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "google/protobuf/util/json_util.h"
#include "protocol/triple/framing.h"
#include "remoting/dispatch/all_channel_handler.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::triple {

// Dubbo also takes an array of the arguments, which here has the one message.
absl::Status ParseJson(std::string_view body, google::protobuf::Message& request) {
  absl::string_view json =
      absl::StripAsciiWhitespace(absl::StripPrefix(AbslView(body), "\xEF\xBB\xBF"));
  if (absl::EndsWith(json, "]") && absl::ConsumePrefix(&json, "[")) json.remove_suffix(1);
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const auto parsed = google::protobuf::util::JsonStringToMessage(
      json.empty() ? "{}" : std::string(json), &request, options);
  if (parsed.ok()) return absl::OkStatus();
  return absl::InvalidArgumentError(Cat("the body is not a ", request.GetTypeName(),
                                        " in JSON: ", OneLine(std::string(parsed.message()), 300)));
}

InboundCall::InboundCall(Parts parts)
    : ServedCall(parts.connection->last_activity()), parts_(std::move(parts)) {
  info = {.id = parts_.id, .bytes = parts_.body.size(), .is_request = true};
  peer_ = parts_.connection->remote_address();
  peer_identities_ = parts_.connection->peer_identities();
  peer_application_ = parts_.head->application();
  deadline_ = parts_.deadline;
  cancellation_ = parts_.cancellation;
  stream_ = parts_.messages;
  attachments() = std::move(parts_.attachments);
  if (parts_.messages != nullptr) {
    parts_.messages->SetCompression(parts_.target.endpoint->compresses());
    parts_.messages->Attach(std::move(parts_.wire), &reply_headers());
  }
  parts_.connection->BeginCall();
}

void InboundCall::Run() noexcept {
  MethodMeter& meter = *parts_.target.route->meter;
  if (cancellation_.stop_requested()) {
    meter.NoteExpired(Clock::now() - arrival_);
    return Answer(absl::CancelledError("the caller has gone"));
  }
  if (const absl::Status parsed = Parse(); !parsed.ok()) {
    parts_.connection->handler().log().WarnNoisy("a call from ", peer_,
                                                 " failed: ", parsed.message());
    meter.NoteUnreadable();
    return Answer(parsed);
  }
  Serve(parts_.target.endpoint->service());
}

absl::Status InboundCall::Parse() {
  google::protobuf::Message& request = Prepare(*parts_.target.route, parts_.body.size());
  if (method().client_streaming()) return absl::OkStatus();
  const std::string body = std::move(parts_.body);
  if (!parts_.head->is_grpc()) return ParseJson(body, request);
  std::string_view message = body;
  TANDEM_ASSIGN_OR_RETURN(const bool compressed,
                          DecodeMessage(message, parts_.connection->settings().payload, request));
  set_received_compressed(compressed);
  return absl::OkStatus();
}

absl::StatusOr<std::string> InboundCall::SerializeReply() {
  const size_t payload = parts_.connection->settings().payload;
  if (method().server_streaming()) return "";
  if (parts_.head->is_grpc()) {
    const bool compress = compression().value_or(parts_.target.endpoint->compresses());
    return EncodeMessage(reply(), compress && parts_.head->accepts_gzip(), payload);
  }
  std::string json;
  if (const auto printed = google::protobuf::util::MessageToJsonString(reply(), &json);
      !printed.ok()) {
    return absl::InternalError(Cat("cannot write the reply as JSON: ", printed.ToString()));
  }
  if (json.size() <= payload) return json;
  return absl::ResourceExhaustedError(
      Cat("a reply of ", json.size(), " bytes exceeds the provider's payload=", payload));
}

void InboundCall::Answer(const absl::Status& status) {
  absl::Status outcome = parts_.messages != nullptr ? parts_.messages->End(status) : status;
  if (outcome.ok()) {
    absl::StatusOr<std::string> body = SerializeReply();
    outcome = body.status();
    if (body.ok()) response_.body = *std::move(body);
  }
  if (!outcome.ok()) response_ = parts_.head->Failure(outcome);

  absl::Status attached = AppendAttachments(reply_headers(), response_.headers);
  attached.Update(AppendAttachments(
      reply_attachments(), parts_.head->is_grpc() ? response_.trailers : response_.headers));
  if (!attached.ok()) {
    response_ = parts_.head->Failure(
        absl::InternalError(Cat("cannot write the reply: ", attached.message())));
  }
}

void InboundCall::Refuse(const absl::Status& why) noexcept {
  parts_.target.route->meter->NoteRefused();
  TurnAway(why);
}

void InboundCall::TurnAway(const absl::Status& why) {
  Answer(why);
  (parts_.head->is_grpc() ? response_.trailers : response_.headers).emplace_back(kRefusedKey, "1");
}

void InboundCall::Publish() {
  parts_.path->Respond(std::move(response_));
  parts_.connection->EndCall();
}

}  // namespace tandem::triple
