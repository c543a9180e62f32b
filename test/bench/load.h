#pragma once

// The load driver that every C++ client shares. A client supplies only the way to make one call.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <latch>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::bench {

// What run.py asks of a client, from the command line.
struct LoadSettings {
  // Exits with a message if a flag is wrong.
  static LoadSettings FromFlags(int argc, char** argv);

  int port;
  // Which of the peer's client APIs to use, such as "blocking".
  std::string form;
  int in_flight;
  int payload_bytes;
  std::chrono::duration<double> warm_up;
  std::chrono::duration<double> duration;
  int server_pid;
};

class Load;

// A sequence of calls, each begun when the last has ended. It checks and times them.
// Owner: the Load. Threads: whichever one has the lane's call at the moment.
class alignas(64) Lane {
 public:
  Lane(Load& load, uint64_t first_stamp, int payload_bytes);

  // Prepares the next call. Once it returns false the lane is done and must not be touched again.
  bool Begin();
  // What to send. No two calls send the same, so a reply that reaches the wrong call is noticed.
  const std::string& payload() const { return payload_; }
  // One of these two ends the call.
  void End(std::string_view echoed);
  void Fail(std::string_view why);

 private:
  friend class Load;

  Load& load_;
  uint64_t stamp_;
  std::string payload_;
  std::chrono::steady_clock::time_point began_;
  std::vector<float> latencies_us_;
  int64_t failures_ = 0;
  std::string first_failure_;
};

// One closed-loop run: a warm-up, a measured period, then one line of JSON on standard output.
// Owner: main(), which makes it before the peer's client, so that it outlives the client's threads.
// Threads: main()'s, which calls one of the two Run methods, once.
class Load {
 public:
  explicit Load(LoadSettings settings);

  const LoadSettings& settings() const { return settings_; }

  // Gives each lane a thread, on which `call` makes one call and ends it.
  void RunBlocking(const std::function<void(Lane&)>& call);
  // Calls `start` once for each lane. The client keeps the lane going until Begin() says no.
  void RunAsync(const std::function<void(Lane&)>& start);

 private:
  friend class Lane;

  enum class Phase : uint8_t { kWarmUp, kMeasure, kStop };

  // Readings of three clocks, or the differences between two such readings.
  struct Seconds {
    double wall;
    double server_cpu;
    double client_cpu;
  };

  Seconds ReadClocks() const;
  void Report(const Seconds& spent) const;

  const LoadSettings settings_;
  std::vector<Lane> lanes_;
  std::atomic<Phase> phase_ = Phase::kWarmUp;
  std::latch lanes_running_;
};

// Prints `why` and exits with a failure.
[[noreturn]] void Quit(std::string_view why);

}  // namespace tandem::bench
