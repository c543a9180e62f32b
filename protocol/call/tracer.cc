#include "protocol/call/tracer.h"

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

constexpr std::string_view kTraceState = "tracestate";
constexpr size_t kLongestTraceState = 512;

// Most calls are in a trace that is not sampled, and need no closer look.
bool SaysNotSampled(const Attachments& attachments) {
  for (const auto& [key, text] : attachments) {
    if (key == TraceParent::kKey) return text.size() == 55 && (text[54] == '0' || text[54] == '2');
  }
  return false;
}

}  // namespace

void internal::OpenSpan::SetAttribute(std::string_view key, SpanValue value) {
  if (auto* const text = std::get_if<std::string>(&value); text && text->size() > kLongestText) {
    *text = text->substr(0, kLongestText);
  }
  const std::lock_guard lock(mu_);
  if (ended_) return;
  const auto same = std::ranges::find(data_.attributes, key, &Span::Attribute::first);
  if (same != data_.attributes.end()) {
    same->second = std::move(value);
  } else if (data_.attributes.size() < kMostAttributes && !key.empty() &&
             key.size() <= kLongestText) {
    data_.attributes.emplace_back(key, std::move(value));
  } else {
    ++data_.dropped_attributes;
  }
}

void internal::OpenSpan::AddAttempt(std::string_view peer, Deadline began, Deadline now,
                                    const absl::Status& status, bool several) {
  const std::lock_guard lock(mu_);
  if (ended_ || data_.attempts.size() == kMostAttempts) return;
  several_attempts_ = several_attempts_ || several;
  data_.attempts.push_back({std::string(peer), data_.start + absl::FromChrono(began - start_),
                            absl::FromChrono(now - began), status});
}

RemoteContext Tracer::Extract(const Attachments& attachments) const {
  if (const auto parent = policy_.w3c ? TraceParent::Of(attachments) : std::nullopt) {
    return {parent, parent->sampled()};
  }
  return policy_.b3_single || policy_.b3_multi ? ReadB3(attachments) : RemoteContext();
}

void Tracer::Inject(const TraceParent& place, Attachments& attachments) const {
  if (policy_.b3_single || policy_.b3_multi) {
    WriteB3(place, policy_.b3_single, policy_.b3_multi, attachments);
  }
  if (!policy_.w3c) return;
  const auto in_another_case = [](const Attachments::Entry& entry) {
    return entry.first != TraceParent::kKey &&
           absl::EqualsIgnoreCase(entry.first, AbslView(TraceParent::kKey));
  };
  if (std::ranges::any_of(attachments, in_another_case)) attachments.Erase(TraceParent::kKey);
  attachments.Set(TraceParent::kKey, place.text());
}

std::shared_ptr<internal::OpenSpan> Tracer::Start(Attachments& attachments, Deadline start) const {
  const bool only_w3c = policy_.w3c && !policy_.b3_single && !policy_.b3_multi;
  if (only_w3c && policy_.parent_based && !has_sink() && SaysNotSampled(attachments))
    return nullptr;
  if (!attachments.empty() || !only_w3c) return Continue(attachments, start);
  const TraceParent root = TraceParent::NewRoot(policy_.ratio);
  attachments.Set(TraceParent::kKey, root.text());
  return root.sampled() || has_sink() ? Open(root, std::nullopt, "", start) : nullptr;
}

std::shared_ptr<internal::OpenSpan> Tracer::Continue(Attachments& attachments,
                                                     Deadline start) const {
  const RemoteContext remote = Extract(attachments);
  if (!remote.parent && policy_.w3c) attachments.Erase(kTraceState);
  TraceParent place =
      remote.parent ? remote.parent->NewChild() : TraceParent::NewRoot(policy_.ratio);
  if (remote.sampled && policy_.parent_based) {
    place.set_sampled(*remote.sampled);
  } else if (remote.parent) {
    place.set_sampled(place.SampledAt(policy_.ratio));
  }
  Inject(place, attachments);
  if (!place.sampled() && !has_sink()) return nullptr;
  return Open(place, remote.parent, attachments.Get(kTraceState).value_or(""), start);
}

std::shared_ptr<internal::OpenSpan> Tracer::Open(const TraceParent& place,
                                                 const std::optional<TraceParent>& parent,
                                                 std::string_view trace_state, Deadline start) {
  auto span = std::make_shared<internal::OpenSpan>(place, parent, start);
  span->data_.start = absl::Now() - absl::FromChrono(Clock::now() - start);
  if (trace_state.size() <= kLongestTraceState) span->data_.trace_state = trace_state;
  return span;
}

void Tracer::End(internal::OpenSpan& span, Invocation& call,
                 std::shared_ptr<const TracedMethod> method, const Ending& ending) const {
  if (const std::lock_guard lock(span.mu_); std::exchange(span.ended_, true)) return;
  SpanData& data = span.data_;
  if (!span.several_attempts_) data.attempts.clear();
  data.duration = absl::FromChrono(ending.now - span.start_);
  data.wait = absl::FromChrono(ending.began - span.start_);
  data.status = ending.status;
  data.peer = ending.peer;
  if (has_sink()) Show(span, call);
  if (exporter_ == nullptr || !span.place_.sampled()) return;
  data.method = std::move(method);
  data.trace_id = span.place_.TraceIdBytes();
  data.span_id = span.place_.SpanIdBytes();
  if (span.parent_) data.parent_id = span.parent_->SpanIdBytes();
  data.flags = span.place_.flags();
  data.refused = ending.refused;
  exporter_->Export(std::move(data));
}

void Tracer::Show(const internal::OpenSpan& span, Invocation& call) const {
  const SpanData& data = span.data_;
  call.attachments().Erase("token");  // A sink may export the rest.
  try {
    sink_({.call = call,
           .peer = data.peer,
           .trace_id = span.place_.trace_id(),
           .span_id = span.place_.span_id(),
           .parent_id = span.parent_ ? span.parent_->span_id() : std::string_view(),
           .sampled = span.place_.sampled(),
           .start = data.start,
           .duration = data.duration,
           .status = data.status,
           .wait = data.wait,
           .attributes = data.attributes,
           .attempts = data.attempts});
  } catch (...) {
    // Losing a span is no reason to fail its call.
  }
}

}  // namespace tandem
