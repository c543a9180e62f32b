#pragma once

#include <atomic>
#include <concepts>
#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "tandem/call.h"
#include "tandem/invoker.h"
#include "tandem/resumption.h"
#include "tandem/stub.h"

namespace tandem {

template <class T>
class Coroutine;

namespace internal {

// Where a coroutine meets the work it awaits: whichever arrives second carries on. Work that ends
// at once thus returns to its awaiter, and the stack stays flat without the tail calls that
// symmetric transfer needs and unoptimized builds do not make.
class HandOff {
 public:
  // Whether `waiter` must suspend. If so, it may be running elsewhere before this returns.
  bool Await(std::coroutine_handle<> waiter) noexcept {
    waiter_ = waiter;
    return !arrived_.exchange(true, std::memory_order_acq_rel);
  }
  void Finish() {
    if (arrived_.exchange(true, std::memory_order_acq_rel)) waiter_.resume();
  }
  // Before Await(): whether the work has ended.
  bool finished() const noexcept { return arrived_.load(std::memory_order_acquire); }
  // The waiter is going away, so Finish() must not resume it.
  void Withdraw() noexcept { arrived_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> arrived_ = false;
  std::coroutine_handle<> waiter_;
};

template <class T>
class ReturnSlot {
 public:
  void return_value(T value) { value_.emplace(std::move(value)); }
  T TakeValue() { return std::move(*value_); }

 private:
  std::optional<T> value_;
};

template <>
class ReturnSlot<void> {
 public:
  void return_void() noexcept {}
  void TakeValue() noexcept {}
};

template <class T>
concept Awaitable =
    requires(T&& awaitable) { internal::AwaiterOf(std::forward<T>(awaitable)).await_resume(); };

template <class T>
struct Awaiter;

template <class T>
class CoroutinePromise : public ReturnSlot<T> {
 public:
  using Handle = std::coroutine_handle<CoroutinePromise>;

  Coroutine<T> get_return_object() noexcept { return Coroutine<T>(Handle::from_promise(*this)); }
  std::suspend_always initial_suspend() noexcept { return {}; }
  auto final_suspend() noexcept { return Finisher(); }
  void unhandled_exception() noexcept { exception_ = std::current_exception(); }

  template <class Operand>
  KeepContext<Operand> await_transform(Operand&& operand) {
    static_assert(Awaitable<Operand>,
                  "this cannot be awaited: a call needs kAwait, a Promise .future(), and a named "
                  "Coroutine std::move()");
    return KeepContext<Operand>(std::forward<Operand>(operand));
  }

  // Another Coroutine keeps the same context, and so ends in it.
  template <class U>
  Awaiter<U> await_transform(Coroutine<U>&& coroutine) {
    return Awaiter<U>(coroutine);
  }

  // Runs the body up to its first suspension, and says whether `waiter` must suspend too.
  bool Start(std::coroutine_handle<> waiter) {
    Handle::from_promise(*this).resume();
    return hand_off_.Await(waiter);
  }
  T Take() {
    if (exception_) std::rethrow_exception(exception_);
    return this->TakeValue();
  }

 private:
  struct Finisher : std::suspend_always {
    void await_suspend(Handle self) noexcept { self.promise().hand_off_.Finish(); }
  };

  HandOff hand_off_;
  std::exception_ptr exception_;
};

// Runs a coroutine to its end and leaves the result in it.
template <class T>
class Runner : public std::suspend_always {
 public:
  explicit Runner(Coroutine<T>& coroutine) : promise_(&coroutine.handle_.promise()) {}

  bool await_suspend(std::coroutine_handle<> waiter) { return promise_->Start(waiter); }
  T Take() { return promise_->Take(); }

 private:
  CoroutinePromise<T>* promise_;
};

// The same, and yields the result.
template <class T>
struct Awaiter : Runner<T> {
  using Runner<T>::Runner;
  T await_resume() { return this->Take(); }
};

// The type of a coroutine that starts at once and frees itself.
struct Detached {
  struct promise_type {
    Detached get_return_object() noexcept { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() noexcept {}
    [[noreturn]] void unhandled_exception() noexcept { std::terminate(); }
  };
};

// T with room for an error.
template <class T>
struct Fallible : std::type_identity<absl::StatusOr<T>> {};
template <class T>
struct Fallible<absl::StatusOr<T>> : Fallible<T> {};
template <>
struct Fallible<absl::Status> : std::type_identity<absl::Status> {};
template <>
struct Fallible<void> : Fallible<absl::Status> {};

// Takes the coroutine so that its frame is gone before anyone hears the outcome.
template <class T>
typename Fallible<T>::type OutcomeOf(Coroutine<T> finished) {
  try {
    if constexpr (std::is_void_v<T>) {
      Runner(finished).Take();
      return absl::OkStatus();
    } else {
      return Runner(finished).Take();
    }
  } catch (...) {
    return CurrentExceptionStatus();
  }
}

template <class T, class Callback>
Detached RunAndReport(Coroutine<T> coroutine, Callback callback) {
  co_await Runner<T>(coroutine);
  auto outcome = internal::OutcomeOf(std::move(coroutine));
  callback(std::move(outcome));
}

template <class T>
Detached RunAndSignal(Runner<T> runner, Finished finished) {
  co_await runner;
  finished();
}

template <Awaitable T>
using AwaitResult =
    std::remove_cvref_t<decltype(internal::AwaiterOf(std::declval<T>()).await_resume())>;

template <class T>
Coroutine<AwaitResult<T>> AsCoroutine(T& awaitable) {
  co_return co_await std::move(awaitable);
}

}  // namespace internal

// A coroutine that returns T. It does nothing until it is given, once, to co_await, Spawn() or
// Wait(), and an exception that leaves it goes to whoever awaits it.
// Owner: this object owns the frame, so one that never started may simply be dropped. Move-only.
// Threads: it starts on the thread that awaits it. Under a coroutine handler it goes on in the
// method's pool after every co_await, under Wait() on the waiting thread, and otherwise wherever it
// is resumed. Wherever that is, it keeps the deadline, the cancellation and the attachments of the
// call that it works for.
template <class T = void>
class [[nodiscard]] Coroutine {
 public:
  using promise_type = internal::CoroutinePromise<T>;

