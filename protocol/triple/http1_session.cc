#include "protocol/triple/http1_session.h"

#include <algorithm>
#include <array>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "protocol/triple/health.h"
#include "protocol/triple/http1_parser.h"
#include "protocol/triple/inbound_call.h"
#include "remoting/transport/channel_context.h"
#include "spi/base/text.h"

namespace tandem::triple {
namespace {

// Reading pauses while more than this waits behind the request that is being served.
constexpr size_t kMostPipelined = 2 * kMaxHeaderBytes;

// Closing on a caller that is still sending resets the connection, and many callers then never read
// the response. So its bytes are dropped until it pauses, up to a limit.
constexpr absl::Duration kSendersPause = absl::Milliseconds(200);
constexpr absl::Duration kLongestDropping = absl::Seconds(5);

std::string Format(const Http1Request& request, const Response& response, bool last) {
  std::string text =
      Cat("HTTP/1.1 ", response.http_status, " ", ReasonFor(response.http_status),
          "\r\ncontent-type: application/json\r\ncontent-length: ", response.body.size(), "\r\n");
  if (last || request.is_http10) text += Cat("connection: ", last ? "close" : "keep-alive", "\r\n");
  for (const auto& [name, value] : response.headers) text += Cat(name, ": ", value, "\r\n");
  text += "\r\n";
  if (!request.is_head) text += response.body;
  return text;
}

// Serves one request at a time, so pipelined calls both run and are answered in order.
// Owner and threads: as for Codec.
class Http1Session final : public Codec {
 public:
  explicit Http1Session(std::shared_ptr<const ExportTable> exports)
      : exports_(std::move(exports)) {}

  void OnOpen(Connection& connection) override {
    connection.ReportWrites();
    connection_ = &connection;
    memory_ = MemoryCharge(connection.back_pressure().input());
  }
  absl::Status Decode(Connection& connection, std::string_view bytes,
                      std::vector<MessagePtr>& messages) override;
  absl::Status DecodeEnd() override;
  void SendHeartbeat(Connection& /*connection*/) override {}
  // HTTP/1 can say so only in a response. Closing now would lose a request that is on its way.
  void SendGoodbye(Connection& /*connection*/) override { leaving_ = true; }
  bool EnforcesHeartbeatTimeout() const override { return !running(); }
  size_t AwaitedBytes() const override { return running() ? 0 : memory_.bytes(); }
  void OnWritten() override;
  void OnClosed() override;

 private:
  // One request and its response. Owner: shared by the session and the call.
  struct Transaction final : ReplyPath, std::enable_shared_from_this<Transaction> {
    explicit Transaction(Http1Session& owner)
        : session(owner), connection(owner.connection_->self()) {}

    void Respond(Response response) override {
      connection->loop().Post([self = shared_from_this(), response = std::move(response)] {
        if (self->session.current_ != self) return;
        self->session.Conclude(response);
        self->session.Resume();
      });
    }

    Http1Session& session;
    const std::shared_ptr<Connection> connection;  // owns `session`
    Http1Request request;
    Target target;                    // until the call has it
    std::optional<Response> refusal;  // sent once the body has been passed over
    Deadline deadline = kNever;
    std::stop_source cancellation;
    bool has_head = false;
    bool whole = false;
    bool observed = true;
  };

  bool running() const { return current_ != nullptr && current_->whole; }

  void Advance(std::string_view fresh, std::vector<MessagePtr>& messages);
  void Resume();
  bool TakeStep(std::string_view& bytes, std::vector<MessagePtr>& messages);
  void OnHead();
  void OnWhole(std::vector<MessagePtr>& messages);
  void OnBroken(const Http1Parser::Fault& fault);
  void Expire();
  void Conclude(const Response& response);
  void CloseAfterSender();
  std::shared_ptr<Transaction> EndTransaction();
  void UpdatePause();

