#pragma once

#include <deque>
#include <memory>
#include <span>

#include "spi/base/parker.h"
#include "spi/base/short_mutex.h"
#include "tandem/executor.h"

namespace tandem {

// An executor with no threads: its tasks run on a thread that is waiting for a blocking call, so
// the reply needs no pool and cannot be held up by one.
// Owner: its thread, and each call that will complete on it. Threads: any may submit.
class CallerExecutor final : public Executor {
 public:
  static std::shared_ptr<CallerExecutor> OfThisThread();
  static bool IsThisThreads(const Executor* executor);

  void Submit(std::span<Task> tasks) override;

  // Runs tasks as they come until one of them has set `done`.
  void RunUntil(const bool& done);

 private:
  Task Take();

  Parker parker_;
  ShortMutex mu_;
  std::deque<Task> tasks_;  // guarded by mu_
};

}  // namespace tandem
