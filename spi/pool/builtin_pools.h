#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "spi/base/thread_set.h"
#include "spi/base/weak_map.h"
#include "spi/log/logger.h"
#include "spi/pool/reservoir.h"
#include "tandem/executor.h"
#include "tandem/extension.h"

namespace tandem {

// Makes the built-in pools of one application and keeps track of their threads.
// Owner: shared by the ThreadPool extensions that it registers and by the application.
// Threads: any.
class BuiltinPools : public std::enable_shared_from_this<BuiltinPools> {
 public:
  BuiltinPools(ThreadSet threads, std::shared_ptr<Logger> log);

  // Registers the pools, of which `fixed` is the default, and the limiter.
  absl::Status RegisterIn(ExtensionRegistry& registry);

  // Runs what has no pool to run on. It borrows its threads, like a `cached` pool.
  const std::shared_ptr<Executor>& spare() const { return spare_; }

  // An executor that runs one task at a time, in order, on a borrowed thread.
  std::shared_ptr<Executor> NewSerialExecutor() const;

  // For when the system has refused a thread. Each reservoir gives up an idle one if it has
  // several, or those that a pool keeps for good could starve the rest of the process.
  void RetireIdleThreads();
  // Asks again for the threads that pools are waiting for.
  void RetryThreads();

  // From now on a thread with nothing to do exits. The pools still work.
  void Close();

 private:
  class Extension;

  std::shared_ptr<Reservoir> NewPrivateReservoir();
  std::vector<std::shared_ptr<Reservoir>> Reservoirs();

  const ThreadSet threads_;
  const std::shared_ptr<Logger> log_;
  const std::shared_ptr<Reservoir> shared_;
  const std::shared_ptr<Executor> spare_;

  std::mutex mu_;
  WeakMap<Reservoir*, Reservoir> private_;  // guarded by mu_
};

}  // namespace tandem
