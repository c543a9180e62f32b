#include "framework/cluster/policy.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "framework/cluster/builtins.h"
#include "google/protobuf/descriptor.pb.h"
#include "protocol/call/consumer_rules.h"
#include "protocol/service/service_key.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/keys.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

absl::StatusOr<MethodPolicy> ReadMethod(const Url& url,
                                        const google::protobuf::MethodDescriptor& method,
                                        const ExtensionRegistry& extensions) {
  MethodPolicy policy;
  TANDEM_ASSIGN_OR_RETURN(policy.cluster, extensions.Adaptive<Cluster>(url, method.name()));
  TANDEM_ASSIGN_OR_RETURN(policy.balance, extensions.Adaptive<LoadBalance>(url, method.name()));
  TANDEM_RETURN_IF_ERROR(policy.balance->NewPicker(url, method, {}).status());
  TANDEM_ASSIGN_OR_RETURN(const MethodSettings settings, MethodSettings::Read(url, method));
  policy.timeout = settings.timeout;

  ParameterReader reader(url, method.name());
  // In Java -1 is a common way to say none.
  policy.retries = std::max<int64_t>(reader.Int("retries"), 0);
  policy.idempotent =
      reader.Bool("idempotent", method.options().idempotency_level() !=
                                    google::protobuf::MethodOptions::IDEMPOTENCY_UNKNOWN);
  policy.backup_delay = reader.Millis("backup.delay");
  policy.forks = std::max<int64_t>(reader.Int("forks"), 0);
  policy.asks_for_load = reader.Text("loadbalance") == "adaptive";
  TANDEM_RETURN_IF_ERROR(reader.status());

  // A stream's messages are not kept, so it has one provider, whatever the cluster.
  if (method.client_streaming() || method.server_streaming()) {
    TANDEM_ASSIGN_OR_RETURN(policy.cluster, extensions.Get<Cluster>("failover"));
    policy.idempotent = false;
  }
  if (const auto* builtin = dynamic_cast<BuiltinCluster*>(policy.cluster.get())) {
    policy.builtin = builtin->run;
  }
  if (!policy.idempotent) policy.backup_delay = absl::ZeroDuration();
  return policy;
}

absl::StatusOr<GenericBalance> ReadGenericBalance(const Url& url, std::string_view java_method,
                                                  const ExtensionRegistry& extensions) {
  const google::protobuf::MethodDescriptor& invoke = *GenericService()->method(0);
  Url own = url;
  for (const std::string_view key : KeysWith(kOfBalancer)) {
    const auto value = url.Get(Cat(java_method, ".", key));
    if (value) own.Set(Cat(invoke.name(), ".", key), *value);
  }
  TANDEM_ASSIGN_OR_RETURN(auto balance, extensions.Adaptive<LoadBalance>(own, invoke.name()));
  TANDEM_RETURN_IF_ERROR(balance->NewPicker(own, invoke, {}).status());
  return GenericBalance{.url = std::move(own), .balance = std::move(balance)};
}

// The reply of one group would pass for that of all.
absl::Status RefuseMerger(const Url& url) {
  constexpr std::string_view kOff[] = {"", "false", "0", "null", "n/a"};
  for (const auto& [key, value] : url.parameters()) {
    if (key != "merger" && !key.ends_with(".merger")) continue;
    if (std::ranges::count(kOff, absl::AsciiStrToLower(value)) > 0) continue;
    return absl::InvalidArgumentError(
        Cat(QuoteIfNeeded(key), "=", QuoteIfNeeded(value),
            " is not supported: Tandem does not merge the replies of several groups; refer to each "
            "group by itself"));
  }
  return absl::OkStatus();
}

}  // namespace

std::set<std::string> MethodsWithBalanceKeys(const Url& url) {
  std::set<std::string> methods;
  for (const auto& [key, value] : url.parameters()) {
    const size_t dot = key.find('.');
    if (dot != std::string::npos &&
        std::ranges::count(KeysWith(kOfBalancer), key.substr(dot + 1)) > 0) {
      methods.insert(key.substr(0, dot));
    }
  }
  return methods;
}

absl::StatusOr<std::shared_ptr<const Policy>> Policy::Read(
    Url url, const google::protobuf::ServiceDescriptor& service,
    const ExtensionRegistry& extensions, Routers routers) {
  auto policy = std::make_shared<Policy>();
  for (int i = 0; i < service.method_count(); ++i) {
    TANDEM_ASSIGN_OR_RETURN(policy->methods.emplace_back(),
                            ReadMethod(url, *service.method(i), extensions));
  }
  if (&service == GenericService()) {
    for (const std::string& method : MethodsWithBalanceKeys(url)) {
      TANDEM_ASSIGN_OR_RETURN(policy->generic_balances[method],
                              ReadGenericBalance(url, method, extensions));
    }
  }
  TANDEM_ASSIGN_OR_RETURN(
      const auto own_routers,
      extensions.Activate<Router>(url, Side::kConsumer, url.Get("router").value_or("")));
  policy->routers = std::move(routers);
  for (const auto& router : own_routers) policy->routers.push_back(SubsetRouter::Of(router));
  policy->several_groups = url.Get("group").value_or("").find_first_of("*,") != std::string::npos;
  if (policy->several_groups) TANDEM_RETURN_IF_ERROR(RefuseMerger(url));

  ParameterReader reader(url);
  policy->retry_percent = reader.Int("retry.budget");
  policy->retry_burst = reader.Int("retry.burst");
  policy->failback_tasks = reader.Int("failbacktasks");
  policy->failback_period = reader.Millis("failback.period");
  policy->empty_protection = reader.Bool("enable-empty-protection");
  policy->stale_timeout = reader.Millis("stale.timeout");
  TANDEM_RETURN_IF_ERROR(reader.status());
  policy->url = std::move(url);
  return policy;
}

absl::StatusOr<std::shared_ptr<const Policy>> Policy::SingleAttempt(
    Url url, const google::protobuf::ServiceDescriptor& service) {
  auto policy = std::make_shared<Policy>();
  for (int i = 0; i < service.method_count(); ++i) {
    TANDEM_ASSIGN_OR_RETURN(const MethodSettings settings,
                            MethodSettings::Read(url, *service.method(i)));
    policy->methods.emplace_back().timeout = settings.timeout;
  }
  policy->single_attempt = true;
  policy->url = std::move(url);
  return policy;
}

bool Policy::IsAskedFor(const Url& url, const google::protobuf::ServiceDescriptor& service) {
  for (int i = 0; i < service.method_count(); ++i) {
    for (const std::string_view key : {"cluster", "loadbalance", "router", "idempotent"}) {
      if (url.Get(key, service.method(i)->name())) return true;
    }
    if (url.Get("retries", service.method(i)->name()).value_or("0") != "0") return true;
  }
  return false;
}

}  // namespace tandem
