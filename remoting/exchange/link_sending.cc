// The part of Link that puts calls on connections, or makes them wait.

#include <algorithm>
#include <utility>
#include <vector>

#include "remoting/exchange/link.h"
#include "spi/base/text.h"
#include "spi/pool/caller_executor.h"
#include "spi/pool/task.h"

namespace tandem {
namespace {

// Polling costs the threads that make room nothing, and what is in flight lasts longer than this.
constexpr absl::Duration kPollPeriod = absl::Milliseconds(1);
// The pool is behind when this part of `memory` waits for it.
constexpr size_t kBacklogShare = 32;

}  // namespace

// Only the framework's threads can get this far past their share, since the others are made to
// wait.
absl::Status Link::Admit(const PendingCall& call) {
  const size_t held = requests_.bytes() + (call.pooled ? replies_.bytes() : 0);
  if (held <= settings().memory || !InsideTask() ||
      CallerExecutor::IsThisThreads(call.executor().get())) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(Cat("the call was not sent: earlier calls to ", peer(),
                                          " hold all of the consumer's memory=", settings().memory,
                                          ", and a handler or a callback cannot wait for them"));
}

void Link::Call(PendingCallPtr pending) {
  Lock lock;
  PendingCall* const call = Add(std::move(pending), lock);
  if (call == nullptr) return;
  CountUnpooled(*call, 1);
  if (!watching_) [[unlikely]] {
    watching_ = true;
    loop_->Post([link = self()] { link->Watch(); });
  }
  const uint64_t id = call->info.id;
  const bool caller_waits = !call->pooled && CallerExecutor::IsThisThreads(call->executor().get());
  const std::shared_ptr<Connection>* const found =
      waiting_.empty() && (!call->pooled || HasRoomForAnotherReply()) ? ConnectionFor(*call)
                                                                      : nullptr;
  if (found == nullptr) [[unlikely]] {
    Enqueue(*call, lock);
    if (caller_waits || InsideTask() || EventLoop::OnAnyLoop()) return;
    if (requests_.HasRoom() && replies_.HasRoom()) return;
    lock.lock();
    if (left_queue_ == nullptr) left_queue_ = std::make_unique<std::condition_variable_any>();
    return left_queue_->wait(lock, [&] { return !waiting_.Contains(id); });
  }

  const std::shared_ptr<Connection> connection = *found;
  const bool queued = PutOn(*connection, *call);
  const bool one_way = call->one_way;
  lock.unlock();
  if (queued) {
    connection->WriteQueued();
    connection->ExpectReply(id, caller_waits && !one_way);
  }
  if (one_way) End(id, absl::OkStatus());
}

const std::shared_ptr<Connection>* Link::FreeConnection() const {
  for (const std::shared_ptr<Connection>& connection : connections_) {
    if (connection->calls() < connection->max_calls()) return &connection;
  }
  return nullptr;
}

// A frame larger than the whole outbox may still go when nothing else is waiting.
const std::shared_ptr<Connection>* Link::ConnectionFor(const PendingCall& call) const {
  const std::shared_ptr<Connection>* const found = FreeConnection();
  if (found == nullptr) return nullptr;
  // No other limit holds a caller back from outrunning the observer of its `sent` events.
  if (context_->handler().wants_sent() && (*found)->backlogged()) return nullptr;
  const size_t owed = (*found)->owed_bytes();
  return owed == 0 || owed + call.request_bytes <= settings().outbox ? found : nullptr;
}

void Link::Enqueue(PendingCall& call, Lock& lock) {
  waiting_.Add(call);
  Charge(call, requests_, call.request_bytes);
  SendWaiting(lock);
}

void Link::SendWaiting(Lock& lock) {
  absl::InlinedVector<std::shared_ptr<Connection>, 1> written;
  std::vector<uint64_t> one_ways;
  PendingCall* call = nullptr;
  while ((call = waiting_.Next(HasRoomForAnotherReply())) != nullptr) {
    const std::shared_ptr<Connection>* const connection = ConnectionFor(*call);
    if (connection == nullptr) break;
    waiting_.Remove(*call);
    call->charge.reset();
    if (PutOn(**connection, *call) && (written.empty() || written.back() != *connection)) {
      written.push_back(*connection);
    }
    if (call->one_way) one_ways.push_back(call->info.id);
    if (left_queue_ != nullptr) left_queue_->notify_all();
  }
  send_blocked_.store(call != nullptr && FreeConnection() != nullptr, std::memory_order_relaxed);
  if (!waiting_.empty() && !connections_.empty() && !std::exchange(polling_, true)) {
    loop_->Post([link = self()] { link->Poll(); });
  }
  const bool dial = !waiting_.empty() && NeedsConnection();
  lock.unlock();

  for (const std::shared_ptr<Connection>& connection : written) {
    connection->WriteQueued();
    connection->ExpectReply(0, /*waits=*/false);
  }
  for (const uint64_t id : one_ways) End(id, absl::OkStatus());
  if (dial) Connect();
}

bool Link::PutOn(Connection& connection, PendingCall& call) {
  connection.BeginCall();
  if (call.pooled) ++pooled_in_flight_;
  call.sent_on = &connection;
  call.never_ran = false;
  const MessageInfo info{.id = call.info.id, .bytes = call.request_bytes, .is_request = true};
  return call.SendOn(connection, call.observed ? std::optional(info) : std::nullopt);
}

void Link::TakeOffConnection(PendingCall& call) {
  if (call.pooled) --pooled_in_flight_;
  const auto is_its = [&](const auto& connection) { return connection.get() == call.sent_on; };
  if (call.sent_on->EndCall() == 0 && std::ranges::none_of(connections_, is_its)) {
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
  Enqueue(*call, lock);
}

// A cluster may keep a copy of the request until the callback, so that counts whatever the outcome.
void Link::OnRemoved(PendingCall& call) {
  call.OnEnded();
  CountUnpooled(call, -1);
  if (call.sent_on != nullptr) {
    TakeOffConnection(call);
  } else if (waiting_.Remove(call) && left_queue_ != nullptr) {
    left_queue_->notify_all();
  }
  if (call.pooled) Charge(call, replies_, call.request_bytes);
}

void Link::CountUnpooled(const PendingCall& call, int change) {
  if (call.pooled) return;
  unpooled_calls_.store(unpooled_calls_.load(std::memory_order_relaxed) + change,
                        std::memory_order_relaxed);
}

// Once the pool is behind, the replies that are on their way will have to wait for it too.
bool Link::HasRoomForAnotherReply() const {
  const size_t waiting = replies_.bytes();
  if (waiting == 0) return true;
  if (waiting <= settings().memory / kBacklogShare) return replies_.HasRoom();
  const size_t coming = pooled_in_flight_ * large_reply_bytes_.load(std::memory_order_relaxed);
  return std::cmp_less_equal(waiting + coming, context_->memory().free());
}

// A call that does not need the pool may be what the pool is waiting for.
bool Link::WantsReplies() const {
  return replies_.HasRoom() || unpooled_calls_.load(std::memory_order_relaxed) > 0;
}

bool Link::MayReceive(Connection& connection) {
  if (WantsReplies()) return true;
  if (std::ranges::count(paused_, connection.self()) == 0) paused_.push_back(connection.self());
  const std::lock_guard lock(mu_);
  if (!std::exchange(polling_, true)) loop_->Post([link = self()] { link->Poll(); });
  return false;
}

void Link::Poll() {
  if (!poll_timer_) return;
  Lock lock(mu_);
  SendWaiting(lock);
  if (WantsReplies()) {
    for (const std::shared_ptr<Connection>& paused : std::exchange(paused_, {})) paused->Resume();
  }
  lock.lock();
  polling_ = !paused_.empty() || (!waiting_.empty() && !connections_.empty());
  if (waiting_.empty()) send_blocked_.store(false, std::memory_order_relaxed);
  if (polling_) poll_timer_->Start(kPollPeriod);
}

}  // namespace tandem
