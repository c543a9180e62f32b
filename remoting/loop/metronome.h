#pragma once

#include <memory>

#include "absl/time/time.h"
#include "remoting/loop/event_loop.h"
#include "spi/base/clock.h"

namespace tandem {

class Metronome;

// A base for what needs a repeating timer and exists in thousands. All of one period on one loop
// wait in one line behind one Timer, so each costs a quarter of a timer's memory.
// Threads: the loop's, on which it must stop before it is destroyed.
class Ticking {
 public:
  Ticking() = default;
  Ticking(const Ticking&) = delete;
  Ticking& operator=(const Ticking&) = delete;

 protected:
  ~Ticking() = default;

  void StartTicking(EventLoop& loop, absl::Duration period);
  // Also from inside OnTick().
  void StopTicking();

  virtual void OnTick() = 0;

 private:
  friend class Metronome;

  std::shared_ptr<Metronome> metronome_;
  Ticking* previous_ = nullptr;
  Ticking* next_ = nullptr;
  Deadline due_;
};

}  // namespace tandem
