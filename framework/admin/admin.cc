#include "framework/admin/admin.h"

#include <algorithm>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "framework/admin/guard.h"
#include "framework/admin/http_server.h"
#include "framework/admin/json.h"
#include "framework/admin/metrics.h"
#include "framework/admin/page.h"
#include "remoting/transport/socket.h"
#include "spi/base/clock.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/base/thread_set.h"
#include "tandem/url.h"

namespace tandem::admin {
namespace {

constexpr std::string_view kPlainText = "text/plain; charset=utf-8";

// Runs slow changes in order, on a thread that exists only while there are some.
// Owner: the admin port. Destroying it drops those that wait, and joins. Threads: any.
class ChangeQueue {
 public:
  static constexpr size_t kMaxWaiting = 8;

  ~ChangeQueue() {
    {
      const std::lock_guard lock(mu_);
      waiting_.clear();
    }
    threads_.Join(kNever);
  }

  absl::Status Add(absl::AnyInvocable<void()> job) {
    const std::lock_guard lock(mu_);
    if (waiting_.size() == kMaxWaiting) {
      return absl::UnavailableError(Cat(kMaxWaiting, " changes are waiting already"));
    }
    if (!working_) TANDEM_RETURN_IF_ERROR(threads_.Start([this] { Work(); }));
    working_ = true;
    waiting_.push_back(std::move(job));
    return absl::OkStatus();
  }

 private:
  void Work() {
    NameThisThread("admin", 2);
    while (absl::AnyInvocable<void()> job = Next()) job();
  }

  absl::AnyInvocable<void()> Next() {
    const std::lock_guard lock(mu_);
    working_ = !waiting_.empty();
    if (!working_) return nullptr;
    absl::AnyInvocable<void()> job = std::move(waiting_.front());
    waiting_.pop_front();
    return job;
  }

  ThreadSet threads_;
  std::mutex mu_;
  std::deque<absl::AnyInvocable<void()>> waiting_;  // guarded by mu_
  bool working_ = false;                            // guarded by mu_
};

const PageFile* FindPageFile(std::string_view path) {
  const auto found = std::ranges::find(PageFiles(), path, &PageFile::path);
  return found == PageFiles().end() ? nullptr : &*found;
}

std::optional<Access> AccessTo(std::string_view path) {
  if (path == "/live" || path == "/ready") return Access::kProbe;
  if (path == "/metrics") return Access::kMetrics;
  if (FindPageFile(path) != nullptr) return Access::kPage;
  if (path == "/api/status" || path == "/api/history" || path == "/api/calls") return Access::kRead;
  if (path == "/api/online" || path == "/api/offline" || path == "/api/refresh" ||
      path == "/api/pool") {
    return Access::kChange;
  }
  return std::nullopt;
}

// "10.0.0.1" of "10.0.0.1:80" and of "[::ffff:10.0.0.1]:80"; "::1" of "[::1]:80".
std::string HostOf(std::string host) {
  host.resize(std::min(host.size(), host.rfind(':')));
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  constexpr std::string_view kMapped = "::ffff:";
  return host.starts_with(kMapped) ? host.substr(kMapped.size()) : host;
}

bool IsLoopback(const SocketAddress& address) {
  const std::string host = HostOf(address.ToString());
  return host.starts_with("127.") || host == "::1";
}

absl::StatusOr<SocketAddress> Resolve(std::string_view address) {
  const absl::StatusOr<Url> url = Url::Parse(Cat("admin://", address));
  if (!url.ok() || !url->has_port() || address.find_first_of("@/?") != std::string_view::npos) {
    // What has a user or a query in it may hold a secret.
    const bool plain = address.find_first_of("@?") == std::string_view::npos;
    return absl::InvalidArgumentError(Cat("the admin address ", plain ? Quote(address) + " " : "",
                                          "must be host:port, such as 127.0.0.1:22222"));
  }
  TANDEM_ASSIGN_OR_RETURN(
      const std::vector<SocketAddress> found,
      SocketAddress::Resolve(url->host().empty() ? "127.0.0.1" : url->host(), url->port()));
  // Those who are told "localhost" mostly try 127.0.0.1.
  const auto v4 = std::ranges::find_if(
      found, [](const SocketAddress& one) { return !one.ToString().starts_with('['); });
  return v4 == found.end() ? found.front() : *v4;
}

int HttpStatusOf(const absl::Status& error) {
  const bool passing = absl::IsUnavailable(error) || absl::IsDeadlineExceeded(error) ||
                       absl::IsResourceExhausted(error) || absl::IsCancelled(error);
  return passing ? 503 : 400;
}

class Port final : public Admin {
 public:
  Port(Guard guard, Controls& controls, std::shared_ptr<Logger> log)
      : guard_(std::move(guard)), controls_(controls), log_(std::move(log)) {}

