#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "spi/base/clock.h"
#include "spi/meter/figures.h"

namespace tandem {

// What a method's failures have shown since they were last asked for. A flood is only sampled.
struct FailureSample {
  using Peers = std::map<std::string, int>;

  Peers erring;  // a consumer's providers, with "" for calls that found none
  Peers timing_out;
  std::string limit;  // what the latest refusal by a limit said
};

// The slowest and the failed calls of one method. A call asks first whether it is wanted, which
// takes no lock, and most are not. Owner: Meters. Threads: any.
class RecentCalls {
 public:
  static constexpr size_t kMostSlow = 10;
  static constexpr size_t kMostFailed = 20;
  // The slowest are those of this period and the one before.
  static constexpr std::chrono::minutes kPeriod{30};

  bool IsSlow(Clock::duration total, Deadline now) const {
    return total > slow_above_.load(kRelaxed) || now >= period_end_.load(kRelaxed);
  }
  void AddSlow(RecentCall call, Deadline now);

  // False for most of a flood, but one code's flood hides no other's.
  bool AdmitFailure(absl::StatusCode code, Deadline now);
  void AddFailed(RecentCall call, Side side);
  void NoteLimit(std::string_view text);

  NotableCalls Read(Deadline now);
  FailureSample TakeFailures();

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  void BeginPeriodIfDue(Deadline now);  // needs mu_

  std::atomic<Clock::duration> slow_above_{};
  std::atomic<Deadline> period_end_{Deadline()};
  std::array<std::atomic<Deadline>, MethodFigures::kCodes> admitted_until_{};

  std::mutex mu_;  // guards the rest
  std::vector<RecentCall> slowest_;
  std::vector<RecentCall> slowest_before_;
  std::vector<RecentCall> failed_;  // the oldest first
  FailureSample failures_;
};

}  // namespace tandem
