#include "remoting/exchange/pending_calls.h"

#include <algorithm>
#include <utility>

namespace tandem {

PendingCalls::~PendingCalls() {
  for (PendingCall* call : Select([](const PendingCall&) { return true; })) Take(*call);
}

PendingCall*& PendingCalls::LinkTo(uint64_t id) {
  PendingCall** link = &buckets_[id & (buckets_.size() - 1)];
  while (*link != nullptr && (*link)->info.id != id) link = &(*link)->next_in_bucket_;
  return *link;
}

void PendingCalls::Add(PendingCallPtr call) {
  if (size_ == buckets_.size()) {
    for (PendingCall* moved : std::exchange(buckets_, std::vector<PendingCall*>(2 * size_))) {
      while (moved != nullptr) {
        LinkTo(moved->info.id) = moved;
        moved = std::exchange(moved->next_in_bucket_, nullptr);
      }
    }
  }
  deadlines_.Add(*call, call->deadline);
  ++size_;
  PendingCall*& link = LinkTo(call->info.id);
  link = call.release();
}

PendingCall* PendingCalls::Find(uint64_t id) { return LinkTo(id); }

PendingCallPtr PendingCalls::Take(PendingCall& call) {
  call.Cancel();
  --size_;
  LinkTo(call.info.id) = call.next_in_bucket_;
  return PendingCallPtr(&call);
}

std::vector<PendingCall*> PendingCalls::Select(
    absl::FunctionRef<bool(const PendingCall&)> wanted) const {
  std::vector<PendingCall*> selected;
  for (PendingCall* call : buckets_) {
    for (; call != nullptr; call = call->next_in_bucket_) {
      if (wanted(*call)) selected.push_back(call);
    }
  }
  std::ranges::sort(selected, {}, [](const PendingCall* call) { return call->info.id; });
  return selected;
}

}  // namespace tandem
