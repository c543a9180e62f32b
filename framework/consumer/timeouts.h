#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "absl/time/time.h"

namespace tandem {

// The `timeout` of each method of a consumer, by index. A registry's rules may change it.
// Threads: any.
class Timeouts {
 public:
  explicit Timeouts(int methods) : milliseconds_(methods) {}

  absl::Duration Get(int method) const {
    const int64_t milliseconds = milliseconds_[method].load(std::memory_order_relaxed);
    return milliseconds == INT64_MAX ? absl::InfiniteDuration() : absl::Milliseconds(milliseconds);
  }
  void Set(int method, absl::Duration timeout) {
    milliseconds_[method].store(absl::ToInt64Milliseconds(timeout), std::memory_order_relaxed);
  }

 private:
  std::vector<std::atomic<int64_t>> milliseconds_;
};

}  // namespace tandem
