#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/cluster/rules/subset_router.h"
#include "tandem/cluster.h"
#include "tandem/extension.h"

namespace tandem {

class RoutedCall;

struct MethodPolicy {
  // The first three are null for a single attempt.
  std::shared_ptr<Cluster> cluster;
  void (*builtin)(RoutedCall&) = nullptr;  // if that is a BuiltinCluster
  std::shared_ptr<LoadBalance> balance;
  absl::Duration timeout;
  int retries = 0;
  bool idempotent = false;
  absl::Duration backup_delay;  // zero for no backup
  int forks = 0;                // zero for all
  bool asks_for_load = false;
};

// The methods that have a balancer's key of their own in `url`.
std::set<std::string> MethodsWithBalanceKeys(const Url& url);

// How a generic consumer balances its calls of one Java method.
struct GenericBalance {
  Url url;  // the consumer's, with that method's balancer keys in place of the service's
  std::shared_ptr<LoadBalance> balance;
};

// What a consumer's URL says about calling several providers, read once for each version of it.
struct Policy {
  // `routers` are those of the registry's rules.
  static absl::StatusOr<std::shared_ptr<const Policy>> Read(
      Url url, const google::protobuf::ServiceDescriptor& service,
      const ExtensionRegistry& extensions, Routers routers);

  // For a consumer of one address that asks for nothing more: each call gets one attempt.
  static absl::StatusOr<std::shared_ptr<const Policy>> SingleAttempt(
      Url url, const google::protobuf::ServiceDescriptor& service);

  // Whether a URL with only one address asks for more than one plain attempt.
  static bool IsAskedFor(const Url& url, const google::protobuf::ServiceDescriptor& service);

  Url url;
  std::vector<MethodPolicy> methods;                                    // by index
  std::map<std::string, GenericBalance, std::less<>> generic_balances;  // by Java method
  Routers routers;
  bool several_groups = false;  // `group=` is a list or "*"
  bool single_attempt = false;
  int retry_percent = 0;
  int retry_burst = 0;
  int failback_tasks = 0;
  absl::Duration failback_period;
  bool empty_protection = false;
  absl::Duration stale_timeout;
};

// Keeps retries to a share of a consumer's calls, so that they cannot multiply an overload.
// Threads: any. While nothing is owed, a call only reads it.
class RetryBudget {
 public:
  void NoteCall(const Policy& policy) {
    if (owed_.load(std::memory_order_relaxed) > 0) owed_.fetch_sub(policy.retry_percent);
  }

  bool TakeRetry(const Policy& policy) {
    if (owed_.fetch_add(100) < int64_t{100} * policy.retry_burst) return true;
    owed_.fetch_sub(100);
    return false;
  }

 private:
  std::atomic<int64_t> owed_{0};  // in hundredths of a retry
};

}  // namespace tandem
