#include "remoting/transport/connector.h"

#include <algorithm>
#include <cerrno>
#include <memory>
#include <utility>

#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem {

struct Connector::Lookup {
  uv_getaddrinfo_t request;
  Connector* connector;
};

Connector::Connector(EventLoop& loop, const std::string& host, int port, absl::Duration timeout,
                     Done done)
    : loop_(loop),
      port_(port),
      timeout_(timeout),
      deadline_(After(timeout)),
      done_(std::move(done)),
      timer_(loop, [this] { TryNextAddress(); }) {
  if (const std::optional<SocketAddress> literal = SocketAddress::FromLiteral(host, port)) {
    addresses_ = {*literal};
    timer_.Start(absl::ZeroDuration());
  } else {
    Resolve(host);
  }
}

Connector::~Connector() { AbandonLookup(); }

// libuv resolves two names at a time for the whole process, so those that nobody waits for must not
// pile up.
void Connector::AbandonLookup() {
  if (lookup_ == nullptr) return;
  lookup_->connector = nullptr;
  uv_cancel(reinterpret_cast<uv_req_t*>(&std::exchange(lookup_, nullptr)->request));
}

void Connector::Resolve(const std::string& host) {
  static constexpr auto kError = [](int code) {
    return absl::UnavailableError(Cat("cannot resolve the name: ", uv_strerror(code)));
  };
  const auto resolved = [](uv_getaddrinfo_t* request, int code, addrinfo* list) {
    const std::unique_ptr<Lookup> lookup(static_cast<Lookup*>(request->data));
    if (Connector* self = lookup->connector) {
      self->lookup_ = nullptr;
      self->addresses_ = SocketAddress::FromList(list, self->port_);
      if (code != 0) self->error_ = kError(code);
      self->TryNextAddress();
    }
    uv_freeaddrinfo(list);
  };
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  auto lookup = std::make_unique<Lookup>();
  lookup->request.data = lookup.get();
  lookup->connector = this;
  const int code =
      uv_getaddrinfo(loop_.uv(), &lookup->request, resolved, host.c_str(), nullptr, &hints);
  if (code == 0) lookup_ = lookup.release();
  error_ = kError(code == 0 ? UV_ETIMEDOUT : code);
  timer_.Start(code == 0 ? timeout_ : absl::ZeroDuration());
}

void Connector::TryNextAddress() {
  while (next_ < addresses_.size()) {
    const absl::Duration share = absl::FromChrono(deadline_ - Clock::now()) /
                                 static_cast<int64_t>(addresses_.size() - next_);
    error_ = Dial(addresses_[next_++]);
    if (!error_.ok()) continue;
    error_ = absl::UnavailableError(
        Cat("no answer within connect.timeout=", absl::ToInt64Milliseconds(timeout_), " ms"));
    return timer_.Start(std::max(share, absl::Milliseconds(1)));
  }
  Finish(error_);
}

absl::Status Connector::Dial(const SocketAddress& address) {
  watch_.reset();
  TANDEM_ASSIGN_OR_RETURN(socket_, Socket::Connect(address));
  TANDEM_ASSIGN_OR_RETURN(
      watch_, SocketWatch::Create(loop_, socket_.fd(), [this](int /*events*/) { OnWritable(); }));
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
  AbandonLookup();
  std::exchange(done_, nullptr)(std::move(result));
}

}  // namespace tandem