  absl::Status Open(Socket listener) {
    address_ = listener.LocalAddress().ToString();
    return server_.Start(std::move(listener), HttpLimits(), std::bind_front(&Port::Serve, this),
                         log_);
  }

  std::string address() const override { return address_; }

 private:
  void Serve(const HttpRequest& request, HttpServer::Reply reply) {
    const std::optional<Access> access = AccessTo(request.path);
    if (!access) return reply(Failure(404, Cat("the admin port has no ", Quote(request.path))));

    const bool changes = access == Access::kChange;
    if (changes ? request.method != "POST" : request.method != "GET" && request.method != "HEAD") {
      HttpResponse response = Failure(405, Cat(request.path, " takes ", changes ? "POST" : "GET",
                                               ", not ", QuoteIfNeeded(request.method)));
      response.headers = {{"Allow", changes ? "POST" : "GET, HEAD"}};
      return reply(std::move(response));
    }
    if (std::optional<HttpResponse> refusal = guard_.Check(request, *access)) {
      if (changes) {
        log_->WarnNoisy("admin: refused ", request.path, " from ", request.peer, ": ",
                        refusal->body);
      }
      return reply(*std::move(refusal));
    }
    if (!changes) return reply(Show(request));
    if (request.path == "/api/pool") return reply(SetPool(request));
    QueueChange(request, std::move(reply));
  }

  HttpResponse Show(const HttpRequest& request) {
    const std::string& path = request.path;
    if (const PageFile* file = FindPageFile(path)) {
      return {200, file->content_type, std::string(file->body)};
    }
    if (path == "/api/status") return {.body = StatusJson(controls_.Describe(), absl::Now())};
    if (path == "/api/history" || path == "/api/calls") {
      const absl::StatusOr<Url> query = Url::Parse(Cat("admin://?", request.query));
      if (!query.ok()) return Failure(400, StdView(query.status().message()));
      return path == "/api/history" ? ShowHistory(*query) : ShowCalls(*query);
    }
    if (path == "/metrics") {
      return {200, "text/plain; version=0.0.4; charset=utf-8",
              metrics_.Render(controls_.Describe(), HostOf(request.local), Clock::now())};
    }
    if (path == "/live" || controls_.ready()) return {200, kPlainText, "true"};
    return {503, kPlainText, "false"};
  }

  HttpResponse ShowHistory(const Url& query) {
    int64_t seconds = History::kLength.count();
    if (const auto given = query.Get("seconds");
        given && (!absl::SimpleAtoi(AbslView(*given), &seconds) || seconds < 1 ||
                  seconds > History::kLength.count())) {
      return Failure(400, Cat("seconds=", Quote(*given), " is not a whole number from 1 to ",
                              History::kLength.count()));
    }
    return {.body = HistoryJson(controls_.DrawHistory(std::chrono::seconds(seconds)))};
  }

