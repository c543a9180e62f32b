#include "framework/admin/http_server.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <future>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "framework/admin/json.h"
#include "protocol/triple/http1_parser.h"
#include "protocol/triple/http1_session.h"
#include "remoting/loop/handles.h"
#include "spi/base/clock.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::admin {
namespace {

using triple::Http1Parser;

constexpr size_t kReadBytes = 16 * 1024;
// Few enough that a new connection is read before the flood behind it can push it out.
constexpr int kAcceptsPerTurn = 4;
constexpr absl::Duration kAcceptPause = absl::Milliseconds(100);
constexpr absl::Duration kLinger = absl::Seconds(2);

constexpr std::string_view kCommonHeaders =
    "Cache-Control: no-store\r\n"
    "Content-Security-Policy: default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "X-Frame-Options: DENY\r\n";

// Splits a head that the parser has found well formed. The parser itself keeps only what a call
// needs. False if a header is folded over lines.
bool SplitHead(std::string_view head, HttpRequest& request) {
  const size_t method_end = head.find(' ');
  request.method = head.substr(0, method_end);
  head.remove_prefix(method_end + 1);
  request.path = head.substr(0, head.find_first_of("? "));
  head.remove_prefix(head.find('\n') + 1);
  for (const absl::string_view line : absl::StrSplit(AbslView(head), "\r\n", absl::SkipEmpty())) {
    if (absl::ascii_isblank(line.front())) return false;
    const size_t colon = line.find(':');
    const auto [entry, first] =
        request.headers.try_emplace(absl::AsciiStrToLower(line.substr(0, colon)));
    if (!first) entry->second += ", ";
    entry->second += StdView(absl::StripAsciiWhitespace(line.substr(colon + 1)));
  }
  return true;
}

class Connection;

// Owner: the loop. Threads: the loop's.
class Listener final : public EventLoop::HandleOwner {
 public:
  Listener(std::shared_ptr<EventLoop> loop, Socket socket, HttpLimits limits,
           HttpServer::Handler handler, std::shared_ptr<Logger> log)
      : loop(std::move(loop)),
        limits(limits),
        handler(std::move(handler)),
        log_(std::move(log)),
        socket_(std::move(socket)) {}

  absl::Status Open();
  void CloseHandles() override;
  void Drop(const Connection& connection);

  const std::shared_ptr<EventLoop> loop;
  const HttpLimits limits;
  HttpServer::Handler handler;

 private:
  void Accept();

  const std::shared_ptr<Logger> log_;
  Socket socket_;
  std::optional<SocketWatch> watch_;
  std::optional<Timer> pause_;
  std::vector<std::shared_ptr<Connection>> connections_;
};

// Owner: the listener; shared so that a late reply can find it gone. Threads: the loop's.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Listener& listener, Socket socket)
      : listener_(listener),
        socket_(std::move(socket)),
        timer_(*listener.loop, [this] { OnTimeout(); }) {}

  absl::Status Open() {
    TANDEM_ASSIGN_OR_RETURN(watch_, SocketWatch::Create(*listener_.loop, socket_.fd(),
                                                        [this](int events) { OnReady(events); }));
    Enter(State::kIdle, UV_READABLE, listener_.limits.idle);
    return absl::OkStatus();
  }

  // Of several, the one with the lowest is closed to make room.
  Deadline quiet_since() const { return state_ == State::kServing ? kNever : since_; }

 private:
  enum class State : uint8_t { kIdle, kReading, kServing, kWriting, kLingering };

  struct Incoming {
    explicit Incoming(size_t body_bytes) : parser(raw, body_bytes) {}

    triple::Http1Request raw;
    Http1Parser parser;
    std::string head;
    HttpRequest request;
  };

  void Enter(State state, int events, absl::Duration patience) {
    state_ = state;
    since_ = Clock::now();
    watch_->Want(events);
    if (patience == absl::InfiniteDuration()) return timer_.Stop();
    timer_.Start(patience);
  }

  // Destroys this.
  void Close() { listener_.Drop(*this); }

  void OnTimeout() {
    if (state_ != State::kReading) return Close();
    Refuse(408, Cat("the request took more than ", absl::FormatDuration(listener_.limits.read)));
  }

  void OnReady(int events) {
    if ((events & UV_DISCONNECT) != 0) return Close();
    if (state_ == State::kWriting) return Write();
    if (state_ != State::kServing) Read();
  }

  void Read() {
    const std::span<char> buffer = listener_.loop->read_buffer().first(kReadBytes);
    const ssize_t size = recv(socket_.fd(), buffer.data(), buffer.size(), 0);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (size <= 0) return Close();
    if (state_ == State::kLingering) return;
    input_.append(buffer.data(), size);
    Parse();
  }

  void Parse() {
    if (state_ == State::kIdle) {
      incoming_.emplace(listener_.limits.body_bytes);
      Enter(State::kReading, UV_READABLE, listener_.limits.read);
    }
    while (true) {
      std::string_view rest = input_;
      const Http1Parser::Step step = incoming_->parser.Parse(rest);
      const size_t taken = input_.size() - rest.size();
      if (incoming_->request.method.empty()) incoming_->head.append(input_, 0, taken);
      input_.erase(0, taken);

      if (step == Http1Parser::Step::kNeedsMore) return;
      if (step == Http1Parser::Step::kBroken) return Explain(incoming_->parser.fault());
      if (step == Http1Parser::Step::kWhole) return Serve();
      if (!SplitHead(incoming_->head, incoming_->request)) {
        return Refuse(400, "a header is folded over several lines");
      }
      if (incoming_->raw.expects_continue) {
        constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
        if (Send(kContinue) != std::ssize(kContinue)) return Close();
      }
    }
  }

