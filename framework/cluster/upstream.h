#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "framework/cluster/ejections.h"
#include "spi/base/clock.h"
#include "spi/log/logger.h"
#include "tandem/cluster.h"

namespace tandem {

// A consumer's way to one provider, and what its calls have shown of that provider. It outlasts a
// change of the provider's weight or tags.
// Owner: shared by its Upstreams. Threads: any. The figures only steer choices, so they are
// updated without a lock, and two threads that race may lose a sample.
class ProviderState {
 public:
  // After this many failures in a row the provider is ejected. It then gets one call as a probe
  // after each pause, and the pauses double.
  static constexpr int kMostFailures = 5;
  static constexpr absl::Duration kFirstPause = absl::Seconds(1);
  static constexpr absl::Duration kLastPause = absl::Seconds(30);
  // One that has been unavailable this long is down, rather than connecting or held back.
  static constexpr std::chrono::seconds kLongOutage{2};
  // It is reported as down or ejected for this long after a call last showed that.
  static constexpr std::chrono::seconds kVerdictMemory{60};
  // A latency this old is forgotten, so that a provider that was slow gets another chance.
  static constexpr std::chrono::nanoseconds kLatencyMemory = std::chrono::seconds(30);

  // The filters, `actives` and the protocol.
  struct Chain {
    std::shared_ptr<Invoker> invoker;
    bool may_wait = false;  // whether anything stands before the protocol, and so may hold a call
  };

  // Without a `log` it is neither timed nor ejected, which suits a consumer with one address.
  ProviderState(Url url, Chain chain, int methods, std::shared_ptr<Logger> log,
                std::shared_ptr<Ejections> ejections = nullptr);
  ~ProviderState();

  // What the protocol was given.
  const Url& url() const { return url_; }
  Invoker& invoker() const { return *chain_.invoker; }
  bool may_wait() const { return chain_.may_wait; }

  bool failing() const { return failures_.load(kRelaxed) >= kMostFailures; }
  bool ejected() const { return failing() && Clock::now() < next_probe_.load(kRelaxed); }
  // For reports. An ejected provider stays so between its probes.
  bool recently_ejected() const {
    return failing() && Clock::now() < next_probe_.load(kRelaxed) + kVerdictMemory;
  }
  bool recently_down() const { return Clock::now() < down_until_.load(kRelaxed); }
  int active(int method) const { return methods_[method].active.load(kRelaxed); }
  absl::Duration latency(int method) const;
  // The provider's own report, in percent of its cores.
  std::optional<int> load() const;
  void set_load(int percent) { load_.store(percent, kRelaxed); }

  // The invoker's available(), from which it learns of an outage that fails no call.
  bool CheckAvailable(const google::protobuf::ServiceDescriptor& service) {
    const bool available = invoker().available();
    if (!available || unavailable_since_.load(kRelaxed) != kNever) [[unlikely]] {
      NoteAvailability(available, service);
    }
    return available;
  }

  // These go around each attempt.
  void Begin(const ClientCall& attempt, Deadline now);
  void End(const ClientCall& attempt, const absl::Status& outcome, Deadline began, Deadline now);

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  struct MethodFigures {
    std::atomic<int> active{0};
    std::atomic<int64_t> latency_ns{0};
    std::atomic<Deadline> measured_at{Deadline()};
  };

  void NoteFailure(const ClientCall& attempt, const absl::Status& outcome, Deadline now);
  void NoteSuccess();
  void NoteAvailability(bool available, const google::protobuf::ServiceDescriptor& service);
  void Report(const google::protobuf::ServiceDescriptor& service, std::string cause) const;

  const Url url_;
  const Chain chain_;
  const std::shared_ptr<Logger> log_;
  const std::shared_ptr<Ejections> ejections_;
  std::vector<MethodFigures> methods_;
  std::atomic<int> load_{-1};
  std::atomic<uint32_t> failures_{0};
  std::atomic<int> probes_{0};
  std::atomic<Deadline> next_probe_{Deadline()};
  std::atomic<Deadline> unavailable_since_{kNever};
  std::atomic<Deadline> down_until_{Deadline()};
};

// A provider as it is listed now: every Member is one of these.
// Owner: shared by the snapshots that list it. Threads: any.
class Upstream final : public Member {
 public:
  static const Upstream& Of(const Member& member) { return static_cast<const Upstream&>(member); }

  Upstream(Url url, const google::protobuf::ServiceDescriptor& service,
           std::shared_ptr<ProviderState> state);

  const Url& url() const override { return url_; }
  int Weight(const google::protobuf::MethodDescriptor& method) const override;
  int Active(const google::protobuf::MethodDescriptor& method) const override {
    return state_->active(method.index());
  }
  absl::Duration Latency(const google::protobuf::MethodDescriptor& method) const override {
    return state_->latency(method.index());
  }

  // How much of its weight it has yet, from 0 to 100.
  int WarmthPercent() const;
  const std::shared_ptr<ProviderState>& state() const { return state_; }

 private:
  const Url url_;
  const std::shared_ptr<ProviderState> state_;
  std::vector<int> weights_;  // by method index
  Deadline warm_at_;
  Clock::duration warm_up_{};  // zero if it was warm when it was listed
};

}  // namespace tandem
