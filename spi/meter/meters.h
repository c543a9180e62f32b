#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "spi/base/clock.h"
#include "spi/base/fork.h"
#include "spi/log/logger.h"
#include "spi/meter/figures.h"

namespace tandem {

class MethodMeter;
class Meters;

// A place in the table of the calls that a provider is running. Each has a cache line of its own.
struct alignas(64) CallSlot {
  std::atomic<const MethodMeter*> meter{nullptr};  // null while it is free
  std::atomic<Deadline> began{kNever};
  std::atomic<int> thread{0};
};

// Counts the calls of one method. Each core has its own counters, so counting takes no lock and
// moves no cache line. Owner: Meters. Threads: any.
class MethodMeter {
 public:
  MethodMeter(Meters& owner, MethodName name);

  const MethodName& name() const { return name_; }

  // Each Begin is followed by one End, on any thread.
  void Begin() { Add(LocalShard().begun); }
  void End(absl::StatusCode code, Clock::duration run);

  // A provider's Begin, on the thread that will run the call. The slot is the caller's until it
  // passes it to EndServing(). It is null if the table has no free slot.
  CallSlot* BeginServing(Deadline arrival, Deadline now);
  void EndServing(CallSlot* slot, absl::StatusCode code, Clock::duration run);

  // The first is for a full pool, and records what holds its threads.
  void NoteRefused();
  void NoteRejected() { Add(LocalShard().refused); }
  void NoteExpired(Clock::duration wait);
  void NoteUnreadable() { Add(LocalShard().unreadable); }

  MethodFigures Read() const;

 private:
  using Counter = std::atomic<uint64_t>;

  struct Buckets {
    void Add(Clock::duration sample);
    void AddTo(Histogram& total) const;

    std::array<Counter, Histogram::kBoundsMicros.size() + 1> counts{};
    Counter sum_ns{0};
  };

  struct alignas(64) Shard {
    Counter begun{0};
    std::atomic<int64_t> last_ns{0};
    std::atomic<int64_t> shortest_ns{INT64_MAX};
    std::atomic<int64_t> longest_ns{0};
    std::array<Counter, MethodFigures::kCodes> ended{};
    Buckets wait;
    Buckets run;
    Counter refused{0};
    Counter expired{0};
    Counter unreadable{0};
  };

  static void Add(Counter& counter, uint64_t amount = 1) {
    counter.fetch_add(amount, std::memory_order_relaxed);
  }
  Shard& LocalShard();

  Meters& owner_;
  const MethodName name_;
  std::vector<Shard> shards_;
  std::atomic<Deadline> next_look_{Deadline()};
};

// An application's meters, the calls that it is running, and its latest exhaustions.
// Owner: shared by the application and whoever holds one of its meters. Threads: any.
class Meters : public std::enable_shared_from_this<Meters> {
 public:
  // With more calls than this in progress, some are counted but not listed.
  static constexpr size_t kSlots = 4096;
  static constexpr size_t kMostExhaustions = 16;

  explicit Meters(std::shared_ptr<Logger> log) : log_(std::move(log)) {}

  // The same one for the same name, for as long as anyone holds it, as each of its calls must. A
  // method's totals go with its last meter.
  std::shared_ptr<MethodMeter> For(const MethodName& name);

  std::vector<MethodFigures> Methods() const;
  std::vector<RunningCall> Running() const;
  std::vector<Exhaustion> Exhaustions() const;

 private:
  friend class MethodMeter;

  struct Method {
    struct OnPool {
      OnPool(Meters& owner, const MethodName& name) : meter(owner, name) {}

      MethodMeter meter;
      int holders = 0;
    };

    uint64_t generation = 0;
    std::map<std::string, OnPool> pools;
    std::optional<MethodFigures> retired;
  };

  void Release(const MethodMeter& meter);
  CallSlot* Claim(const MethodMeter& meter);
  void NoteExhaustion(const std::string& pool);

  const std::shared_ptr<Logger> log_;
  const ProcessMark process_;

  // Guards the rest, and keeps the meters in the slots alive. Never taken for a call that is
  // served.
  mutable std::mutex mu_;
  std::vector<CallSlot> slots_;  // made with the first provider's meter, and then only read
  std::map<MethodName, Method> methods_;  // by the name without its pool
  uint64_t generations_ = 0;
  std::deque<Exhaustion> exhaustions_;
  absl::Time last_warning_ = absl::InfinitePast();
};

}  // namespace tandem
