#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <ctime>

#include "absl/time/time.h"

namespace tandem {

// Whether a thread of this process is blocked, rather than running or waiting for a core.
bool IsAsleep(pid_t thread);

// Tells from outside whether a worker is stuck in a task. A thread that is merely waiting for a
// core is not: another thread would only wait beside it.
// Threads: the worker calls Attach() and marks its tasks; one observer calls IsStuck().
class ThreadProbe {
 public:
  void Attach();

  pid_t thread_id() const { return thread_id_; }

  void EnterTask() { Step(); }
  void LeaveTask() { Step(); }

  // True if the worker is asleep in a task, or has computed in the same one for a millisecond.
  // Meant to be asked about once a millisecond.
  bool IsStuck();

 private:
  void Step() {
    steps_.store(steps_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }
  absl::Duration CpuTime() const;

  std::atomic<uint64_t> steps_{0};  // odd inside a task
  pid_t thread_id_ = 0;
  clockid_t cpu_clock_ = 0;

  // The observer's.
  uint64_t seen_steps_ = 0;
  absl::Duration cpu_when_seen_;
};

}  // namespace tandem
