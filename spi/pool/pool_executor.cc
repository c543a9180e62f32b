#include "spi/pool/pool_executor.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "spi/base/cpu.h"
#include "spi/base/short_mutex.h"
#include "spi/pool/adaptive_size.h"
#include "spi/pool/brief_queue.h"
#include "spi/pool/early_replies.h"
#include "spi/pool/task_queue.h"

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
        settings_(std::make_shared<PoolSettings>(std::move(settings))),
        reservoir_(std::move(reservoir)) {
    reservoir_->Join(*settings_);
    ResetLimit();
  }
  ~Queue() { reservoir_->Leave(*settings_); }

  std::shared_ptr<const PoolSettings> settings() override {
    const Lock lock(mu_);
    return settings_;
  }

  // A pending request for a thread may go unanswered, so a new one is made.
  void AdoptSettings(Queue& unused) {
    Lock lock(mu_);
    settings_.swap(unused.settings_);
    reservoir_.swap(unused.reservoir_);
    ResetLimit();
    tasks_.KeepWaitingRequests();
    call_ = Call::kNone;
    watched_ = short_tasks_ = false;
    ScheduleWaiting(lock);
  }

  PoolFigures Figures() {
    PoolFigures figures;
    Lock lock(mu_);
    figures.busy = workers_;
    figures.most_threads = most_workers_;
    figures.waiting = static_cast<int>(tasks_.size());
    figures.completed = completed_;
    figures.refused = refused_;
    figures.full = workers_ >= limit_ || call_ == Call::kFailed;
    const std::shared_ptr<Reservoir> reservoir = reservoir_;
    lock.unlock();
    figures.threads = reservoir->own_threads().value_or(0);
    return figures;
  }

  void Submit(std::span<Task> tasks) {
    Lock lock(mu_);
    for (Task& task : tasks) tasks_.Push(std::move(task));
    ScheduleWaiting(lock);
  }

  void Serve(const Reservoir& lender, ThreadProbe& probe) override {
    const EarlyReplies::Scope scope(*early_replies_);
    Lock lock(mu_);
    call_ = Call::kNone;
    ++workers_;
    std::optional<AdaptiveSize::Worker> seat;
    if (adaptive_) seat = size_.Join(probe.thread_id());
    Deadline timed = Clock::now();
    int served = 0;
    for (; !tasks_.empty() && workers_ <= limit_ && &lender == reservoir_.get(); ++served) {
      if (served >= kTasksPerTurn && lender.contended()) break;
      if (served > 0 && served % kTasksPerTiming == 0) {
        NotePace(kTasksPerTiming, timed);
        if (short_tasks_ && workers_ > stuck_ + 1) break;
      }
      most_workers_ = std::max(most_workers_, workers_);
      if (seat) size_.BeginTask(*seat);
      Task task = tasks_.Pop();
      RequestThread(lock);
      Run(task, probe);
      lock.lock();
      ++completed_;
    }
    if (served % kTasksPerTiming > 0) NotePace(served % kTasksPerTiming, timed);
    if (seat) size_.Leave(*seat);
    stuck_ = std::min(stuck_, --workers_);
    if (2 * workers_ < limit_) brief_queue_ = {};
    RequestThread(lock);
  }

  void Review(const Reservoir& watcher) override {
    Lock lock(mu_);
    if (adaptive_ && &watcher == reservoir_.get() && size_.WantsLook()) Resize(lock);
    if (&watcher != reservoir_.get()) return;
    watched_ = false;
    // One thread is not enough if more tasks wait than it has finished since the last look.
    const uint64_t finished = completed_ - completed_when_seen_;
    if (tasks_.size() > finished) short_tasks_ = false;
    if (finished == 0) stuck_ = workers_;
    ScheduleWaiting(lock);
  }

 private:
  using Lock = std::unique_lock<ShortMutex>;

  // The call for one more thread, of which at most one is out.
  enum class Call : uint8_t { kNone, kOut, kFailed };

  bool AllInsideCalls() const { return running_.load() >= threads_; }

  void ResetLimit() {
    adaptive_ = settings_->adaptive();
    threads_ = settings_->threads;
    limit_ = adaptive_ ? std::min(std::max(size_.least(), workers_), settings_->threads)
                       : settings_->threads;
  }

  void Resize(Lock& lock) {
    const std::vector<pid_t> latest = size_.LatestWorkers();
    lock.unlock();
    const auto runnable = std::ssize(latest) - std::ranges::count_if(latest, IsAsleep);
    lock.lock();
    if (!adaptive_) return;
    limit_ =
        std::min(settings_->threads, size_.NextLimit({.limit = limit_,
                                                      .workers = workers_,
                                                      .waiting = static_cast<int>(tasks_.size()),
                                                      .runnable = static_cast<int>(runnable)}));
  }

  void NotePace(int tasks, Deadline& since) {
    if (!reservoir_->shared()) return;
    const Deadline now = Clock::now();
    short_tasks_ = now - std::exchange(since, now) < tasks * kShortTask;
  }

  // The slot is taken only here, after the wake-up of the next thread. That wake-up often costs
  // this thread its core, and a chain of such threads would otherwise look like a full pool.
  void Run(Task& task, ThreadProbe& probe) {
    const bool in_call = task.is_request() || task.is_resumption();
    if (in_call && running_.fetch_add(1) + 1 >= threads_) {
      Lock lock(mu_);
      if (AllInsideCalls()) RefuseOverflow(lock, "");
    }
    probe.EnterTask();
    task.Run();
    if (in_call) running_.fetch_sub(1);
    task.Finish();
    probe.LeaveTask();
  }

  // Makes sure that Review() will run, unless the result is false. It unlocks meanwhile.
  bool Watch(Lock& lock) {
    if (std::exchange(watched_, true)) return true;
    completed_when_seen_ = completed_;
    const std::shared_ptr<Reservoir> reservoir = reservoir_;
    lock.unlock();
    const bool watching = reservoir->Watch(shared_from_this());
    lock.lock();
    if (!watching) watched_ = false;
    return watching;
  }

  // Finds a thread for the waiting tasks, or refuses some. This and the next two release the lock.
  void ScheduleWaiting(Lock& lock) {
    AllInsideCalls() ? RefuseOverflow(lock, "") : RequestThread(lock);
  }

  void RequestThread(Lock& lock) {
    if (adaptive_ && !tasks_.empty() && workers_ >= std::min(limit_, size_.least())) {
      if (!Watch(lock)) limit_ = settings_->threads;
    }
    if (call_ == Call::kOut || tasks_.empty() || workers_ >= limit_) return lock.unlock();
    if (short_tasks_ && workers_ > stuck_) {
      if (Watch(lock)) return lock.unlock();
      short_tasks_ = false;
      return RequestThread(lock);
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

  // Refuses the newest requests, which leaves the queue to those that have waited. `shortage` says
  // why the pool is full below its limit, if it is.
  void RefuseOverflow(Lock& lock, std::string_view shortage) {
    if (settings_->queues == PoolSettings::kUnboundedQueue || tasks_.requests() == 0) {
      return lock.unlock();
    }
    const bool brief = !settings_->queues && shortage.empty() && Watch(lock);
    if (settings_->queues == PoolSettings::kUnboundedQueue) return lock.unlock();
    const size_t queue =
        brief ? brief_queue_.Room(Clock::now(), completed_) : settings_->queues.value_or(0);
    const size_t room = std::max(queue, tasks_.kept_requests()) + early_replies_->count();
    if (tasks_.requests() <= room) return lock.unlock();
    // An early reply stops counting after its request has left, which may have happened just now.
    if (shortage.empty() && !AllInsideCalls()) return lock.unlock();
    std::vector<Task> refused = tasks_.TakeRequestsBeyond(room);
    refused_ += refused.size();
    const absl::Status why = absl::ResourceExhaustedError(Cat(
        "Thread pool is EXHAUSTED! Pool ", name_, " (threadpool=", settings_->type, "): ", workers_,
        " of threads=", settings_->threads, " busy, ", tasks_.requests(),
        settings_->queues ? Cat(" of queues=", queue, " waiting, ")
                          : " waiting with no queues= set, ",
        completed_, " completed, ", refused_, " refused. ",
        shortage.empty() ? "Raise threads= to run more calls at once, or queues= to let more wait."
                         : Cat("Raise the process's limits: ", shortage)));
    lock.unlock();
    log_->WarnNoisy(why.message());
    for (Task& task : refused) task.Refuse(why);
  }

  const std::string name_;
  const std::shared_ptr<Logger> log_;

  std::atomic<int> threads_;     // the setting, for reading without the lock
  std::atomic<int> running_{0};  // threads inside a request or a resumption
  const std::shared_ptr<EarlyReplies> early_replies_ = std::make_shared<EarlyReplies>();

  ShortMutex mu_;  // guards the rest
  std::shared_ptr<const PoolSettings> settings_;
  std::shared_ptr<Reservoir> reservoir_;
  TaskQueue tasks_;
  BriefQueue brief_queue_;
  AdaptiveSize size_{UsableCores()};
  bool adaptive_ = false;
  int limit_ = 0;  // of `workers_`; below `threads_` only if adaptive
  int workers_ = 0;
  int stuck_ = 0;  // of those, how many were seen to get nowhere
  int most_workers_ = 0;
  Call call_ = Call::kNone;
  bool short_tasks_ = false;  // whether one thread is enough; never, with a reservoir of its own
  bool watched_ = false;      // whether the reservoir will call Review()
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

void PoolExecutor::AdoptSettings(PoolExecutor& unused) { queue_->AdoptSettings(*unused.queue_); }

PoolFigures PoolExecutor::Figures() const { return queue_->Figures(); }

}  // namespace tandem
