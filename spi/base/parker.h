#pragma once

#include <atomic>
#include <cstdint>

#include "spi/base/busy_poll.h"
#include "spi/base/clock.h"

namespace tandem {

// Lets one thread sleep until another wakes it. Unlike with a condition variable, the sleeper
// wakes holding no lock, and waking a thread that is not asleep costs no system call.
// Threads: one parks, any unparks. An Unpark() that comes first is kept for the next Park().
class Parker {
 public:
  // False if the deadline came first.
  bool Park(Deadline deadline = kNever);
  void Unpark();

 private:
  enum State : uint32_t { kEmpty, kParked, kSignalled };

  std::atomic<uint32_t> state_{kEmpty};
  BusyPoll poll_;
};

}  // namespace tandem
