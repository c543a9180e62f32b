#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "framework/monitor/incident.h"
#include "spi/base/clock.h"
#include "spi/log/logger.h"

namespace tandem {

// What one sample shows of an incident.
struct Sign {
  IncidentKey key;
  Deadline since;
  // Whether the trouble lasts until a sample lacks this sign, however long that takes to come.
  bool standing = false;
  // Whether calls are so rare that the next sign may take a minute.
  bool sparse = false;
  Impact impact = {};
  std::map<std::string, double> causes = {};  // The incident takes the heaviest of all its signs'.
  std::vector<Blame> blame = {};
};

// Joins signs into incidents, logs those, and keeps the latest and the worst.
// Owner: the monitor. Threads: one at a time.
class IncidentLog {
 public:
  using Totals = std::array<uint64_t, kIncidentKindNames.size()>;

  // An incident has ended once it has had no sign for this long.
  static constexpr std::chrono::seconds kGap{5};
  static constexpr std::chrono::seconds kSparseGap{60};
  static constexpr size_t kMostKept = 64;
  // These are kept however slight they were.
  static constexpr size_t kLatestKept = 16;

  explicit IncidentLog(std::shared_ptr<Logger> log) : log_(std::move(log)) {}

  // Takes all the signs of one sample.
  void Add(std::span<const Sign> signs, Deadline now);
  void EndAll();

  // When an incident will end unless it has another sign.
  Deadline next_end() const;
  // The newest first.
  std::vector<Incident> List() const;
  // How many of each kind have begun.
  const Totals& totals() const { return totals_; }

 private:
  struct Open {
    void Add(const Sign& sign, Deadline now);
    Incident Read() const;
    std::optional<Blame> Downstream() const;

    Incident incident;
    Deadline began;
    Deadline last_sign;
    Deadline ends;  // unless it is standing
    Deadline logged;
    bool standing = false;
    std::map<std::string, double> causes;
    std::map<Suspect, Blame> blame;
    std::map<Suspect, double> blocked;  // for each method, and for each of its providers
    double all_blame = 0;
  };

  void End(const Open& open);
  void Write(const Incident& incident, std::string_view phase) const;

  const std::shared_ptr<Logger> log_;
  std::map<IncidentKey, Open> open_;
  std::vector<Incident> ended_;  // in the order of their ends
  Totals totals_{};
  uint64_t last_id_ = 0;
};

}  // namespace tandem
