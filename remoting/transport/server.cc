#include "remoting/transport/server.h"

#include <sys/resource.h>

#include <algorithm>
#include <cassert>
#include <utility>

#include "remoting/transport/channel_context.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

constexpr int kAcceptsPerTurn = 64;
// Few enough that a new connection is read before the flood behind it can evict it.
constexpr int kEvictionsPerTurn = 4;
constexpr absl::Duration kAcceptPause = absl::Milliseconds(50);
constexpr absl::Duration kDrainCheck = absl::Milliseconds(5);
// After a stall of the process, the clock says that peers were silent whose bytes are still unread.
constexpr int kQuietChecks = 10;

// The last descriptors are kept from peers, for the registry, the admin port and outgoing calls. A
// new one is always the lowest that is free, so its number tells how many are in use.
bool IsReserved(int fd) {
  constexpr rlim_t kMostReserved = 256;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::cmp_greater_equal(fd, limit.rlim_cur - std::min(limit.rlim_cur / 8, kMostReserved));
}

}  // namespace

absl::StatusOr<std::shared_ptr<Server>> Server::Start(Socket listener,
                                                      std::shared_ptr<LoopGroup> loops,
                                                      std::shared_ptr<ChannelContext> context,
                                                      CodecFactory make_codec, Gate::Pass running,
                                                      Admission admission) {
  std::shared_ptr<Server> self(new Server);
  TANDEM_ASSIGN_OR_RETURN(self->loop_, loops->Next());
  self->address_ = listener.LocalAddress().ToString();
  self->listener_ = std::move(listener);
  self->loops_ = std::move(loops);
  self->context_ = std::move(context);
  self->make_codec_ = std::move(make_codec);
  self->admission_ = admission;
  self->context_->memory().OnHeavyUse([weak = std::weak_ptr(self)] {
    if (const std::shared_ptr<Server> server = weak.lock()) server->OnHeavyMemoryUse();
  });
  self->loop_->Post([self, running = std::move(running)] {
    self->running_ = running;
    self->loop_->Adopt(self);
    self->timer_.emplace(*self->loop_, [raw = self.get()] { raw->Listen(); });
    self->memory_scheduler_.emplace(*self->loop_, *self->context_,
                                    [raw = self.get()] { return raw->Connections(); });
    self->Listen();
  });
  return self;
}

void Server::Listen() {
  const std::lock_guard lock(accept_mu_);
  if (draining_) return;
  absl::StatusOr<SocketWatch> watch =
      SocketWatch::Create(*loop_, listener_.fd(), [this](int /*events*/) { OnAcceptable(); });
  if (!watch.ok()) return timer_->Start(kAcceptPause);
  watch_ = *std::move(watch);
  watch_->Want(UV_READABLE);
}

// Connections that cannot be taken now wait in the kernel's backlog.
void Server::OnAcceptable() {
  const std::lock_guard lock(accept_mu_);
  if (draining_) return watch_.reset();
  const absl::Status accepted =
      context_->handler().lifecycle_events() >= kLifecycleEventLimit
          ? absl::ResourceExhaustedError("too many connection events are waiting for the pool")
          : AcceptWaiting(admission_ == Admission::kRefuse ? kAcceptsPerTurn : kEvictionsPerTurn);
  if (accepted.ok()) return;
  context_->log().WarnNoisy("accepting on ", address_, " is paused: ", accepted.message());
  watch_.reset();
  timer_->Start(kAcceptPause);
}

absl::Status Server::AcceptWaiting(int most) {
  for (int i = 0; i < most; ++i) {
    TANDEM_ASSIGN_OR_RETURN(Socket socket, listener_.Accept());
    if (!socket) break;
    Serve(std::move(socket));
  }
  return absl::OkStatus();
}

