#include "framework/cluster/scheduler.h"

#include "spi/pool/task.h"

namespace tandem {

void Scheduler::RunAfter(absl::Duration delay, Work work) {
  const std::lock_guard lock(mu_);
  if (closed_) return;
  const auto added = waiting_.emplace(After(delay), std::move(work));
  if (added == waiting_.begin()) sooner_.notify_one();
  StartIfNeeded();
}

void Scheduler::RetryThread() {
  const std::lock_guard lock(mu_);
  StartIfNeeded();
}

void Scheduler::StartIfNeeded() {
  if (started_ || waiting_.empty()) return;
  started_ = threads_.Start([self = shared_from_this()] { self->Run(); }).ok();
}

void Scheduler::Close() {
  std::unique_lock lock(mu_);
  closed_ = true;
  sooner_.notify_one();
  const auto dropped = std::exchange(waiting_, {});
  lock.unlock();
}

void Scheduler::Run() {
  NameThisThread("cluster", 1);
  std::unique_lock lock(mu_);
  while (!closed_) {
    if (waiting_.empty()) {
      sooner_.wait(lock);
    } else if (const Deadline due = waiting_.begin()->first; Clock::now() < due) {
      sooner_.wait_until(lock, due);
    } else {
      auto next = waiting_.extract(waiting_.begin());
      lock.unlock();
      SubmitOne(*executor_, MakeTask(std::move(next.mapped())));
      lock.lock();
    }
  }
}

}  // namespace tandem
