#pragma once

#include <algorithm>
#include <chrono>
#include <random>

#include "spi/base/clock.h"

namespace tandem {

// When to try again: after 0.1 s, doubling to 5 s, less up to half so that processes spread out.
class Backoff {
 public:
  void Fail() {
    const std::chrono::milliseconds most(std::min(100 << std::min(failures_++, 6), 5'000));
    const Deadline now = Clock::now();
    std::minstd_rand random(now.time_since_epoch().count());
    at_ = now + most - most * std::uniform_int_distribution(0, 50)(random) / 100;
  }
  void Reset() { *this = {}; }
  void SkipDelay() { at_ = {}; }

  bool due() const { return at_ <= Clock::now(); }
  Deadline at() const { return at_; }
  int failures() const { return failures_; }

 private:
  Deadline at_;
  int failures_ = 0;
};

// The opposite of After().
inline absl::Duration TimeUntil(Deadline deadline) {
  if (deadline == kNever) return absl::InfiniteDuration();
  return absl::FromChrono(std::max(deadline - Clock::now(), Clock::duration::zero()));
}

}  // namespace tandem