  const std::shared_ptr<const ExportTable> exports_;
  Connection* connection_ = nullptr;
  std::shared_ptr<Transaction> current_;
  std::optional<Http1Parser> parser_;  // of `current_`
  std::optional<Timer> deadline_timer_;
  std::optional<Timer> close_timer_;
  std::string unparsed_;
  MemoryCharge memory_;
  uint64_t requests_ = 0;
  bool leaving_ = false;
  bool finished_ = false;  // whether the last response has been sent, or the connection has closed
  bool stalled_ = false;   // whether requests wait for the caller to read its responses
  bool paused_ = false;
};

absl::Status Http1Session::Decode(Connection& /*connection*/, std::string_view bytes,
                                  std::vector<MessagePtr>& messages) {
  Advance(bytes, messages);
  return absl::OkStatus();
}

absl::Status Http1Session::DecodeEnd() {
  if (current_ == nullptr || current_->whole) return absl::OkStatus();
  return absl::UnavailableError("the peer closed the connection in the middle of a request");
}

void Http1Session::Advance(std::string_view fresh, std::vector<MessagePtr>& messages) {
  const bool buffered = !unparsed_.empty();
  std::string_view bytes = buffered ? std::string_view(unparsed_.append(fresh)) : fresh;
  while (!finished_ && !running() && TakeStep(bytes, messages)) continue;
  if (finished_ || bytes.empty()) {
    std::string().swap(unparsed_);
  } else if (buffered) {
    unparsed_.erase(0, unparsed_.size() - bytes.size());
  } else {
    unparsed_ = bytes;
  }
  const bool reading = current_ != nullptr && !running();
  memory_.Set(unparsed_.size() +
              (reading ? current_->request.head.bytes() + current_->request.body.size() : 0));
  connection_->back_pressure().SetUnfinished(AwaitedBytes());
  UpdatePause();
}

// Goes on with the requests that were read earlier.
void Http1Session::Resume() {
  std::vector<MessagePtr> messages;
  Advance({}, messages);
  connection_->Dispatch(messages);
}

// Returns whether another step may be possible.
bool Http1Session::TakeStep(std::string_view& bytes, std::vector<MessagePtr>& messages) {
  if (current_ == nullptr) {
    // Some callers end a body with a line break that they have not counted.
    bytes.remove_prefix(std::min(bytes.find_first_not_of("\r\n"), bytes.size()));
    stalled_ = !bytes.empty() && connection_->congested();
    if (bytes.empty() || stalled_) return false;
    ++requests_;
    current_ = std::make_shared<Transaction>(*this);
    parser_.emplace(current_->request, connection_->settings().payload);
  }
  switch (parser_->Parse(bytes)) {
    case Http1Parser::Step::kNeedsMore:
      return false;
    case Http1Parser::Step::kHead:
      OnHead();
      break;
    case Http1Parser::Step::kWhole:
      OnWhole(messages);
      break;
    case Http1Parser::Step::kBroken:
      OnBroken(parser_->fault());
      break;
  }
  return true;
}

void Http1Session::OnHead() {
  Transaction& transaction = *current_;
  Http1Request& request = transaction.request;
  transaction.has_head = true;
  connection_->BeginCall();
  transaction.refusal =
      request.head.is_grpc()
          ? JsonFailure("gRPC needs HTTP/2; over HTTP/1 the content-type is application/json", 415)
          : request.head.Resolve(*exports_, transaction.target);
  if (transaction.refusal) {
    request.keeps_body = false;
    if (request.expects_continue) Conclude(*transaction.refusal);
    return;
  }
  if (request.expects_continue) connection_->Send("HTTP/1.1 100 Continue\r\n\r\n", std::nullopt);
  transaction.deadline = After(request.head.timeout());
  if (transaction.deadline == kNever) return;
  if (!deadline_timer_) deadline_timer_.emplace(connection_->loop(), [this] { Expire(); });
  deadline_timer_->Start(request.head.timeout());
}

void Http1Session::OnWhole(std::vector<MessagePtr>& messages) {
  Transaction& transaction = *current_;
  Http1Request& request = transaction.request;
  transaction.whole = true;
  if (transaction.refusal) return Conclude(*transaction.refusal);
  if (IsBuiltin(transaction.target)) {
    transaction.observed = false;
    return Conclude(AnswerHealthCheck(request.head, request.body, *exports_, leaving_));
  }
  messages.push_back(InboundCall::Create({.connection = transaction.connection,
                                          .path = current_,
                                          .id = requests_,
                                          .head = {current_, &request.head},
                                          .attachments = request.head.TakeAttachments(),
                                          .target = std::move(transaction.target),
                                          .body = std::move(request.body),
                                          .messages = nullptr,
                                          .wire = nullptr,
                                          .deadline = transaction.deadline,
                                          .cancellation = transaction.cancellation.get_token()}));
}

void Http1Session::OnBroken(const Http1Parser::Fault& fault) {
  connection_->handler().Caught(*connection_, absl::InvalidArgumentError(fault.message));
  current_->observed = false;
  Conclude(JsonFailure(fault.message, fault.http_status));
}

// libuv's clock can be behind ours, and a handler that is cancelled expects its deadline to be
// past.
void Http1Session::Expire() {
  if (const Deadline now = Clock::now(); now < current_->deadline) {
    return deadline_timer_->Start(absl::FromChrono(current_->deadline - now));
  }
  current_->cancellation.request_stop();
  Conclude(current_->request.head.Failure(
      absl::DeadlineExceededError("the call's deadline has passed")));
  connection_->loop().Post([this, owner = connection_->self()] { Resume(); });
}

void Http1Session::Conclude(const Response& response) {
  const Transaction& transaction = *current_;
  finished_ = leaving_ || !transaction.whole || !transaction.request.keep_alive;
  std::optional<MessageInfo> report;
  if (transaction.observed) report = {.id = requests_, .bytes = response.body.size()};
  connection_->Send(Format(transaction.request, response, finished_), report);
  if (!transaction.whole || (leaving_ && !unparsed_.empty())) {
    CloseAfterSender();
  } else if (finished_) {
    connection_->CloseWhenFlushed();
  }
  EndTransaction();
}

void Http1Session::CloseAfterSender() {
  close_timer_.emplace(connection_->loop(), [this, latest = After(kLongestDropping)] {
    if (Clock::now() < std::min(latest, After(kSendersPause, connection_->last_activity()))) return;
    close_timer_->Stop();
    connection_->CloseWhenFlushed();
  });
  close_timer_->Repeat(kSendersPause);
}

std::shared_ptr<Http1Session::Transaction> Http1Session::EndTransaction() {
  if (deadline_timer_) deadline_timer_->Stop();
  if (current_->has_head) connection_->EndCall();
  parser_.reset();
  return std::exchange(current_, nullptr);
}

void Http1Session::OnWritten() {
  UpdatePause();
  if (!stalled_ || connection_->congested()) return;
  stalled_ = false;
  connection_->loop().Post([this, owner = connection_->self()] { Resume(); });
}

// Waiting requests count as a full backlog. A congested connection is not read anyway, and is left
// without one so that a caller that never reads runs into the idle timeout.
void Http1Session::UpdatePause() {
  const bool pause = unparsed_.size() > kMostPipelined && !connection_->congested();
  if (pause == std::exchange(paused_, pause)) return;
  constexpr size_t kWeight = Connection::kBacklogLimit + 1;
  pause ? connection_->AddBacklog(kWeight) : connection_->RemoveBacklog(kWeight);
}

void Http1Session::OnClosed() {
  finished_ = true;
  if (current_ != nullptr) EndTransaction()->cancellation.request_stop();
  std::string().swap(unparsed_);
  memory_.Set(0);
  deadline_timer_.reset();
  close_timer_.reset();
}

}  // namespace

std::string_view ReasonFor(int http_status) {
  static constexpr auto kReasons = std::to_array<std::pair<int, std::string_view>>({
      {200, "OK"},
      {400, "Bad Request"},
      {401, "Unauthorized"},
      {403, "Forbidden"},
      {404, "Not Found"},
      {405, "Method Not Allowed"},
      {408, "Request Timeout"},
      {409, "Conflict"},
      {413, "Content Too Large"},
      {415, "Unsupported Media Type"},
      {429, "Too Many Requests"},
      {431, "Request Header Fields Too Large"},
      {499, "Client Closed Request"},
      {501, "Not Implemented"},
      {503, "Service Unavailable"},
      {504, "Gateway Timeout"},
  });
  for (const auto& [status, reason] : kReasons) {
    if (status == http_status) return reason;
  }
  return "Internal Server Error";
}

std::unique_ptr<Codec> MakeHttp1Session(std::shared_ptr<const ExportTable> exports) {
  return std::make_unique<Http1Session>(std::move(exports));
}

}  // namespace tandem::triple
