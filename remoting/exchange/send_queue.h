#pragma once

#include <cstdint>
#include <map>

#include "remoting/exchange/pending_calls.h"

namespace tandem {

// The calls of a link that wait to be sent. They keep their order, except that those which do not
// need the consumer's pool may pass those which wait for it: the pool may be waiting for them.
// It owns no call. Not thread-safe.
class SendQueue {
 public:
  bool empty() const { return pooled_.empty() && others_.empty(); }

  void Add(PendingCall& call) { QueueOf(call).emplace(call.info.id, &call); }
  bool Remove(const PendingCall& call) { return QueueOf(call).erase(call.info.id) > 0; }
  bool Contains(uint64_t id) const { return pooled_.contains(id) || others_.contains(id); }

  // Null if none may go.
  PendingCall* Next(bool pool_has_room) const {
    PendingCall* const other = others_.empty() ? nullptr : others_.begin()->second;
    if (!pool_has_room || pooled_.empty()) return other;
    PendingCall* const pooled = pooled_.begin()->second;
    return other != nullptr && other->info.id < pooled->info.id ? other : pooled;
  }

 private:
  using Queue = std::map<uint64_t, PendingCall*>;

  Queue& QueueOf(const PendingCall& call) { return call.pooled ? pooled_ : others_; }

  Queue pooled_;
  Queue others_;
};

}  // namespace tandem
