#include "spi/pool/caller_executor.h"

#include <utility>

namespace tandem {

const std::shared_ptr<CallerExecutor>& CallerExecutor::OfThisThread() {
  thread_local const auto kExecutor = std::make_shared<CallerExecutor>();
  return kExecutor;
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
  tasks_.erase(tasks_.begin());
  return task;
}

}  // namespace tandem
