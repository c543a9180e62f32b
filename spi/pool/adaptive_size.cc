#include "spi/pool/adaptive_size.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tandem {

std::vector<pid_t> AdaptiveSize::LatestWorkers() const {
  const size_t count = std::min<size_t>(workers_.size(), (2 * cores_) + 2);
  return {workers_.begin(), std::next(workers_.begin(), static_cast<ptrdiff_t>(count))};
}

// Threads that were woken together are all runnable for a moment, so it takes two looks to shrink.
int AdaptiveSize::NextLimit(const Load& load) {
  const bool crowded = load.runnable > 2 * cores_;
  if (std::exchange(was_crowded_, crowded) && crowded) {
    const int used = std::min(load.limit, load.workers);
    return std::max(cores_, used - std::max(1, used / 8));
  }
  if (load.runnable >= cores_ || load.workers < load.limit) return load.limit;
  const int step = std::max(cores_ - load.runnable, load.workers / (load.runnable == 0 ? 2 : 8));
  return std::max(load.limit, load.workers + std::min(step, load.waiting));
}

}  // namespace tandem