  HttpResponse ShowCalls(const Url& query) {
    std::vector<NotableCalls> methods = controls_.Notable();
    std::erase_if(methods, [&](const NotableCalls& calls) {
      const auto differs = [&](std::string_view key, std::string_view value) {
        return query.Get(key).value_or(value) != value;
      };
      const MethodName& name = calls.name;
      return differs("side", name.side == Side::kProvider ? "provider" : "consumer") ||
             differs("service", name.service) || differs("method", name.method);
    });
    return {.body = CallsJson(methods)};
  }

  HttpResponse SetPool(const HttpRequest& request) {
    const absl::StatusOr<PoolChange> change = ReadPoolChange(request.body);
    if (!change.ok()) return Failure(400, StdView(change.status().message()));
    const absl::Status outcome = controls_.SetPool(change->name, change->settings);
    HttpResponse response = Conclude(
        Cat("a change of the pool ", Quote(change->name), " from ", request.peer), outcome);
    if (absl::IsNotFound(outcome)) response.http_status = 404;
    return response;
  }

  void QueueChange(const HttpRequest& request, HttpServer::Reply reply) {
    if (const absl::Status body = ReadNothing(request.body); !body.ok()) {
      return reply(Failure(400, StdView(body.message())));
    }
    const std::string verb = request.path.substr(request.path.rfind('/') + 1);
    auto change = &Controls::Refresh;
    if (verb == "online") change = &Controls::Online;
    if (verb == "offline") change = &Controls::Offline;

    const std::string what = Cat(verb, " from ", request.peer);
    // Shared, because a job that is rejected is destroyed.
    const auto answer = std::make_shared<HttpServer::Reply>(std::move(reply));
    const absl::Status added = change_queue_.Add(
        [this, change, what, answer] { (*answer)(Conclude(what, (controls_.*change)())); });
    if (!added.ok()) (*answer)(Conclude(what, added));
  }

  HttpResponse Conclude(std::string_view what, const absl::Status& outcome) const {
    if (outcome.ok()) {
      log_->Log(LogLevel::kInfo, "admin: ", what, ": done");
      return {.body = R"({"ok":true})"};
    }
    log_->Log(LogLevel::kWarning, "admin: ", what, ": ", outcome.message());
    return Failure(HttpStatusOf(outcome), StdView(outcome.message()));
  }

  const Guard guard_;
  Controls& controls_;
  const std::shared_ptr<Logger> log_;
  std::string address_;
  Metrics metrics_{Clock::now()};  // for the server's thread
  ChangeQueue change_queue_;
  HttpServer server_;  // goes first, since it uses all of the above
};

}  // namespace
}  // namespace tandem::admin

namespace tandem {

absl::StatusOr<std::unique_ptr<Admin>> Admin::Start(std::string_view address, std::string token,
                                                    Controls& controls,
                                                    std::shared_ptr<Logger> log) {
  // A token that was read from a file often ends in a line break, which no header can carry.
  absl::StripAsciiWhitespace(&token);
  if (!std::ranges::all_of(token, [](char c) { return absl::ascii_isprint(c); })) {
    return absl::InvalidArgumentError("the admin token must be printable ASCII");
  }
  TANDEM_ASSIGN_OR_RETURN(const SocketAddress where, admin::Resolve(address));
  const bool loopback = admin::IsLoopback(where);
  if (!loopback && token.empty()) {
    return absl::InvalidArgumentError(
        Cat("the admin address ", Quote(address),
            " is not on loopback, so it needs an admin token; set one, or listen on 127.0.0.1"));
  }
  absl::StatusOr<Socket> listener = Socket::Listen(where);
  if (!listener.ok()) {
    return absl::Status(
        listener.status().code(),
        Cat("cannot open the admin port ", where.ToString(), ": ", listener.status().message()));
  }
  auto port = std::make_unique<admin::Port>(admin::Guard(std::move(token), loopback), controls,
                                            std::move(log));
  TANDEM_RETURN_IF_ERROR(port->Open(*std::move(listener)));
  return port;
}

}  // namespace tandem
