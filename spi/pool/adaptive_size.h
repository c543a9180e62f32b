#pragma once

#include <sys/types.h>

#include <list>
#include <vector>

namespace tandem {

// Sizes an adaptive pool so that three or four threads for each core are runnable, however many
// more are blocked. Fewer would lose their cores to the I/O threads, which then handle one call at
// a time. It judges by the threads that began their tasks last: any that computes is likely among
// those, so a look costs the same in a pool of any size. Owner: the pool's queue, whose lock guards
// it. It reads no clock and makes no system call.
class AdaptiveSize {
 public:
  using Worker = std::list<pid_t>::iterator;

  struct Load {
    int limit = 0;
    int workers = 0;
    int waiting = 0;
    int runnable = 0;  // of LatestWorkers()
  };

  explicit AdaptiveSize(int cores) : cores_(cores) {}

  int least() const { return cores_; }

  Worker Join(pid_t thread) { return workers_.insert(workers_.begin(), thread); }
  void BeginTask(Worker worker) { workers_.splice(workers_.begin(), workers_, worker); }
  void Leave(Worker worker) { workers_.erase(worker); }

  // Ask about once a millisecond while the pool has more work than least() threads, and go on to
  // the other two if it is true. Looks are rarer while the size is right.
  bool WantsLook();
  std::vector<pid_t> LatestWorkers() const;
  int NextLimit(const Load& load);

 private:
  const int cores_;
  std::list<pid_t> workers_;  // the one that began a task last comes first
  int looks_to_skip_ = 0;
  bool was_oversubscribed_ = false;
};

}  // namespace tandem
