#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "test/fault/dice.h"
#include "test/fault/ledger.h"
#include "test/support/echo.h"

namespace tandem::test {

inline constexpr int kProviders = 4;
// So many of them, the first ones, are never killed or restarted.
inline constexpr int kSurvivors = 2;

// A clock that runs only while this process gets the CPU: it counts a thread's naps. However loaded
// the machine, it is never ahead of real time.
// Owner: the test. Threads: any.
class Watchdog {
 public:
  Watchdog();

  std::chrono::milliseconds now() const { return kNap * naps_.load(std::memory_order_relaxed); }

 private:
  static constexpr std::chrono::milliseconds kNap{10};

  std::atomic<int64_t> naps_{0};
  std::jthread thread_;
};

// A consumer and its callers. It fails the test as soon as a call ends twice, late, with another's
// reply, or with an error that no fault explains.
// Owner: the test. Threads: the test's.
class Traffic {
 public:
  enum class Callers : uint8_t {
    kCrowd,      // several, blocking and with callbacks, on every reference
    kLoneDubbo,  // one, nearly always blocking, on one connection
    kLoneTri,
  };

  // Of the calls made to one provider's own address.
  struct Figures {
    std::atomic<int64_t> answered{0};
    std::atomic<int64_t> timed_out{0};
    std::atomic<int64_t> lost{0};
  };

  // Its calls are numbered from `first_call`. `mark` shows in its nodes in the registry.
  Traffic(const Ledger& ledger, const Watchdog& watchdog, int64_t first_call, uint64_t seed,
          const std::string& registry, const std::array<int, kProviders>& ports,
          std::string_view mark);
  ~Traffic();

  void Start();
  // Returns when every call has ended.
  void Stop();
  // A lone caller calls `provider`. Returns when the others have fallen silent.
  void Choose(Callers callers, int provider);

  // These two give calls all the time that they need, so no provider may be stalled or frozen.
  // The first calls from this thread, until each reference has heard from each of its providers.
  void ReachEveryProvider();
  void AwaitAnswers(int provider);

  void AwaitMoreCalls(int64_t count);
  void AwaitCallsInFlight();

  int64_t next_call() const { return next_call_.load(); }
  const Figures& figures(int provider) const { return figures_[provider]; }
  // How calls have ended, and how late.
  std::string Summary() const;

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr int kAnyProvider = -1;

  // The references that go one way.
  struct Route {
    std::string url;
    int provider;  // or kAnyProvider, through the registry
    EchoConsumer echo;
    OtherConsumer other;
  };

  enum class Method : uint8_t { kQuick, kSlow, kIdempotent };
  enum class Cancel : uint8_t { kNever, kBefore, kMeanwhile };

  struct Call {
    const Route* route = nullptr;
    Method method = Method::kQuick;
    bool blocking = true;
    Cancel cancel = Cancel::kNever;
    int size = 0;
    std::chrono::milliseconds timeout = kHang;
    // Make() fills in the rest.
    int64_t number = 0;
    std::chrono::milliseconds began_by_watchdog = {};
    Clock::time_point began = {};
  };

  void RunCaller(const std::stop_token& stop, int caller, Dice dice);
  void RunCanceller(Dice dice);
  Call Draw(Dice& dice, const Route& route, bool plain) const;
  // Returns the provider that answered, if the call is blocking and one did.
  std::optional<int> Make(Call call);
  std::optional<int> Judge(const Call& call, const Outcome& outcome);
  std::string_view DataOf(const Call& call) const;

  const Ledger& ledger_;
  const Watchdog& watchdog_;
  Dice dice_;
  std::string noise_;  // what the calls' data is cut from
  int64_t oldest_open_call_;

  std::atomic<int64_t> next_call_;
  std::atomic<const Route*> lone_route_{nullptr};
  std::atomic<bool> patient_{false};
  std::array<Figures, kProviders> figures_;
  std::array<std::atomic<int64_t>, 17> by_code_{};
  std::atomic<int64_t> worst_lateness_ms_{0};

  std::mutex mu_;  // guards the next three
  int callbacks_due_ = 0;
  std::vector<std::stop_source> to_cancel_;
  bool stopping_ = false;
  std::condition_variable room_;
  std::condition_variable cancellation_;

  Application app_;
  std::vector<Route> routes_;
  std::vector<std::jthread> callers_;
  std::jthread canceller_;
};

}  // namespace tandem::test
