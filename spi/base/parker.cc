#include "spi/base/parker.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

namespace tandem {

// The futex is used directly because std::atomic::wait has no deadline, and spins
// whether or not that pays.
bool Parker::Park(Deadline deadline) {
  poll_.Until([this] { return state_.load(std::memory_order_relaxed) == kSignalled; });
  uint32_t state = kEmpty;
  if (state_.compare_exchange_strong(state, kParked, std::memory_order_relaxed)) {
    const timespec until =
        absl::ToTimespec(absl::FromChrono(Clock::ToSystem(deadline).time_since_epoch()));
    while (state_.load(std::memory_order_relaxed) == kParked) {
      if (syscall(SYS_futex, &state_, FUTEX_WAIT_BITSET_PRIVATE, kParked,
                  deadline == kNever ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY) != 0 &&
          errno == ETIMEDOUT) {
        break;
      }
    }
  }
  return state_.exchange(kEmpty, std::memory_order_acquire) == kSignalled;
}

void Parker::Unpark() {
  if (state_.exchange(kSignalled, std::memory_order_release) == kParked) {
    syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
  }
}

}  // namespace tandem
