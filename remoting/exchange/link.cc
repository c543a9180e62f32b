#include "remoting/exchange/link.h"

#include <algorithm>
#include <functional>
#include <random>
#include <utility>
#include <vector>

#include "spi/base/text.h"

namespace tandem {
namespace {

// Spreads out the consumers of a provider that has just come back.
absl::Duration WithJitter(absl::Duration delay) {
  thread_local std::minstd_rand random(std::random_device{}());
  return delay * std::uniform_real_distribution(0.8, 1.2)(random);
}

// `silence.timeout` is counted in ticks, so a stall of this process does not time out its
// providers.
constexpr int kTicksUntilProbe = 2;
constexpr int kTicksUntilUnavailable = 3;
constexpr int kTicksOfSilence = 6;
// Without that timeout, the ticks only close idle siblings.
constexpr absl::Duration kIdleTick = absl::Seconds(3);
constexpr absl::Duration kSiblingRetry = absl::Seconds(1);

bool IsUnsent(const PendingCall& call) { return call.sent_on == nullptr; }

}  // namespace

Link::Link(const Url& url, int port, std::shared_ptr<EventLoop> loop,
           std::shared_ptr<ChannelContext> context, CodecFactory make_codec)
    : Exchange(Url(url).SetPort(port).Address(), std::move(loop), std::move(context)),
      host_(url.host()),
      port_(port),
      make_codec_(std::move(make_codec)),
      requests_(&context_->memory(), MemoryUse::kOutput),
      replies_(&context_->memory(), MemoryUse::kInput) {}

bool Link::available() const {
  const Deadline stopping_until = stopping_until_.load(std::memory_order_relaxed);
  if (stopping_until != Deadline() && Clock::now() < stopping_until) return false;
  if (!connected()) return dials_on_demand_.load(std::memory_order_relaxed);
  return !silent_.load(std::memory_order_relaxed) && !send_blocked_.load(std::memory_order_relaxed);
}

// A sibling takes no call until the provider has said how many it may.
bool Link::NeedsConnection() const {
  const auto is_full = [](const std::shared_ptr<Connection>& connection) {
    return connection->max_calls() > 0 && connection->calls() >= connection->max_calls();
  };
  return connections_.empty() || (!waiting_.empty() && connections_.size() < kMostConnections &&
                                  std::ranges::all_of(connections_, is_full));
}

void Link::Connect() {
  dials_on_demand_.store(!settings().reconnect, std::memory_order_relaxed);
  const std::lock_guard lock(mu_);
  if (!NeedsConnection() || std::exchange(wanted_, true)) return;
  loop_->Post([link = self()] { link->ScheduleConnect(); });
}

void Link::OnOpen() {
  retry_timer_.emplace(*loop_, [this] { Dial(); });
  poll_timer_.emplace(*loop_, [this] { Poll(); });
  watch_timer_.emplace(*loop_, [this] { Watch(); });
  ScheduleConnect();
}

void Link::ScheduleConnect() {
  const std::lock_guard lock(mu_);
  if (!retry_timer_ || connector_ || handshaking_) return;
  if (!NeedsConnection()) wanted_ = false;
  if (!wanted_ && !(connections_.empty() && last_attempt_ && settings().reconnect)) return;
  absl::Duration pause = wanted_ ? kFirstRetry : WithJitter(backoff_);
  if (!connections_.empty()) pause = sibling_refused_ ? kSiblingRetry : absl::ZeroDuration();
  const Deadline due = last_attempt_ ? After(pause, *last_attempt_) : Deadline();
  retry_timer_->Start(absl::FromChrono(due - Clock::now()));
}

void Link::Dial() {
  last_attempt_ = Clock::now();
  connector_.emplace(loop_, host_, port_, settings().connect_timeout,
                     [this](absl::StatusOr<Socket> socket) { OnDialed(std::move(socket)); });
}

void Link::OnDialed(absl::StatusOr<Socket> socket) {
  connector_.reset();
  backoff_ = std::min(2 * backoff_, kLastRetry);
  if (!socket.ok()) return OnAttemptFailed(socket.status());
  const auto connection =
      std::make_shared<Connection>(loop_, *std::move(socket), make_codec_(*this), context_, self());
  if (settings().tls) {
    handshaking_ = connection;
  } else {
    Use(connection);
  }
  connection->Open();
}

void Link::OnSecured(Connection& connection) {
  if (handshaking_.get() == &connection) Use(std::exchange(handshaking_, nullptr));
}

void Link::OnAttemptFailed(const absl::Status& cause) {
  const absl::Status why =
      absl::UnavailableError(Cat("cannot connect to ", peer(), ": ", cause.message()));
  stopping_until_.store(Deadline(), std::memory_order_relaxed);
  if (!std::exchange(failing_, true)) context_->log().WarnNoisy(why.message());
  {
    const std::lock_guard lock(mu_);
    wanted_ = false;
    sibling_refused_ = !connections_.empty();
  }
  if (!sibling_refused_) EndAll(IsUnsent, [&](const PendingCall&) { return absl::Status(why); });
  ScheduleConnect();
}

void Link::Use(const std::shared_ptr<Connection>& connection) {
  if (std::exchange(failing_, false)) context_->log().Log(LogLevel::kInfo, "connected to ", peer());
  if (silent_.load(std::memory_order_relaxed)) connection->ProbeLiveness();
  silent_ticks_ = 0;
  Lock lock(mu_);
  if (!connections_.empty()) connection->set_max_calls(0);
  connections_.push_back(connection);
  connected_.store(true, std::memory_order_relaxed);
  wanted_ = sibling_refused_ = false;
  SendWaiting(lock);
}

void Link::Retire(Connection& connection, bool redial_at_once) {
  Lock lock(mu_);
  const auto* const place = std::ranges::find(connections_, connection.self());
  if (place == connections_.end()) return;
  connections_.erase(place);
  connected_.store(!connections_.empty(), std::memory_order_relaxed);
  sibling_refused_ = connection.max_calls() == 0;
  wanted_ = wanted_ || (connections_.empty() && !waiting_.empty());
  if (connection.calls() == 0) connection.CloseWhenFlushed();
  // A peer that accepts and at once closes is not a success, or it would be dialled without pause.
  if (Clock::now() >= After(backoff_, *last_attempt_)) backoff_ = kFirstRetry;
  if (redial_at_once) {
    backoff_ = kFirstRetry;
    last_attempt_ = Clock::now() - absl::ToChronoMilliseconds(kFirstRetry);
  }
  lock.unlock();
  ScheduleConnect();
}

void Link::OnClosed(Connection& connection, const absl::Status& why) {
  if (handshaking_.get() == &connection) {
    handshaking_.reset();
    return OnAttemptFailed(why);
  }
  if (connection.fell_silent()) silent_.store(true, std::memory_order_relaxed);
  Retire(connection);
  const auto on_it = [&](const PendingCall& call) { return call.sent_on == &connection; };
  if (connection.handshake_rejected()) {
    {
      const std::lock_guard lock(mu_);
      for (PendingCall* call : calls_.Select(on_it)) call->never_ran = true;
    }
    return EndAll(on_it, [&](const PendingCall&) {
      return absl::UnavailableError(Cat("cannot connect to ", peer(), ": ", why.message()));
    });
  }
  std::vector<uint64_t> unsent;
  {
    const std::lock_guard lock(mu_);
    for (PendingCall* call : calls_.Select(on_it)) {
      if (call->CanResend()) unsent.push_back(call->info.id);
    }
  }
  for (const uint64_t id : unsent) Resend(id, connection);
  EndAll(on_it, [&](const PendingCall& call) {
    return absl::UnavailableError(
        Cat("the connection to ", peer(), " was lost during ", call.name(), ": ", why.message()));
  });
}

// It writes nothing unless it must, since callers share these cache lines.
void Link::OnHeard() {
  if (silent_ticks_ > 0) silent_ticks_ = 0;
  if (silent_.load(std::memory_order_relaxed)) silent_.store(false, std::memory_order_relaxed);
}

// Ticks for as long as there are calls, and once more.
void Link::Watch() {
  if (!watch_timer_) return;
  Lock lock(mu_);
  std::vector<std::shared_ptr<Connection>> idle;
  for (size_t i = 1; i < connections_.size() && waiting_.empty(); ++i) {
    if (connections_[i]->calls() == 0) idle.push_back(connections_[i]);
  }
  const bool busy = next_id() != std::exchange(id_when_watched_, next_id()) || !calls_.empty();
  watching_ = busy;
  lock.unlock();
  for (const std::shared_ptr<Connection>& sibling : idle) Retire(*sibling);

  const bool minds_silence = settings().silence_timeout > absl::ZeroDuration();
  if (busy)
    watch_timer_->Start(minds_silence ? settings().silence_timeout / kTicksOfSilence : kIdleTick);
  if (minds_silence) WatchSilence();
}

// The connection stays open, since a call that has nowhere else to go had better wait.
void Link::WatchSilence() {
  Lock lock(mu_);
  // Once it has been probed, it owes an answer even if its calls have timed out.
  if (!paused_.empty() || (calls_.empty() && silent_ticks_ <= kTicksUntilProbe)) silent_ticks_ = 0;
  const int ticks = silent_ticks_++;
  if (ticks < kTicksUntilProbe) return;
  if (ticks == kTicksUntilProbe) {
    std::vector<Connection*> in_use;
    for (const PendingCall* call : calls_.Select(std::not_fn(IsUnsent)))
      in_use.push_back(call->sent_on);
    for (const auto& connection : connections_) in_use.push_back(connection.get());
    std::ranges::sort(in_use);
    in_use.erase(std::ranges::unique(in_use).begin(), in_use.end());
    for (Connection* connection : in_use) connection->ProbeLiveness();
  }
  lock.unlock();
  if (ticks >= kTicksUntilUnavailable) silent_.store(true, std::memory_order_relaxed);
  if (ticks < kTicksOfSilence) return;
  EndAll([](const PendingCall& call) { return call.has_alternative; },
         [&](const PendingCall& call) {
           return absl::UnavailableError(Cat(
               peer(), " went silent during ", call.name(), ": nothing heard for silence.timeout=",
               absl::ToInt64Milliseconds(settings().silence_timeout), " ms"));
         });
}

void Link::OnClose() {
  retry_timer_.reset();
  poll_timer_.reset();
  watch_timer_.reset();
  connector_.reset();
  if (handshaking_) std::exchange(handshaking_, nullptr)->Close();
  for (const auto& connection : std::exchange(paused_, {})) connection->Close();
  Lock lock(mu_);
  const auto connections = connections_;
  lock.unlock();
  for (const std::shared_ptr<Connection>& connection : connections) Retire(*connection);
}

}  // namespace tandem
