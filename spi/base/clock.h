#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "absl/time/time.h"

namespace tandem {

// The monotonic clock, so that setting the date ends no call. A test can move it forward, with
// AdvanceClock() of spi/timer/clock_watch.h.
class Clock {
 public:
  using duration = std::chrono::steady_clock::duration;
  using time_point = std::chrono::steady_clock::time_point;

  static time_point now() {  // NOLINT(readability-identifier-naming): as the standard's clocks.
    return std::chrono::steady_clock::now() + advance_.load(std::memory_order_relaxed);
  }

  // `time` as a futex or a condition variable needs it.
  static time_point ToSystem(time_point time) {
    return time == time_point::max() ? time : time - advance_.load(std::memory_order_relaxed);
  }

 private:
  friend void AdvanceClock(absl::Duration by);

  static inline constinit std::atomic<duration> advance_{duration::zero()};
};

using Deadline = Clock::time_point;

inline constexpr Deadline kNever = Deadline::max();

// A duration too long to add, the infinite one included, gives kNever.
inline Deadline After(absl::Duration duration, Deadline from = Clock::now()) {
  constexpr absl::Duration kCentury = absl::Hours(24 * 365 * 100);
  if (duration > kCentury) return kNever;
  if (duration < absl::ZeroDuration()) return from;
  return from + std::chrono::nanoseconds(absl::ToInt64Nanoseconds(duration));
}

// The whole milliseconds that cover `duration`.
inline int64_t CeilMillis(Clock::duration duration) {
  return std::chrono::ceil<std::chrono::milliseconds>(duration).count();
}

}  // namespace tandem
