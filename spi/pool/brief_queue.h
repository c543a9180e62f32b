#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "spi/base/clock.h"

namespace tandem {

// The queue of a pool without `queues`: it has room for as many requests as the pool gets through
// in kWait. That is not known until the pool has been full for so long, and until then all may
// wait. Not thread-safe; reads no clock.
class BriefQueue {
 public:
  static constexpr std::chrono::milliseconds kWait{50};

  // Ask only while the pool is full, and while requests wait, at least once in each kWait.
  // `completed` counts all its tasks so far. Start a new one when the pool has had a rest.
  size_t Room(Deadline now, uint64_t completed) {
    const bool stayed_full = now - std::exchange(asked_, now) < kWait || completed == completed_;
    if (now - since_ >= kWait) {
      room_ = stayed_full ? (completed - *completed_) * kWait / (now - since_) : kAll;
      since_ = now;
      completed_ = completed;
    }
    return std::max<size_t>(room_, completed - *completed_);
  }

 private:
  static constexpr size_t kAll = std::numeric_limits<int>::max();

  Deadline asked_;
  Deadline since_;
  std::optional<uint64_t> completed_;  // at `since_`
  size_t room_ = kAll;
};

}  // namespace tandem
