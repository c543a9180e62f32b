#include "framework/monitor/burst.h"

#include <utility>

namespace tandem {
namespace {

// A burst has this many failures: within the window and as one of these shares of the calls, or
// else as faults in a row.
constexpr uint64_t kLeast = 5;
constexpr double kShareOfFaults = 0.05;
constexpr double kShareOfAnyErrors = 0.9;

constexpr size_t kMostSeconds = 16;

}  // namespace

void Burst::Add(Deadline now, const Calls& calls, std::optional<Sign> sign,
                std::vector<Sign>& signs) {
  if (calls.succeeded > 0) {
    faults_in_a_row_ = 0;
    if (sparse_) signs.push_back({*std::exchange(sparse_, std::nullopt), now});
  }
  while (!seconds_.empty() && now - seconds_.front().began > kWindow &&
         (faults_in_a_row_ == 0 || seconds_.size() > kMostSeconds)) {
    seconds_.pop_front();
  }
  if (calls.succeeded == 0) faults_in_a_row_ += calls.faults;
  if (seconds_.empty() || now - seconds_.back().began >= std::chrono::seconds(1)) {
    seconds_.push_back({now});
  }
  Second& latest = seconds_.back();
  latest.calls += calls.all;
  if (!sign) return;
  latest.failures += sign->impact.lost();
  latest.faults += calls.faults;
  const IncidentKey& key = latest.held.emplace_back(*std::move(sign)).key;

  const bool dense = IsDense(now);
  if (!dense && faults_in_a_row_ < kLeast) return;
  sparse_ = dense ? std::nullopt : std::optional(key);
  for (Second& second : seconds_) {
    for (Sign& held : std::exchange(second.held, {})) {
      signs.emplace_back(std::move(held)).sparse = !dense;
    }
  }
}

bool Burst::IsDense(Deadline now) const {
  Second sum;
  for (const Second& second : seconds_) {
    if (now - second.began > kWindow) continue;
    sum.calls += second.calls;
    sum.failures += second.failures;
    sum.faults += second.faults;
  }
  const auto many = [&](uint64_t count, double share) {
    return count >= kLeast && static_cast<double>(count) >= share * sum.calls;
  };
  return many(sum.faults, kShareOfFaults) || many(sum.failures, kShareOfAnyErrors);
}

}  // namespace tandem
