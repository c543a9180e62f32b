#pragma once

// The load driver that every C++ client shares. A client supplies only the ways to make one call.

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <latch>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "test/bench/counts.h"

namespace tandem::bench {

// What run.py asks of a client, from the command line. The flags in load.cc explain each field.
struct LoadSettings {
  // Exits with a message if a flag is wrong.
  static LoadSettings FromFlags(int argc, char** argv);

  int lanes() const { return in_flight + background; }

  int port;
  std::string form;
  int in_flight;
  int background;
  int payload_bytes;
  int sleep_ms;
  double rate;
  std::chrono::milliseconds deadline;
  std::chrono::duration<double> warm_up;
  std::chrono::duration<double> duration;
  int server_pid;
  bool counted;
  bool callgrind;
};

class Load;

// A sequence of calls, each begun after the last has ended. It checks and times them.
// Owner: the Load. Threads: whichever one has the lane's call at the moment.
class alignas(64) Lane {
 public:
  Lane(Load& load, int index);

  // From 0 to LoadSettings::lanes().
  int index() const { return index_; }

  // Prepares the next call. If it returns false the client must let go of the lane.
  bool Begin();
  // No two calls have the same stamp, so a reply that reaches the wrong call is noticed.
  uint64_t stamp() const { return stamp_; }
  // What an echo sends. It starts with the stamp.
  const std::string& payload() const { return payload_; }
  int sleep_ms() const { return sleep_ms_; }

  // One of these four ends the call.
  void End(std::string_view echoed);
  void Succeed();
  // Refused or timed out, which is a failure unless the load has a deadline.
  void Miss(std::string_view why);
  void Fail(std::string_view why);

 private:
  friend class Load;

  // Notes that a call has ended, and says whether it belongs in the figures.
  bool EndsMeasured();

  Load& load_;
  const int index_;
  const bool in_background_;
  const int sleep_ms_;
  uint64_t stamp_;
  std::string payload_;
  bool due_ = false;  // In an open loop: the schedule has given it a call, and set `began_`.
  std::chrono::steady_clock::time_point began_;
  std::vector<float> latencies_us_;
  int64_t missed_ = 0;
  int64_t failures_ = 0;
  std::string first_failure_;
};

// One run: a warm-up, a measured period, then one line of JSON on standard output.
//
// In a closed loop each lane begins a call when its last has ended. In an open loop, which has a
// `rate`, calls fall due at even intervals and each takes a free lane. Its latency counts from when
// it was due, so it includes any wait for a lane and any lateness of the scheduling thread.
//
// Owner: main(). Threads: main()'s.
class Load {
 public:
  using Caller = std::function<void(Lane&)>;

  explicit Load(LoadSettings settings);

  const LoadSettings& settings() const { return settings_; }
  Lane& lane(size_t index) { return lanes_.at(index); }

  // In the form "blocking" each measured lane gets a thread, on which `call` makes one call and
  // ends it. Other lanes go to `keep_calling`, which must not block: it makes one asynchronous call
  // after another until Begin() says no. An open loop gives it the same lane again and again.
  [[noreturn]] void Run(const Caller& call, const Caller& keep_calling);

 private:
  friend class Lane;

  enum class Phase : uint8_t { kWarmUp, kMeasure, kStop };

  struct Usage {
    double cpu_seconds;
    Counts counts;
  };
  struct Reading {
    double seconds;
    Usage server;
    Usage client;
  };

  void KeepSchedule(const Caller& keep_calling);
  void Release(Lane& lane);
  Reading Read() const;
  std::string Report(const Reading& before, const Reading& after) const;

  const LoadSettings settings_;
  std::vector<Lane> lanes_;
  std::atomic<Phase> phase_ = Phase::kWarmUp;
  std::atomic<bool> measured_any_ = false;
  std::latch lanes_running_;

  alignas(64) std::mutex mu_;
  std::condition_variable released_;
  std::vector<Lane*> free_lanes_;  // guarded by mu_
};

}  // namespace tandem::bench
