#pragma once

// Waits that hold no thread: for a time, and for a value from another thread. Each ends early, with
// kDeadlineExceeded or kCancelled, when the call that its coroutine works for does.

#include <coroutine>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tandem/coroutine.h"

namespace tandem {
namespace internal {

// An outcome that is set once, and that one coroutine awaits. That never resumes inside SetEvent().
class Event;

std::shared_ptr<Event> MakeEvent();
void SetEvent(Event& event, absl::Status outcome);
Coroutine<absl::Status> AwaitEvent(std::shared_ptr<Event> event);

// Owner: shared by a promise and its futures. Threads: any.
template <class Result>
class FutureState {
 public:
  void Set(Result result) {
    std::unique_lock lock(mu_);
    if (value_) return;
    value_.emplace(std::move(result));
    const std::shared_ptr<Event> waiter = waiter_;
    lock.unlock();
    if (waiter != nullptr) SetEvent(*waiter, absl::OkStatus());
  }

  static Coroutine<Result> Take(std::shared_ptr<FutureState> self) {
    std::shared_ptr<Event> set = self->BeginWait();
    if (set == nullptr) co_return absl::FailedPreconditionError("this future was already awaited");
    absl::Status waited = co_await AwaitEvent(std::move(set));
    if (waited.ok()) co_return std::move(*self->value_);
    self->AbandonWait();
    co_return waited;
  }

 private:
  // Null if another coroutine has the value, or is waiting for it.
  std::shared_ptr<Event> BeginWait() {
    const std::lock_guard lock(mu_);
    if (waiter_ != nullptr) return nullptr;
    waiter_ = MakeEvent();
    if (value_) SetEvent(*waiter_, absl::OkStatus());
    return waiter_;
  }
  void AbandonWait() {
    const std::lock_guard lock(mu_);
    waiter_.reset();
  }

  std::mutex mu_;  // guards the rest
  std::optional<Result> value_;
  std::shared_ptr<Event> waiter_;
};

}  // namespace internal

// Yields OK after `duration`, or up to a millisecond later.
Coroutine<absl::Status> Sleep(absl::Duration duration);

// The value of a Promise. co_await yields it once, as an absl::StatusOr<T>, or for void an
// absl::Status. A wait that ended early may be tried again. A value type. Threads: any.
template <class T = void>
class Future {
 public:
  using Result = typename internal::Fallible<T>::type;
  using State = internal::FutureState<Result>;

  // For Promise.
  explicit Future(std::shared_ptr<State> state) : state_(std::move(state)) {}

  auto operator co_await() const { return Awaiter(State::Take(state_)); }

 private:
  class Awaiter : public std::suspend_always {
   public:
    explicit Awaiter(Coroutine<Result> take) : take_(std::move(take)) {}

    bool await_suspend(std::coroutine_handle<> waiter) {
      return internal::Runner(take_).await_suspend(waiter);
    }
    Result await_resume() { return internal::Runner(take_).Take(); }

   private:
    Coroutine<Result> take_;
  };

  std::shared_ptr<State> state_;
};

// Hands a value from any thread to the coroutine that awaits future().
// Owner: copies share one value, so it fits in a std::function. If the last goes without Set(), the
// future yields kInternal, so take the future first and then move the promise away.
// Threads: any, several at once.
template <class T = void>
class Promise {
 public:
  Future<T> future() const { return Future<T>(shared_->state); }

  // Takes a value or an error, and does nothing the second time. It does not block, and never runs
  // the coroutine, so it may be called under a lock.
  void Set() const
    requires std::is_void_v<T>
  {
    Set(absl::OkStatus());
  }
  void Set(typename Future<T>::Result result) const {
    // The coroutine may own this promise, and end before this returns.
    std::shared_ptr(shared_->state)->Set(std::move(result));
  }

 private:
  using State = typename Future<T>::State;

  struct Shared {
    ~Shared() { state->Set(absl::InternalError("the promise was dropped unset")); }
    const std::shared_ptr<State> state = std::make_shared<State>();
  };

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace tandem
