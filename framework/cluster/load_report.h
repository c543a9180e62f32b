#pragma once

// How the `adaptive` balancer, ours or Java's, learns how busy a provider's machine is.

#include <optional>

#include "tandem/call.h"

namespace tandem {

void AskForLoad(Invocation& call);

// On the provider: answers a call that asked.
void ReportLoad(Invocation& call);

// Takes the answer out of the reply: the load average, in percent of the machine's cores.
std::optional<int> TakeLoad(Invocation& call);

}  // namespace tandem
