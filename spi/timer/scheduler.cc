#include "spi/timer/scheduler.h"

#include "spi/pool/task.h"
#include "spi/timer/clock_watch.h"

namespace tandem {

Scheduler::JobId Scheduler::RunAt(Deadline time, Work work) {
  const std::lock_guard lock(mu_);
  const JobId id = ++last_id_;
  if (closed_) return id;
  Job& job = *(jobs_[id] = std::make_unique<Job>());
  job.id = id;
  job.work = std::move(work);
  waiting_.Add(job, time);
  if (waiting_.NextExpiry() < asleep_until_) sooner_.notify_one();
  StartIfNeeded();
  return id;
}

void Scheduler::Cancel(JobId id) {
  std::unique_lock lock(mu_);
  const std::unique_ptr<Job> dropped = Take(id);
  lock.unlock();
}

void Scheduler::RetryThread() {
  const std::lock_guard lock(mu_);
  StartIfNeeded();
}

void Scheduler::StartIfNeeded() {
  if (started_ || waiting_.NextExpiry() == kNever) return;
  started_ = threads_.Start([self = shared_from_this()] { self->Run(); }).ok();
}

void Scheduler::Close() {
  std::unique_lock lock(mu_);
  closed_ = true;
  sooner_.notify_one();
  const auto dropped = std::exchange(jobs_, {});
  for (const auto& [id, job] : dropped) job->Cancel();
  lock.unlock();
}

std::unique_ptr<Scheduler::Job> Scheduler::Take(JobId id) {
  auto entry = jobs_.extract(id);
  if (entry.empty()) return nullptr;
  entry.mapped()->Cancel();
  return std::move(entry.mapped());
}

void Scheduler::Run() {
  NameThisThread(thread_name_, 1);
  ClockWatch clock_watch([this] {
    const std::lock_guard lock(mu_);
    sooner_.notify_one();
  });
  std::unique_lock lock(mu_);
  while (!closed_) {
    if (const auto* const due = static_cast<Job*>(waiting_.PopExpired(Clock::now()))) {
      Task task = MakeTask(std::move(Take(due->id)->work));
      lock.unlock();
      executor_ != nullptr ? SubmitOne(*executor_, std::move(task)) : Task(std::move(task)).Run();
      lock.lock();
    } else {
      asleep_until_ = waiting_.NextExpiry();
      sooner_.wait_until(lock, Clock::ToSystem(clock_watch.SleepUntil(asleep_until_)));
    }
  }
}

}  // namespace tandem
