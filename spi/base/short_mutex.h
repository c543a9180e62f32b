#pragma once

#include <atomic>
#include <cstdint>

namespace tandem {

// A mutex for the call path, where it is held for a few instructions. A thread that finds it taken
// looks again for a moment, since going to sleep would cost both threads a system call. It takes
// four bytes, so it shares a cache line with what it guards.
class ShortMutex {
 public:
  bool try_lock() {
    uint32_t free = kFree;
    return state_.compare_exchange_strong(free, kHeld, std::memory_order_acquire);
  }
  void lock() {
    if (!try_lock()) Await();
  }
  void unlock() {
    if (state_.exchange(kFree, std::memory_order_release) == kAwaited) WakeOne();
  }

 private:
  enum State : uint32_t { kFree, kHeld, kAwaited };

  void Await();
  void WakeOne();

  std::atomic<uint32_t> state_{kFree};
};

}  // namespace tandem
