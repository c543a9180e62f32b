#include "remoting/exchange/link.h"

#include <algorithm>
#include <random>
#include <utility>
#include <vector>

#include "spi/base/text.h"
#include "spi/pool/caller_executor.h"

namespace tandem {
namespace {

// Spreads out the consumers of a provider that has just come back.
absl::Duration WithJitter(absl::Duration delay) {
  thread_local std::minstd_rand random(std::random_device{}());
  return delay * std::uniform_real_distribution(0.8, 1.2)(random);
}

bool IsUnsent(const PendingCall& call) { return call.sent_on == nullptr; }

}  // namespace

Link::Link(const Url& url, int port, std::shared_ptr<EventLoop> loop,
           std::shared_ptr<ChannelContext> context, CodecFactory make_codec)
    : Exchange(Url(url).SetPort(port).Address(), std::move(loop), std::move(context)),
      host_(url.host()),
      port_(port),
      make_codec_(std::move(make_codec)) {}

void Link::Call(PendingCallPtr pending) {
  Lock lock;
  if (PendingCall* call = Add(std::move(pending), lock)) Send(*call, lock);
}

void Link::Send(PendingCall& call, Lock& lock) {
  if (connection_ == nullptr) {
    unsent_bytes_ += call.request_bytes;
    lock.unlock();
    return Connect();
  }
  const std::shared_ptr<Connection> connection = connection_;
  const bool queued = PutOnConnection(call);
  const uint64_t id = call.info.id;
  const bool one_way = call.one_way;
  const bool waits = !one_way && CallerExecutor::IsThisThreads(call.executor().get());
  lock.unlock();
  if (queued) {
    connection->WriteQueued();
    connection->ExpectReply(id, waits);
  }
  if (one_way) End(id, absl::OkStatus());
}

bool Link::PutOnConnection(PendingCall& call) {
  connection_->BeginCall();
  call.sent_on = connection_.get();
  call.never_ran = false;
  const MessageInfo info{.id = call.info.id, .bytes = call.request_bytes, .is_request = true};
  return call.SendOn(*connection_, call.observed ? std::optional(info) : std::nullopt);
}

void Link::TakeOffConnection(PendingCall& call) {
  if (call.sent_on->EndCall() == 0 && call.sent_on != connection_.get()) {
    call.sent_on->CloseWhenFlushed();
  }
}

void Link::Resend(uint64_t id, const Connection& connection) {
  Lock lock(mu_);
  PendingCall* call = calls_.Find(id);
  if (call == nullptr || call->sent_on != &connection) return;
  TakeOffConnection(*call);
  call->sent_on = nullptr;
  call->never_ran = true;
  Send(*call, lock);
}

// A frame larger than the whole outbox may still go when nothing else is waiting.
absl::Status Link::Admit(const PendingCall& call) {
  // No other limit holds a caller back from outrunning the observer of its `sent` events.
  if (context_->handler().wants_sent() && connection_ != nullptr && connection_->backlogged()) {
    return absl::ResourceExhaustedError(
        Cat("the call was not sent: too many events of the connection to ", peer(),
            " are waiting for the channel handler"));
  }
  const size_t waiting = connection_ != nullptr ? connection_->owed_bytes() : unsent_bytes_;
  if (waiting == 0 || waiting + call.request_bytes <= settings().outbox) return absl::OkStatus();
  return absl::ResourceExhaustedError(Cat("the call was not sent: ", waiting,
                                          " bytes are waiting to go to ", peer(),
                                          ", and outbox=", settings().outbox));
}

void Link::OnRemoved(PendingCall& call) {
  call.OnEnded();
  if (IsUnsent(call)) {
    unsent_bytes_ -= call.request_bytes;
  } else {
    TakeOffConnection(call);
  }
}

bool Link::available() const {
  const Deadline stopping_until = stopping_until_.load(std::memory_order_relaxed);
  if (stopping_until != Deadline() && Clock::now() < stopping_until) return false;
  return dials_on_demand_.load(std::memory_order_relaxed) ||
         (connected() && !silent_.load(std::memory_order_relaxed));
}

void Link::Connect() {
  dials_on_demand_.store(!settings().reconnect, std::memory_order_relaxed);
  const std::lock_guard lock(mu_);
  if (connection_ != nullptr || std::exchange(wanted_, true)) return;
  loop_->Post([link = self()] { link->ScheduleConnect(); });
}

void Link::OnOpen() {
  retry_timer_.emplace(*loop_, [this] { Dial(); });
  ScheduleConnect();
}

void Link::ScheduleConnect() {
  const std::lock_guard lock(mu_);
  if (!retry_timer_ || connector_ || handshaking_ || connection_ != nullptr) return;
  if (!wanted_ && !(last_attempt_ && settings().reconnect)) return;
  const Deadline due = last_attempt_
                           ? After(wanted_ ? kFirstRetry : WithJitter(backoff_), *last_attempt_)
                           : Deadline();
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
  }
  EndAll(IsUnsent, [&](const PendingCall&) { return absl::Status(why); });
  ScheduleConnect();
}

void Link::Use(const std::shared_ptr<Connection>& connection) {
  if (std::exchange(failing_, false)) context_->log().Log(LogLevel::kInfo, "connected to ", peer());
  if (silent_.load(std::memory_order_relaxed)) connection->AskForSignOfLife();
  std::vector<uint64_t> one_ways;
  {
    const std::lock_guard lock(mu_);
    connection_ = connection;
    connected_.store(true, std::memory_order_relaxed);
    wanted_ = false;
    unsent_bytes_ = 0;
    for (PendingCall* call : calls_.Select(IsUnsent)) {
      PutOnConnection(*call);
      if (call->one_way) one_ways.push_back(call->info.id);
    }
  }
  connection->WriteQueued();
  for (const uint64_t id : one_ways) End(id, absl::OkStatus());
}

void Link::Retire(Connection& connection, bool redial_at_once) {
  Lock lock(mu_);
  if (connection_.get() != &connection) return;
  connection_.reset();
  connected_.store(false, std::memory_order_relaxed);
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
  if (connection.turned_away()) {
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

void Link::OnClose() {
  retry_timer_.reset();
  connector_.reset();
  if (handshaking_) std::exchange(handshaking_, nullptr)->Close();
  Lock lock(mu_);
  const std::shared_ptr<Connection> connection = connection_;
  lock.unlock();
  if (connection != nullptr) Retire(*connection);
}

}  // namespace tandem
