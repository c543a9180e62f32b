#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include "protocol/call/b3.h"
#include "protocol/call/span_data.h"
#include "spi/base/clock.h"
#include "tandem/span.h"

namespace tandem {

class Tracer;

namespace internal {

// A span that is being recorded. What is added after its end, or past its limits, is dropped.
// Owner: shared by a call and its copies. Threads: any.
class OpenSpan {
 public:
  static constexpr size_t kMostAttributes = 128;
  static constexpr size_t kMostAttempts = 32;
  static constexpr size_t kLongestText = 4096;

  OpenSpan(TraceParent place, std::optional<TraceParent> parent, Deadline start)
      : place_(place), parent_(parent), start_(start) {}

  void SetAttribute(std::string_view key, SpanValue value);
  // `several` says whether the call has had other attempts.
  void AddAttempt(std::string_view peer, Deadline began, Deadline now, const absl::Status& status,
                  bool several);

 private:
  friend Tracer;

  const TraceParent place_;
  const std::optional<TraceParent> parent_;
  const Deadline start_;

  std::mutex mu_;  // guards the rest, until `ended_` leaves it to the thread that set that
  SpanData data_;
  bool several_attempts_ = false;
  bool ended_ = false;
};

}  // namespace internal

// Decides which calls get a span, passes their context on, and hands out the spans that end.
// Owner: shared by an application's observers. Immutable, so any thread.
class Tracer {
 public:
  // How a span ended.
  struct Ending {
    const absl::Status& status;
    Deadline began;  // when a provider's call had its thread
    Deadline now;
    std::string_view peer;
    bool refused = false;
  };

  // `sink` gets every span, and `exporter` those that are sampled. Either may be null.
  Tracer(TracePolicy policy, SpanSink sink, std::shared_ptr<SpanExporter> exporter)
      : policy_(policy), sink_(std::move(sink)), exporter_(std::move(exporter)) {}

  // From now on `attachments` name the new span as the parent of what follows. Null if nobody
  // wants that span; they then carry the decision.
  std::shared_ptr<internal::OpenSpan> Start(Attachments& attachments, Deadline start) const;
  void End(internal::OpenSpan& span, Invocation& call, std::shared_ptr<const TracedMethod> method,
           const Ending& ending) const;

  bool has_sink() const { return sink_ != nullptr; }

 private:
  // Start(), for any attachments and any propagation.
  std::shared_ptr<internal::OpenSpan> Continue(Attachments& attachments, Deadline start) const;
  static std::shared_ptr<internal::OpenSpan> Open(const TraceParent& place,
                                                  const std::optional<TraceParent>& parent,
                                                  std::string_view trace_state, Deadline start);
  RemoteContext Extract(const Attachments& attachments) const;
  void Inject(const TraceParent& place, Attachments& attachments) const;
  void Show(const internal::OpenSpan& span, Invocation& call) const;

  const TracePolicy policy_;
  const SpanSink sink_;
  const std::shared_ptr<SpanExporter> exporter_;
};

}  // namespace tandem
