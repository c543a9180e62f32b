#include "tandem/call.h"

#include <algorithm>

namespace tandem {

absl::Duration Invocation::TimeLeft() const {
  if (deadline_ == Clock::time_point::max()) return absl::InfiniteDuration();
  return std::max(absl::FromChrono(deadline_ - Clock::now()), absl::ZeroDuration());
}

CallOptions::CallOptions(const ServerCall& parent)
    : not_after_(parent.deadline()), cancellation_(parent.cancellation()) {
  for (const std::string_view key : {"traceparent", "tracestate", "baggage"}) {
    if (const auto value = parent.attachments().Get(key)) attachments_.Set(key, *value);
  }
}

}  // namespace tandem
