#include "protocol/call/call_observer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "absl/time/civil_time.h"
#include "absl/time/clock.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

// Keeps a whole line within what the logger, and one write to a pipe, can take.
constexpr size_t kMaxFieldBytes = 256;

// `text` as it may stand between JSON's quotes: itself, or a view of `escaped`.
absl::string_view Field(std::string_view text, std::string& escaped) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (text.size() < kMaxFieldBytes && std::ranges::all_of(text, is_plain)) return AbslView(text);
  escaped = JsonString(OneLine(text, kMaxFieldBytes));
  return {&escaped[1], escaped.size() - 2};
}

// As "2025-03-04T10:15:30", in UTC. Valid until this thread asks again.
absl::string_view SecondText(int64_t unix_seconds) {
  thread_local int64_t known = -1;
  thread_local std::array<char, 19> text{};
  if (std::exchange(known, unix_seconds) != unix_seconds) {
    absl::FormatCivilTime(absl::CivilSecond(1970) + unix_seconds).copy(text.data(), text.size());
  }
  return {text.data(), text.size()};
}

// docs/reference/observability.md describes the format.
std::string LineOf(const ServerCall& call, const std::string& names,
                   const CallObserver::State::Trace& trace, absl::StatusCode code,
                   Clock::duration duration) {
  const int64_t micros = absl::ToUnixMicros(trace.start);
  const std::optional<TraceParent>& place = trace.span ? trace.span : trace.parent;
  std::string peer;
  std::string application;
  return absl::StrCat(R"({"v":1,"time":")", SecondText(micros / 1'000'000), ".",
                      absl::Dec(micros % 1'000'000, absl::kZeroPad6), R"(Z","peer":")",
                      Field(call.peer(), peer), R"(","application":")",
                      Field(call.peer_application(), application), names,
                      absl::StatusCodeToString(code), R"(","duration_us":)",
                      duration / std::chrono::microseconds(1), R"(,"trace_id":")",
                      AbslView(place ? place->trace_id() : ""), R"("})");
}

}  // namespace

void CallObserver::LogTo(std::function<void(std::string_view)> sink, std::string_view service,
                         std::string_view method) {
  lines = std::move(sink);
  line_names = Cat(R"(","service":)", JsonString(OneLine(service, kMaxFieldBytes)), R"(,"method":)",
                   JsonString(OneLine(method, kMaxFieldBytes)), R"(,"status":")");
}

void CallObserver::BeginTrace(Invocation& call, State& state) const {
  Attachments& attachments = call.attachments();
  State::Trace& trace =
      state.trace.emplace(State::Trace{absl::Now(), TraceParent::Of(attachments), std::nullopt});
  if (spans == nullptr) return;
  const TraceParent span = trace.parent ? trace.parent->NewChild() : TraceParent::NewRoot();
  trace.span = span;
  if (!trace.parent) attachments.Erase("tracestate");
  const auto in_another_case = [](const Attachments::Entry& entry) {
    return entry.first != TraceParent::kKey &&
           absl::EqualsIgnoreCase(entry.first, AbslView(TraceParent::kKey));
  };
  if (std::ranges::any_of(attachments, in_another_case)) attachments.Erase(TraceParent::kKey);
  attachments.Set(TraceParent::kKey, span.text());
}

void CallObserver::Report(Invocation& call, State& state, const absl::Status& status,
                          Deadline now) const {
  if (!state.trace) return;
  const State::Trace trace = *state.trace;
  state.trace.reset();
  const ServerCall* const served = call.AsServerCall();
  if (lines != nullptr && served != nullptr) {
    lines(LineOf(*served, line_names, trace, status.code(), now - state.began));
  }
  if (!trace.span) return;
  call.attachments().Erase("token");  // A sink may export the rest.
  try {
    (*spans)({.call = call,
              .peer = served != nullptr ? served->peer() : std::string_view(provider),
              .trace_id = trace.span->trace_id(),
              .span_id = trace.span->span_id(),
              .parent_id = trace.parent ? trace.parent->span_id() : std::string_view(),
              .sampled = trace.span->sampled(),
              .start = trace.start,
              .duration = absl::FromChrono(now - state.began),
              .status = status});
  } catch (...) {
    // Losing a span is no reason to fail its call.
  }
}

void CallObserver::Refused(Refusal reason, Deadline arrival) const {
  // The method was only a guess if the group or the path turns out not to be exported.
  if (meter == nullptr || reason == Refusal::kNotFound) return;
  if (reason == Refusal::kNoRoom) return meter->NoteRefused();
  if (reason == Refusal::kLimited) return meter->NoteRejected();
  if (reason == Refusal::kExpired) return meter->NoteExpired(Clock::now() - arrival);
  meter->NoteUnreadable();
}

}  // namespace tandem
