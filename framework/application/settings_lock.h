#pragma once

#include <chrono>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "absl/functional/function_ref.h"

namespace tandem {

// Whatever adds or removes an export or a reference shares this, and a change of their settings has
// it alone. Calls never take it. A user's OnStart() runs under it and may share it again, which
// works because a change that waits keeps nobody out. Threads: any.
class SettingsLock {
 public:
  class Shared {
   public:
    explicit Shared(SettingsLock& lock) : lock_(lock.mu_) { ++held; }
    ~Shared() { --held; }

   private:
    const std::shared_lock<std::shared_mutex> lock_;
  };

  class Exclusive {
   public:
    // Waits only while `wanted` is true, as an OnStart() that hangs must not hold up a stop.
    Exclusive(SettingsLock& lock, absl::FunctionRef<bool()> wanted)
        : lock_(lock.mu_, std::defer_lock) {
      while (wanted() && !lock_.try_lock()) std::this_thread::sleep_for(kPause);
      if (lock_ && !wanted()) lock_.unlock();
      ++held;
    }
    ~Exclusive() { --held; }

    explicit operator bool() const { return lock_.owns_lock(); }

   private:
    static constexpr std::chrono::milliseconds kPause{1};

    std::unique_lock<std::shared_mutex> lock_;
  };

  static bool HeldByThisThread() { return held > 0; }

 private:
  static inline thread_local int held = 0;

  std::shared_mutex mu_;
};

}  // namespace tandem
