#pragma once

// What brings a coroutine back to where it belongs after a co_await. For tandem/coroutine.h.

#include <coroutine>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"

namespace tandem::internal {

class Affinity;

// Null unless this thread is running a coroutine handler, or a coroutine inside Wait().
std::shared_ptr<Affinity> CurrentAffinity();
// Resumes `coroutine` at once if this thread is in the right place, and otherwise sends it there.
void ResumeWith(const std::shared_ptr<Affinity>& affinity, std::coroutine_handle<> coroutine);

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

    std::shared_ptr<Affinity> affinity;
    std::coroutine_handle<> waiter;
  };

  // The waiter destroys the relay, so that has suspended by now.
  struct Forward : std::suspend_always {
    void await_suspend(std::coroutine_handle<promise_type> self) noexcept {
      const std::shared_ptr<Affinity> affinity = std::move(self.promise().affinity);
      ResumeWith(affinity, self.promise().waiter);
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

// Awaits anything, and keeps the waiter's affinity whichever thread ends the wait.
template <class Awaitable>
class KeepAffinity {
 public:
  explicit KeepAffinity(Awaitable&& awaitable)
      : inner_(internal::AwaiterOf(std::forward<Awaitable>(awaitable))) {}
  KeepAffinity(const KeepAffinity&) = delete;
  KeepAffinity& operator=(const KeepAffinity&) = delete;
  ~KeepAffinity() {
    if (relay_) relay_.destroy();
  }

  bool await_ready() { return inner_.await_ready(); }
  auto await_suspend(std::coroutine_handle<> waiter) {
    if (std::shared_ptr<Affinity> affinity = CurrentAffinity()) {
      relay_ = Relay::Make().handle;
      relay_.promise().affinity = std::move(affinity);
      relay_.promise().waiter = std::exchange(waiter, relay_);
    }
    return inner_.await_suspend(waiter);
  }
  decltype(auto) await_resume() { return inner_.await_resume(); }

 private:
  decltype(internal::AwaiterOf(std::declval<Awaitable>())) inner_;
  std::coroutine_handle<Relay::promise_type> relay_;
};

}  // namespace tandem::internal
