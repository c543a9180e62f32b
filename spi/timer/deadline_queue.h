#pragma once

#include <map>

#include "spi/base/clock.h"

namespace tandem {

// Whatever waits for a time: calls, timers and scheduled work. Entries that expire in the same
// millisecond are chained in one slot, so adding and cancelling cost the same however many wait.
// It owns no entry and reads no clock. Threads: one at a time.
class DeadlineQueue {
 public:
  // A base for what waits. It must have left its queue when either is destroyed.
  class Entry {
   public:
    Entry() = default;
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

    // Leaves its queue, if it is in one.
    void Cancel();

   protected:
    ~Entry() = default;

   private:
    friend class DeadlineQueue;

    DeadlineQueue* queue_ = nullptr;
    std::map<Deadline, Entry*>::iterator slot_;
    Entry* previous_ = nullptr;  // in a ring, whose oldest entry the slot names
    Entry* next_ = nullptr;
  };

  // Replaces the entry's earlier deadline. With kNever it only leaves.
  void Add(Entry& entry, Deadline deadline);

  // Removes an entry whose deadline is no later than `now`. Null if there is none.
  Entry* PopExpired(Deadline now);

  // When PopExpired() will next find one.
  Deadline NextExpiry() const { return slots_.empty() ? kNever : slots_.begin()->first; }

 private:
  std::map<Deadline, Entry*> slots_;
  std::map<Deadline, Entry*>::iterator latest_ = slots_.end();  // where the last one was added
};

}  // namespace tandem
