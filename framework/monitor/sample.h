#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "framework/cluster/ejections.h"
#include "spi/base/clock.h"
#include "spi/meter/figures.h"
#include "spi/meter/meters.h"

namespace tandem {

// All that the monitor reads besides the meters. Counts are totals.
struct Gauges {
  std::vector<PoolFigures> pools;
  std::vector<MemoryFigures> ports;
  std::map<std::string, bool> registries;  // whether each is connected
  std::vector<Ejection> ejections;
};

// One look at an application.
struct Sample {
  Deadline time;
  Clock::duration interval{};  // since the last, as far as there was anything to see
  MeterSample meters;
  Gauges gauges;
};

// The calls that have ended or were turned away, and those of them that did not succeed. A call
// that its caller cancelled in time did not fail.
inline uint64_t CallsOf(const MethodFigures& method) {
  return CountOf(method.run) + method.refused + method.expired + method.unreadable;
}
inline uint64_t FailuresOf(const MethodFigures& method) {
  const auto ended = [&](absl::StatusCode code) { return method.ended[static_cast<size_t>(code)]; };
  const uint64_t others = ended(absl::StatusCode::kOk) + ended(absl::StatusCode::kCancelled);
  const uint64_t errors = std::accumulate(method.ended.begin(), method.ended.end(), -others);
  return std::max(errors, method.late) + method.refused + method.expired + method.unreadable;
}

}  // namespace tandem
