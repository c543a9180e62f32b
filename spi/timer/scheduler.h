#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "spi/base/clock.h"
#include "spi/base/thread_set.h"
#include "spi/timer/deadline_queue.h"
#include "tandem/executor.h"

namespace tandem {

// Holds an application's delayed work. A thread that starts with the first hands
// each to `executor` when it is due, as it may reach a user's code.
// Owner: shared by the application, its consumers and that thread. Threads: any.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  using Work = absl::AnyInvocable<void()>;

  Scheduler(ThreadSet threads, std::shared_ptr<Executor> executor)
      : threads_(std::move(threads)), executor_(std::move(executor)) {}

  ~Scheduler() { Close(); }

  // `work` must not throw.
  void RunAfter(absl::Duration delay, Work work);

  // Asks again for its thread, if the system has refused it.
  void RetryThread();

  // Drops the work that is waiting, and any that comes later.
  void Close();

 private:
  struct Job final : DeadlineQueue::Entry {
    Work work;
  };

  std::unique_ptr<Job> PopJob(Deadline now);
  void StartIfNeeded();
  void Run();

  const ThreadSet threads_;
  const std::shared_ptr<Executor> executor_;

  std::mutex mu_;  // guards the rest
  std::condition_variable sooner_;
  DeadlineQueue waiting_;  // owns its jobs
  bool started_ = false;
  bool closed_ = false;
};

}  // namespace tandem
