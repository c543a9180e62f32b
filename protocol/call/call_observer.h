#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/call/trace_parent.h"
#include "spi/meter/meters.h"
#include "tandem/span.h"

namespace tandem {

// Why a call ends without reaching its handler. The meters count it, and the protocol tells it.
enum class Refusal : uint8_t {
  kNotFound,    // no such service or method
  kTooLarge,    // over `payload`, or it decodes to too much
  kUnreadable,  // not what the method takes
  kNoRoom,      // the pool, the port's memory or the outbox is full
  kLimited,     // by `executes` or `queue.timeout`
  kExpired,     // its caller has gone, or will have before it could end
};

// Meters, traces and logs the calls of one method, or a consumer's attempts at one provider. Each
// of its outputs may be absent.
// Owner: a route, a reference or a provider's state, which fills it in once. Threads: any.
struct CallObserver {
  // What it keeps inside a call.
  struct State {
    struct Trace {
      absl::Time start;
      std::optional<TraceParent> parent;
      std::optional<TraceParent> span;
    };

    Deadline began = kNever;
    CallSlot* slot = nullptr;
    std::optional<Trace> trace;  // until it is reported
  };

  // `arrival` counts on a provider. From now on the call's `traceparent` names its own span.
  void Begin(Invocation& call, State& state, Deadline arrival, Deadline now) const {
    state.began = now;
    if (meter != nullptr && call.side() == Side::kProvider) {
      state.slot = meter->BeginServing(arrival, now);
    } else if (meter != nullptr) {
      meter->Begin();
    }
    if (spans != nullptr || lines != nullptr) BeginTrace(call, state);
  }

  // Gives out the span and the line, once. End() does so too, so this is for a reply that goes
  // before its call has ended.
  void Report(Invocation& call, State& state, const absl::Status& status, Deadline now) const;

  void End(Invocation& call, State& state, const absl::Status& status, Deadline now) const {
    if (state.trace) Report(call, state, status, now);
    if (meter != nullptr && call.side() == Side::kProvider) {
      meter->EndServing(state.slot, status.code(), now - state.began);
    } else if (meter != nullptr) {
      meter->End(status.code(), now - state.began);
    }
  }

  // In place of Begin() and End().
  void Refused(Refusal reason, Deadline arrival) const;

  // Sends a line for each call, without its line end, to `sink`.
  void LogTo(std::function<void(std::string_view)> sink, std::string_view service,
             std::string_view method);

  std::shared_ptr<MethodMeter> meter = nullptr;
  std::shared_ptr<const SpanSink> spans = nullptr;
  std::string provider = {};  // the peer of a consumer's spans
  std::function<void(std::string_view)> lines = nullptr;
  std::string line_names = {};  // the constant part of each

 private:
  void BeginTrace(Invocation& call, State& state) const;
};

}  // namespace tandem
