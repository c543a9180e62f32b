#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "framework/monitor/incident_log.h"

namespace tandem {

// Tells a burst of one kind of failure from a steady few, among the calls of one method. It holds
// their signs back until they amount to one. Owner: the detector. Threads: one at a time.
class Burst {
 public:
  static constexpr std::chrono::seconds kWindow{10};

  struct Calls {
    uint64_t all = 0;
    uint64_t succeeded = 0;
    uint64_t faults = 0;  // the failures that are never a method's ordinary answer
  };

  // `sign` has the failures among `calls`, if there are any. What is due goes to `signs`.
  void Add(Deadline now, const Calls& calls, std::optional<Sign> sign, std::vector<Sign>& signs);

 private:
  struct Second {
    Deadline began;
    uint64_t calls = 0;
    uint64_t failures = 0;
    uint64_t faults = 0;
    std::vector<Sign> held = {};
  };

  bool IsDense(Deadline now) const;

  std::deque<Second> seconds_;
  uint64_t faults_in_a_row_ = 0;
  std::optional<IncidentKey> sparse_;  // the incident that only a success can end soon
};

}  // namespace tandem
