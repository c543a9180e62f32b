#pragma once

#include <chrono>

#include "absl/time/time.h"

namespace tandem {

// Deadlines use the monotonic clock, so that setting the date ends no call.
using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

inline constexpr Deadline kNever = Deadline::max();

// A duration too long to add, the infinite one included, gives kNever.
inline Deadline After(absl::Duration duration, Deadline from = Clock::now()) {
  constexpr absl::Duration kCentury = absl::Hours(24 * 365 * 100);
  if (duration > kCentury) return kNever;
  if (duration < absl::ZeroDuration()) return from;
  return from + absl::ToChronoNanoseconds(duration);
}

}  // namespace tandem
