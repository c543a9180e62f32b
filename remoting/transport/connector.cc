#include "remoting/transport/connector.h"

#include <algorithm>
#include <cerrno>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/base/thread_set.h"

namespace tandem {
namespace {

std::string NoAnswer(absl::Duration timeout) {
  return Cat("no answer within connect.timeout=", absl::ToInt64Milliseconds(timeout), " ms");
}

}  // namespace

// Looks up names for one loop, on threads that end when no name is waiting. Nothing joins them, so
// a silent name server cannot hold up a stop. libuv's own resolver aborts when it gets no thread.
// Owner: shared by the loop's thread and its own. Threads: any.
class Connector::Resolver : public std::enable_shared_from_this<Resolver> {
 public:
  struct Lookup {
    std::string host;
    int port = 0;
    std::shared_ptr<EventLoop> loop;
    std::weak_ptr<Connector*> asker;
  };

  absl::Status Add(Lookup lookup) {
    const std::lock_guard lock(mu_);
    DropAbandoned();
    if (threads_ < kMostThreads) {
      absl::Status started = ThreadSet().Start([self = shared_from_this()] { self->Work(); });
      if (started.ok()) ++threads_;
      if (threads_ == 0) return started;
    }
    waiting_.push_back(std::move(lookup));
    return absl::OkStatus();
  }

 private:
  static constexpr int kMostThreads = 4;

  void Work() {
    NameThisThread("resolve", 1);
    while (const std::optional<Lookup> lookup = Next()) {
      lookup->loop->Post([asker = lookup->asker,
                          found = SocketAddress::Resolve(lookup->host, lookup->port)]() mutable {
        if (const auto connector = asker.lock()) (*connector)->OnResolved(std::move(found));
      });
    }
  }

  std::optional<Lookup> Next() {
    const std::lock_guard lock(mu_);
    DropAbandoned();
    if (waiting_.empty()) {
      --threads_;
      return std::nullopt;
    }
    Lookup next = std::move(waiting_.front());
    waiting_.pop_front();
    return next;
  }

  void DropAbandoned() {
    while (!waiting_.empty() && waiting_.front().asker.expired()) waiting_.pop_front();
  }

  std::mutex mu_;  // guards the rest
  std::deque<Lookup> waiting_;
  int threads_ = 0;
};

Connector::Connector(std::shared_ptr<EventLoop> loop, const std::string& host, int port,
                     absl::Duration timeout, Done done)
    : loop_(std::move(loop)),
      port_(port),
      timeout_(timeout),
      deadline_(After(timeout)),
      done_(std::move(done)),
      timer_(*loop_, [this] { TryNextAddress(); }) {
  if (const std::optional<SocketAddress> literal = SocketAddress::FromLiteral(host, port)) {
    addresses_ = {*literal};
    timer_.Start(absl::ZeroDuration());
  } else {
    Resolve(host);
  }
}

void Connector::Resolve(const std::string& host) {
  thread_local const auto kResolver = std::make_shared<Resolver>();
  awaiting_name_ = std::make_shared<Connector*>(this);
  const absl::Status asked = kResolver->Add({host, port_, loop_, awaiting_name_});
  error_ = absl::UnavailableError(Cat("cannot resolve ", Quote(host), ": ",
                                      asked.ok() ? NoAnswer(timeout_) : Cat(asked.message())));
  timer_.Start(asked.ok() ? timeout_ : absl::ZeroDuration());
}

void Connector::OnResolved(absl::StatusOr<std::vector<SocketAddress>> found) {
  if (!found.ok()) return Finish(found.status());
  addresses_ = *std::move(found);
  TryNextAddress();
}

void Connector::TryNextAddress() {
  while (next_ < addresses_.size()) {
    const absl::Duration share = absl::FromChrono(deadline_ - Clock::now()) /
                                 static_cast<int64_t>(addresses_.size() - next_);
    error_ = Dial(addresses_[next_++]);
    if (!error_.ok()) continue;
    error_ = absl::UnavailableError(NoAnswer(timeout_));
    return timer_.Start(std::max(share, absl::Milliseconds(1)));
  }
  Finish(error_);
}

absl::Status Connector::Dial(const SocketAddress& address) {
  watch_.reset();
  TANDEM_ASSIGN_OR_RETURN(socket_, Socket::Connect(address));
  TANDEM_ASSIGN_OR_RETURN(
      watch_, SocketWatch::Create(*loop_, socket_.fd(), [this](int /*events*/) { OnWritable(); }));
  watch_->Want(UV_WRITABLE);
  return absl::OkStatus();
}

void Connector::OnWritable() {
  watch_.reset();
  int error = socket_.TakeError();
  // TCP lets a socket that dials a free local port connect to itself.
  if (error == 0 && socket_.LocalAddress().ToString() == socket_.RemoteAddress().ToString()) {
    error = ECONNREFUSED;
  }
  if (error == 0) return Finish(std::move(socket_));
  error_ = absl::UnavailableError(ErrnoText(error));
  TryNextAddress();
}

void Connector::Finish(absl::StatusOr<Socket> result) {
  timer_.Stop();
  watch_.reset();
  awaiting_name_.reset();
  std::exchange(done_, nullptr)(std::move(result));
}

}  // namespace tandem
