#include "tandem/call.h"

#include <algorithm>

#include "protocol/call/trace.h"

namespace tandem {

absl::Duration Invocation::TimeLeft() const {
  if (deadline_ == Clock::time_point::max()) return absl::InfiniteDuration();
  return std::max(absl::FromChrono(deadline_ - Clock::now()), absl::ZeroDuration());
}

CallOptions::CallOptions(const ServerCall& parent)
    : not_after_(parent.deadline()),
      attachments_(TraceAttachments(parent.attachments())),
      cancellation_(parent.cancellation()) {}

}  // namespace tandem
