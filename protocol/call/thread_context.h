#pragma once

#include <string_view>
#include <utility>

#include "tandem/call.h"

namespace tandem {

// Adds what passes from a call to the calls that it causes, unless `into` has its own: W3C's trace
// context and baggage.
inline void InheritTrace(const Attachments& from, Attachments& into) {
  for (const auto& [name, ignored] : from) {
    for (const std::string_view key : {"traceparent", "tracestate", "baggage"}) {
      if (name.size() != key.size() || into.Get(key)) continue;
      if (const auto value = from.Get(key)) into.Set(key, *value);
    }
  }
}

// The call whose blocking handler this thread is in, or null.
inline constinit thread_local const ServerCall* blocking_call = nullptr;

// While it lives, the calls that this thread makes inherit the trace among `attachments`. A handler
// runs inside one, and so does the callback of each call that it makes, and thus every stretch of a
// coroutine.
class TraceScope {
 public:
  explicit TraceScope(Attachments attachments)
      : trace_(std::move(attachments)), outer_(std::exchange(current, &trace_)) {}
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;
  ~TraceScope() { current = outer_; }

  // Null outside any.
  static const Attachments* Current() { return current; }

 private:
  static inline constinit thread_local const Attachments* current = nullptr;

  const Attachments trace_;
  const Attachments* const outer_;
};

}  // namespace tandem
