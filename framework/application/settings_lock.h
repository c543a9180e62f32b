#pragma once

#include <mutex>
#include <shared_mutex>

namespace tandem {

// Whatever adds or removes an export or a reference shares this, and a change of their settings has
// it alone. Calls never take it. A user's OnStart() runs under it and may share it again, which
// works because glibc lets a reader pass a writer that waits. Threads: any.
class SettingsLock {
 public:
  class Shared {
   public:
    explicit Shared(SettingsLock& lock) : lock_(lock.mu_) { ++held; }
    ~Shared() { --held; }

   private:
    const std::shared_lock<std::shared_mutex> lock_;
  };

  class Sole {
   public:
    explicit Sole(SettingsLock& lock) : lock_(lock.mu_) { ++held; }
    ~Sole() { --held; }

   private:
    const std::lock_guard<std::shared_mutex> lock_;
  };

  static bool HeldByThisThread() { return held > 0; }

 private:
  static inline thread_local int held = 0;

  std::shared_mutex mu_;
};

}  // namespace tandem
