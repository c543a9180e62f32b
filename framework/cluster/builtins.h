#pragma once

#include <memory>

#include "absl/status/status.h"
#include "tandem/cluster.h"
#include "tandem/extension.h"

namespace tandem {

class RoutedCall;

// Unless a user has wrapped it, a call goes straight to `run`, and so needs no handle.
struct BuiltinCluster final : Cluster {
  explicit BuiltinCluster(void (*its_run)(RoutedCall&)) : run(its_run) {}
  void Invoke(std::shared_ptr<ClusterCall> call) override;

  void (*const run)(RoutedCall&);
};

// `failover` (the default), `failfast`, `failsafe`, `failback`, `forking`, `broadcast` and
// `available`.
absl::Status RegisterBuiltinClusters(ExtensionRegistry& registry);

// `random` (the default), `roundrobin`, `leastactive`, `shortestresponse`, `consistenthash` and
// `adaptive`.
absl::Status RegisterBuiltinBalancers(ExtensionRegistry& registry);

}  // namespace tandem
