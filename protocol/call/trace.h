#pragma once

#include <string_view>
#include <utility>

#include "tandem/attachments.h"

namespace tandem {

// Those of `all` that pass from a call to the calls that it causes: W3C's trace context and
// baggage.
inline Attachments TraceAttachments(const Attachments& all) {
  Attachments trace;
  if (all.empty()) return trace;
  for (const std::string_view key : {"traceparent", "tracestate", "baggage"}) {
    if (const auto value = all.Get(key)) trace.Set(key, *value);
  }
  return trace;
}

// While it lives, the calls that this thread makes inherit `trace`. A handler runs inside one, and
// so does the callback of each call that it makes, and thus every stretch of a coroutine.
class TraceScope {
 public:
  explicit TraceScope(Attachments trace)
      : trace_(std::move(trace)), outer_(std::exchange(current, &trace_)) {}
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;
  ~TraceScope() { current = outer_; }

  // Null outside any.
  static const Attachments* Current() { return current; }

 private:
  static inline thread_local const Attachments* current = nullptr;

  const Attachments trace_;
  const Attachments* const outer_;
};

}  // namespace tandem
