#include "spi/pool/pool_executor.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <mutex>
#include <utility>
#include <vector>

#include "spi/base/short_mutex.h"
#include "spi/pool/early_replies.h"

namespace tandem {
namespace {

// After this many tasks a borrowed thread goes back if another pool is waiting for one.
constexpr int kTasksPerTurn = 16;
// Tasks that take less than this on average run faster on one core than on two, which would spend
// more on passing the same cache lines back and forth.
constexpr std::chrono::microseconds kShortTask(8);
constexpr int kTasksPerTiming = 64;

}  // namespace

class PoolExecutor::Queue final : public Reservoir::Borrower,
                                  public std::enable_shared_from_this<Queue> {
 public:
  Queue(std::string name, PoolSettings settings, std::shared_ptr<Reservoir> reservoir,
        std::shared_ptr<Logger> log)
      : name_(std::move(name)),
        log_(std::move(log)),
        limit_(settings.threads),
        settings_(std::make_shared<PoolSettings>(std::move(settings))),
        reservoir_(std::move(reservoir)) {
    reservoir_->Join(*settings_);
  }
  ~Queue() { reservoir_->Leave(*settings_); }

  std::shared_ptr<const PoolSettings> settings() override {
    const Lock lock(mu_);
    return settings_;
  }

  // A call for a thread that is out may go unanswered, so a new one is made.
  void Become(Queue& unused) {
    Lock lock(mu_);
    settings_.swap(unused.settings_);
    reservoir_.swap(unused.reservoir_);
    limit_.store(settings_->threads);
    promised_ = requests_.size();
    call_ = Call::kNone;
    watched_ = short_tasks_ = false;
    CallForThread(lock);
  }

  PoolFigures Figures() {
    PoolFigures figures;
    Lock lock(mu_);
    figures.busy = workers_;
    figures.most_threads = most_workers_;
    figures.waiting = static_cast<int>(requests_.size() + events_.size());
    figures.completed = completed_;
    figures.refused = refused_;
    const std::shared_ptr<Reservoir> reservoir = reservoir_;
    lock.unlock();
    figures.threads = reservoir->own_threads().value_or(0);
    return figures;
  }

  void Submit(std::span<Task> tasks) {
    Lock lock(mu_);
    for (Task& task : tasks) (task.is_request() ? requests_ : events_).push_back(std::move(task));
    if (AllInsideRequests()) return RefuseOverflow(lock, "");
    CallForThread(lock);
  }

  void Serve(const Reservoir& lender, ThreadProbe& probe) override {
    const EarlyReplies::Scope scope(*early_replies_);
    Lock lock(mu_);
    call_ = Call::kNone;
    ++workers_;
    Deadline timed = Clock::now();
    int served = 0;
    for (; HasWork() && workers_ <= limit_ && &lender == reservoir_.get(); ++served) {
      if (served >= kTasksPerTurn && lender.contended()) break;
      if (served > 0 && served % kTasksPerTiming == 0) {
        NotePace(kTasksPerTiming, timed);
        if (short_tasks_ && workers_ > stuck_ + 1) break;
      }
      most_workers_ = std::max(most_workers_, workers_);
      if (events_.empty() && promised_ > 0) --promised_;
      std::deque<Task>& queue = events_.empty() ? requests_ : events_;
      Task task = std::move(queue.front());
      queue.pop_front();
      CallForThread(lock);
      Run(task, probe);
      lock.lock();
      ++completed_;
    }
    if (served % kTasksPerTiming > 0) NotePace(served % kTasksPerTiming, timed);
    stuck_ = std::min(stuck_, --workers_);
    CallForThread(lock);
  }

  // It is behind if more tasks wait than it has finished since the last look.
  bool KeepsUp(const Reservoir& watcher) override {
    Lock lock(mu_);
    if (&watcher != reservoir_.get()) return false;
    const uint64_t finished = completed_ - std::exchange(completed_when_seen_, completed_);
    if (requests_.size() + events_.size() > finished) short_tasks_ = false;
    if (short_tasks_ && finished > 0) return true;
    if (finished == 0) stuck_ = workers_;
    watched_ = false;
    CallForThread(lock);
    return false;
  }

 private:
  using Lock = std::unique_lock<ShortMutex>;

  // The call for one more thread, of which at most one is out.
  enum class Call : uint8_t { kNone, kOut, kFailed };

  bool HasWork() const { return !events_.empty() || !requests_.empty(); }
  bool AllInsideRequests() const { return running_.load() >= limit_; }

  void NotePace(int tasks, Deadline& since) {
    if (!reservoir_->shared()) return;
    const Deadline now = Clock::now();
    short_tasks_ = now - std::exchange(since, now) < tasks * kShortTask;
  }

  // The slot is taken only here, after the wake-up of the next thread. That wake-up often costs
  // this thread its core, and a chain of such threads would otherwise look like a full pool.
  void Run(Task& task, ThreadProbe& probe) {
    const bool is_request = task.is_request();
    if (is_request && running_.fetch_add(1) + 1 >= limit_) {
      Lock lock(mu_);
      if (AllInsideRequests()) RefuseOverflow(lock, "");
    }
    probe.EnterTask();
    task.Run();
    if (is_request) running_.fetch_sub(1);
    task.Finish();
    probe.LeaveTask();
  }

  // Releases the lock.
  void CallForThread(Lock& lock) {
    if (call_ == Call::kOut || !HasWork() || workers_ >= limit_) return lock.unlock();
    if (short_tasks_ && workers_ > stuck_) {
      if (std::exchange(watched_, true)) return lock.unlock();
      completed_when_seen_ = completed_;
      const std::shared_ptr<Reservoir> reservoir = reservoir_;
      lock.unlock();
      if (reservoir->Watch(shared_from_this())) return;
      lock.lock();
      watched_ = short_tasks_ = false;
      return CallForThread(lock);
    }
    const bool retry = std::exchange(call_, Call::kOut) == Call::kFailed;
    const uint64_t number = ++calls_;
    const std::shared_ptr<Reservoir> reservoir = reservoir_;
    lock.unlock();
    const absl::Status lent = retry ? reservoir->Retry() : reservoir->Lend(shared_from_this());
    if (lent.ok()) return;
    log_->WarnNoisy("pool ", name_, " could not grow: ", lent.message());
    lock.lock();
    if (call_ != Call::kOut || calls_ != number) return lock.unlock();
    call_ = Call::kFailed;
    RefuseOverflow(lock, StdView(lent.message()));
  }

  // Refuses the newest requests, which leaves the queue to those that have waited. Releases the
  // lock. `shortage` says why the pool is full below its limit, if it is.
  void RefuseOverflow(Lock& lock, std::string_view shortage) {
    if (settings_->queues == PoolSettings::kUnboundedQueue) return lock.unlock();
    const size_t room = std::max<size_t>(settings_->queues, promised_) + early_replies_->count();
    if (requests_.size() <= room) return lock.unlock();
    // An early reply stops counting after its request has left, which may have happened just now.
    if (shortage.empty() && !AllInsideRequests()) return lock.unlock();
    const auto first = requests_.begin() + room;
    std::vector<Task> refused(std::make_move_iterator(first),
                              std::make_move_iterator(requests_.end()));
    requests_.erase(first, requests_.end());
    refused_ += refused.size();
    const absl::Status why = absl::ResourceExhaustedError(Cat(
        "Thread pool is EXHAUSTED! Pool ", name_, " (threadpool=", settings_->type, "): ", workers_,
        " of threads=", settings_->threads, " busy, ", requests_.size(), " of queues=",
        settings_->queues, " waiting, ", completed_, " completed, ", refused_, " refused. ",
        shortage.empty() ? "Raise threads= to run more calls at once, or queues= to let more wait."
                         : Cat("Raise the process's limits: ", shortage)));
    lock.unlock();
    log_->WarnNoisy(why.message());
    for (Task& task : refused) task.Refuse(why);
  }

  const std::string name_;
  const std::shared_ptr<Logger> log_;

  std::atomic<int> limit_;       // `threads`, for reading without the lock
  std::atomic<int> running_{0};  // threads inside a request
  const std::shared_ptr<EarlyReplies> early_replies_ = std::make_shared<EarlyReplies>();

  ShortMutex mu_;  // guards the rest
  std::shared_ptr<const PoolSettings> settings_;
  std::shared_ptr<Reservoir> reservoir_;
  std::deque<Task> requests_;
  std::deque<Task> events_;
  size_t promised_ = 0;  // the first requests, which were waiting when the settings changed
  int workers_ = 0;
  int stuck_ = 0;  // of those, how many were seen to get nowhere
  int most_workers_ = 0;
  Call call_ = Call::kNone;
  bool short_tasks_ = false;  // whether one thread is enough; never, with a reservoir of its own
  bool watched_ = false;      // whether the reservoir will ask KeepsUp()
  uint64_t completed_when_seen_ = 0;
  uint64_t calls_ = 0;
  uint64_t completed_ = 0;
  uint64_t refused_ = 0;
};

PoolExecutor::PoolExecutor(std::string name, PoolSettings settings,
                           std::shared_ptr<Reservoir> reservoir, std::shared_ptr<Logger> log)
    : queue_(std::make_shared<Queue>(std::move(name), std::move(settings), std::move(reservoir),
                                     std::move(log))) {}

void PoolExecutor::Submit(std::span<Task> tasks) { queue_->Submit(tasks); }

void PoolExecutor::Become(PoolExecutor& unused) { queue_->Become(*unused.queue_); }

PoolFigures PoolExecutor::Figures() const { return queue_->Figures(); }

}  // namespace tandem
