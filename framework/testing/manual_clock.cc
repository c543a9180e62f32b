#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>

#include "spi/base/text.h"
#include "spi/timer/clock_watch.h"
#include "tandem/testing.h"

namespace tandem::testing {
namespace {

// Longer than the tick at which the reservoir lends more threads.
constexpr std::chrono::milliseconds kQuietTime(3);
constexpr std::chrono::seconds kPatience(10);

// The other threads of the process, each with how often it has run. Null if one is running now. The
// reservoir's monitor ticks for as long as a pool is full, so only its present state counts.
std::optional<std::string> IdleThreads() {
  std::string all;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    if (thread.path().filename() == Cat(gettid())) continue;
    std::ifstream status(thread.path() / "status");
    bool ticks = false;
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("State:\tR") || line.starts_with("State:\tD")) return std::nullopt;
      ticks = ticks || line.starts_with("Name:\treservoir-");
      if (!ticks && (line.starts_with("Pid:") || line.starts_with("voluntary_ctxt"))) all += line;
    }
  }
  return all;
}

// Counting tasks would not do: a handler may be waiting for a user's thread, or blocked for good.
void AwaitIdle() {
  const auto give_up = std::chrono::steady_clock::now() + kPatience;
  for (std::optional<std::string> before = IdleThreads();;) {
    std::this_thread::sleep_for(kQuietTime);
    std::optional<std::string> after = IdleThreads();
    if (after && after == before) return;
    if (std::chrono::steady_clock::now() >= give_up) {
      throw std::runtime_error(
          "ManualClock cannot advance: another thread of the process stays busy");
    }
    before = std::move(after);
  }
}

}  // namespace

ManualClock::ManualClock() {
  if (Clock::stopped()) throw std::logic_error("there is a ManualClock already");
  StopClock();
}

ManualClock::~ManualClock() { RestartClock(); }

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): the clock must have been stopped.
void ManualClock::Advance(absl::Duration duration) {
  const Deadline end = After(duration);
  if (end == kNever) throw std::invalid_argument("ManualClock cannot advance for ever");
  for (AwaitIdle(); Clock::now() < end; AwaitIdle()) {
    AdvanceClock(absl::FromChrono(std::min(end, NextTimer()) - Clock::now()));
  }
}

}  // namespace tandem::testing
