#pragma once

// What has been counted, as plain values.

#include <array>
#include <cstdint>
#include <map>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "tandem/url.h"

namespace tandem {

struct Histogram {
  static constexpr std::array<int64_t, 20> kBoundsMicros = {
      10,      25,        50,        100,       250,        500,       1'000,
      2'500,   5'000,     10'000,    25'000,    50'000,     100'000,   250'000,
      500'000, 1'000'000, 2'500'000, 5'000'000, 10'000'000, 30'000'000};

  // Each holds the samples up to its bound that no earlier one does. The last has no bound.
  std::array<uint64_t, kBoundsMicros.size() + 1> counts{};
  absl::Duration sum;
};

// All of it comes from this process's own exports and consumers, and none from a peer.
struct MethodName {
  // The service and the method of every call that names none of ours. A peer chooses those names,
  // and could choose any number of them.
  static constexpr std::string_view kUnknown = "(unknown)";

  Side side = Side::kProvider;
  std::string service;  // "group/interface:version"
  std::string group;
  std::string version;
  std::string method;  // as Java spells it
  std::string pool;    // where a provider runs it; empty on an I/O thread, and for a consumer

  auto operator<=>(const MethodName&) const = default;
};

// Totals since the method was exported or referred to. One on several pools has one for each.
struct MethodFigures {
  static constexpr int kCodes = static_cast<int>(absl::StatusCode::kUnauthenticated) + 1;

  MethodName name;
  // The sum over the pools that the method has left, which keeps its totals from falling.
  bool retired = false;
  // Differs if the method has gone and come back, and so counts from zero again.
  uint64_t generation = 0;
  uint64_t in_progress = 0;
  std::array<uint64_t, kCodes> ended{};  // the calls that began, by status code
  // A provider's calls that never began: rejected by a pool, past their deadline when their
  // turn came, or unreadable.
  uint64_t refused = 0;
  uint64_t expired = 0;
  uint64_t unreadable = 0;
  uint64_t limited = 0;    // those of `refused` that met `executes` or `queue.timeout`
  uint64_t abandoned = 0;  // those of `expired` whose caller left while there was still time
  uint64_t late = 0;       // a provider's calls that ran past their deadline, whatever their code
  std::array<uint64_t, kCodes> ended_late{};  // those of `ended`
  absl::Duration suspended;  // the part of `run` that calls spent which did not keep their thread
  Histogram wait;            // from arrival to a thread; a provider's only
  Histogram run;             // from there to the reply; for a consumer, the whole call
  absl::Duration last_run;
  absl::Duration shortest_run;
  absl::Duration longest_run;
};

inline uint64_t CountOf(const Histogram& histogram) {
  return std::accumulate(histogram.counts.begin(), histogram.counts.end(), uint64_t{0});
}

// Adds the totals of `part` to `sum`, whose name stays.
void Accumulate(MethodFigures& sum, const MethodFigures& part);
// Takes the counts and the histograms of `earlier` off those of `now`.
void Subtract(MethodFigures& now, const MethodFigures& earlier);

struct RunningCall {
  MethodName name;
  absl::Duration age;
  int thread = 0;  // the kernel's id of the thread that it holds, or 0 if it holds none
};

// A method, a provider that this process calls, or both.
struct Suspect {
  std::string service;
  std::string method = {};
  std::string provider = {};

  auto operator<=>(const Suspect&) const = default;
};

// What the running calls of one method hold.
struct Holder {
  MethodName name;
  int threads = 0;
  absl::Duration oldest;                // of those that hold a thread
  size_t bytes = 0;                     // of all their requests
  std::map<Suspect, int> blocked = {};  // how many of the threads are waiting for each
};

// A call that has ended, without anything that it carried.
struct RecentCall {
  static constexpr size_t kLongestName = 256;

  absl::Time time;  // of its arrival
  absl::Duration wait;
  absl::Duration run;
  std::string peer;
  std::string application;
  absl::StatusCode code = absl::StatusCode::kOk;
  std::string_view note;  // a literal: why it never ran, or that it was late
  std::string trace_id;
};

struct NotableCalls {
  MethodName name;                  // without a pool
  std::vector<RecentCall> slowest;  // the slowest first
  std::vector<RecentCall> failed;   // the newest first
};

struct PoolFigures {
  std::string name;
  Side side = Side::kProvider;
  Url::Parameters settings;  // threadpool, threads, corethreads, queues, alive, threadname and more
  Url::Parameters live;      // those of them that were changed while it ran
  int busy = 0;              // threads inside a task
  int threads = 0;           // busy or idle; a pool that borrows its threads has no idle ones
  int most_threads = 0;      // the highest that `busy` has been
  int waiting = 0;
  uint64_t completed = 0;
  uint64_t refused = 0;
  uint64_t limited = 0;  // those of `refused` that a user's limiter turned away
  int thread_limit = 0;
  int queue_limit = 0;       // negative is none
  bool full = false;         // whether one more task would have to wait
  bool limits_known = true;  // A user's pool may not tell them, or heed its URL.
  bool mailbox = false;
  std::string carrier = {};         // the pool that a mailbox borrows its thread from
  uint64_t instance = 0;            // differs for a pool that has the name of an earlier one
  Url::Parameters configured = {};  // what `live` outranks
};

uint64_t NewPoolInstance();

// The `memory` of a port.
struct MemoryFigures {
  std::string address;
  size_t spent = 0;
  size_t limit = 0;
  int waiting = 0;  // connections
  uint64_t refused = 0;
};

}  // namespace tandem
