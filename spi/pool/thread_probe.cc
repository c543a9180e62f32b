#include "spi/pool/thread_probe.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <string_view>
#include <utility>

#include "spi/base/text.h"

namespace tandem {
namespace {

// A worker that took this many steps between two looks is plainly not blocking.
constexpr uint64_t kManySteps = 32;

}  // namespace

void ThreadProbe::Attach() {
  thread_id_ = gettid();
  pthread_getcpuclockid(pthread_self(), &cpu_clock_);
}

bool ThreadProbe::IsStuck() {
  const uint64_t steps = steps_.load(std::memory_order_acquire);
  const uint64_t taken = steps - std::exchange(seen_steps_, steps);
  if (steps % 2 == 0) return false;
  if (taken > 0) {
    cpu_when_seen_ = CpuTime();
    if (taken >= kManySteps) return false;
  } else if (CpuTime() - cpu_when_seen_ >= absl::Milliseconds(1)) {
    return true;
  }
  return IsAsleep(thread_id_) && steps_.load(std::memory_order_relaxed) == steps;
}

// Only the kernel's word that the thread is runnable counts as awake, so pools still grow when the
// file cannot be read.
bool IsAsleep(pid_t thread) {
  const int fd = open(Cat("/proc/self/task/", thread, "/stat").c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return true;
  std::array<char, 64> buffer;
  const ssize_t size = read(fd, buffer.data(), buffer.size());
  close(fd);
  const std::string_view stat(buffer.data(), size > 0 ? size : 0);  // "<id> (<name>) <state> ..."
  const size_t name_end = stat.rfind(')');
  return name_end == std::string_view::npos || !stat.substr(name_end).starts_with(") R");
}

absl::Duration ThreadProbe::CpuTime() const {
  timespec time{};
  clock_gettime(cpu_clock_, &time);
  return absl::DurationFromTimespec(time);
}

}  // namespace tandem
