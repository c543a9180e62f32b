#pragma once

// What brings a coroutine back to where it belongs after a co_await. For tandem/coroutine.h.

#include <coroutine>
#include <exception>
#include <memory>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "tandem/call.h"

namespace tandem::internal {

class Affinity;

// A suspended coroutine, with where it belongs and the call that it works for.
struct Continuation {
  // For a coroutine that is suspending on this thread.
  static Continuation Of(std::coroutine_handle<> coroutine);

  // At once if this thread is a right place. Otherwise it sends the coroutine to one.
  void Resume() &&;

  // Fires if the coroutine is a branch of a race and loses it.
  std::stop_token RaceLost() const;

  std::coroutine_handle<> coroutine;
  std::shared_ptr<Affinity> affinity;  // null outside a coroutine handler and Wait()
  CallContext context;
};

// Runs `start` with the attachments of the present call, but not its deadline or its cancellation.
void RunDetached(absl::FunctionRef<void()> start);

// Runs `start`, and then the coroutines that it has started, until one calls its argument.
using Finished = absl::AnyInvocable<void()>;
void RunOnThisThread(absl::FunctionRef<void(Finished)> start);

// The type of a coroutine that an awaiter resumes in place of its waiter.
struct Relay {
  struct promise_type {
    Relay get_return_object() noexcept {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    std::suspend_always initial_suspend() noexcept { return {}; }
    auto final_suspend() noexcept { return Forward(); }
    void return_void() noexcept {}
    [[noreturn]] void unhandled_exception() noexcept { std::terminate(); }

    Continuation waiter;
  };

  // The waiter destroys the relay, so that has suspended by now.
  struct Forward : std::suspend_always {
    void await_suspend(std::coroutine_handle<promise_type> self) noexcept {
      Continuation waiter = std::move(self.promise().waiter);
      std::move(waiter).Resume();
    }
  };

  static Relay Make() { co_return; }

  std::coroutine_handle<promise_type> handle;
};

template <class Awaitable>
decltype(auto) AwaiterOf(Awaitable&& awaitable) {
  if constexpr (requires { std::forward<Awaitable>(awaitable).operator co_await(); }) {
    return std::forward<Awaitable>(awaitable).operator co_await();
  } else if constexpr (requires { operator co_await(std::forward<Awaitable>(awaitable)); }) {
    return operator co_await(std::forward<Awaitable>(awaitable));
  } else {
    return (awaitable);
  }
}

// What ends a wait early, by cancelling the call that it is for. An awaiter may give one with
// TandemCanceller(). The wait may end, and destroy it, while it runs.
using Canceller = absl::AnyInvocable<void()>;

// Awaits anything, and keeps the waiter's affinity and context whichever thread ends the wait.
template <class Awaitable>
class KeepContext {
 public:
  explicit KeepContext(Awaitable&& awaitable)
      : inner_(internal::AwaiterOf(std::forward<Awaitable>(awaitable))) {}
  KeepContext(const KeepContext&) = delete;
  KeepContext& operator=(const KeepContext&) = delete;
  ~KeepContext() {
    if (relay_) relay_.destroy();
  }

  bool await_ready() { return inner_.await_ready(); }
  auto await_suspend(std::coroutine_handle<> waiter) {
    relay_ = Relay::Make().handle;
    relay_.promise().waiter = Continuation::Of(waiter);
    if constexpr (requires { inner_.TandemCanceller(); }) {
      if (std::stop_token lost = relay_.promise().waiter.RaceLost(); lost.stop_possible()) {
        on_lost_ = std::make_unique<std::stop_callback<Canceller>>(lost, inner_.TandemCanceller());
      }
    }
    return inner_.await_suspend(std::coroutine_handle<>(relay_));
  }
  decltype(auto) await_resume() { return inner_.await_resume(); }

 private:
  decltype(internal::AwaiterOf(std::declval<Awaitable>())) inner_;
  std::coroutine_handle<Relay::promise_type> relay_;
  std::unique_ptr<std::stop_callback<Canceller>> on_lost_;
};

}  // namespace tandem::internal
