#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "spi/pool/task.h"
#include "tandem/executor.h"

namespace tandem {

// Takes the reply of an awaitable call to the mailbox or the pool in which the call was made. If
// Wait() then blocks that very place for it, the reply is diverted, even from that place's queue.
// Owner: shared by the call and its tasks. Threads: any.
class ReplyRoute final : public Executor, public std::enable_shared_from_this<ReplyRoute> {
 public:
  ReplyRoute(std::shared_ptr<Executor> home, std::shared_ptr<Executor> spare)
      : home_(std::move(home)), spare_(std::move(spare)) {}

  void Submit(std::span<Task> tasks) override {
    const std::shared_ptr<ReplyRoute> self = shared_from_this();  // The call may end meanwhile.
    for (Task& task : tasks) {
      std::unique_lock lock(mu_);
      waiting_.push_back(std::move(task));
      Executor& place = diverted_ ? *spare_ : *home_;
      lock.unlock();
      RunNextIn(place);
    }
  }

  void Divert() {
    std::unique_lock lock(mu_);
    diverted_ = true;
    const size_t queued_at_home = waiting_.size();
    lock.unlock();
    for (size_t i = 0; i < queued_at_home; ++i) RunNextIn(*spare_);
  }

 private:
  void RunNextIn(Executor& place) {
    SubmitOne(place, MakeTask([self = shared_from_this()] { self->TakeNext().Run(); }));
  }

  // Empty if the other place has taken it.
  Task TakeNext() {
    const std::lock_guard lock(mu_);
    if (waiting_.empty()) return {};
    Task next = std::move(waiting_.front());
    waiting_.erase(waiting_.begin());
    return next;
  }

  const std::shared_ptr<Executor> home_;
  const std::shared_ptr<Executor> spare_;

  std::mutex mu_;  // guards the rest
  absl::InlinedVector<Task, 1> waiting_;
  bool diverted_ = false;
};

}  // namespace tandem
