#include "spi/pool/caller_executor.h"

#include <mutex>
#include <utility>

namespace tandem {
namespace {

constinit thread_local const Executor* this_threads = nullptr;

}  // namespace

std::shared_ptr<CallerExecutor> CallerExecutor::OfThisThread() {
  // The destructor of a static object may make a call after the thread's own objects are gone.
  thread_local bool exiting = false;
  struct Cache {
    ~Cache() {
      exiting = true;
      this_threads = nullptr;
    }
    std::shared_ptr<CallerExecutor> executor = std::make_shared<CallerExecutor>();
  };
  if (exiting) return std::make_shared<CallerExecutor>();
  thread_local Cache cache;
  this_threads = cache.executor.get();
  return cache.executor;
}

bool CallerExecutor::IsThisThreads(const Executor* executor) {
  return executor != nullptr && executor == this_threads;
}

void CallerExecutor::Submit(std::span<Task> tasks) {
  {
    const std::lock_guard lock(mu_);
    for (Task& task : tasks) tasks_.push_back(std::move(task));
  }
  parker_.Unpark();
}

void CallerExecutor::RunUntil(const bool& done) {
  while (!done) {
    if (Task task = Take()) {
      task.Run();
    } else {
      parker_.Park();
    }
  }
}

Task CallerExecutor::Take() {
  const std::lock_guard lock(mu_);
  if (tasks_.empty()) return {};
  Task task = std::move(tasks_.front());
  tasks_.pop_front();
  return task;
}

}  // namespace tandem
