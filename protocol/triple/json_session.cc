#include "protocol/triple/json_session.h"

#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "protocol/triple/health.h"
#include "protocol/triple/http1_session.h"
#include "protocol/triple/inbound_call.h"

namespace tandem::triple {
namespace {

// Owner and threads: as for Codec.
class JsonSession final : public Http1Session {
 public:
  explicit JsonSession(std::shared_ptr<const ExportTable> exports) : exports_(std::move(exports)) {}

  void OnClosed() override {
    Http1Session::OnClosed();
    deadline_timer_.reset();
    if (call_ != nullptr) std::exchange(call_, nullptr)->cancellation.request_stop();
  }

 private:
  // Owner: shared by the session, until the response, and the InboundCall.
  struct Call final : ReplyPath {
    explicit Call(JsonSession& owner)
        : session(owner), connection(owner.connection().self()), id(owner.request_id()) {}

    void Respond(Response response) override { session.Respond(id, std::move(response)); }

    JsonSession& session;
    const std::shared_ptr<Connection> connection;  // owns `session`
    const uint64_t id;
    RequestHead head;
    Target target;  // until the InboundCall has it
    Deadline deadline = kNever;
    std::stop_source cancellation;
  };

  void OnBegin() override { call_ = std::make_shared<Call>(*this); }

  void OnHeader(std::string_view name, std::string_view value) override {
    call_->head.Add(name, value);
  }

  std::optional<Response> OnHead() override {
    RequestHead& head = call_->head;
    if (head.is_grpc()) {
      return JsonFailure("gRPC needs HTTP/2; over HTTP/1 the content-type is application/json",
                         415);
    }
    if (std::optional<Response> refusal = head.Resolve(*exports_, call_->target)) {
      head.NoteIfUnrouted(connection());
      return refusal;
    }
    call_->deadline = After(head.timeout());
    if (call_->deadline != kNever) {
      if (!deadline_timer_) deadline_timer_.emplace(connection().loop(), [this] { Expire(); });
      deadline_timer_->Start(head.timeout());
    }
    return std::nullopt;
  }

  void OnRequest(std::string body, std::vector<MessagePtr>& messages) override {
    Call& call = *call_;
    if (IsBuiltin(call.target)) {
      return Conclude(AnswerHealthCheck(call.head, body, *exports_, leaving()), /*observed=*/false);
    }
    messages.push_back(InboundCall::Create({.connection = call.connection,
                                            .path = call_,
                                            .id = call.id,
                                            .head = {call_, &call.head},
                                            .attachments = call.head.TakeAttachments(),
                                            .target = std::move(call.target),
                                            .body = std::move(body),
                                            .messages = nullptr,
                                            .wire = nullptr,
                                            .deadline = call.deadline,
                                            .cancellation = call.cancellation.get_token()}));
  }

  void OnBroken(const Http1Parser::Fault& fault) override {
    connection().handler().Caught(connection(), absl::InvalidArgumentError(fault.message));
    Conclude(JsonFailure(fault.message, fault.http_status), /*observed=*/false);
  }

  void OnEnd() override {
    if (deadline_timer_) deadline_timer_->Stop();
    call_.reset();
  }

  // libuv's clock can be behind ours, and a handler that is cancelled expects its deadline to be
  // past.
  void Expire() {
    if (const Deadline now = Clock::now(); now < call_->deadline) {
      return deadline_timer_->Start(absl::FromChrono(call_->deadline - now));
    }
    call_->cancellation.request_stop();
    Conclude(call_->head.Failure(absl::DeadlineExceededError("the call's deadline has passed")),
             /*observed=*/true);
    connection().loop().Post([this, owner = connection().self()] { Resume(); });
  }

  const std::shared_ptr<const ExportTable> exports_;
  std::shared_ptr<Call> call_;
  std::optional<Timer> deadline_timer_;
};

}  // namespace

std::unique_ptr<Codec> MakeJsonSession(std::shared_ptr<const ExportTable> exports) {
  return std::make_unique<JsonSession>(std::move(exports));
}

}  // namespace tandem::triple
