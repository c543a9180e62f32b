#pragma once

// The calls that have several attempts in flight at once.

#include "framework/cluster/routed_call.h"

namespace tandem {

// Like failover, but if there is no answer after `backup.delay`, a second provider is asked too.
// The first answer wins, and the other attempt is cancelled.
void CallWithBackup(RoutedCall& call);

// Asks `forks` providers. The first answer wins, and the others run to their end.
void CallForked(RoutedCall& call);

// Asks every provider, waits for all, and fails if any does.
void CallBroadcast(RoutedCall& call);

}  // namespace tandem
