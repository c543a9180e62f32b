#pragma once

#include <memory>

#include "tandem/executor.h"

namespace tandem {

// `threadpool=priority`: serves the calls with the highest `priority` attachment first, and sheds
// those with the lowest. It uses nothing but the public API, as a user's pool would.
std::shared_ptr<ThreadPool> MakePriorityPool();

}  // namespace tandem
