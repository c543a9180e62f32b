#pragma once

#include <functional>

#include "absl/time/time.h"

namespace tandem {

// Moves the whole process's Clock forward, and has every deadline that this passes fire. For tests.
void AdvanceClock(absl::Duration by);

// Tells a thread that sleeps until a deadline that the clock has been moved.
// Threads: `wake` runs on the one that moved it, and never after the destructor has returned.
class ClockWatch {
 public:
  explicit ClockWatch(std::function<void()> wake);
  ClockWatch(const ClockWatch&) = delete;
  ClockWatch& operator=(const ClockWatch&) = delete;
  ~ClockWatch();

 private:
  friend void AdvanceClock(absl::Duration by);

  const std::function<void()> wake_;
};

}  // namespace tandem
