#pragma once

#include <memory>
#include <span>
#include <string>

#include "spi/log/logger.h"
#include "spi/meter/figures.h"
#include "spi/pool/pool_settings.h"
#include "spi/pool/reservoir.h"
#include "tandem/executor.h"

namespace tandem {

// The executor of every built-in pool: a queue, a limit, and threads borrowed from a reservoir.
//
// Submit() decides nothing. It queues the batch and calls for one thread, which calls for the next
// when it takes a task and more are waiting, so a burst of short tasks costs a few wake-ups rather
// than one each. Requests are refused only once every thread is inside a call, and then only those
// that the queue has no room for. Resumptions keep their order with requests, events go before
// both, and neither is ever refused. A pool on the shared reservoir keeps to one thread while its
// tasks take only microseconds, and that thread keeps up. An adaptive one moves its own limit.
//
// Destroying it does not wait: the tasks it has accepted still run. Threads: any.
class PoolExecutor final : public Executor {
 public:
  PoolExecutor(std::string name, PoolSettings settings, std::shared_ptr<Reservoir> reservoir,
               std::shared_ptr<Logger> log);

  void Submit(std::span<Task> tasks) override;

  // Takes the settings and the reservoir of `unused`, which is left with the old ones. No task is
  // lost: those that run finish, and those that wait keep their place even in a shorter queue.
  void AdoptSettings(PoolExecutor& unused);

  // Only the counts.
  PoolFigures Figures() const;

 private:
  class Queue;
  const std::shared_ptr<Queue> queue_;  // shared with the threads that serve it
};

}  // namespace tandem
