#include "protocol/triple/http1_session.h"

#include <algorithm>
#include <array>
#include <utility>

#include "spi/base/text.h"

namespace tandem::triple {
namespace {

// Reading pauses while more than this waits behind the request that is being served.
constexpr size_t kMostPipelined = 2 * kMaxHeaderBytes;

// Closing on a caller that is still sending resets the connection, and many callers then never read
// the response. So its bytes are dropped until it pauses, up to a limit.
constexpr absl::Duration kSendersPause = absl::Milliseconds(200);
constexpr absl::Duration kLongestDropping = absl::Seconds(5);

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

std::string Format(const Http1Request& request, const Response& response, bool last) {
  std::string text = Cat("HTTP/1.1 ", response.http_status, " ", ReasonFor(response.http_status),
                         "\r\ncontent-type: ", response.content_type,
                         "\r\ncontent-length: ", response.body.size(), "\r\n");
  if (last || request.is_http10) text += Cat("connection: ", last ? "close" : "keep-alive", "\r\n");
  for (const auto& [name, value] : response.headers) text += Cat(name, ": ", value, "\r\n");
  text += "\r\n";
  if (!request.is_head) text += response.body;
  return text;
}

}  // namespace

Http1Session::Transaction::Transaction(Http1Session& session, size_t payload)
    : parser(request, payload, [&session](std::string_view name, std::string_view value) {
        session.OnHeader(name, value);
      }) {}

void Http1Session::OnOpen(Connection& connection) {
  connection.ReportWrites();
  connection_ = &connection;
  memory_ = MemoryCharge(connection.back_pressure().input());
}

absl::Status Http1Session::Decode(Connection& /*connection*/, std::string_view bytes,
                                  std::vector<MessagePtr>& messages) {
  Advance(bytes, messages);
  return absl::OkStatus();
}

absl::Status Http1Session::DecodeEnd() {
  if (!receiving()) return absl::OkStatus();
  return absl::UnavailableError("the peer closed the connection in the middle of a request");
}

void Http1Session::Advance(std::string_view fresh, std::vector<MessagePtr>& messages) {
  const bool buffered = !unparsed_.empty();
  std::string_view bytes = buffered ? std::string_view(unparsed_.append(fresh)) : fresh;
  while (!finished_ && !serving() && TakeStep(bytes, messages)) continue;
  if (finished_ || bytes.empty()) {
    std::string().swap(unparsed_);
  } else if (buffered) {
    unparsed_.erase(0, unparsed_.size() - bytes.size());
  } else {
    unparsed_ = bytes;
  }
  memory_.Set(unparsed_.size() +
              (receiving() ? current_->request.head_bytes + current_->request.body.size() : 0));
  connection_->back_pressure().SetUnfinished(AwaitedBytes());
  UpdatePause();
  OnProgress();
}

void Http1Session::Resume() {
  std::vector<MessagePtr> messages;
  Advance({}, messages);
  connection_->Dispatch(messages);
}

// Returns whether another step may be possible.
bool Http1Session::TakeStep(std::string_view& bytes, std::vector<MessagePtr>& messages) {
  if (!current_) {
    // Some callers end a body with a line break that they have not counted.
    bytes.remove_prefix(std::min(bytes.find_first_not_of("\r\n"), bytes.size()));
    stalled_ = !bytes.empty() && connection_->congested();
    if (bytes.empty() || stalled_) return false;
    ++requests_;
    current_.emplace(*this, connection_->settings().payload);
    OnBegin();
  }
  switch (current_->parser.Parse(bytes)) {
    case Http1Parser::Step::kNeedsMore:
      return false;
    case Http1Parser::Step::kHead:
      AdmitHead();
      break;
    case Http1Parser::Step::kWhole:
      current_->whole = true;
      current_->refusal ? Conclude(*current_->refusal, /*observed=*/true)
                        : OnRequest(std::move(current_->request.body), messages);
      break;
    case Http1Parser::Step::kBroken:
      OnBroken(current_->parser.fault());
      break;
  }
  return true;
}

void Http1Session::AdmitHead() {
  Http1Request& request = current_->request;
  current_->has_head = true;
  connection_->BeginCall();
  current_->refusal = OnHead();
  request.keeps_body = !current_->refusal;
  if (!request.expects_continue) return;
  if (current_->refusal) return Conclude(*current_->refusal, /*observed=*/true);
  connection_->Send("HTTP/1.1 100 Continue\r\n\r\n", std::nullopt);
}

void Http1Session::Respond(uint64_t id, Response response) {
  connection_->loop().Post([this, owner = connection_->self(), id, response = std::move(response)] {
    if (!current_ || id != requests_) return;
    Conclude(response, /*observed=*/true);
    Resume();
  });
}

void Http1Session::Conclude(const Response& response, bool observed) {
  const Transaction& transaction = *current_;
  finished_ = leaving_ || !transaction.whole || !transaction.request.keep_alive;
  std::optional<MessageInfo> report;
  if (observed) report = {.id = requests_, .bytes = response.body.size()};
  connection_->Send(Format(transaction.request, response, finished_), report);
  if (!transaction.whole || (leaving_ && !unparsed_.empty())) {
    CloseAfterSender();
  } else if (finished_) {
    connection_->CloseWhenFlushed();
  }
  EndTransaction();
  OnEnd();
}

void Http1Session::CloseAfterSender() {
  close_timer_.emplace(connection_->loop(), [this, latest = After(kLongestDropping)] {
    if (Clock::now() < std::min(latest, After(kSendersPause, connection_->last_activity()))) return;
    close_timer_->Stop();
    connection_->CloseWhenFlushed();
  });
  close_timer_->Repeat(kSendersPause);
}

void Http1Session::EndTransaction() {
  if (current_->has_head) connection_->EndCall();
  current_.reset();
}

void Http1Session::OnWritten() {
  UpdatePause();
  OnProgress();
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
  if (current_) EndTransaction();
  std::string().swap(unparsed_);
  memory_.Set(0);
  close_timer_.reset();
}

}  // namespace tandem::triple
