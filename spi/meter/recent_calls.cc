#include "spi/meter/recent_calls.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace tandem {
namespace {

// A token bucket for each code: 200 failures a second, after a burst of 50.
constexpr std::chrono::milliseconds kFailureCost{5};
constexpr std::chrono::milliseconds kFailureBurst = 50 * kFailureCost;
constexpr size_t kMostPeers = 64;

absl::Duration TotalOf(const RecentCall& call) { return call.wait + call.run; }

void KeepSlowest(std::vector<RecentCall>& calls) {
  std::ranges::sort(calls, std::greater(), TotalOf);
  calls.resize(std::min(calls.size(), RecentCalls::kMostSlow));
}

}  // namespace

void RecentCalls::BeginPeriodIfDue(Deadline now) {
  const Deadline end = period_end_.load(kRelaxed);
  if (now < end) return;
  const bool follows = end != Deadline() && now < end + kPeriod;
  slowest_before_ = std::exchange(slowest_, {});
  if (!follows) slowest_before_.clear();
  period_end_.store((follows ? end : now) + kPeriod, kRelaxed);
  slow_above_.store({}, kRelaxed);
}

void RecentCalls::AddSlow(RecentCall call, Deadline now) {
  const std::lock_guard lock(mu_);
  BeginPeriodIfDue(now);
  slowest_.push_back(std::move(call));
  KeepSlowest(slowest_);
  if (slowest_.size() < kMostSlow) return;
  slow_above_.store(absl::ToChronoNanoseconds(TotalOf(slowest_.back())), kRelaxed);
}

// Racy update; a few calls too many are harmless.
bool RecentCalls::AdmitFailure(absl::StatusCode code, Deadline now) {
  std::atomic<Deadline>& until = admitted_until_[static_cast<size_t>(code) % MethodFigures::kCodes];
  const Deadline from = std::max(until.load(kRelaxed), now);
  if (from - now >= kFailureBurst) return false;
  until.store(from + kFailureCost, kRelaxed);
  return true;
}

void RecentCalls::AddFailed(RecentCall call, Side side) {
  const std::lock_guard lock(mu_);
  if (side == Side::kConsumer && call.code != absl::StatusCode::kCancelled) {
    FailureSample::Peers& peers =
        call.code == absl::StatusCode::kDeadlineExceeded ? failures_.timing_out : failures_.erring;
    if (peers.size() < kMostPeers || peers.contains(call.peer)) ++peers[call.peer];
  }
  failed_.push_back(std::move(call));
  if (failed_.size() <= kMostFailed) return;
  // The oldest of the commonest outcome goes, so that a rare one stays.
  failed_.erase(std::ranges::max_element(failed_, {}, [&](const RecentCall& one) {
    return std::ranges::count_if(failed_, [&](const RecentCall& other) {
      return other.code == one.code && other.note == one.note;
    });
  }));
}

void RecentCalls::NoteLimit(std::string_view text) {
  const std::lock_guard lock(mu_);
  failures_.limit = text;
}

NotableCalls RecentCalls::Read(Deadline now) {
  const std::lock_guard lock(mu_);
  BeginPeriodIfDue(now);
  NotableCalls calls{{}, slowest_, {failed_.rbegin(), failed_.rend()}};
  calls.slowest.insert(calls.slowest.end(), slowest_before_.begin(), slowest_before_.end());
  KeepSlowest(calls.slowest);
  return calls;
}

FailureSample RecentCalls::TakeFailures() {
  const std::lock_guard lock(mu_);
  return std::exchange(failures_, {});
}

}  // namespace tandem
