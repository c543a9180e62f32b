#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "absl/functional/function_ref.h"
#include "spi/base/gate.h"

namespace tandem {

// Keeps one channel's events in order although they run as independent tasks on several pools:
// `connected` before any message, and `disconnected` after everything else. Threads: any.
class EventOrder {
 public:
  // Runs `connected` if no thread has yet. With `wait`, does not return while another thread is
  // still inside it, unless this one is inside another channel's: the two could wait for each
  // other.
  void EnsureConnected(absl::FunctionRef<void()> connected, bool wait) {
    Phase phase = phase_.load(std::memory_order_acquire);
    if (phase == Phase::kDone || greeting_ == this) return;
    if (phase == Phase::kPending && phase_.compare_exchange_strong(phase, Phase::kRunning)) {
      const EventOrder* outer = std::exchange(greeting_, this);
      connected();
      greeting_ = outer;
      phase_.store(Phase::kDone);
      phase_.notify_all();
    } else if (wait && greeting_ == nullptr) {
      phase_.wait(Phase::kRunning);
    }
  }

  // Each event holds the channel from its creation to its end, and the open socket holds it too.
  // Release() returns true to the last, who must raise `disconnected`.
  void Hold() { holds_.fetch_add(1, std::memory_order_relaxed); }
  bool Release() { return holds_.fetch_sub(1, std::memory_order_acq_rel) == 1; }

  // Lets a stop wait for `disconnected`, to which it is handed on.
  Gate::Pass pass;

 private:
  enum class Phase : uint32_t { kPending, kRunning, kDone };

  // The channel whose `connected` this thread is inside, which may make a blocking call on it.
  static inline thread_local const EventOrder* greeting_ = nullptr;

  std::atomic<Phase> phase_{Phase::kPending};
  std::atomic<int> holds_{1};
};

}  // namespace tandem
