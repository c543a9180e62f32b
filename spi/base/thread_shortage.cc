#include "spi/base/thread_shortage.h"

#include <utility>

namespace tandem {
namespace {

// No mutex, which a forked child could find locked.
std::atomic<uint32_t> refusals{0};
std::atomic<uint32_t> wakeups{0};

void WakeAll() {
  ++wakeups;
  wakeups.notify_all();
}

}  // namespace

ThreadShortageWatch::ThreadShortageWatch() : seen_(refusals) {}

void ThreadShortageWatch::Report() {
  ++refusals;
  WakeAll();
}

bool ThreadShortageWatch::Await() {
  while (true) {
    const uint32_t before = wakeups;
    if (cancelled_) return false;
    if (const uint32_t now = refusals; std::exchange(seen_, now) != now) return true;
    wakeups.wait(before);
  }
}

void ThreadShortageWatch::Cancel() {
  cancelled_ = true;
  WakeAll();
}

}  // namespace tandem
