#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <utility>

#include "absl/functional/function_ref.h"
#include "spi/base/clock.h"
#include "spi/base/short_mutex.h"
#include "spi/meter/figures.h"

namespace tandem {

class MethodMeter;

// A place in the table of the calls that a provider is running. Each has a cache line of its own.
struct alignas(64) CallSlot {
  std::atomic<MethodMeter*> meter{nullptr};  // null while it is free
  std::atomic<Deadline> began{kNever};
  std::atomic<Deadline> due{kNever};  // until the call is answered, or counted as late
  std::atomic<size_t> bytes{0};
  std::atomic<int> thread{0};

  mutable ShortMutex mu;
  const absl::FunctionRef<Suspect()>* blocked_on = nullptr;  // guarded by mu
};

// Stands around the part of a call that runs on this thread. `slot` may be null.
class RunningScope {
 public:
  explicit RunningScope(CallSlot* slot) : outer_(std::exchange(current, slot)) {}
  RunningScope(const RunningScope&) = delete;
  RunningScope& operator=(const RunningScope&) = delete;
  ~RunningScope() {
    if (current != nullptr) current->thread.store(0, std::memory_order_relaxed);
    current = outer_;
  }

 private:
  friend class BlockedScope;

  static inline constinit thread_local CallSlot* current = nullptr;

  CallSlot* const outer_;
};

// While it lives, samples show that the call which runs on this thread, if any, is waiting for a
// call of its own. `callee` runs on the sampling thread, under a lock.
class BlockedScope {
 public:
  explicit BlockedScope(absl::FunctionRef<Suspect()> callee) : callee_(callee) { Exchange(); }
  BlockedScope(const BlockedScope&) = delete;
  BlockedScope& operator=(const BlockedScope&) = delete;
  ~BlockedScope() { Exchange(); }

 private:
  void Exchange() {
    if (RunningScope::current == nullptr) return;
    const std::lock_guard lock(RunningScope::current->mu);
    std::swap(RunningScope::current->blocked_on, other_);
  }

  const absl::FunctionRef<Suspect()> callee_;
  const absl::FunctionRef<Suspect()>* other_ = &callee_;  // whichever the slot does not have
};

}  // namespace tandem
