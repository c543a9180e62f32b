#include "spi/pool/adaptive_limiter.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "spi/base/clock.h"
#include "spi/base/short_mutex.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

using std::chrono::milliseconds;

constexpr int kNoLimit = std::numeric_limits<int>::max();

// Limits how many requests wait, from how many have lately started.
class QueueLimit {
 public:
  explicit QueueLimit(int cores) : cores_(cores) {}

  int waiting() const { return waiting_; }

  bool Admit(Deadline now) {
    if (now - since_ >= kWindow) {
      const auto started_in = [&](Clock::duration span) {
        return static_cast<int>(started_ * span / (now - since_));
      };
      overloaded_ = refused_ * kStartsPerRefusal > started_ && now - since_ < 2 * kLongestWait;
      short_limit_ = std::max(2 * cores_, started_in(kOverloadedWait));
      BeginWindow(now, std::max(4 * cores_, started_in(kLongestWait)));
    }
    if (waiting_ == 0 && !overloaded_) BeginWindow(now, kNoLimit);
    overloaded_ = overloaded_ || waiting_ >= long_limit_;
    const bool admitted = !overloaded_ || waiting_ < short_limit_;
    ++(admitted ? waiting_ : refused_);
    return admitted;
  }

  void Leave(bool started) {
    --waiting_;
    started_ += started ? 1 : 0;
  }

 private:
  static constexpr milliseconds kWindow{50};
  static constexpr milliseconds kLongestWait{200};
  static constexpr milliseconds kOverloadedWait{2};
  // Fewer refusals than this are what chance does to a short queue.
  static constexpr int kStartsPerRefusal = 20;

  void BeginWindow(Deadline now, int long_limit) {
    since_ = now;
    long_limit_ = long_limit;
    started_ = refused_ = 0;
  }

  const int cores_;
  int waiting_ = 0;
  int long_limit_ = kNoLimit;
  int short_limit_ = kNoLimit;
  bool overloaded_ = false;
  Deadline since_;
  int started_ = 0;
  int refused_ = 0;
};

// Limits how many requests of one method wait or run, once they have run past their deadlines.
class MethodLimit {
 public:
  int in_flight() const { return in_flight_; }
  bool full() const { return in_flight_ >= limit_; }
  void Enter() { ++in_flight_; }
  void Leave() { --in_flight_; }

  // `share` is the part of its time that a call's run took, and so above 1 if it ended late.
  void Record(Deadline now, Clock::duration ran, double share, int least) {
    ++calls_;
    late_ += share > 1 ? 1 : 0;
    shares_ += std::min(share, kLargestShare);
    // A change shows only in the calls that began after it.
    if (now - since_ < std::max<Clock::duration>(kWindow, ran)) return;
    const double mean = shares_ / calls_;
    if (late_ > least && late_ * kCallsPerLate > calls_ && mean > kTargetShare) {
      limit_ =
          std::max(least, static_cast<int>(std::min(limit_, in_flight_) * kTargetShare / mean));
    } else if (limit_ != kNoLimit && late_ == 0) {
      const int step = mean < kTargetShare / 2 ? limit_ : 1 + (limit_ / 16);
      limit_ = in_flight_ < limit_ / 4 ? kNoLimit : limit_ + step;
    }
    since_ = now;
    calls_ = late_ = 0;
    shares_ = 0;
  }

 private:
  static constexpr milliseconds kWindow{100};
  static constexpr int kCallsPerLate = 10;
  static constexpr double kTargetShare = 0.6;
  static constexpr double kLargestShare = 4;

  int in_flight_ = 0;
  int limit_ = kNoLimit;
  Deadline since_ = Clock::now();
  int calls_ = 0;
  int late_ = 0;
  double shares_ = 0;
};

class AdaptiveLimiter final : public Limiter {
 public:
  AdaptiveLimiter(std::string_view pool, int cores) : pool_(pool), cores_(cores), queue_(cores) {}

  absl::Status Admit(const Task& request) override {
    const Deadline now = Clock::now();
    std::unique_lock lock(mu_);
    MethodLimit& method = methods_[AbslView(request.method())];
    const bool method_full = method.full();
    if (!method_full && queue_.Admit(now)) {
      method.Enter();
      return absl::OkStatus();
    }
    const int count = method_full ? method.in_flight() : queue_.waiting();
    lock.unlock();
    return absl::ResourceExhaustedError(Cat(
        "Thread pool is EXHAUSTED! Pool ", pool_, " (limiter=adaptive): ", count,
        method_full ? Cat(" calls of ", request.method(), " are running, and more would end late")
                    : " calls are waiting, and they come faster than they can be served"));
  }

  void Started(const Task& /*request*/, absl::Duration /*waited*/) noexcept override {
    const std::lock_guard lock(mu_);
    queue_.Leave(/*started=*/true);
  }

  void Ended(const Task& request, std::optional<absl::Duration> ran) noexcept override {
    const Deadline now = Clock::now();
    const Deadline deadline = ran ? request.deadline() : kNever;
    const std::lock_guard lock(mu_);
    MethodLimit& method = methods_[AbslView(request.method())];
    method.Leave();
    if (!ran) return queue_.Leave(/*started=*/false);
    const Clock::duration run = absl::ToChronoNanoseconds(*ran);
    // One that had no time left was shed, and says nothing of its method.
    if (deadline <= now - run) return;
    method.Record(now, run, std::chrono::duration<double>(run) / (deadline - (now - run)), cores_);
  }

 private:
  const std::string pool_;
  const int cores_;

  ShortMutex mu_;  // guards the rest
  QueueLimit queue_;
  absl::flat_hash_map<std::string, MethodLimit> methods_;
};

class Factory final : public LimiterFactory {
 public:
  explicit Factory(int cores) : cores_(cores) {}

  absl::StatusOr<std::unique_ptr<Limiter>> CreateLimiter(std::string_view pool,
                                                         const Url& /*url*/) override {
    return std::make_unique<AdaptiveLimiter>(pool, cores_);
  }

 private:
  const int cores_;
};

}  // namespace

std::shared_ptr<LimiterFactory> MakeAdaptiveLimiterFactory(int cores) {
  return std::make_shared<Factory>(cores);
}

}  // namespace tandem
