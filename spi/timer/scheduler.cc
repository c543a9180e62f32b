#include "spi/timer/scheduler.h"

#include <algorithm>
#include <vector>
#include "spi/pool/task.h"
#include "spi/timer/clock_watch.h"

namespace tandem {
namespace {

constexpr absl::Duration kLongestDelay = absl::Hours(24 * 365 * 10);

}  // namespace

void Scheduler::RunAfter(absl::Duration delay, Work work) {
  const std::lock_guard lock(mu_);
  if (closed_) return;
  auto job = std::make_unique<Job>();
  job->work = std::move(work);
  const Deadline next = waiting_.NextExpiry();
  waiting_.Add(*job.release(), After(std::min(delay, kLongestDelay)));
  if (waiting_.NextExpiry() < next) sooner_.notify_one();
  StartIfNeeded();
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
  std::vector<std::unique_ptr<Job>> dropped;
  while (std::unique_ptr<Job> job = PopJob(kNever)) dropped.push_back(std::move(job));
  lock.unlock();
}

std::unique_ptr<Scheduler::Job> Scheduler::PopJob(Deadline now) {
  return std::unique_ptr<Job>(static_cast<Job*>(waiting_.PopExpired(now)));
}

void Scheduler::Run() {
  NameThisThread("scheduler", 1);
  const ClockWatch clock_watch([this] {
    const std::lock_guard lock(mu_);
    sooner_.notify_one();
  });
  std::unique_lock lock(mu_);
  while (!closed_) {
    if (const std::unique_ptr<Job> job = PopJob(Clock::now())) {
      lock.unlock();
      SubmitOne(*executor_, MakeTask(std::move(job->work)));
      lock.lock();
    } else {
      sooner_.wait_until(lock, Clock::ToSystem(waiting_.NextExpiry()));
    }
  }
}

}  // namespace tandem
