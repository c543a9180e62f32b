#pragma once

#include <atomic>
#include <functional>

#include "absl/time/time.h"
#include "spi/base/clock.h"

namespace tandem {

// For tests. These act on the whole process's Clock, which never goes back.

// Has every deadline that this passes fire.
void AdvanceClock(absl::Duration by);
// In between, only AdvanceClock() moves it.
void StopClock();
void RestartClock();
// The first time after the present for which a thread with a ClockWatch is waiting.
Deadline NextTimer();

// Tells a thread that sleeps until a deadline that the clock has been moved.
// Threads: `wake` runs on the one that moved it, and never after the destructor has returned.
class ClockWatch {
 public:
  explicit ClockWatch(std::function<void()> wake);
  ClockWatch(const ClockWatch&) = delete;
  ClockWatch& operator=(const ClockWatch&) = delete;
  ~ClockWatch();

  // Says when the thread is next due. Returns the time to sleep until, which is kNever if only a
  // move of the clock can get it there.
  Deadline SleepUntil(Deadline due);

 private:
  friend void AdvanceClock(absl::Duration by);
  friend void RestartClock();
  friend Deadline NextTimer();

  const std::function<void()> wake_;
  std::atomic<Deadline> due_{kNever};
};

}  // namespace tandem
