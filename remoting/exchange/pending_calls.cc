#include "remoting/exchange/pending_calls.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace tandem {

void PendingCalls::Add(PendingCallPtr call) {
  const Deadline expiry =
      call->deadline == kNever
          ? kNever
          : Deadline(std::chrono::ceil<std::chrono::milliseconds>(call->deadline));
  // Most calls have the same timeout as the one before, and so belong in the last slot or after it.
  const bool in_last = !slots_.empty() && slots_.rbegin()->first == expiry;
  call->slot_ = in_last ? std::prev(slots_.end()) : slots_.try_emplace(slots_.end(), expiry);
  call->previous_ = nullptr;
  call->next_ = std::exchange(call->slot_->second, call.get());
  if (call->next_ != nullptr) call->next_->previous_ = call.get();
  const uint64_t id = call->info.id;
  by_id_.emplace(id, std::move(call));
}

PendingCall* PendingCalls::Find(uint64_t id) const {
  const auto entry = by_id_.find(id);
  return entry == by_id_.end() ? nullptr : entry->second.get();
}

PendingCallPtr PendingCalls::Take(PendingCall& call) {
  if (call.next_ != nullptr) call.next_->previous_ = call.previous_;
  (call.previous_ != nullptr ? call.previous_->next_ : call.slot_->second) = call.next_;
  if (call.slot_->second == nullptr) slots_.erase(call.slot_);
  return std::move(by_id_.extract(call.info.id).mapped());
}

PendingCall* PendingCalls::FindExpired(Deadline now) const {
  return NextExpiry() <= now ? slots_.begin()->second : nullptr;
}

std::vector<PendingCall*> PendingCalls::Select(
    absl::FunctionRef<bool(const PendingCall&)> wanted) const {
  std::vector<PendingCall*> selected;
  for (const auto& [id, call] : by_id_) {
    if (wanted(*call)) selected.push_back(call.get());
  }
  std::ranges::sort(selected, {}, [](const PendingCall* call) { return call->info.id; });
  return selected;
}

}  // namespace tandem
