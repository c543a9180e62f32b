#pragma once

#include "absl/status/status.h"
#include "framework/cluster/routed_call.h"

namespace tandem {

// Whether an attempt failed for want of a provider's answer, and not by one.
bool IsOutage(const absl::Status& outcome, const ClientCall& attempt);

// Decides where one call goes after a failed attempt. It is sent again only if it surely did not
// run, or if its method is idempotent.
struct RetryRule {
  // A call that found no provider where it was sent moves on this often without it counting.
  static constexpr int kMostMoves = 8;

  const Member* First(RoutedCall& call) const { return (call.*choose)(); }

  // Null if the call must end with `outcome`.
  const Member* Next(RoutedCall& call, const absl::Status& outcome,
                     const ClientCall& attempt) const;

  int retries = 0;
  const Member* (RoutedCall::*choose)() = &RoutedCall::Choose;
};

}  // namespace tandem
