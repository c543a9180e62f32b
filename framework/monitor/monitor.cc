#include "framework/monitor/monitor.h"

#include <algorithm>
#include <utility>

namespace tandem {
namespace {

// While a pool stays full and no call begins or ends.
constexpr std::chrono::seconds kSlowPeriod{1};

}  // namespace

Monitor::Monitor(Meters& meters, std::function<Gauges()> read, ThreadSet threads,
                 std::shared_ptr<Logger> log)
    : meters_(meters),
      read_(std::move(read)),
      scheduler_(std::make_shared<Scheduler>(std::move(threads), nullptr, "monitor")),
      incidents_(std::move(log)) {}

std::function<void()> Monitor::Waker() {
  return [weak = weak_from_this()] {
    if (const std::shared_ptr<Monitor> self = weak.lock()) self->SampleBy(Clock::now() + kPeriod);
  };
}

void Monitor::SampleBy(Deadline time) {
  const std::lock_guard lock(timer_mu_);
  if (time >= due_) return;
  due_ = time;
  scheduler_->Cancel(job_);
  job_ = scheduler_->RunAt(time, [weak = weak_from_this()] {
    const std::shared_ptr<Monitor> self = weak.lock();
    if (self == nullptr) return;
    {
      const std::lock_guard lock(self->timer_mu_);
      self->due_ = kNever;
    }
    self->TakeSample();
  });
}

std::unique_lock<std::mutex> Monitor::TakeSample() {
  Sample sample;
  sample.gauges = read_();
  std::unique_lock lock(mu_);
  if (closed_) return lock;
  sample.meters = meters_.TakeSample();
  sample.time = Clock::now();
  sample.interval = sample.time - std::exchange(last_sample_, sample.time);
  if (!watching_) sample.interval = std::min<Clock::duration>(sample.interval, kPeriod);

  incidents_.Add(detector_.Examine(sample), sample.time);
  history_.Add(sample);

  // A pool may be busy with other work than calls, whose end would wake nobody.
  const bool busy = std::ranges::any_of(sample.gauges.pools, [&](const PoolFigures& pool) {
    return pool.busy > 0 && sample.meters.holders.empty();
  });
  const bool active = !sample.meters.methods.empty();
  watching_ = active || busy || detector_.wary();
  Deadline next = std::min(incidents_.next_end(), sample.meters.next_due);
  if (watching_) next = std::min(next, sample.time + (active ? kPeriod : kSlowPeriod));
  SampleBy(std::max(next, sample.time + kPeriod));
  return lock;
}

Monitor::Findings Monitor::Report() {
  const std::unique_lock lock = TakeSample();
  return {incidents_.List(), incidents_.totals(), detector_.Outcomes(last_sample_)};
}

Charts Monitor::Draw(std::chrono::seconds length) {
  const std::unique_lock lock = TakeSample();
  return history_.Read(last_sample_, length);
}

void Monitor::Close() {
  const std::unique_lock lock = TakeSample();
  closed_ = true;
  scheduler_->Close();
  incidents_.EndAll();
}

}  // namespace tandem
