#include "spi/pool/reservoir.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace tandem {
namespace {

constexpr auto kMonitorTick = std::chrono::milliseconds(1);
// The monitor stays up this long after the last wait, so steady load need not keep waking it.
constexpr int kLingerTicks = 20;
// Each this many stuck threads allow one more than the cores to start, so that 200 blocking calls
// have their threads in some 25 ticks while a brief lock convoy adds only a few.
constexpr int kStuckPerExtraThread = 8;

}  // namespace

struct Reservoir::Worker {
  int number = 0;
  Parker parker;
  ThreadProbe probe;
  std::shared_ptr<Borrower> borrower;  // set under mu_, then the worker's own
  bool stuck = false;                  // guarded by mu_
};

Reservoir::Reservoir(ThreadSet threads, std::optional<int> cores)
    : thread_set_(std::move(threads)), cores_(cores) {}

void Reservoir::Join(const PoolSettings& pool) {
  const std::lock_guard lock(mu_);
  core_threads_ += pool.core_threads;
  thread_limit_ =
      cores_ ? std::max({thread_limit_, kSharedThreadLimit, 2 * pool.threads}) : pool.threads;
}

void Reservoir::Leave(const PoolSettings& pool) {
  if (!cores_) return Close();
  const std::lock_guard lock(mu_);
  core_threads_ -= pool.core_threads;
}

std::optional<int> Reservoir::own_threads() {
  const std::lock_guard lock(mu_);
  return cores_ ? std::nullopt : std::optional(threads_);
}

void Reservoir::RetireOne() {
  const std::lock_guard lock(mu_);
  if (parked_.size() < 2) return;
  parked_.front()->parker.Unpark();
  parked_.erase(parked_.begin());
  --threads_;
}

void Reservoir::Close() {
  Lock lock(mu_);
  closed_ = true;
  threads_ -= static_cast<int>(parked_.size());
  const std::vector<WorkerPtr> dismissed = std::exchange(parked_, {});
  monitor_wakeup_.notify_one();
  lock.unlock();
  for (const WorkerPtr& worker : dismissed) worker->parker.Unpark();
}

absl::Status Reservoir::Lend(std::shared_ptr<Borrower> borrower) {
  Lock lock(mu_);
  waiting_.push_back(std::move(borrower));
  return LendToWaiting(lock);
}

absl::Status Reservoir::Retry() {
  Lock lock(mu_);
  return LendToWaiting(lock);
}

bool Reservoir::Watch(std::shared_ptr<Borrower> borrower) {
  const std::lock_guard lock(mu_);
  AlertMonitor();
  if (monitor_ == MonitorState::kAbsent) return false;
  watched_.push_back(std::move(borrower));
  return true;
}

bool Reservoir::MayLend() const {
  return !waiting_.empty() &&
         (!cores_ || std::cmp_less(active_.size(), *cores_ + stuck_ / kStuckPerExtraThread));
}

void Reservoir::Assign(const WorkerPtr& worker) {
  worker->borrower = std::move(waiting_.front());
  waiting_.pop_front();
  contended_.store(!waiting_.empty(), std::memory_order_relaxed);
  if (cores_) active_.push_back(worker);
}

// Returns with the lock released, so that a woken thread does not run straight into it.
absl::Status Reservoir::LendToWaiting(Lock& lock) {
  absl::Status status;
  while (MayLend()) {
    if (!parked_.empty()) {
      const WorkerPtr worker = std::move(parked_.back());
      parked_.pop_back();
      Assign(worker);
      const bool more = !waiting_.empty();
      lock.unlock();
      worker->parker.Unpark();
      if (!more) return status;
      lock.lock();
      continue;
    }
    if (threads_ >= thread_limit_) break;
    auto worker = std::make_shared<Worker>();
    worker->number = threads_started_ + 1;
    status = thread_set_.Start([self = shared_from_this(), worker] { self->Work(worker); });
    if (!status.ok()) break;
    ++threads_;
    ++threads_started_;
    Assign(worker);
    worker->parker.Unpark();
  }
  contended_.store(!waiting_.empty(), std::memory_order_relaxed);
  if (cores_ && !waiting_.empty()) AlertMonitor();
  lock.unlock();
  return status;
}

