#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "framework/monitor/burst.h"
#include "framework/monitor/incident_log.h"
#include "framework/monitor/sample.h"

namespace tandem {

// How the calls of the last minute went.
struct RecentOutcomes {
  struct Streak {
    MethodName name;
    uint64_t failures = 0;
  };

  bool any_succeeded = false;
  std::vector<Streak> failing;  // methods whose latest calls have all failed, however few
};

// Finds the signs of trouble in a series of samples.
// Owner: the monitor. Threads: one at a time.
class Detector {
 public:
  std::vector<Sign> Examine(const Sample& sample);

  // Whether trouble may begin or grow although no call begins or ends.
  bool wary() const { return wary_; }
  RecentOutcomes Outcomes(Deadline now) const;

 private:
  using Activity = MeterSample::Activity;

  struct Pool {
    // The tasks that waited at `since` have all begun once that many have been completed.
    struct Backlog {
      Deadline since;
      uint64_t cleared_at;
    };

    uint64_t instance = 0;
    uint64_t refused = 0;
    uint64_t limited = 0;
    std::optional<Backlog> backlog;
    bool was_full = false;
  };

  struct Port {
    uint64_t refused = 0;
    std::optional<Deadline> short_since;
  };

  struct Method {
    Burst errors;
    Burst timeouts;
    Burst expiries;
    Deadline last_call;
    std::optional<Deadline> last_success;
    uint64_t streak = 0;
    bool streak_is_ordinary = true;  // of answers such as NOT_FOUND alone
  };

  // Returns the pools that explain their calls' expiries.
  std::set<std::string> ExaminePools(const Sample& sample, std::vector<Sign>& signs);
  void ExamineMemory(const Sample& sample, std::vector<Sign>& signs);
  void ExamineMethod(const Sample& sample, const Activity& activity, bool in_full_pool,
                     std::vector<Sign>& signs);
  void ExamineEjections(const Sample& sample, std::vector<Sign>& signs);
  void ExamineRegistries(const Sample& sample, std::vector<Sign>& signs);

  std::map<std::string, Pool> pools_;
  std::map<std::string, Port> ports_;
  std::map<MethodName, Method> methods_;  // those that have had calls lately
  std::vector<Ejection> ejections_;
  std::map<std::string, Deadline> registry_due_;  // from when its absence is trouble
  std::set<std::string> registries_away_;
  Deadline last_sample_;
  std::optional<Deadline> last_success_;
  bool wary_ = false;
};

}  // namespace tandem
