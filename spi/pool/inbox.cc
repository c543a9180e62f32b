#include "spi/pool/inbox.h"

#include <chrono>
#include <utility>
#include <vector>

#include "spi/base/clock.h"
#include "spi/base/status_macros.h"
#include "spi/pool/managed_executor.h"
#include "spi/pool/pool_settings.h"
#include "spi/pool/task.h"

namespace tandem {
namespace {

constexpr auto kTurn = std::chrono::milliseconds(1);

thread_local Inbox* current_inbox = nullptr;

}  // namespace

Inbox::Inbox(std::string name, int capacity, std::shared_ptr<Executor> pool,
             std::weak_ptr<void> owner, std::shared_ptr<Logger> log)
    : name_(std::move(name)),
      configured_capacity_(capacity),
      pool_(std::move(pool)),
      owner_(std::move(owner)),
      log_(std::move(log)) {}

Inbox* Inbox::Current() { return current_inbox; }

std::shared_ptr<Executor> Inbox::Pin() {
  const std::shared_ptr<void> owner = owner_.lock();
  return owner ? std::shared_ptr<Executor>(owner, this) : nullptr;
}

absl::Status Inbox::CheckNotStopping() {
  if (current_inbox == nullptr || current_inbox->exports_.load() > 0 ||
      current_inbox->owner_.expired()) {
    return absl::OkStatus();
  }
  return absl::CancelledError("the provider that made the call is stopping");
}

std::stop_token Inbox::Stopping() {
  if (current_inbox == nullptr) return {};
  const std::lock_guard lock(current_inbox->mu_);
  return current_inbox->stopping_.get_token();
}

// The owner may be exported again before it has stopped.
void Inbox::RemoveExport() {
  if (exports_.fetch_sub(1) > 1) return;
  std::unique_lock lock(mu_);
  const std::stop_source stopping = std::exchange(stopping_, {});
  lock.unlock();
  stopping.request_stop();
}

PoolFigures Inbox::Figures() {
  PoolFigures figures;
  figures.name = name_;
  figures.instance = instance_;
  figures.mailbox = true;
  if (const auto* pool = dynamic_cast<ManagedExecutor*>(pool_.get()))
    figures.carrier = pool->name();
  figures.thread_limit = 1;
  const std::lock_guard lock(mu_);
  figures.queue_limit = live_capacity_.value_or(configured_capacity_);
  figures.settings = {
      {"threadpool", "mailbox"}, {"threads", "1"}, {"queues", Cat(figures.queue_limit)}};
  if (live_capacity_) {
    figures.live["queues"] = Cat(*live_capacity_);
    figures.configured["queues"] = Cat(configured_capacity_);
  }
  figures.full = scheduled_;
  figures.busy = figures.threads = busy_ ? 1 : 0;
  figures.most_threads = busy_ || completed_ > 0 ? 1 : 0;
  figures.waiting = static_cast<int>(mail_.size());
  figures.completed = completed_;
  figures.refused = refused_;
  return figures;
}

absl::Status Inbox::Override(const Url::Parameters& changes) {
  std::optional<int> capacity;
  for (const auto& [key, value] : changes) {
    if (key != "queues") {
      return absl::InvalidArgumentError(Cat(name_, " runs one call at a time, so of its settings ",
                                            "only queues can change, and not ", Quote(key)));
    }
    if (value.empty()) continue;
    TANDEM_ASSIGN_OR_RETURN(const PoolSettings read, PoolSettings::Read(Url().Set(key, value), {}));
    capacity = read.queues;
  }
  const std::lock_guard lock(mu_);
  live_capacity_ = capacity;
  return absl::OkStatus();
}

void Inbox::Submit(std::span<Task> tasks) {
  std::vector<Task> refused;
  bool schedule = false;
  int capacity = 0;
  {
    const std::lock_guard lock(mu_);
    capacity = live_capacity_.value_or(configured_capacity_);
    for (Task& task : tasks) {
      // As in a pool, `queues` counts those that wait behind the one that runs.
      if (task.is_request() && capacity >= 0 && requests_ - early_replies_->count() > capacity) {
        refused.push_back(std::move(task));
        continue;
      }
      requests_ += task.is_request() ? 1 : 0;
      mail_.push_back(std::move(task));
    }
    refused_ += refused.size();
    schedule = !mail_.empty() && !std::exchange(scheduled_, true);
  }
  if (schedule) Schedule();
  if (refused.empty()) return;
  const absl::Status why = absl::ResourceExhaustedError(
      Cat("Thread pool is EXHAUSTED! Pool ", name_, " runs one call at a time and has ", capacity,
          " of queues=", capacity, " waiting. Raise queues= to let more wait."));
  log_->WarnNoisy(why.message());
  for (Task& task : refused) task.Refuse(why);
}

void Inbox::Schedule() {
  SubmitOne(*pool_, MakeTask([self = shared_from_this()] { self->TakeTurn(); }));
}

void Inbox::TakeTurn() {
  const EarlyReplies::Scope scope(*early_replies_);
  const Deadline end = Clock::now() + kTurn;
  std::unique_lock lock(mu_);
  while (!mail_.empty()) {
    if (Clock::now() >= end) {
      lock.unlock();
      return Schedule();
    }
    Task task = std::move(mail_.front());
    mail_.pop_front();
    busy_ = true;
    lock.unlock();
    Inbox* outer = std::exchange(current_inbox, this);
    task.Run();
    current_inbox = outer;
    if (task.is_request()) {
      const std::lock_guard free_slot(mu_);
      --requests_;
    }
    task.Finish();
    lock.lock();
    busy_ = false;
    ++completed_;
  }
  scheduled_ = false;
}

}  // namespace tandem
