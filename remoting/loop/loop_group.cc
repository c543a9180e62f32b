#include "remoting/loop/loop_group.h"

namespace tandem {

absl::StatusOr<std::shared_ptr<EventLoop>> LoopGroup::Next() {
  const std::lock_guard lock(mu_);
  if (stopped_) return absl::FailedPreconditionError("the application has shut down");
  if (loops_.size() < size_) {
    absl::StatusOr<std::shared_ptr<EventLoop>> loop =
        EventLoop::Start(threads_, name_, static_cast<int>(loops_.size()) + 1);
    if (loop.ok()) loops_.push_back(*loop);
    if (loop.ok() || loops_.empty()) return loop;
  }
  return loops_[turn_++ % loops_.size()];
}

void LoopGroup::Stop() {
  const std::lock_guard lock(mu_);
  stopped_ = true;
  for (const std::shared_ptr<EventLoop>& loop : loops_) loop->Stop();
}

}  // namespace tandem
