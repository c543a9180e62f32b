#include "test/support/descriptor_limit.h"

#include <atomic>
#include <cerrno>
#include <stdexcept>

namespace {

std::atomic<bool> limit_is_hard{false};

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" int setrlimit(__rlimit_resource_t resource, const rlimit* limit) noexcept {
  if (!limit_is_hard) return prlimit(0, static_cast<__rlimit_resource>(resource), limit, nullptr);
  errno = EPERM;
  return -1;
}

namespace tandem::test {

DescriptorLimit::DescriptorLimit(rlim_t descriptors, bool hard) {
  getrlimit(RLIMIT_NOFILE, &usual_);
  const rlimit few{.rlim_cur = descriptors, .rlim_max = usual_.rlim_max};
  if (setrlimit(RLIMIT_NOFILE, &few) != 0) throw std::runtime_error("cannot lower `ulimit -n`");
  limit_is_hard = hard;
}

DescriptorLimit::~DescriptorLimit() {
  limit_is_hard = false;
  setrlimit(RLIMIT_NOFILE, &usual_);
}

}  // namespace tandem::test
