#include "framework/admin/http_server.h"

#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "framework/admin/json.h"
#include "protocol/triple/http1_session.h"
#include "remoting/transport/server.h"
#include "spi/base/text.h"

namespace tandem::admin {
namespace {

// Both bound the responses that peers leave unread: for one connection, and for all.
constexpr size_t kOutboxBytes = size_t{1} << 20;
constexpr size_t kMemoryBytes = size_t{256} << 20;

constexpr auto kCommonHeaders = std::to_array<std::pair<const char*, const char*>>({
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy",
     "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"X-Frame-Options", "DENY"},
});

HttpResponse WithCommonHeaders(HttpResponse response) {
  response.headers.insert(response.headers.end(), kCommonHeaders.begin(), kCommonHeaders.end());
  return response;
}

// Hands requests to the handler, and times the peer. Owner and threads: as for Codec.
class AdminSession final : public triple::Http1Session {
 public:
  AdminSession(HttpLimits limits, HttpServer::Handler handler)
      : limits_(limits), handler_(std::move(handler)) {}

  void OnOpen(Connection& connection) override {
    Http1Session::OnOpen(connection);
    timer_.emplace(connection.loop(), [this] { OnTimeout(); });
    timer_->Start(limits_.idle);
  }

  void OnClosed() override {
    Http1Session::OnClosed();
    timer_.reset();
  }

 private:
  enum class Phase : uint8_t { kIdle, kReading, kServing, kWriting };

  void OnBegin() override {
    request_ = {.local = connection().local_address(), .peer = connection().remote_address()};
  }

  void OnHeader(std::string_view name, std::string_view value) override {
    if (name == ":method") {
      request_.method = value;
    } else if (name == ":path") {
      request_.path = value.substr(0, value.find('?'));
      if (request_.path.size() < value.size()) {
        request_.query = value.substr(request_.path.size() + 1);
      }
    } else if (const auto [entry, first] = request_.headers.emplace(name, value); !first) {
      entry->second += Cat(", ", value);
    }
  }

  void OnRequest(std::string body, std::vector<MessagePtr>& /*messages*/) override {
    request_.body = std::move(body);
    handler_(request_, [this, owner = connection().self(), id = request_id()](HttpResponse reply) {
      Respond(id, WithCommonHeaders(std::move(reply)));
    });
  }

  // Some of the parser's own words are about tri://.
  void OnBroken(const triple::Http1Parser::Fault& fault) override {
    if (fault.http_status == 413) {
      return Refuse(413, Cat("the body exceeds ", limits_.body_bytes, " bytes"));
    }
    Refuse(fault.http_status, fault.http_status == 400
                                  ? "this is an admin port, which takes only plain HTTP/1.1"
                                  : fault.message);
  }

  void Refuse(int status, std::string_view text) {
    Conclude(WithCommonHeaders(Failure(status, text)), /*observed=*/false);
  }

  // Each limit is for a whole phase, so that a trickle of bytes does not extend it.
  void OnProgress() override {
    Phase phase = Phase::kIdle;
    if (receiving()) phase = Phase::kReading;
    if (serving()) phase = Phase::kServing;
    if (connection().unsent_bytes() > 0) phase = Phase::kWriting;
    if (!timer_ || (phase == phase_ && request_id() == timed_request_)) return;
    phase_ = phase;
    timed_request_ = request_id();
    if (phase == Phase::kServing) return timer_->Stop();
    timer_->Start(phase == Phase::kIdle      ? limits_.idle
                  : phase == Phase::kReading ? limits_.read
                                             : limits_.write);
  }

  void OnTimeout() {
    if (phase_ != Phase::kReading) return connection().Close();
    Refuse(408, Cat("the request took more than ", absl::FormatDuration(limits_.read)));
    Resume();
  }

  const HttpLimits limits_;
  const HttpServer::Handler handler_;
  HttpRequest request_;
  std::optional<Timer> timer_;
  Phase phase_ = Phase::kIdle;
  uint64_t timed_request_ = 0;
};

}  // namespace

std::string_view HttpRequest::Header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

HttpResponse Failure(int status, std::string_view text) {
  return {.http_status = status, .body = ErrorJson(text)};
}

absl::Status HttpServer::Start(Socket listener, HttpLimits limits, Handler handler,
                               std::shared_ptr<Logger> log) {
  ChannelSettings settings;
  settings.accepts = limits.connections;
  settings.payload = limits.body_bytes;
  settings.outbox = kOutboxBytes;
  settings.memory = kMemoryBytes;
  // It needs no pool, since it makes no events. Health checks often end in a reset.
  AllChannelHandler::Parts events{};
  events.side = Side::kProvider;
  events.warns = false;
  events.log = std::move(log);
  return Server::Start(
             std::move(listener), loops_,
             std::make_shared<ChannelContext>(std::move(settings), events,
                                              std::make_shared<MemoryBudget>(kMemoryBytes)),
             [limits, handler = std::move(handler)] {
               return std::make_unique<AdminSession>(limits, handler);
             },
             /*running=*/nullptr, Server::Admission::kEvictIdle)
      .status();
}

HttpServer::~HttpServer() {
  loops_->Stop();
  threads_.Join(kNever);
}

}  // namespace tandem::admin
