#include "serial_pool.h"

#include <pthread.h>

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <iostream>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

namespace {

constexpr size_t kMaxWaiting = 1000;

// One thread and its queue. Owner: the application. Threads: any may submit.
class SerialExecutor final : public tandem::Executor {
 public:
  // I/O threads call this, so it never waits for room.
  void Submit(std::span<tandem::Task> tasks) override {
    for (tandem::Task& task : tasks) {
      if (TryQueue(task)) continue;
      task.Refuse(absl::ResourceExhaustedError("the serial pool's queue is full"));
    }
  }

 private:
  bool TryQueue(tandem::Task& task) {
    const std::scoped_lock lock(mu_);
    // Only requests may be turned away; connection events and replies must run.
    if (task.is_request() && waiting_.size() >= kMaxWaiting) return false;
    waiting_.push_back(std::move(task));
    wake_.notify_one();
    return true;
  }

  // Empty once the executor is stopping and nothing waits.
  tandem::Task Next(const std::stop_token& stop) {
    std::unique_lock lock(mu_);
    if (!wake_.wait(lock, stop, [this] { return !waiting_.empty(); })) return {};
    tandem::Task task = std::move(waiting_.front());
    waiting_.pop_front();
    return task;
  }

  void Work(const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "serial");
    while (tandem::Task task = Next(stop)) {
      task.Run();
      task.Finish();
    }
  }

  std::mutex mu_;
  std::condition_variable_any wake_;
  std::deque<tandem::Task> waiting_;  // guarded by mu_
  // Last, so that it is joined before the rest is destroyed.
  std::jthread thread_{[this](const std::stop_token& stop) { Work(stop); }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<tandem::Executor>> SerialPool::CreateExecutor(
    std::string_view name, const tandem::Url& /*url*/) {
  std::cout << "serial pool created for " + std::string(name) + "\n" << std::flush;
  return std::make_unique<SerialExecutor>();
}
