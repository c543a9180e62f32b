#include "framework/coroutine/event.h"

#include <algorithm>
#include <utility>

#include "protocol/call/call_context.h"
#include "spi/pool/inbox.h"
#include "spi/pool/task.h"
#include "spi/timer/process_wide.h"
#include "tandem/future.h"

namespace tandem {
namespace internal {
namespace {

// Sets an event at a time, unless it is destroyed first.
class Alarm {
 public:
  Alarm(Deadline time, const std::shared_ptr<Event>& event, absl::Status (*outcome)()) {
    if (time == kNever) return;
    if (time <= Clock::now()) {
      event->Set(outcome());
    } else {
      job_ = ProcessScheduler().RunAt(time, [event, outcome] { event->Set(outcome()); });
    }
  }
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm() {
    if (job_) ProcessScheduler().Cancel(*job_);
  }

 private:
  std::optional<Scheduler::JobId> job_;
};

absl::Status DeadlinePassed() {
  return absl::DeadlineExceededError("the call's deadline passed while its handler was waiting");
}

// Sets the event to OK at `wake`, unless the present call ends, or its mailbox stops, first.
Coroutine<absl::Status> AwaitWithinScope(std::shared_ptr<Event> event, Deadline wake) {
  const std::shared_ptr<CancelScope> scope = CallContext::Current().scope;
  const Deadline deadline = scope != nullptr ? scope->deadline() : kNever;
  const auto cancel = [event] {
    std::shared_ptr(event)->Set(absl::CancelledError("the wait was cancelled"));
  };
  const std::stop_callback on_cancel(scope != nullptr ? scope->cancellation() : std::stop_token(),
                                     cancel);
  const std::stop_callback on_stop(Inbox::Stopping(), cancel);
  if (!Inbox::CheckNotStopping().ok()) cancel();
  const Alarm alarm(std::min(wake, deadline), event,
                    wake < deadline ? absl::OkStatus : DeadlinePassed);
  absl::Status outcome = co_await *event;
  co_return outcome;
}

}  // namespace

bool Event::Awaiter::await_suspend(std::coroutine_handle<> waiter) {
  ResumeTarget target;
  const std::lock_guard lock(event_.mu_);
  if (event_.outcome_) return false;
  event_.waiter_ = waiter;
  event_.target_ = std::move(target);
  return true;
}

void Event::Set(absl::Status outcome) {
  std::unique_lock lock(mu_);
  if (outcome_) return;
  outcome_ = std::move(outcome);
  const std::optional<ResumeTarget> target = std::exchange(target_, std::nullopt);
  lock.unlock();
  if (!target) return;
  Task resume = MakeTask([self = shared_from_this()] {
    if (const std::coroutine_handle<> waiter = self->TakeWaiter()) waiter.resume();
  });
  if (!target->Submit(resume)) SubmitOne(ProcessExecutor(), std::move(resume));
}

std::coroutine_handle<> Event::TakeWaiter() {
  const std::lock_guard lock(mu_);
  return std::exchange(waiter_, nullptr);
}

std::shared_ptr<Event> MakeEvent() { return std::make_shared<Event>(); }

void SetEvent(Event& event, absl::Status outcome) { event.Set(std::move(outcome)); }

Coroutine<absl::Status> AwaitEvent(std::shared_ptr<Event> event) {
  return AwaitWithinScope(std::move(event), kNever);
}

}  // namespace internal

Coroutine<absl::Status> Sleep(absl::Duration duration) {
  co_return co_await internal::AwaitWithinScope(internal::MakeEvent(), After(duration));
}

}  // namespace tandem
