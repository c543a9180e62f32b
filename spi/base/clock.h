#pragma once

#include <chrono>
#include <ctime>

#include "absl/time/time.h"

namespace tandem {

// Deadlines use the monotonic clock, so that setting the date ends no call.
using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

inline constexpr Deadline kNever = Deadline::max();

// True a few milliseconds late at worst, for a fifth of the cost of Clock::now().
inline bool HasPassed(Deadline deadline) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return deadline.time_since_epoch() <=
         std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

// A duration too long to add, the infinite one included, gives kNever.
inline Deadline After(absl::Duration duration, Deadline from = Clock::now()) {
  constexpr absl::Duration kCentury = absl::Hours(24 * 365 * 100);
  if (duration > kCentury) return kNever;
  if (duration < absl::ZeroDuration()) return from;
  return from + absl::ToChronoNanoseconds(duration);
}

}  // namespace tandem
