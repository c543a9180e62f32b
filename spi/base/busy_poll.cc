#include "spi/base/busy_poll.h"

#include <sched.h>

#include <algorithm>
#include <utility>

#include "spi/base/cpu.h"

namespace tandem {
namespace {

using std::chrono::microseconds;

// Enough to ride out one stall of the host.
constexpr microseconds kMostCredit(4000);
constexpr microseconds kMostDebt(10'000);

// A wait that follows the last within kFrequent pays off kAllowance of the debt, which therefore
// bounds what trials that fail can cost.
constexpr microseconds kFrequent(250);
constexpr microseconds kAllowance(1);
constexpr microseconds kTrial(300);

}  // namespace

bool BusyPoll::MayPoll() {
  if (credit_ > Clock::duration::zero()) return true;
  const Deadline now = Clock::now();
  if (now - std::exchange(last_wait_, now) < kFrequent) credit_ += kAllowance;
  if (credit_ <= Clock::duration::zero()) return false;
  credit_ = HasCpuToSpare() ? kTrial : -kMostDebt;
  return credit_ > Clock::duration::zero();
}

bool BusyPoll::Until(absl::FunctionRef<bool()> ready) {
  if (!MayPoll()) return false;
  if (ready()) return true;
  const Deadline start = Clock::now();
  Clock::duration spent{0};
  bool found = false;
  while (!found && spent < kLongest) {
    sched_yield();
    spent = Clock::now() - start;
    found = ready();
  }
  credit_ += (found ? kWakeUp : microseconds(0)) - spent;
  if (credit_ <= Clock::duration::zero()) credit_ -= kTrial;
  credit_ = std::clamp<Clock::duration>(credit_, -kMostDebt, kMostCredit);
  return found;
}

}  // namespace tandem
