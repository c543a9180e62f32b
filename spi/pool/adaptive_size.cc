#include "spi/pool/adaptive_size.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tandem {
namespace {

constexpr int kLeastRunnablePerCore = 3;
constexpr int kMostRunnablePerCore = 4;
constexpr int kSkippedWhenSteady = 4;

}  // namespace

bool AdaptiveSize::WantsLook() {
  if (looks_to_skip_ > 0) --looks_to_skip_;
  return looks_to_skip_ == 0;
}

std::vector<pid_t> AdaptiveSize::LatestWorkers() const {
  const size_t count = std::min<size_t>(workers_.size(), (kMostRunnablePerCore * cores_) + 2);
  return {workers_.begin(), std::next(workers_.begin(), static_cast<ptrdiff_t>(count))};
}

// Threads that were woken together are all runnable for a moment, so it takes two looks to shrink.
int AdaptiveSize::NextLimit(const Load& load) {
  const bool oversubscribed = load.runnable > kMostRunnablePerCore * cores_;
  if (std::exchange(was_oversubscribed_, oversubscribed) && oversubscribed) {
    const int used = std::min(load.limit, load.workers);
    return std::max(cores_, used - std::max(1, used / 8));
  }
  const int missing = (kLeastRunnablePerCore * cores_) - load.runnable;
  if (missing <= 0 && !oversubscribed) looks_to_skip_ = kSkippedWhenSteady;
  if (missing <= 0 || load.workers < load.limit) return load.limit;
  const int step = std::max(missing, load.workers / (load.runnable == 0 ? 2 : 8));
  return std::max(load.limit, load.workers + std::min(step, load.waiting));
}

}  // namespace tandem
