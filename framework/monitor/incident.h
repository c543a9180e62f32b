#pragma once

// A spell of trouble, and the words for it that the page, the tool and the log share.

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "spi/meter/figures.h"
#include "tandem/url.h"

namespace tandem {

enum class IncidentKind : uint8_t {
  kPool,
  kLimit,
  kMemory,
  kExpired,
  kErrors,
  kTimeouts,
  kEjected,
  kRegistry,
};

inline constexpr std::array<std::string_view, 8> kIncidentKindNames = {
    "pool", "limit", "memory", "expired", "errors", "timeouts", "ejected", "registry"};

// What an incident is about. Signs with one key that follow each other closely are one incident.
struct IncidentKey {
  IncidentKind kind = IncidentKind::kPool;
  std::string subject;  // a pool, a port, a service or a registry
  Side side = Side::kProvider;

  auto operator<=>(const IncidentKey&) const = default;
};

// What became of the calls.
struct Impact {
  Impact& operator+=(const Impact& more);
  uint64_t lost() const { return refused + expired + failed + timed_out; }

  uint64_t refused = 0;
  uint64_t expired = 0;
  uint64_t delayed = 0;  // They ran, after waiting over 100 ms.
  uint64_t failed = 0;
  uint64_t timed_out = 0;
  int most_waiting = 0;
};

struct Blame {
  Suspect suspect;
  double share = 0;  // in the unit of Incident::BlameBy(); from 0 to 1 in an Incident
  absl::Duration thread_time = {};
  int most_threads = 0;
  absl::Duration oldest = {};
  std::map<Suspect, double> blocked = {};  // a sign's: the parts of `share` spent waiting for each
};

struct Incident {
  std::string_view KindName() const { return kIncidentKindNames[static_cast<size_t>(key.kind)]; }
  // As "provider:20880 was exhausted".
  std::string Title() const;
  // The impact, the cause and the blame.
  std::string Summary() const;
  std::string_view Advice() const;
  std::string_view BlameBy() const;

  uint64_t id = 0;
  IncidentKey key;
  bool ongoing = true;
  absl::Time start;
  absl::Duration length;  // until its latest sign
  Impact impact;
  std::string cause;
  std::vector<Blame> blame;  // the largest few shares, in that order
  // What the blamed calls were blocked on, if that took a good part of all the shares. It names a
  // provider if one stands out.
  std::optional<Blame> downstream = {};
};

}  // namespace tandem
