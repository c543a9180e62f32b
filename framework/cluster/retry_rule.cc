#include "framework/cluster/retry_rule.h"

#include "protocol/call/call_stream.h"

namespace tandem {

bool IsOutage(const absl::Status& outcome, const ClientCall& attempt) {
  using enum ClientCall::Exhaustion;
  if (absl::IsResourceExhausted(outcome)) {
    return attempt.exhaustion() == kUnspecified ? attempt.never_ran()
                                                : attempt.exhaustion() == kOverloaded;
  }
  return absl::IsUnavailable(outcome) || absl::IsDeadlineExceeded(outcome) ||
         (attempt.never_ran() && absl::IsUnimplemented(outcome));
}

const Member* RetryRule::Next(RoutedCall& call, const absl::Status& outcome,
                              const ClientCall& attempt) const {
  // Java's "no such service" on tri:// has the code of ours, but does not prove that nothing ran.
  if (!IsOutage(outcome, attempt) && !absl::IsUnimplemented(outcome)) return nullptr;
  if (absl::IsDeadlineExceeded(outcome)) return nullptr;
  const bool never_ran = attempt.never_ran();
  if (!never_ran && !call.method_policy().idempotent) return nullptr;
  const ClientCall& sent = call.call();
  if (sent.TimeLeft() == absl::ZeroDuration() || sent.cancellation().stop_requested()) {
    return nullptr;
  }
  if (sent.stream() && !static_cast<CallStream&>(*sent.stream()).can_restart()) return nullptr;

  const bool only_moves =
      never_ran && !absl::IsResourceExhausted(outcome) && call.resent.moves++ < kMostMoves;
  const bool may_retry = call.resent.retries < retries;
  if (!only_moves && !may_retry) return nullptr;
  const Member* next = First(call);
  if ((only_moves && next != nullptr) || !may_retry) return next;
  // A lost connection may come back, whereas a full pool is better left alone.
  if (next == nullptr && absl::IsUnavailable(outcome)) {
    call.ForgetTried();
    next = First(call);
  }
  if (next == nullptr) return nullptr;
  if (!call.context().budget().TakeRetry(call.policy())) {
    call.context().tools().log->WarnNoisy(call.method().full_name(),
                                          " was not retried: retries have used up retry.budget=",
                                          call.policy().retry_percent, " percent of the calls");
    return nullptr;
  }
  ++call.resent.retries;
  return next;
}

}  // namespace tandem
