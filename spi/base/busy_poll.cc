#include "spi/base/busy_poll.h"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "spi/base/cpu.h"

namespace tandem {
namespace {

using std::chrono::microseconds;

// One wait polls for at most kMostCpu of its own, within kLongest on the clock.
constexpr microseconds kMostCpu(50);
constexpr microseconds kLongest(3000);

// What a look costs when another thread runs in between, and how long that one may run before the
// core counts as wanted.
constexpr microseconds kLook(2);
constexpr microseconds kWanted(1000);

// Enough to ride out one stall of the host.
constexpr microseconds kMostCredit(4000);
constexpr microseconds kMostDebt(10'000);

// A wait that follows the last within kFrequent pays off kAllowance of the debt, which therefore
// bounds what trials that fail can cost.
constexpr microseconds kFrequent(2000);
constexpr microseconds kAllowance(1);
constexpr microseconds kTrial(300);

bool IsAllowed() {
  static const bool kAllowed = [] {
    const char* const setting = secure_getenv("TANDEM_POLLING");
    return (setting == nullptr || std::string_view(setting) != "0") && HasCpuToSpare();
  }();
  return kAllowed;
}

}  // namespace

bool BusyPoll::MayPoll() {
  if (credit_ > Clock::duration::zero()) return true;
  const Deadline now = Clock::now();
  if (now - std::exchange(last_wait_, now) < kFrequent) credit_ += kAllowance;
  if (credit_ <= Clock::duration::zero()) return false;
  credit_ = IsAllowed() ? kTrial : -kMostDebt;
  return credit_ > Clock::duration::zero();
}

bool BusyPoll::Until(absl::FunctionRef<bool()> ready) {
  if (!MayPoll()) return false;
  if (ready()) return true;
  const Deadline start = Clock::now();
  Clock::duration spent{0};
  bool found = false;
  for (Deadline now = start; !found && spent < kMostCpu && now - start < kLongest;) {
    if (Clock::stopped()) break;  // by a test, so the time would never be up
    sched_yield();
    const Deadline before = std::exchange(now, Clock::now());
    const Clock::duration away = now - before;
    spent += away < kWanted ? std::min<Clock::duration>(away, kLook) : away;
    found = ready();
  }
  credit_ += (found ? kWakeUp : microseconds(0)) - spent;
  if (credit_ <= Clock::duration::zero()) credit_ -= kTrial;
  credit_ = std::clamp<Clock::duration>(credit_, -kMostDebt, kMostCredit);
  return found;
}

}  // namespace tandem