void Reservoir::Work(const WorkerPtr& worker) {
  worker->probe.Attach();
  worker->parker.Park();
  std::string name;
  absl::Duration alive;
  do {
    const std::shared_ptr<Borrower> borrower = std::move(worker->borrower);
    const std::shared_ptr<const PoolSettings> settings = borrower->settings();
    if (name != settings->thread_name) {
      name = settings->thread_name;
      NameThisThread(name, worker->number);
    }
    alive = settings->alive;
    borrower->Serve(*this, worker->probe);
  } while (AwaitBorrower(worker, alive));
}

// Takes the thread back and gives it its next borrower. False tells it to exit.
bool Reservoir::AwaitBorrower(const WorkerPtr& worker, absl::Duration alive) {
  Lock lock(mu_);
  if (std::exchange(worker->stuck, false)) {
    --stuck_;
  } else {
    std::erase(active_, worker);
  }
  if (MayLend()) {
    Assign(worker);
    return true;
  }
  if (closed_) {
    --threads_;
    return false;
  }
  parked_.push_back(worker);
  lock.unlock();

  while (!worker->parker.Park(After(alive))) {
    lock.lock();
    const auto place = std::ranges::find(parked_, worker);
    if (place == parked_.end()) {
      alive = absl::InfiniteDuration();  // It was picked just now, and the wake-up is on its way.
    } else if (threads_ > core_threads_) {
      parked_.erase(place);
      --threads_;
      return false;
    } else {
      alive = std::max(alive, absl::Minutes(1));
    }
    lock.unlock();
  }
  return worker->borrower != nullptr;
}

void Reservoir::AlertMonitor() {
  if (monitor_ == MonitorState::kWatching) return;
  if (monitor_ == MonitorState::kAsleep) {
    monitor_wakeup_.notify_one();
  } else if (!thread_set_.Start([self = shared_from_this()] { self->Monitor(); }).ok()) {
    return;  // Retry() tries again, and so does the next pool to wait.
  }
  monitor_ = MonitorState::kWatching;
}

void Reservoir::Monitor() {
  NameThisThread("reservoir", 1);
  Lock lock(mu_);
  const auto needed = [&] { return !waiting_.empty() || !watched_.empty(); };
  for (int idle_ticks = 0; !closed_ || needed();) {
    if (idle_ticks >= kLingerTicks && !needed()) {
      monitor_ = MonitorState::kAsleep;
      monitor_wakeup_.wait(lock, [&] { return closed_ || monitor_ == MonitorState::kWatching; });
      monitor_ = MonitorState::kWatching;
      idle_ticks = 0;
    }
    lock.unlock();
    std::this_thread::sleep_for(kMonitorTick);
    lock.lock();
    idle_ticks = needed() ? 0 : idle_ticks + 1;
    ReviewWatched(lock);
    if (waiting_.empty()) continue;
    MarkStuckWorkers(lock);
    LendToWaiting(lock).IgnoreError();
    lock.lock();
  }
  monitor_ = MonitorState::kAbsent;
}

void Reservoir::ReviewWatched(Lock& lock) {
  std::vector<std::shared_ptr<Borrower>> watched = std::exchange(watched_, {});
  lock.unlock();
  for (const auto& borrower : watched) borrower->Review(*this);
  watched.clear();  // The last owner of a pool leaves its reservoir.
  lock.lock();
}

// A thread stays marked until it comes back, which it does soon if its tasks turn short.
void Reservoir::MarkStuckWorkers(Lock& lock) {
  std::vector<WorkerPtr> suspects = active_;
  lock.unlock();
  std::erase_if(suspects, [](const WorkerPtr& worker) { return !worker->probe.IsStuck(); });
  lock.lock();
  for (const WorkerPtr& worker : suspects) {
    if (std::erase(active_, worker) == 0) continue;
    worker->stuck = true;
    ++stuck_;
  }
}

}  // namespace tandem
