#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spi/base/clock.h"
#include "spi/base/fork.h"
#include "spi/meter/call_slot.h"
#include "spi/meter/figures.h"
#include "spi/meter/recent_calls.h"

namespace tandem {

class Meters;

// What has happened since the last sample, and what is running now.
struct MeterSample {
  struct Activity {
    MethodFigures gained;
    FailureSample failures;
  };

  std::vector<Activity> methods;  // only those that have had calls
  std::vector<Holder> holders;
  Deadline next_due = kNever;  // of the running calls
};

// Counts the calls of one method. Each core has its own counters, so counting takes no lock and
// moves no cache line. Owner: Meters. Threads: any.
class MethodMeter {
 public:
  MethodMeter(Meters& owner, MethodName name, RecentCalls& recent);

  const MethodName& name() const { return name_; }
  RecentCalls& recent() const { return recent_; }

  // Each Begin is followed by NoteAnswer() and End(), on any thread.
  void Begin() { Add(LocalShard().begun); }

  // A provider's Begin, on the thread that will run the call. The slot is the caller's until it
  // passes it to End(). It is null if the table has no free slot.
  CallSlot* BeginServing(Deadline arrival, Deadline now, Deadline due, size_t bytes);
  void NoteAnswer(CallSlot* slot, bool late) {
    if (late) return NoteLate(slot);
    if (slot != nullptr) slot->due.store(kNever, std::memory_order_relaxed);
  }
  struct Ending {
    absl::StatusCode code;
    Clock::duration run;
    bool late;
    bool suspended;  // It gave its thread back before it was answered.
  };
  void End(CallSlot* slot, const Ending& ending);

  void NoteRefused(bool by_limit);
  void NoteExpired(Clock::duration wait, bool abandoned);
  void NoteUnreadable();

  MethodFigures Read() const;

 private:
  friend class Meters;

  using Counter = std::atomic<uint64_t>;

  struct Buckets {
    void Add(Clock::duration sample);
    void AddTo(Histogram& total) const;

    std::array<Counter, Histogram::kBoundsMicros.size() + 1> counts{};
    Counter sum_ns{0};
  };

  // No count includes another, so a reading between two steps misplaces nothing.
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
    Counter limited{0};
    Counter abandoned{0};
    Counter late{0};
    Counter suspended_ns{0};
    std::array<Counter, MethodFigures::kCodes> ended_late{};
  };

  static void Add(Counter& counter, uint64_t amount = 1) {
    counter.fetch_add(amount, std::memory_order_relaxed);
  }
  // Every count goes through here, which marks the meter as one that the next sample must read.
  Shard& LocalShard();
  void NoteLate(CallSlot* slot);

  Meters& owner_;
  const MethodName name_;
  RecentCalls& recent_;
  std::vector<Shard> shards_;
  std::atomic<bool> active_{false};
};

// An application's meters, and the calls that it is running.
// Owner: shared by the application and whoever holds one of its meters. Threads: any.
class Meters : public std::enable_shared_from_this<Meters> {
 public:
  // With more calls than this in progress, some are counted but not listed.
  static constexpr size_t kSlots = 4096;

  // `wake` asks for a sample. It runs on any thread, when a method has its first call since the
  // last one. Set it before there is any meter.
  void OnActivity(std::function<void()> wake) { wake_ = std::move(wake); }

  // The same one for the same name, for as long as anyone holds it, as each of its calls must. A
  // method's totals go with its last meter.
  std::shared_ptr<MethodMeter> For(const MethodName& name);

  // Counts a provider's call that names no exported method, or cannot be read that far.
  void NoteUnrouted(absl::StatusCode code, std::string_view peer, std::string_view application);

  std::vector<MethodFigures> Methods() const;
  std::vector<RunningCall> Running() const;
  // The one with the most threads first.
  std::vector<Holder> Holders() const;
  std::vector<NotableCalls> Notable();

  // Also counts the running calls that have become late.
  MeterSample TakeSample();

 private:
  friend class MethodMeter;

  struct Method {
    struct OnPool {
      OnPool(Meters& owner, const MethodName& name, RecentCalls& recent)
          : meter(owner, name, recent) {}

      MethodMeter meter;
      int holders = 0;
      // A count may follow its mark by a moment, so an active meter is read once more.
      bool was_active = false;
      std::unique_ptr<MethodFigures> sampled;
    };

    uint64_t generation = 0;
    RecentCalls recent;
    std::map<std::string, OnPool> pools;
    std::optional<MethodFigures> retired;
  };

  MethodMeter& Acquire(const MethodName& name);
  void Release(const MethodMeter& meter);
  CallSlot* Claim(MethodMeter& meter);
  // These two need mu_.
  std::vector<Holder> CountHolders() const;
  void Sample(Method::OnPool& entry);

  std::function<void()> wake_;
  const ProcessMark process_;
  std::once_flag has_unrouted_;
  MethodMeter* unrouted_ = nullptr;  // acquired for the first such call, and never released

  // Guards the rest, and keeps the meters in the slots alive. Never taken for a call that is
  // served.
  mutable std::mutex mu_;
  std::vector<CallSlot> slots_;  // made with the first provider's meter, and then only read
  std::map<MethodName, Method> methods_;  // by the name without its pool
  uint64_t generations_ = 0;
  std::vector<MeterSample::Activity> activity_;  // for the next sample
};

}  // namespace tandem
