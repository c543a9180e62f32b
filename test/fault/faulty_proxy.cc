#include "test/fault/faulty_proxy.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <iterator>
#include <stdexcept>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "test/fault/verdict.h"

namespace tandem::test {
namespace {

using std::chrono::microseconds;

constexpr int kMostBytesBetweenCuts = 12'000;

RawSocket Bind(int port) {
  RawSocket bound(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  setsockopt(bound.fd(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  setsockopt(bound.fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  address.sin_port = htons(port);
  Require(bind(bound.fd(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0,
          "the proxy cannot bind its port");
  return bound;
}

int PortOf(const RawSocket& bound) {
  sockaddr_in address{};
  socklen_t size = sizeof(address);
  getsockname(bound.fd(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

pollfd Watch(int fd, short events) { return {.fd = fd, .events = events, .revents = 0}; }

}  // namespace

FaultyProxy::FaultyProxy(uint64_t seed)
    : reservation_(Bind(0)),
      port_(PortOf(reservation_)),
      wakeup_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      dice_(seed),
      thread_([this] { Run(); }) {}

FaultyProxy::~FaultyProxy() {
  {
    const std::lock_guard lock(mu_);
    stopping_ = true;
  }
  Wake();
  thread_.join();
  close(wakeup_);
}

void FaultyProxy::Route(int server_port) {
  const std::lock_guard lock(mu_);
  server_port_ = server_port;
  Wake();
}

void FaultyProxy::Set(FaultSpec spec) {
  const std::lock_guard lock(mu_);
  spec_ = spec;
  faults_injected_ = 0;
  until_cut_ = dice_.Between(0, kMostBytesBetweenCuts);
  Wake();
}

void FaultyProxy::CutAll() {
  const std::lock_guard lock(mu_);
  for (const Tunnel& tunnel : tunnels_) {
    tunnel.client.Shutdown();
    tunnel.server.Shutdown();
  }
}

int FaultyProxy::faults_injected() {
  const std::lock_guard lock(mu_);
  return faults_injected_;
}

int FaultyProxy::connections() {
  const std::lock_guard lock(mu_);
  return static_cast<int>(tunnels_.size());
}

void FaultyProxy::Wake() const { eventfd_write(wakeup_, 1); }

void FaultyProxy::Run() {
  std::vector<pollfd> watches;
  std::unique_lock lock(mu_);
  while (!stopping_) {
    if (server_port_ == 0 && listener_.fd() >= 0) {
      listener_.Shutdown();  // A child that is just starting may hold a copy.
      listener_.Close();
    } else if (server_port_ != 0 && listener_.fd() < 0) {
      listener_ = Bind(port_);
      Require(listen(listener_.fd(), SOMAXCONN) == 0, "the proxy cannot listen");
    }

    Clock::time_point wake_at = Clock::now() + std::chrono::hours(1);
    watches = {Watch(wakeup_, POLLIN), Watch(listener_.fd(), POLLIN)};
    for (const Tunnel& tunnel : tunnels_) {
      watches.push_back(Interest(tunnel.up, wake_at));
      watches.push_back(Interest(tunnel.down, wake_at));
    }
    lock.unlock();
    const timespec wait =
        absl::ToTimespec(std::max(absl::FromChrono(wake_at - Clock::now()), absl::ZeroDuration()));
    ppoll(watches.data(), watches.size(), &wait, nullptr);
    lock.lock();

    eventfd_t wakeups = 0;
    if (watches[0].revents != 0) eventfd_read(wakeup_, &wakeups);
    auto next_watch = watches.begin() + 2;
    for (auto tunnel = tunnels_.begin(); tunnel != tunnels_.end();) {
      bool open = true;
      for (Flow* flow : {&tunnel->up, &tunnel->down}) {
        const pollfd& watch = *next_watch++;
        if (watch.events == POLLIN && watch.revents != 0) Read(*flow);
        open = open && Write(*flow);
      }
      if (!open && spec_.kind == FaultKind::kCut && dice_.OneIn(2)) {
        tunnel->client.Reset();
        tunnel->server.Reset();
      }
      tunnel = open ? std::next(tunnel) : tunnels_.erase(tunnel);
    }
    if (watches[1].revents != 0 && server_port_ != 0) Accept();
  }
}

void FaultyProxy::Accept() {
  RawSocket client(accept4(listener_.fd(), nullptr, nullptr, SOCK_CLOEXEC));
  if (client.fd() < 0) return;
  try {
    RawSocket server = RawSocket::Connect(server_port_);
    Tunnel& tunnel = tunnels_.emplace_back();
    tunnel.client = std::move(client);
    tunnel.server = std::move(server);
  } catch (const std::runtime_error& error) {
    Fail("a provider that should be up takes no connection: ", error.what());
  }
}

FaultyProxy::FaultKind FaultyProxy::FaultFor(const Flow& flow) const {
  return (flow.to_server ? spec_.to_server : spec_.to_client) ? spec_.kind : FaultKind::kNone;
}

pollfd FaultyProxy::Interest(const Flow& flow, Clock::time_point& wake_at) {
  if (flow.bytes.empty() && !flow.last) return Watch(flow.from.fd(), POLLIN);
  if (FaultFor(flow) == FaultKind::kStall) {
    ++faults_injected_;
  } else if (flow.bytes.empty() || flow.due > Clock::now()) {
    wake_at = std::min(wake_at, flow.due);
  } else {
    return Watch(flow.to.fd(), POLLOUT);
  }
  return Watch(-1, 0);
}

void FaultyProxy::Read(Flow& flow) {
  std::array<char, 64 * 1024> buffer;
  const ssize_t size = recv(flow.from.fd(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size <= 0) {
    flow.last = size == 0 || (errno != EAGAIN && errno != EINTR);
    return;
  }
  flow.bytes.assign(buffer.data(), size);
  flow.splits = 0;
  const FaultKind kind = FaultFor(flow);
  if (kind == FaultKind::kCut && flow.bytes.size() <= until_cut_) {
    until_cut_ -= flow.bytes.size();
  } else if (kind == FaultKind::kCut) {
    flow.bytes.resize(std::exchange(until_cut_, dice_.Between(0, kMostBytesBetweenCuts)));
    flow.last = true;
    ++faults_injected_;
  } else if (kind == FaultKind::kSplit && dice_.OneIn(spec_.one_in)) {
    flow.splits = dice_.Between(1, 8);
  } else if (kind == FaultKind::kDelay && dice_.OneIn(spec_.one_in)) {
    // Mostly near the millisecond for which a lone caller watches its socket.
    flow.due = Clock::now() + microseconds(dice_.Between(0, dice_.OneIn(16) ? 30'000 : 2000));
    ++faults_injected_;
  }
}

bool FaultyProxy::Write(Flow& flow) {
  if (FaultFor(flow) == FaultKind::kStall || flow.due > Clock::now()) return true;
  if (flow.bytes.empty()) return !flow.last;
  int size = static_cast<int>(flow.bytes.size());
  if (flow.splits > 0 && size > 1) {
    // Half of the pieces are short enough to split a frame's header.
    size = dice_.Between(1, dice_.OneIn(2) ? std::min(size - 1, 8) : size - 1);
    --flow.splits;
    flow.due = Clock::now() + microseconds(dice_.Between(0, 200));
    if (spec_.kind == FaultKind::kSplit) ++faults_injected_;
  }
  const ssize_t sent = send(flow.to.fd(), flow.bytes.data(), size, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0) return errno == EAGAIN || errno == EINTR;
  flow.bytes.erase(0, sent);
  if (flow.bytes.empty()) flow.bytes.shrink_to_fit();
  return !flow.bytes.empty() || !flow.last;
}

}  // namespace tandem::test
