#pragma once

#include <chrono>

#include "absl/functional/function_ref.h"
#include "spi/base/clock.h"

namespace tandem {

// Lets a thread poll briefly before it sleeps, for as long as that pays: a lone call is otherwise
// all sleeping and waking.
//
// Each wake-up that polling saves earns kWakeUp, and the CPU that it takes is charged. A thread in
// debt does not poll. It is lent enough for another trial only after many frequent waits, so sparse
// traffic never polls. Between looks it yields its core, so threads that wait for one another take
// turns without waking. If one keeps the core for long, all that time is charged, which ends the
// polling.
//
// Owner: the thread that waits.
class BusyPoll {
 public:
  // About what a sleep and its wake-up cost the two threads, on a virtual machine.
  static constexpr std::chrono::microseconds kWakeUp{25};

  // Whether `ready` has returned true. If not, the caller should sleep.
  bool Until(absl::FunctionRef<bool()> ready);

 private:
  bool MayPoll();

  Clock::duration credit_ = -std::chrono::microseconds(100);
  Deadline last_wait_;
};

}  // namespace tandem