void Server::Serve(Socket socket) {
  const std::lock_guard lock(mu_);
  if (const size_t limit = context_->settings().accepts;
      limit > 0 && connections_.size() >= limit) {
    if (admission_ == Admission::kRefuse) {
      return context_->log().WarnNoisy("closed the connection from ",
                                       socket.RemoteAddress().ToString(), ": ", address_,
                                       " already has accepts=", limit);
    }
    EvictIdle();
  }
  if (admission_ == Admission::kRefuse && IsReserved(socket.fd()) && !RaiseDescriptorLimit()) {
    return context_->log().WarnNoisy(
        "closed the connection from ", socket.RemoteAddress().ToString(),
        ": the process is nearly out of descriptors; raise the hard `ulimit -n`");
  }
  const absl::StatusOr<std::shared_ptr<EventLoop>> loop = loops_->Next();
  if (!loop.ok()) return;
  auto connection = std::make_shared<Connection>(*loop, std::move(socket), make_codec_(), context_,
                                                 shared_from_this());
  if ((*loop)->Post([connection] { connection->Open(); })) {
    connections_.emplace(connection.get(), connection);
  }
}

// A peer that waits for its answer is silent, but not idle.
void Server::EvictIdle() {
  const auto idlest = std::ranges::min_element(connections_, {}, [](const auto& entry) {
    const Connection& connection = *entry.second;
    assert(connection.loop().IsCurrent());
    return connection.codec().EnforcesHeartbeatTimeout() ? connection.last_activity() : kNever;
  });
  idlest->second->Close();
  connections_.erase(idlest);
}

void Server::OnClosed(Connection& connection, const absl::Status& /*why*/) {
  const std::lock_guard lock(mu_);
  connections_.erase(&connection);
}

std::vector<std::shared_ptr<Connection>> Server::Connections() {
  const std::lock_guard lock(mu_);
  std::vector<std::shared_ptr<Connection>> all;
  all.reserve(connections_.size());
  for (const auto& [key, connection] : connections_) all.push_back(connection);
  return all;
}

void Server::OnAwaitsMemory(Connection& connection) {
  loop_->Post([self = shared_from_this(), waiting = connection.self()] {
    if (self->memory_scheduler_) self->memory_scheduler_->Add(waiting);
  });
}

void Server::OnHeavyMemoryUse() {
  if (reviewing_.load() || reviewing_.exchange(true)) return;
  loop_->Post([this, self = shared_from_this()] {
    if (!memory_scheduler_) return;
    memory_scheduler_->BeginReviews([this] {
      reviewing_.store(false);
      if (context_->memory().heavily_used()) OnHeavyMemoryUse();
    });
  });
}

void Server::Drain(Deadline deadline) {
  {
    const std::lock_guard lock(accept_mu_);
    if (std::exchange(draining_, true)) return;
    // Peers in the backlog think that they are connected, and may have sent calls.
    AcceptWaiting(SOMAXCONN).IgnoreError();
    listener_.Shutdown();
  }
  loop_->Post([self = shared_from_this(), deadline] {
    if (!self->timer_) return;
    self->context_->BeginStop(absl::FromChrono(deadline - Clock::now()));
    self->watch_.reset();
    self->timer_.emplace(*self->loop_,
                         [raw = self.get(), deadline] { raw->CheckDrained(deadline); });
    self->timer_->Repeat(kDrainCheck);
    self->CheckDrained(deadline);
  });
}

void Server::CheckDrained(Deadline deadline) {
  const std::vector<std::shared_ptr<Connection>> connections = Connections();
  const Deadline now = Clock::now();
  if (!std::exchange(said_goodbye_, true)) {
    for (const auto& connection : connections) connection->SayGoodbye();
  }
  const auto quiet = [&](const std::shared_ptr<Connection>& connection) {
    return connection->said_goodbye() && connection->calls() == 0 &&
           connection->unsent_bytes() == 0 &&
           now >= After(kQuietPeriod, connection->last_activity());
  };
  quiet_checks_ = std::ranges::all_of(connections, quiet) ? quiet_checks_ + 1 : 0;
  if (connections.empty()) {
    CloseHandles();
  } else if (now >= deadline) {
    for (const auto& connection : connections) connection->Close();
  } else if (quiet_checks_ >= kQuietChecks) {
    for (const auto& connection : connections) connection->CloseWhenFlushed();
  }
}

void Server::CloseHandles() {
  watch_.reset();
  timer_.reset();
  memory_scheduler_.reset();
  {
    const std::lock_guard lock(accept_mu_);
    draining_ = true;
    listener_ = Socket();
  }
  running_.reset();
  loop_->Release(this);
}

}  // namespace tandem
