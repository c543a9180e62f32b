#include "spi/timer/deadline_queue.h"

#include <chrono>
#include <utility>

namespace tandem {

void DeadlineQueue::Add(Entry& entry, Deadline deadline) {
  entry.Cancel();
  if (deadline == kNever) return;
  const Deadline expiry = std::chrono::ceil<std::chrono::milliseconds>(deadline);
  // Most have the same timeout as the one before.
  if (latest_ == slots_.end() || latest_->first != expiry) {
    latest_ = slots_.try_emplace(slots_.end(), expiry, &entry);
  }
  entry.queue_ = this;
  entry.slot_ = latest_;
  entry.previous_ = &entry;
  entry.next_ = latest_->second;
  entry.previous_ = std::exchange(entry.next_->previous_, &entry);
  entry.previous_->next_ = &entry;
}

void DeadlineQueue::Entry::Cancel() {
  DeadlineQueue* const queue = std::exchange(queue_, nullptr);
  if (queue == nullptr) return;
  if (next_ == this) {
    if (queue->latest_ == slot_) queue->latest_ = queue->slots_.end();
    queue->slots_.erase(slot_);
    return;
  }
  next_->previous_ = previous_;
  previous_->next_ = next_;
  if (slot_->second == this) slot_->second = next_;
}

DeadlineQueue::Entry* DeadlineQueue::PopExpired(Deadline now) {
  if (slots_.empty() || slots_.begin()->first > now) return nullptr;
  Entry* const entry = slots_.begin()->second;
  entry->Cancel();
  return entry;
}

}  // namespace tandem
