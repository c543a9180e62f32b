#pragma once

#include <atomic>
#include <cstdint>

namespace tandem {

// Hears that the system has refused a thread. The limit is the whole process's, so every watch
// hears of every refusal. Threads: one awaits, and any may report or cancel.
class ThreadShortageWatch {
 public:
  ThreadShortageWatch();

  static void Report();

  // Waits for a refusal, which may have come since the last call. False once it is cancelled.
  bool Await();
  void Cancel();

 private:
  uint32_t seen_;
  std::atomic<bool> cancelled_{false};
};

}  // namespace tandem
