#pragma once

#include <memory>

#include "absl/status/status.h"
#include "tandem/cluster.h"
#include "tandem/extension.h"

namespace tandem {

// `failover` (the default), `failfast`, `failsafe`, `failback`, `forking`, `broadcast` and
// `available`.
absl::Status RegisterBuiltinClusters(ExtensionRegistry& registry);

// Sends each call to the only provider, once.
std::shared_ptr<Cluster> MakeSingleAttemptCluster();

// `random` (the default), `roundrobin`, `leastactive`, `shortestresponse`, `consistenthash` and
// `adaptive`.
absl::Status RegisterBuiltinBalancers(ExtensionRegistry& registry);

}  // namespace tandem
