#include "protocol/call/call_observer.h"

#include <algorithm>
#include <array>
#include <utility>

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
                   const CallObserver::State::Line& line, absl::StatusCode code,
                   Clock::duration duration) {
  const int64_t micros = absl::ToUnixMicros(line.start);
  std::string peer;
  std::string application;
  return absl::StrCat(R"({"v":1,"time":")", SecondText(micros / 1'000'000), ".",
                      absl::Dec(micros % 1'000'000, absl::kZeroPad6), R"(Z","peer":")",
                      Field(call.peer(), peer), R"(","application":")",
                      Field(call.peer_application(), application), names,
                      absl::StatusCodeToString(code), R"(","duration_us":)",
                      duration / std::chrono::microseconds(1), R"(,"trace_id":")",
                      AbslView(line.place ? line.place->trace_id() : ""), R"("})");
}

// A caller that gives up cancels its call, a moment before the deadline as we reckon it.
bool IsLate(const Invocation& call, const absl::Status& status, Deadline now) {
  constexpr std::chrono::milliseconds kMargin{10};
  return (absl::IsCancelled(status) ? now + kMargin : now) > call.deadline();
}

std::string PeerOf(const Invocation& call, const CallObserver::State& state) {
  if (const ServerCall* const served = call.AsServerCall()) return std::string(served->peer());
  return state.provider != nullptr ? PeerName(*state.provider) : "";
}

RecentCall Describe(const Invocation& call, const CallObserver::State& state, absl::StatusCode code,
                    std::string_view note, Deadline now) {
  std::optional<TraceParent> place = TraceParent::Of(call.attachments());
  if (!place && !call.attachments().empty()) place = ReadB3(call.attachments()).parent;
  const ServerCall* const served = call.AsServerCall();
  return {
      .time = absl::Now() - absl::FromChrono(now - state.arrival),
      .wait = absl::FromChrono(state.began - state.arrival),
      .run = absl::FromChrono(now - state.began),
      .peer = PeerOf(call, state).substr(0, RecentCall::kLongestName),
      .application = std::string(
          served != nullptr ? served->peer_application().substr(0, RecentCall::kLongestName) : ""),
      .code = code,
      .note = note,
      .trace_id = std::string(place ? place->trace_id() : "")};
}

// Counts the refusal, and returns the words for it.
std::string_view Count(MethodMeter& meter, Refusal reason, Clock::duration wait, bool in_time) {
  if (reason == Refusal::kExpired) {
    meter.NoteExpired(wait, /*abandoned=*/in_time);
    return in_time ? "cancelled while it waited" : "expired";
  }
  if (reason == Refusal::kUnreadable || reason == Refusal::kTooLarge) {
    meter.NoteUnreadable();
    return "unreadable";
  }
  meter.NoteRefused(/*by_limit=*/reason == Refusal::kLimited);
  if (reason == Refusal::kLimited) return "over a limit";
  return reason == Refusal::kNoMemory ? "out of memory" : "refused by the pool";
}

}  // namespace

void CallObserver::LogTo(std::function<void(std::string_view)> sink, std::string_view service,
                         std::string_view method) {
  lines = std::move(sink);
  line_names = Cat(R"(","service":)", JsonString(OneLine(service, kMaxFieldBytes)), R"(,"method":)",
                   JsonString(OneLine(method, kMaxFieldBytes)), R"(,"status":")");
}

void CallObserver::Report(Invocation& call, State& state, const absl::Status& status,
                          Deadline now) const {
  state.reported = true;
  const ServerCall* const served = call.AsServerCall();
  if (meter != nullptr) {
    const bool late = state.late = served != nullptr && IsLate(call, status, now);
    meter->NoteAnswer(state.slot, late);
    RecentCalls& recent = meter->recent();
    const auto describe = [&] {
      return Describe(call, state, status.code(), late ? "late" : "", now);
    };
    if (recent.IsSlow(now - state.arrival, now)) [[unlikely]] {
      recent.AddSlow(describe(), now);
    }
    if ((late || !status.ok()) && recent.AdmitFailure(status.code(), now)) [[unlikely]] {
      recent.AddFailed(describe(), call.side());
    }
  }
  if (state.line && served != nullptr) {
    lines(LineOf(*served, line_names, *state.line, status.code(), now - state.began));
  }
  if (call.span_ == nullptr || tracer == nullptr) return;
  tracer->End(*call.span_, call, traced_method, {status, state.began, now, PeerOf(call, state)});
}

void CallObserver::Refused(ServerCall& call, Refusal reason, const absl::Status& why,
                           Deadline arrival, absl::FunctionRef<void()> read) const {
  if (meter == nullptr) return;
  const Deadline now = Clock::now();
  RecentCalls& recent = meter->recent();
  const bool remembered = recent.AdmitFailure(why.code(), now);
  if (remembered && reason == Refusal::kLimited) recent.NoteLimit(StdView(why.message()));
  const bool cancelled_in_time = absl::IsCancelled(why) && !IsLate(call, why, now);
  const std::string_view note = Count(*meter, reason, now - arrival, cancelled_in_time);
  if (!remembered && tracer == nullptr) return;
  read();
  const auto span = tracer != nullptr ? tracer->Start(call.attachments(), arrival) : nullptr;
  if (remembered) {
    State state;
    state.arrival = arrival;
    state.began = now;
    recent.AddFailed(Describe(call, state, why.code(), note, now), Side::kProvider);
  }
  if (span == nullptr) return;
  tracer->End(*span, call, traced_method, {why, now, now, call.peer(), /*refused=*/true});
}

}  // namespace tandem