  Coroutine(Coroutine&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Coroutine& operator=(Coroutine&& other) noexcept {
    Coroutine taken(std::move(other));
    std::swap(handle_, taken.handle_);
    return *this;
  }
  ~Coroutine() {
    if (handle_) handle_.destroy();
  }

  internal::Awaiter<T> operator co_await() && { return internal::Awaiter<T>(*this); }

 private:
  friend promise_type;
  friend internal::Runner<T>;

  explicit Coroutine(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

// Starts `coroutine` on this thread and returns when it first suspends. `callback` runs once, where
// the coroutine ends, which may be inside this call, and must not throw. It gets an absl::Status if
// T is that or void, and otherwise an absl::StatusOr; an exception arrives as an error.
// It may outlive the call being served, so of that it keeps only the attachments.
template <class T, std::invocable<typename internal::Fallible<T>::type> Callback>
void Spawn(Coroutine<T> coroutine, Callback callback) {
  internal::RunDetached([&] { internal::RunAndReport(std::move(coroutine), std::move(callback)); });
}

// Runs `coroutine` on this thread until it ends, and returns or throws what it did. The calls that
// it makes need no pool. Not for an I/O thread.
template <class T>
T Wait(Coroutine<T> coroutine) {
  internal::Runner<T> runner(coroutine);
  internal::RunOnThisThread(
      [&](internal::Finished finished) { internal::RunAndSignal(runner, std::move(finished)); });
  return runner.Take();
}

// The same for anything else that co_await takes, such as a PendingReply.
template <internal::Awaitable T>
auto Wait(T&& awaitable) {
  return tandem::Wait(internal::AsCoroutine(awaitable));
}

// Chooses the awaitable form of a consumer's method: co_await greeter.SayHello(kAwait, request).
struct AwaitTag {
  // With a default constructor, SayHello({}, {}) would be ambiguous.
  constexpr explicit AwaitTag(std::in_place_t /*unused*/) {}
};
inline constexpr AwaitTag kAwait(std::in_place);

// A call that is already under way. In a coroutine of any type, co_await yields its
// absl::StatusOr<Reply>, once. The coroutine resumes as Coroutine describes, or else on the thread
// that would have run the call's callback. It does not suspend if the reply is there.
// Owner: the caller. Dropping it discards the reply and does not cancel the call, which then writes
// to nothing of the caller's. Move-only.
// Threads: any, one at a time.
template <class Reply>
class PendingReply {
 public:
  // For generated code.
  PendingReply(const internal::Stub& stub, int method, const google::protobuf::Message& request,
               const CallOptions& options)
      : state_(std::make_shared<State>()) {
    stub.Await<Reply>(method, request, options, state_->call,
                      [state = state_](absl::StatusOr<Reply> result) {
                        state->result = std::move(result);
                        state->hand_off.Finish();
                      });
  }
  PendingReply(PendingReply&&) noexcept = default;
  PendingReply& operator=(PendingReply&&) noexcept = default;

  // Whether co_await would not suspend.
  bool ready() const { return state_ == nullptr || state_->hand_off.finished(); }
  // Ends the call with kCancelled, unless it has ended. The provider may run it all the same.
  void Cancel() const {
    if (state_) state_->call.cancellation.request_stop();
  }

  auto operator co_await() { return Awaiter(std::move(state_)); }

 private:
  // Shared with the call, since either may end first.
  struct State {
    absl::StatusOr<Reply> result;
    internal::HandOff hand_off;
    internal::AwaitedCall call;
  };

  // An object apart, because g++ 12 copies an awaiter that it reaches through a reference.
  class Awaiter {
   public:
    explicit Awaiter(std::shared_ptr<State> state) : state_(std::move(state)) {}
    Awaiter(Awaiter&&) noexcept = default;
    ~Awaiter() {
      if (state_) state_->hand_off.Withdraw();
    }

    bool await_ready() const noexcept { return state_ == nullptr || state_->hand_off.finished(); }
    bool await_suspend(std::coroutine_handle<> waiter) {
      if (state_->call.before_suspending) state_->call.before_suspending();
      return state_->hand_off.Await(waiter);
    }
    absl::StatusOr<Reply> await_resume() {
      if (!state_) return absl::FailedPreconditionError("this reply was already awaited or moved");
      if (state_->call.fill_kept) state_->call.fill_kept();
      return std::move(state_->result);
    }
    internal::Canceller TandemCanceller() const {
      if (state_->call.detached) return [] {};
      return [source = state_->call.cancellation] { std::stop_source(source).request_stop(); };
    }

   private:
    std::shared_ptr<State> state_;
  };

  std::shared_ptr<State> state_;
};

}  // namespace tandem
