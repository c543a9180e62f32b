#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "spi/base/clock.h"

namespace tandem {

// Counts things that a stop has to wait for. Too slow for single calls: it locks.
// Owner: a handle; copies and passes share one count. Threads: any.
class Gate {
 public:
  // Counted until its last copy is destroyed.
  using Pass = std::shared_ptr<void>;

  Pass Enter() const {
    const std::lock_guard lock(state_->mu);
    ++state_->inside;
    return {state_.get(), [state = state_](void*) {
              const std::lock_guard leave(state->mu);
              if (--state->inside == 0) state->emptied.notify_all();
            }};
  }

  // Returns how many were still inside at the deadline.
  size_t AwaitEmpty(Deadline deadline) const {
    std::unique_lock lock(state_->mu);
    state_->emptied.wait_until(lock, Clock::ToSystem(deadline),
                               [&] { return state_->inside == 0; });
    return state_->inside;
  }

 private:
  struct State {
    std::mutex mu;
    std::condition_variable emptied;
    size_t inside = 0;  // guarded by mu
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

// Lets single calls share one pass of a Gate without locking. Those that come after Close() get
// none, so they cannot keep a stop waiting. Threads: any.
class SharedPass {
 public:
  explicit SharedPass(Gate::Pass pass) : pass_(std::move(pass)), shared_(pass_) {}

  Gate::Pass Enter() const { return closed_.load() ? nullptr : shared_.lock(); }
  void Close() {
    if (!closed_.exchange(true)) pass_.reset();
  }

 private:
  Gate::Pass pass_;
  const std::weak_ptr<void> shared_;
  std::atomic<bool> closed_{false};
};

}  // namespace tandem
