#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <random>

#include "spi/base/clock.h"

namespace tandem::zookeeper {

// What a session's thread sleeps on. Its mutex also guards whatever other threads hand to it.
// Owner: shared with lookups and calls, which may outlive the session. Threads: any.
struct Wakeup {
  template <class Change>
  void Raise(Change change) {
    const std::lock_guard lock(mu);
    change();
    raised = true;
    changed.notify_all();
  }

  std::mutex mu;
  std::condition_variable changed;
  bool raised = false;   // guarded by mu
  bool closing = false;  // guarded by mu
};

// When to try again: after 0.1 s, doubling to 10 s, less up to half so that a fleet spreads out.
class Backoff {
 public:
  void Fail() {
    const std::chrono::milliseconds most(std::min(100 << std::min(failures_++, 7), 10'000));
    const Deadline now = Clock::now();
    std::minstd_rand random(now.time_since_epoch().count());
    at_ = now + most - most * std::uniform_int_distribution(0, 50)(random) / 100;
  }
  void Reset() { *this = {}; }
  void Hurry() { at_ = {}; }

  bool due() const { return at_ <= Clock::now(); }
  Deadline at() const { return at_; }
  int failures() const { return failures_; }

 private:
  Deadline at_;
  int failures_ = 0;
};

}  // namespace tandem::zookeeper
