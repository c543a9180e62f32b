#include "framework/cluster/race.h"

#include <deque>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>

#include "framework/cluster/retry_rule.h"
#include "protocol/call/guard.h"
#include "spi/timer/scheduler.h"

namespace tandem {
namespace {

// Attempts that run side by side. Their ends and timers come on any thread, and are taken one at a
// time without a lock being held, since they reach a user's balancer, filters and callback.
// Owner: shared by its attempts.
class Race : public std::enable_shared_from_this<Race> {
 public:
  explicit Race(std::shared_ptr<RoutedCall> call)
      : call_(std::move(call)), copy_(call_->Detach()) {}
  virtual ~Race() = default;

  void Start() {
    RunSerialized([this] {
      Begin();
      if (running_ == 0) call_->End(call_->NoProviderError());
    });
  }

 protected:
  virtual void Begin() = 0;
  virtual void OnAttemptEnded(ConsumerCall& attempt, absl::Status outcome) = 0;

  // Runs `step` now, or else on the thread that is running one. Not after the call has ended.
  void RunSerialized(absl::AnyInvocable<void()> step) {
    std::unique_lock lock(mu_);
    steps_.push_back(std::move(step));
    if (std::exchange(stepping_, true)) return;
    while (!steps_.empty()) {
      step = std::move(steps_.front());
      steps_.pop_front();
      lock.unlock();
      if (!ended_) RunGuarded(*call_->context().tools().log, call_->method(), [&] { step(); });
      step = nullptr;
      lock.lock();
    }
    stepping_ = false;
  }

  void Enter(const Member& member) {
    ++running_;
    call_->Fork(member, [self = shared_from_this()](std::unique_ptr<ConsumerCall> attempt,
                                                    absl::Status outcome) {
      self->RunSerialized([&race = *self, attempt = std::move(attempt), outcome]() mutable {
        --race.running_;
        race.OnAttemptEnded(*attempt, std::move(outcome));
      });
    });
  }

  void End(ConsumerCall& attempt, absl::Status outcome) {
    ended_ = true;
    call_->EndWith(attempt, std::move(outcome));
  }

  const std::shared_ptr<RoutedCall> call_;
  ConsumerCall& copy_;
  int running_ = 0;

 private:
  bool ended_ = false;

  std::mutex mu_;  // guards the rest
  std::deque<absl::AnyInvocable<void()>> steps_;
  bool stepping_ = false;
};

class FirstAnswer : public Race {
 public:
  FirstAnswer(std::shared_ptr<RoutedCall> call, int retries)
      : Race(std::move(call)), rule_{retries} {}

 protected:
  virtual void OnDecided() {}

  void OnAttemptEnded(ConsumerCall& attempt, absl::Status outcome) final {
    if (IsOutage(outcome, attempt)) {
      if (running_ > 0) return;
      if (const Member* next = rule_.Next(*call_, outcome, attempt)) {
        return Enter(*next);
      }
    }
    OnDecided();
    End(attempt, std::move(outcome));
  }

 private:
  const RetryRule rule_;
};

class Hedged final : public FirstAnswer {
 public:
  explicit Hedged(const std::shared_ptr<RoutedCall>& call)
      : FirstAnswer(call, call->method_policy().retries),
        on_cancel_(copy_.cancellation(), Stop{stop_}) {
    copy_.SetCancellation(stop_.get_token());
  }

 private:
  struct Stop {
    // The attempts that end may take this object with them.
    void operator()() const { std::stop_source(source).request_stop(); }
    std::stop_source source;
  };

  void Begin() override {
    const Member* first = call_->Choose();
    if (first == nullptr) return;
    Enter(*first);
    call_->context().tools().scheduler->RunAfter(call_->method_policy().backup_delay,
                                                 [weak = weak_from_this(), this] {
                                                   if (const auto alive = weak.lock())
                                                     RunSerialized([this] { SendBackup(); });
                                                 });
  }

  void SendBackup() {
    const Member* second = call_->Choose();
    if (second != nullptr && call_->context().budget().TakeRetry(call_->policy())) Enter(*second);
  }

  void OnDecided() override { stop_.request_stop(); }

  std::stop_source stop_;
  const std::stop_callback<Stop> on_cancel_;
};

class Forked final : public FirstAnswer {
 public:
  explicit Forked(std::shared_ptr<RoutedCall> call) : FirstAnswer(std::move(call), 0) {}

 private:
  void Begin() override {
    const size_t forks = call_->method_policy().forks;
    if (forks == 0 || forks >= call_->members().size()) {
      for (const Member* member : call_->members()) Enter(*member);
      return;
    }
    for (size_t i = 0; i < forks; ++i) {
      if (const Member* member = call_->Choose()) Enter(*member);
    }
  }
};

class Broadcast final : public Race {
 public:
  using Race::Race;

 private:
  void Begin() override {
    for (const Member* member : call_->members()) Enter(*member);
  }

  void OnAttemptEnded(ConsumerCall& attempt, absl::Status outcome) override {
    failures_ += outcome.ok() ? 0 : 1;
    first_failure_.Update(outcome);
    if (running_ > 0) return;
    if (failures_ > 0) {
      call_->context().tools().log->WarnNoisy(
          "a broadcast of ", call_->method().full_name(), " failed at ", failures_, " of ",
          call_->members().size(), " providers: ", first_failure_.ToString());
    }
    End(attempt, first_failure_);
  }

  int failures_ = 0;
  absl::Status first_failure_;
};

}  // namespace

void CallWithBackup(RoutedCall& call) { std::make_shared<Hedged>(call.Handle())->Start(); }

void CallForked(RoutedCall& call) { std::make_shared<Forked>(call.Handle())->Start(); }

void CallBroadcast(RoutedCall& call) { std::make_shared<Broadcast>(call.Handle())->Start(); }

}  // namespace tandem
