#pragma once

#include <cstdint>
#include <map>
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

// Whether the code is never a method's ordinary answer. Timeouts are counted apart.
inline bool IsFault(absl::StatusCode code) {
  using enum absl::StatusCode;
  return code == kUnknown || code == kResourceExhausted || code == kUnimplemented ||
         code == kInternal || code == kUnavailable || code == kDataLoss;
}

// The calls that have ended or were turned away.
inline uint64_t CallsOf(const MethodFigures& method) {
  return CountOf(method.run) + method.refused + method.expired + method.unreadable;
}

// A late call is a timeout from when it became late, whatever it ends with.
inline uint64_t EndedInTime(const MethodFigures& method, absl::StatusCode code) {
  const auto index = static_cast<size_t>(code);
  return method.ended[index] - method.ended_late[index];
}

// A call that its caller cancelled in time did not fail, nor did it expire.
inline uint64_t ExpiriesOf(const MethodFigures& method) {
  return method.expired - method.abandoned;
}

inline uint64_t FailuresOf(const MethodFigures& method) {
  uint64_t failures = method.late + method.refused + ExpiriesOf(method) + method.unreadable;
  for (int code = static_cast<int>(absl::StatusCode::kUnknown); code < MethodFigures::kCodes;
       ++code) {
    failures += EndedInTime(method, static_cast<absl::StatusCode>(code));
  }
  return failures;
}

}  // namespace tandem
