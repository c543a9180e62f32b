#pragma once

#include "absl/status/status.h"
#include "tandem/extension.h"

namespace tandem {

// `failover` (the default), `failfast`, `failsafe`, `failback`, `forking`, `broadcast` and
// `available`.
absl::Status RegisterBuiltinClusters(ExtensionRegistry& registry);

// `random` (the default), `roundrobin`, `leastactive`, `shortestresponse`, `consistenthash` and
// `adaptive`.
absl::Status RegisterBuiltinBalancers(ExtensionRegistry& registry);

}  // namespace tandem
