#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "spi/base/parker.h"
#include "spi/base/thread_set.h"
#include "spi/pool/pool_settings.h"
#include "spi/pool/thread_probe.h"

namespace tandem {

// Keeps parked threads and lends them to pools that have work. Threads are started on demand and
// reused last-in first-out, which keeps a few of them warm and lets the rest retire.
//
// A pool's private reservoir lends at once. The one that `cached` pools share lends only as many
// threads as there are cores, plus one for each that is stuck in a task, so a long queue of short
// tasks starts no thread and a slow pool delays no other. A monitor looks for stuck threads every
// millisecond while a pool is waiting or watched, and sleeps otherwise.
//
// Owner: shared by its pools and its threads. Threads: any.
class Reservoir : public std::enable_shared_from_this<Reservoir> {
 public:
  // A pool, as the reservoir sees it.
  class Borrower {
   public:
    virtual std::shared_ptr<const PoolSettings> settings() = 0;
    // Runs tasks on the lent thread, marking each on `probe`, and returns to give it back.
    virtual void Serve(const Reservoir& lender, ThreadProbe& probe) = 0;
    // See Watch().
    virtual void Review(const Reservoir& watcher) = 0;

   protected:
    ~Borrower() = default;
  };

  // A shared reservoir holds at most this many threads, or twice its largest pool's `threads`.
  static constexpr int kSharedThreadLimit = 1024;

  // `cores` makes it a shared one.
  Reservoir(ThreadSet threads, std::optional<int> cores);

  // Bracket the life of each borrower. A private reservoir closes when its pool leaves.
  void Join(const PoolSettings& pool);
  void Leave(const PoolSettings& pool);

  // Has `borrower` served by one more thread, now or when its turn comes. An error means that the
  // system gave no thread: the borrower keeps its place until one comes back or Retry() succeeds.
  absl::Status Lend(std::shared_ptr<Borrower> borrower);
  absl::Status Retry();

  // Has the monitor call Review() once, in about a millisecond. False if there is no monitor.
  bool Watch(std::shared_ptr<Borrower> borrower);

  bool shared() const { return cores_.has_value(); }
  // Whether a pool is waiting for a thread.
  bool contended() const { return contended_.load(std::memory_order_relaxed); }

  // How many threads a private one has. Those of a shared one are no pool's.
  std::optional<int> own_threads();

  // Ends the thread that has been idle longest, unless no other is idle.
  void RetireOne();

  // From now on a thread with nothing to do exits. Lending still works.
  void Close();

 private:
  struct Worker;
  using WorkerPtr = std::shared_ptr<Worker>;  // the monitor may look at one that is exiting
  using Lock = std::unique_lock<std::mutex>;

  bool MayLend() const;
  void Assign(const WorkerPtr& worker);
  absl::Status LendToWaiting(Lock& lock);

  void Work(const WorkerPtr& worker);
  bool AwaitBorrower(const WorkerPtr& worker, absl::Duration alive);

  void AlertMonitor();
  void Monitor();
  void ReviewWatched(Lock& lock);
  void MarkStuckWorkers(Lock& lock);

  const ThreadSet thread_set_;
  const std::optional<int> cores_;
  std::atomic<bool> contended_{false};

  std::mutex mu_;  // guards the rest
  std::deque<std::shared_ptr<Borrower>> waiting_;
  std::vector<std::shared_ptr<Borrower>> watched_;
  std::vector<WorkerPtr> parked_;
  std::vector<WorkerPtr> active_;  // lent and not known to be stuck; kept only when shared
  int stuck_ = 0;
  int threads_ = 0;
  int threads_started_ = 0;
  int core_threads_ = 0;
  int thread_limit_ = 0;
  bool closed_ = false;

  enum class MonitorState : uint8_t { kAbsent, kAsleep, kWatching };
  MonitorState monitor_ = MonitorState::kAbsent;
  std::condition_variable monitor_wakeup_;
};

}  // namespace tandem
