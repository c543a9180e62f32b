#include "framework/cluster/retry_rule.h"

#include "absl/strings/match.h"
#include "framework/cluster/directory.h"
#include "protocol/call/call_stream.h"

namespace tandem {

bool IsOutage(const absl::Status& outcome, bool never_ran) {
  // A message that is too large has the code of a refusal, and its error names that setting.
  const bool refused =
      absl::IsResourceExhausted(outcome) && !absl::StrContains(outcome.message(), "payload=");
  return absl::IsUnavailable(outcome) || absl::IsDeadlineExceeded(outcome) ||
         (never_ran && (refused || absl::IsUnimplemented(outcome)));
}

const Member* RetryRule::Next(RoutedCall& call, const absl::Status& outcome, bool never_ran) {
  // Java's refusals on tri:// have the codes of ours, but do not prove that the call never ran.
  if (!IsOutage(outcome, /*never_ran=*/true) || absl::IsDeadlineExceeded(outcome)) return nullptr;
  if (!never_ran && !call.method_policy().idempotent) return nullptr;
  const ClientCall& sent = call.call();
  if (sent.TimeLeft() == absl::ZeroDuration() || sent.cancellation().stop_requested()) {
    return nullptr;
  }
  if (sent.stream() && !static_cast<CallStream&>(*sent.stream()).can_restart()) return nullptr;

  const bool only_moves = never_ran && !absl::IsResourceExhausted(outcome) && moves_-- > 0;
  if (!only_moves && retries_ == 0) return nullptr;
  const Member* next = First(call);
  if ((only_moves && next != nullptr) || retries_ == 0) return next;
  // A lost connection may come back, whereas a full pool is better left alone.
  if (next == nullptr && absl::IsUnavailable(outcome)) {
    call.ForgetTried();
    next = First(call);
  }
  if (next == nullptr) return nullptr;
  if (!call.directory().budget().TakeRetry(call.policy())) {
    call.directory().tools().log->WarnNoisy(call.method().full_name(),
                                            " was not retried: retries have used up retry.budget=",
                                            call.policy().retry_percent, " percent of the calls");
    return nullptr;
  }
  --retries_;
  return next;
}

}  // namespace tandem
