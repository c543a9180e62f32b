#include "spi/timer/clock_watch.h"

#include <pthread.h>

#include <mutex>
#include <set>
#include <utility>

#include "spi/base/clock.h"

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
  Clock::advance_ = Clock::advance_.load() + absl::ToChronoNanoseconds(by);
  for (const ClockWatch* watch : TheWatches().all) watch->wake_();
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
