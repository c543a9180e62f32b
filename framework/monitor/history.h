#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "framework/monitor/sample.h"

namespace tandem {

// Series of equal length, whose last step ends at `end`. NaN is not known, or nothing to average.
struct Charts {
  using Series = std::vector<double>;

  struct Calls {
    Series calls;   // a second
    Series failed;  // the same
    Series run_ms;  // the mean
  };
  struct Pool {
    std::string name;
    Series busy, threads, waiting, queues;  // the peaks, and their limits
    Series wait_ms;                         // the mean
    Series refused;                         // a second
  };

  absl::Time end;
  absl::Duration step;
  Calls provider;
  Calls consumer;
  std::vector<Pool> pools;
};

// The last hour, by the second. A second in which nothing happens takes no room.
// Owner: the monitor. Threads: one at a time.
class History {
 public:
  static constexpr std::chrono::seconds kLength{3600};
  static constexpr size_t kMostPools = 64;
  static constexpr int kMostSteps = 360;

  explicit History(Deadline start) : start_(start) {}

  void Add(const Sample& sample);
  Charts Read(Deadline now, std::chrono::seconds length) const;

 private:
  struct CallPoint {
    int32_t second = 0;
    float calls = 0;
    float failed = 0;
    float runs = 0;
    float run_ms = 0;
  };

  struct PoolPoint {
    struct Levels {
      int32_t busy = 0;
      int32_t waiting = 0;
      int32_t threads = 0;
      int32_t queues = 0;

      bool operator==(const Levels&) const = default;
    };

    int32_t second = 0;
    Levels last = {};  // They hold until the next point.
    int32_t most_busy = 0;
    int32_t most_waiting = 0;
    float waits = 0;
    float wait_ms = 0;
    float refused = 0;
  };

  struct PoolTrack {
    std::deque<PoolPoint> points;
    uint64_t instance = 0;
    uint64_t refused = 0;
  };

  struct Steps;

  int32_t SecondOf(Deadline time) const;
  void AddPools(const Sample& sample, int32_t second);
  static Charts::Calls Draw(const std::deque<CallPoint>& points, const Steps& steps);
  static Charts::Pool Draw(const std::deque<PoolPoint>& points, const Steps& steps);

  const Deadline start_;
  std::deque<CallPoint> provider_;
  std::deque<CallPoint> consumer_;
  std::map<std::string, PoolTrack> pools_;
};

}  // namespace tandem
