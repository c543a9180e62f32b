#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "protocol/call/tracer.h"
#include "spi/meter/meters.h"

namespace tandem {

// Why a call ends without reaching its handler. The meters count it, and the protocol tells it.
enum class Refusal : uint8_t {
  kNotFound,    // no such service or method
  kTooLarge,    // over `payload`, or it decodes to too much
  kUnreadable,  // not what the method takes
  kNoRoom,      // the pool is full
  kNoMemory,    // so is the port's `memory`
  kLimited,     // by `executes` or `queue.timeout`
  kExpired,     // its caller has gone, or will have before it could end
};

// How a provider is named in spans, recent calls and incidents.
inline std::string PeerName(const Url& provider) {
  return provider.has_port() ? provider.Address() : provider.host();
}

// Meters, traces and logs the calls of one method. Each of its outputs may be absent.
// Owner: a route or a reference, which fills it in once. Threads: any.
struct CallObserver {
  // What it keeps inside a call.
  struct State {
    struct Line {
      absl::Time start;
      std::optional<TraceParent> place;
    };

    Deadline arrival;
    Deadline began = kNever;
    CallSlot* slot = nullptr;
    const Url* provider = nullptr;  // A consumer sets that of its last attempt before End().
    std::optional<Line> line;
    bool suspended = false;  // A provider sets it if the call outlasts its task.
    bool late = false;
    bool reported = false;
  };

  // A consumer's call begins. Unless it is `traced`, it has no span.
  void BeginCall(ClientCall& call, State& state, Deadline now, bool traced) const {
    state.arrival = state.began = now;
    meter->Begin();
    if (traced) call.span_ = tracer->Start(call.attachments(), now);
  }

  // A provider's does, whose request came at `arrival` and had that many bytes.
  void BeginServing(Invocation& call, State& state, Deadline arrival, Deadline now,
                    size_t bytes) const {
    state.arrival = arrival;
    state.began = now;
    if (meter != nullptr) state.slot = meter->BeginServing(arrival, now, call.deadline(), bytes);
    if (tracer != nullptr) call.span_ = tracer->Start(call.attachments(), arrival);
    if (lines != nullptr) state.line = {absl::Now(), TraceParent::Of(call.attachments())};
  }

  // The call has its outcome. End() does this too, so it is for a reply that goes before that.
  void Report(Invocation& call, State& state, const absl::Status& status, Deadline now) const;

  void End(Invocation& call, State& state, const absl::Status& status, Deadline now) const {
    if (!state.reported) Report(call, state, status, now);
    if (meter != nullptr)
      meter->End(state.slot, {status.code(), now - state.began, state.late, state.suspended});
  }

  // In place of BeginServing() and End(). If it needs more of `call` than its peer, it calls
  // `read` first.
  void Refused(ServerCall& call, Refusal reason, const absl::Status& why, Deadline arrival,
               absl::FunctionRef<void()> read) const;

  // Sends a line for each call, without its line end, to `sink`.
  void LogTo(std::function<void(std::string_view)> sink, std::string_view service,
             std::string_view method);

  std::shared_ptr<MethodMeter> meter = nullptr;
  std::shared_ptr<const Tracer> tracer = nullptr;
  std::shared_ptr<const TracedMethod> traced_method = nullptr;  // if there is a tracer
  std::function<void(std::string_view)> lines = nullptr;
  std::string line_names = {};  // the constant part of each
};

}  // namespace tandem
