#include "spi/pool/inbox.h"

#include <chrono>
#include <utility>
#include <vector>

#include "spi/base/clock.h"
#include "spi/pool/task.h"

namespace tandem {
namespace {

constexpr auto kTurn = std::chrono::milliseconds(1);

thread_local Inbox* current_inbox = nullptr;

}  // namespace

Inbox::Inbox(std::string name, int capacity, std::shared_ptr<Executor> pool,
             std::weak_ptr<void> owner, std::shared_ptr<Logger> log)
    : name_(std::move(name)),
      capacity_(capacity),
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

void Inbox::Submit(std::span<Task> tasks) {
  std::vector<Task> refused;
  bool schedule = false;
  {
    const std::lock_guard lock(mu_);
    for (Task& task : tasks) {
      // As in a pool, `queues` counts those that wait behind the one that runs.
      if (task.is_request() && capacity_ >= 0 && requests_ - early_replies_->count() > capacity_) {
        refused.push_back(std::move(task));
        continue;
      }
      requests_ += task.is_request() ? 1 : 0;
      mail_.push_back(std::move(task));
    }
    schedule = !mail_.empty() && !std::exchange(scheduled_, true);
  }
  if (schedule) Schedule();
  if (refused.empty()) return;
  const absl::Status why = absl::ResourceExhaustedError(
      Cat("Thread pool is EXHAUSTED! The mailbox of ", name_, " runs one call at a time and has ",
          capacity_, " of queues=", capacity_, " waiting. Raise queues= to let more wait."));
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
  }
  scheduled_ = false;
}

}  // namespace tandem
