#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "absl/time/time.h"

namespace tandem {

// The monotonic clock, so that setting the date ends no call. A test can stop it and move it
// forward, with the functions of spi/timer/clock_watch.h.
class Clock {
 public:
  using duration = std::chrono::steady_clock::duration;
  using time_point = std::chrono::steady_clock::time_point;

  static time_point now() {  // NOLINT(readability-identifier-naming): as the standard's clocks.
    if (const time_point at = stopped_at_.load(); at != time_point::max()) [[unlikely]]
      return at;
    return std::chrono::steady_clock::now() + advance_.load(std::memory_order_relaxed);
  }

  static bool stopped() { return stopped_at_.load() != time_point::max(); }

  // `time` as a futex or a condition variable needs it. Such a wait ends even if the clock stands.
  static time_point ToSystem(time_point time) {
    if (time == time_point::max()) return time;
    return time - (stopped() ? now() - std::chrono::steady_clock::now() : advance_.load());
  }

 private:
  friend void AdvanceClock(absl::Duration by);
  friend void StopClock();
  friend void RestartClock();

  static inline constinit std::atomic<duration> advance_{duration::zero()};
  static inline constinit std::atomic<time_point> stopped_at_{time_point::max()};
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
