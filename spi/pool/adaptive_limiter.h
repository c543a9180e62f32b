#pragma once

#include <memory>

#include "tandem/limiter.h"

namespace tandem {

// `limiter=adaptive`, which has two rules.
//
// A burst may wait, and so may callers that each wait for their reply. But once the queue holds
// more than the pool starts in 200 ms, the pool is overloaded and waiting gains nothing. The queue
// is then kept just long enough to keep the threads busy, until calls are no longer refused.
//
// A method whose calls run past their deadlines may be waiting for something that more threads only
// overload. It gets as many calls at once as would have ended in time, by Little's law, and more
// again while they do.
std::shared_ptr<LimiterFactory> MakeAdaptiveLimiterFactory(int cores);

}  // namespace tandem
