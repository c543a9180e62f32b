#include "spi/timer/clock_watch.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <set>
#include <utility>

namespace tandem {
namespace {

struct Watches {
  std::mutex mu;
  std::set<const ClockWatch*> all;  // guarded by mu
};

// Never destroyed, since loops may outlive main(). A forked child has none of their threads.
Watches& TheWatches() {
  static Watches* watches = [] {
    pthread_atfork(nullptr, nullptr, [] { watches = new Watches; });
    return new Watches;
  }();
  return *watches;
}

}  // namespace

void AdvanceClock(absl::Duration by) {
  const std::lock_guard lock(TheWatches().mu);
  if (Clock::stopped()) {
    Clock::stopped_at_ = Clock::now() + absl::ToChronoNanoseconds(by);
  } else {
    Clock::advance_ = Clock::advance_.load() + absl::ToChronoNanoseconds(by);
  }
  for (const ClockWatch* watch : TheWatches().all) watch->wake_();
}

// On a whole millisecond, where timers fire, so that they are then exact.
void StopClock() {
  const std::lock_guard lock(TheWatches().mu);
  Clock::stopped_at_ = std::chrono::ceil<std::chrono::milliseconds>(Clock::now());
}

void RestartClock() {
  const std::lock_guard lock(TheWatches().mu);
  Clock::advance_ =
      std::max(Clock::advance_.load(), Clock::now() - std::chrono::steady_clock::now());
  Clock::stopped_at_ = kNever;
  for (const ClockWatch* watch : TheWatches().all) watch->wake_();
}

Deadline NextTimer() {
  const std::lock_guard lock(TheWatches().mu);
  Deadline next = kNever;
  for (const ClockWatch* watch : TheWatches().all) {
    if (const Deadline due = watch->due_; due > Clock::now()) next = std::min(next, due);
  }
  return next;
}

Deadline ClockWatch::SleepUntil(Deadline due) {
  due_.store(due, std::memory_order_relaxed);
  return Clock::stopped() && due > Clock::now() ? kNever : due;
}

ClockWatch::ClockWatch(std::function<void()> wake) : wake_(std::move(wake)) {
  const std::lock_guard lock(TheWatches().mu);
  TheWatches().all.insert(this);
}

ClockWatch::~ClockWatch() {
  const std::lock_guard lock(TheWatches().mu);
  TheWatches().all.erase(this);
}

}  // namespace tandem
