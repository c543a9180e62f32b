#pragma once

#include <memory>
#include <mutex>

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

  // Registers `fixed` (the default), `limited`, `eager` and `cached`.
  absl::Status RegisterIn(ExtensionRegistry& registry);

  // Runs what has no pool to run on. It borrows its threads, like a `cached` pool.
  const std::shared_ptr<Executor>& spare() const { return spare_; }

  // An executor that runs one task at a time, in order, on a borrowed thread.
  std::shared_ptr<Executor> NewSerialExecutor() const;

  // From now on a thread with nothing to do exits. The pools still work.
  void Close();

 private:
  class Extension;

  std::shared_ptr<Reservoir> NewPrivateReservoir();

  const ThreadSet threads_;
  const std::shared_ptr<Logger> log_;
  const std::shared_ptr<Reservoir> shared_;
  const std::shared_ptr<Executor> spare_;

  std::mutex mu_;
  WeakMap<Reservoir*, Reservoir> private_;  // guarded by mu_
};

}  // namespace tandem
