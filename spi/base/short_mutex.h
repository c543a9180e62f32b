#pragma once

#include <mutex>

namespace tandem {

// A mutex for the call path, where it is held for a few instructions. A thread that finds it taken
// tries again for a moment, since going to sleep would cost both threads a system call.
class ShortMutex {
 public:
  void lock() {
    for (int tries = 0; tries < kTries; ++tries) {
      if (mu_.try_lock()) return;
      Pause();
    }
    mu_.lock();
  }
  void unlock() { mu_.unlock(); }

 private:
  static constexpr int kTries = 64;

  static void Pause() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  std::mutex mu_;
};

}  // namespace tandem
