#pragma once

// For a wait that must end whatever becomes of any application, as a coroutine's. Their threads
// start on first use, in a forked child too, and last as long as the process.

#include "spi/timer/scheduler.h"
#include "tandem/executor.h"

namespace tandem {

// Its own thread runs the work, which must only hand a task to an executor.
Scheduler& ProcessScheduler();

// Runs what belongs to no pool.
Executor& ProcessExecutor();

}  // namespace tandem
