#pragma once

#include <string_view>

#include "tandem/attachments.h"

namespace tandem {

// Those of `all` that pass from a call to the calls that it causes: W3C's trace context and
// baggage.
inline Attachments TraceAttachments(const Attachments& all) {
  Attachments trace;
  for (const std::string_view key : {"traceparent", "tracestate", "baggage"}) {
    if (const auto value = all.Get(key)) trace.Set(key, *value);
  }
  return trace;
}

}  // namespace tandem
