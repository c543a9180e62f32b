#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "spi/base/clock.h"
#include "spi/log/logger.h"
#include "tandem/cluster.h"

namespace tandem {

// A consumer's way to one provider, and what its calls have shown of that provider. It outlasts a
// change of the provider's weight or tags.
// Owner: shared by its Upstreams. Threads: any. The figures only steer choices, so they are
// updated without a lock, and two threads that race may lose a sample.
class Line {
 public:
  // After this many failures in a row the provider is set aside. It then gets one call as a probe
  // after each pause, and the pauses double.
  static constexpr int kMostFailures = 5;
  static constexpr absl::Duration kFirstPause = absl::Seconds(1);
  static constexpr absl::Duration kLastPause = absl::Seconds(30);
  // A latency this old is forgotten, so that a provider that was slow gets another chance.
  static constexpr absl::Duration kLatencyMemory = absl::Seconds(30);

  Line(Url url, std::shared_ptr<Invoker> invoker, int methods, std::shared_ptr<Logger> log);

  // What the protocol was given.
  const Url& url() const { return url_; }
  Invoker& invoker() const { return *invoker_; }

  bool failing() const { return failures_.load(kRelaxed) >= kMostFailures; }
  bool set_aside() const { return failing() && Clock::now() < next_probe_.load(kRelaxed); }
  int active(int method) const { return methods_[method].active.load(kRelaxed); }
  absl::Duration latency(int method) const;
  // The provider's own report, in percent of its cores.
  std::optional<int> load() const;
  void set_load(int percent) { load_.store(percent, kRelaxed); }

  // These go around each attempt. Begin() returns the time that End() wants.
  Deadline Begin(const ClientCall& attempt);
  void End(const ClientCall& attempt, const absl::Status& outcome, Deadline began);

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  struct MethodFigures {
    std::atomic<int> active{0};
    std::atomic<int64_t> latency_ns{0};
    std::atomic<Deadline> measured_at{Deadline()};
  };

  void NoteFailure(const absl::Status& outcome, Deadline now);
  void NoteSuccess();

  const Url url_;
  const std::shared_ptr<Invoker> invoker_;
  const std::shared_ptr<Logger> log_;
  std::vector<MethodFigures> methods_;
  std::atomic<int> load_{-1};
  std::atomic<uint32_t> failures_{0};
  std::atomic<int> probes_{0};
  std::atomic<Deadline> next_probe_{Deadline()};
};

// A provider as it is listed now: every Member is one of these.
// Owner: shared by the rosters that list it and the attempts that go to it. Threads: any.
class Upstream final : public Member, public std::enable_shared_from_this<Upstream> {
 public:
  static const Upstream& Of(const Member& member) { return static_cast<const Upstream&>(member); }

  Upstream(Url url, const google::protobuf::ServiceDescriptor& service, std::shared_ptr<Line> line);

  const Url& url() const override { return url_; }
  int Weight(const google::protobuf::MethodDescriptor& method) const override;
  int Active(const google::protobuf::MethodDescriptor& method) const override {
    return line_->active(method.index());
  }
  absl::Duration Latency(const google::protobuf::MethodDescriptor& method) const override {
    return line_->latency(method.index());
  }

  // How much of its weight it has yet, from 0 to 100.
  int WarmthPercent() const;
  const std::shared_ptr<Line>& line() const { return line_; }

 private:
  const Url url_;
  const std::shared_ptr<Line> line_;
  std::vector<int> weights_;  // by method index
  Deadline warm_at_;
  Clock::duration warm_up_{};  // zero if it was warm when it was listed
};

}  // namespace tandem