  // Some of the parser's own words are about tri://.
  void Explain(const Http1Parser::Fault& fault) {
    if (fault.http_status == 413) {
      return Refuse(413, Cat("the body exceeds ", listener_.limits.body_bytes, " bytes"));
    }
    Refuse(fault.http_status, fault.http_status == 400
                                  ? "this is an admin port, which takes only plain HTTP/1.1"
                                  : fault.message);
  }

  void Refuse(int status, std::string_view text) {
    incoming_->raw.keep_alive = false;
    Respond(Failure(status, text));
  }

  void Serve() {
    HttpRequest& request = incoming_->request;
    request.body = std::move(incoming_->raw.body);
    request.local = socket_.LocalAddress();
    request.peer = socket_.RemoteAddress();
    Enter(State::kServing, 0, absl::InfiniteDuration());
    listener_.handler(request,
                      [loop = listener_.loop, weak = weak_from_this()](HttpResponse response) {
                        loop->Post([weak, response = std::move(response)] {
                          if (const std::shared_ptr<Connection> self = weak.lock())
                            self->Respond(response);
                        });
                      });
  }

  // The write waits for the loop's next turn, so pipelined requests take turns with other peers'.
  void Respond(const HttpResponse& response) {
    keep_alive_ = incoming_->raw.keep_alive;
    output_ = Cat("HTTP/1.1 ", response.status, " ", triple::ReasonFor(response.status),
                  "\r\nContent-Type: ", response.content_type,
                  "\r\nContent-Length: ", response.body.size(),
                  "\r\nConnection: ", keep_alive_ ? "keep-alive" : "close", "\r\n", kCommonHeaders,
                  response.headers, "\r\n");
    if (!incoming_->raw.is_head) output_ += response.body;
    written_ = 0;
    incoming_.reset();
    Enter(State::kWriting, UV_WRITABLE, listener_.limits.write);
  }

  ssize_t Send(std::string_view bytes) const {
    return send(socket_.fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  void Write() {
    const ssize_t size = Send(std::string_view(output_).substr(written_));
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (size < 0) return Close();
    written_ += size;
    if (written_ < output_.size()) return;
    std::string().swap(output_);
    if (!keep_alive_) {
      // Closing with unread input would reset the connection, and the response could be lost.
      shutdown(socket_.fd(), SHUT_WR);
      return Enter(State::kLingering, UV_READABLE, kLinger);
    }
    Enter(State::kIdle, UV_READABLE, listener_.limits.idle);
    if (!input_.empty()) Parse();
  }

  Listener& listener_;
  Socket socket_;
  std::optional<SocketWatch> watch_;
  Timer timer_;
  State state_ = State::kIdle;
  Deadline since_;
  std::string input_;
  std::optional<Incoming> incoming_;  // while reading and serving
  std::string output_;
  size_t written_ = 0;
  bool keep_alive_ = false;
};

absl::Status Listener::Open() {
  TANDEM_ASSIGN_OR_RETURN(watch_,
                          SocketWatch::Create(*loop, socket_.fd(), [this](int) { Accept(); }));
  pause_.emplace(*loop, [this] { watch_->Want(UV_READABLE); });
  watch_->Want(UV_READABLE);
  return absl::OkStatus();
}

void Listener::CloseHandles() {
  connections_.clear();
  pause_.reset();
  watch_.reset();
  socket_ = Socket();
}

void Listener::Drop(const Connection& connection) {
  std::erase_if(connections_, [&](const auto& other) { return other.get() == &connection; });
}

void Listener::Accept() {
  for (int i = 0; i < kAcceptsPerTurn; ++i) {
    absl::StatusOr<Socket> socket = socket_.Accept();
    if (!socket.ok()) {
      log_->WarnNoisy("accepting on the admin port is paused: ", socket.status().message());
      // The socket stays readable, so watching it would spin.
      watch_->Want(0);
      return pause_->Start(kAcceptPause);
    }
    if (!*socket) return;
    if (connections_.size() >= limits.connections) {
      connections_.erase(std::ranges::min_element(connections_, {}, &Connection::quiet_since));
    }
    auto connection = std::make_shared<Connection>(*this, *std::move(socket));
    if (connection->Open().ok()) connections_.push_back(std::move(connection));
  }
}

}  // namespace

std::string_view HttpRequest::Header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

HttpResponse Failure(int status, std::string_view text) {
  return {.status = status, .body = ErrorJson(text)};
}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(Socket listener, HttpLimits limits,
                                                              Handler handler,
                                                              std::shared_ptr<Logger> log) {
  std::unique_ptr<HttpServer> server(new HttpServer);
  TANDEM_ASSIGN_OR_RETURN(server->loop_, EventLoop::Start(server->threads_, "admin", 1));
  std::promise<absl::Status> opened;
  std::future<absl::Status> outcome = opened.get_future();
  server->loop_->Post(
      [opened = std::move(opened),
       acceptor = std::make_shared<Listener>(server->loop_, std::move(listener), limits,
                                             std::move(handler), std::move(log))]() mutable {
        acceptor->loop->Adopt(acceptor);
        opened.set_value(acceptor->Open());
      });
  TANDEM_RETURN_IF_ERROR(outcome.get());
  return server;
}

HttpServer::~HttpServer() {
  if (loop_ != nullptr) loop_->Stop();
  threads_.Join(kNever);
}

}  // namespace tandem::admin
