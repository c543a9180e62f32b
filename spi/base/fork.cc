#include "spi/base/fork.h"

#include <pthread.h>

#include <atomic>

namespace tandem {
namespace {

std::atomic<uint32_t> forks_above{0};

uint32_t WatchForks() {
  [[maybe_unused]] static const int kWatching =
      pthread_atfork(nullptr, nullptr, [] { forks_above.fetch_add(1, std::memory_order_relaxed); });
  return forks_above.load(std::memory_order_relaxed);
}

}  // namespace

ProcessMark::ProcessMark() : forks_(WatchForks()) {}

bool ProcessMark::inherited() const {
  return forks_ != forks_above.load(std::memory_order_relaxed);
}

absl::Status InheritedAcrossFork() {
  return absl::FailedPreconditionError(
      "this object was made before fork(), and its threads stayed in the parent; make a new "
      "tandem::Application in the child");
}

}  // namespace tandem
