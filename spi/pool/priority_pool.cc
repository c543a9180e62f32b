#include "spi/pool/priority_pool.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace tandem {
namespace {

using Time = Task::Clock::time_point;

struct Settings {
  std::string name;
  std::string thread_name;
  std::string attachment;
  int threads = 0;
  int queues = 1000;
  int wait_ms = 1000;
};

std::optional<int> ToInt(std::optional<std::string_view> text) {
  int number = 0;
  if (!text || !absl::SimpleAtoi(std::string(*text), &number)) return std::nullopt;
  return number;
}

// Workers start as they are needed. One more thread refuses the requests that have waited too long,
// since every worker may be blocked.
class PriorityExecutor final : public Executor {
 public:
  explicit PriorityExecutor(Settings settings) : settings_(std::move(settings)) {}

  ~PriorityExecutor() override {
    Lock lock(mu_);
    closing_ = true;
    lock.unlock();
    has_work_.notify_all();
    expires_sooner_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  void Submit(std::span<Task> tasks) override {
    for (Task& task : tasks) Add(std::move(task));
  }

  std::optional<ExecutorStats> Stats() const noexcept override {
    const Lock lock(mu_);
    return ExecutorStats{.threads = workers_,
                         .max_threads = settings_.threads,
                         .waiting = static_cast<int>(queue_.size()),
                         .max_waiting = settings_.queues};
  }

 private:
  using Lock = std::unique_lock<std::mutex>;
  // The priority negated, and then the order of arrival.
  using Rank = std::pair<int64_t, uint64_t>;

  // Work that may not be refused comes before all requests.
  static constexpr int64_t kFirst = std::numeric_limits<int64_t>::min();

  struct Entry {
    Task task;
    Time expiry = Time::max();
  };

  // A request waits for at most half of its time, which leaves its caller the rest to go elsewhere.
  void Add(Task task) {
    Rank rank(kFirst, 0);
    Time expiry = Time::max();
    if (task.is_request()) {
      rank.first = -int64_t{ToInt(task.attachments().Get(settings_.attachment)).value_or(0)};
      const Time now = Task::Clock::now();
      expiry = now + std::min<Task::Clock::duration>((task.deadline() - now) / 2,
                                                     std::chrono::milliseconds(settings_.wait_ms));
    }

    Lock lock(mu_);
    rank.second = ++arrivals_;
    queue_.emplace(rank, Entry{std::move(task), expiry});
    if (expiry != Time::max()) expiries_.emplace(expiry, rank);
    if (busy_ + std::ssize(queue_) <= workers_ || StartWorker()) return has_work_.notify_one();
    if (!expiries_.empty() && expiries_.begin()->first < next_expiry_) expires_sooner_.notify_one();
    const int64_t waiting = std::ssize(expiries_) - (workers_ - busy_);
    if (workers_ > 0 && (settings_.queues < 0 || waiting <= settings_.queues)) return;
    Shed(queue_.rbegin()->first, "the queue is full of calls that are no less important", lock);
  }

  bool StartWorker() {
    if (workers_ >= settings_.threads) return false;
    try {
      if (threads_.empty()) threads_.emplace_back([this] { ShedExpired(); });
      threads_.emplace_back([this, number = workers_ + 1] { Work(number); });
    } catch (const std::system_error&) {
      return false;
    }
    ++workers_;
    return true;
  }

  Task Take(Rank rank) {
    Entry entry = std::move(queue_.extract(rank).mapped());
    expiries_.erase({entry.expiry, rank});
    return std::move(entry.task);
  }

  void Shed(Rank rank, const char* cause, Lock& lock) {
    Task task = Take(rank);
    lock.unlock();
    task.Refuse(absl::ResourceExhaustedError(absl::StrCat(
        "Thread pool is EXHAUSTED! Pool ", settings_.name, " (threadpool=priority) shed a call of ",
        "priority ", rank.first == kFirst ? 0 : -rank.first, ": ", cause)));
    lock.lock();
  }

  void NameThread(const std::string& suffix) const {
    constexpr size_t kLongestName = 15;
    const std::string name = settings_.thread_name.substr(0, kLongestName - suffix.size()) + suffix;
    pthread_setname_np(pthread_self(), name.c_str());
  }

  void Work(int number) {
    NameThread(absl::StrCat("-", number));
    Lock lock(mu_);
    while (true) {
      has_work_.wait(lock, [&] { return closing_ || !queue_.empty(); });
      if (queue_.empty()) return;
      Task task = Take(queue_.begin()->first);
      ++busy_;
      lock.unlock();
      task.Run();
      lock.lock();
      --busy_;
      lock.unlock();
      task.Finish();
      lock.lock();
    }
  }

  void ShedExpired() {
    NameThread("-shed");
    Lock lock(mu_);
    while (!closing_) {
      next_expiry_ = expiries_.empty() ? Time::max() : expiries_.begin()->first;
      if (next_expiry_ <= Task::Clock::now()) {
        Shed(expiries_.begin()->second, "it found no thread in time", lock);
      } else {
        expires_sooner_.wait_until(lock, next_expiry_);
      }
    }
  }

  const Settings settings_;

  mutable std::mutex mu_;  // guards the rest
  std::condition_variable has_work_;
  std::condition_variable expires_sooner_;
  std::map<Rank, Entry> queue_;
  std::set<std::pair<Time, Rank>> expiries_;  // of the requests in `queue_`
  Time next_expiry_ = Time::max();            // until when ShedExpired() sleeps
  std::vector<std::thread> threads_;
  uint64_t arrivals_ = 0;
  int workers_ = 0;
  int busy_ = 0;
  bool closing_ = false;
};

class PriorityPool final : public ThreadPool {
 public:
  absl::StatusOr<std::unique_ptr<Executor>> CreateExecutor(std::string_view name,
                                                           const Url& url) override {
    Settings settings{
        .name = std::string(name),
        .thread_name = std::string(url.Get("threadname").value_or("priority")),
        .attachment = std::string(url.Get("priority.attachment").value_or("priority")),
        .threads = ToInt(url.Get("threads")).value_or(1)};
    if (!url.Get("queues.unset"))
      settings.queues = ToInt(url.Get("queues")).value_or(settings.queues);
    if (const std::optional<std::string_view> wait = url.Get("priority.wait")) {
      settings.wait_ms = ToInt(wait).value_or(0);
      if (settings.wait_ms <= 0) {
        return absl::InvalidArgumentError(
            "priority.wait= must be a number of milliseconds above 0");
      }
    }
    return std::make_unique<PriorityExecutor>(std::move(settings));
  }
};

}  // namespace

std::shared_ptr<ThreadPool> MakePriorityPool() { return std::make_shared<PriorityPool>(); }

}  // namespace tandem
