#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "spi/base/clock.h"
#include "spi/base/thread_set.h"
#include "spi/timer/deadline_queue.h"
#include "tandem/executor.h"

namespace tandem {

// Holds delayed work. A thread that starts with the first hands each to `executor` when it is due,
// as it may reach a user's code. Without one, that thread runs it.
// Owner: shared by the application, its consumers and that thread. Threads: any.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  using Work = absl::AnyInvocable<void()>;
  using JobId = uint64_t;

  Scheduler(ThreadSet threads, std::shared_ptr<Executor> executor,
            const char* thread_name = "scheduler")
      : threads_(std::move(threads)), executor_(std::move(executor)), thread_name_(thread_name) {}

  ~Scheduler() { Close(); }

  // `work` must not throw. It runs up to a millisecond late, never early.
  void RunAfter(absl::Duration delay, Work work) { RunAt(After(delay), std::move(work)); }
  JobId RunAt(Deadline time, Work work);
  // Drops the work, unless it has been handed on.
  void Cancel(JobId id);

  // Asks again for its thread, if the system has refused it.
  void RetryThread();

  // Drops the work that is waiting, and any that comes later.
  void Close();

 private:
  struct Job final : DeadlineQueue::Entry {
    JobId id = 0;
    Work work;
  };

  std::unique_ptr<Job> Take(JobId id);
  void StartIfNeeded();
  void Run();

  const ThreadSet threads_;
  const std::shared_ptr<Executor> executor_;
  const char* const thread_name_;

  std::mutex mu_;  // guards the rest
  std::condition_variable sooner_;
  absl::flat_hash_map<JobId, std::unique_ptr<Job>> jobs_;
  DeadlineQueue waiting_;
  JobId last_id_ = 0;
  Deadline asleep_until_ = kNever;  // stays for a job that is cancelled, so most wake nobody
  bool started_ = false;
  bool closed_ = false;
};

}  // namespace tandem
