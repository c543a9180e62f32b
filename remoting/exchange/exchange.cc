#include "remoting/exchange/exchange.h"

#include <utility>
#include <vector>

#include "spi/base/text.h"

namespace tandem {
namespace {

absl::Status Cancelled() { return absl::CancelledError("the call was cancelled"); }
absl::Status ShutDown() { return absl::UnavailableError("the application has shut down"); }

}  // namespace

void PendingCall::Canceller::operator()() const {
  std::shared_ptr(exchange)->End(id, Cancelled());  // End() may lead to this object's destruction.
}

Exchange::Exchange(std::string peer, std::shared_ptr<EventLoop> loop,
                   std::shared_ptr<ChannelContext> context)
    : loop_(std::move(loop)), context_(std::move(context)), peer_(std::move(peer)) {}

void Exchange::Open() {
  const bool posted = loop_->Post([self = shared_from_this()] {
    // A Close() from the loop itself can overtake this.
    if (const std::lock_guard lock(self->mu_); self->closed_) return;
    self->loop_->Adopt(self);
    self->timer_.emplace(*self->loop_, [raw = self.get()] { raw->ExpireCalls(); });
    self->OnOpen();
    self->ExpireCalls();
  });
  const std::lock_guard lock(mu_);
  closed_ = closed_ || !posted;
}

void Exchange::Close() {
  loop_->Post([self = shared_from_this()] { self->CloseHandles(); });
}

void Exchange::CloseHandles() {
  {
    const std::lock_guard lock(mu_);
    if (std::exchange(closed_, true)) return;
  }
  timer_.reset();
  EndAll([](const PendingCall&) { return true; }, [](const PendingCall&) { return ShutDown(); });
  OnClose();
  loop_->Release(this);
}

PendingCall* Exchange::Add(PendingCallPtr call, Lock& lock) {
  if (call->cancellation.stop_possible()) {
    call->on_cancel_ = std::make_unique<std::stop_callback<PendingCall::Canceller>>(
        call->cancellation, PendingCall::Canceller{shared_from_this(), call->info.id});
  }
  const bool too_late = call->started >= call->deadline;
  lock = Lock(mu_);
  absl::Status refusal = closed_                               ? ShutDown()
                         : call->cancellation.stop_requested() ? Cancelled()
                         : too_late                            ? TimedOut(*call)
                                                               : Admit(*call);
  if (!refusal.ok()) {
    lock.unlock();
    Complete(std::move(call), std::move(refusal));
    return nullptr;
  }
  PendingCall* added = call.get();
  calls_.Add(std::move(call));
  if (calls_.NextExpiry() < timer_due_) {
    timer_due_ = calls_.NextExpiry();
    loop_->Post([self = shared_from_this()] { self->ExpireCalls(); });
  }
  return added;
}

PendingCallPtr Exchange::Remove(PendingCall& call) {
  OnRemoved(call);
  return calls_.Take(call);
}

PendingCallPtr Exchange::Take(uint64_t id, const Connection* connection) {
  const std::lock_guard lock(mu_);
  PendingCall* call = calls_.Find(id);
  return call != nullptr && call->sent_on == connection ? Remove(*call) : nullptr;
}

void Exchange::End(uint64_t id, absl::Status outcome) {
  Lock lock(mu_);
  PendingCall* found = calls_.Find(id);
  if (found == nullptr) return;
  PendingCallPtr call = Remove(*found);
  lock.unlock();
  Complete(std::move(call), std::move(outcome));
}

void Exchange::EndAll(absl::FunctionRef<bool(const PendingCall&)> wanted,
                      absl::FunctionRef<absl::Status(const PendingCall&)> outcome) {
  std::vector<PendingCallPtr> ended;
  {
    const std::lock_guard lock(mu_);
    for (PendingCall* call : calls_.Select(wanted)) ended.push_back(Remove(*call));
  }
  for (PendingCallPtr& call : ended) {
    absl::Status status = outcome(*call);
    Complete(std::move(call), std::move(status));
  }
}

void Exchange::Complete(PendingCallPtr call, absl::Status outcome) {
  call->outcome = std::move(outcome);
  // The call may hold the last reference to this exchange, and may end before Complete() does.
  const std::shared_ptr<Exchange> self = shared_from_this();
  context_->handler().Complete(*loop_, std::move(call));
}

absl::Status Exchange::TimedOut(const PendingCall& call) const {
  return absl::DeadlineExceededError(
      Cat(call.name(), " at ", peer_, call.never_ran ? " could not be sent" : " got no reply",
          " within timeout=",
          absl::ToInt64Milliseconds(absl::Ceil(call.timeout(), absl::Milliseconds(1))), " ms"));
}

void Exchange::ExpireCalls() {
  if (!timer_) return;
  const Deadline now = Clock::now();
  std::vector<PendingCallPtr> expired;
  {
    const std::lock_guard lock(mu_);
    while (PendingCall* call = calls_.NextExpired(now)) expired.push_back(Remove(*call));
    // The timer stays set for a call that has been answered since: clearing it would make the next
    // call wake the loop to set it again.
    if (timer_due_ <= now) timer_due_ = calls_.NextExpiry();
    if (timer_due_ != kNever) timer_->Start(absl::FromChrono(timer_due_ - now));
  }
  for (PendingCallPtr& call : expired) {
    absl::Status status = TimedOut(*call);
    Complete(std::move(call), std::move(status));
  }
}

}  // namespace tandem
