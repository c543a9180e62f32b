#include "framework/registry/public_url.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "framework/registry/own_address.h"
#include "protocol/service/service_key.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/pool/pool_settings.h"
#include "spi/url/secret.h"

namespace tandem {
namespace {

// Each also stands for the keys that have it before or after a dot.
constexpr std::string_view kLocalWords[] = {"accepts",  "accesslog", "advertise",  "dispatcher",
                                            "filter",   "heartbeat", "iothreads",  "memory",
                                            "outbox",   "port",      "reflection", "register",
                                            "registry", "router",    "ssl"};

bool IsLocal(std::string_view key) {
  const std::string_view first = key.substr(0, key.find('.'));
  const std::string_view last = key.substr(key.rfind('.') + 1);
  const auto is_one_of = [](const auto& words, std::string_view word) {
    return std::ranges::count(words, word) > 0;
  };
  return is_one_of(kLocalWords, first) || last == "filter" || last == "accesslog" ||
         is_one_of(kPoolKeys, last);
}

void Describe(Url& url, const google::protobuf::ServiceDescriptor& service, const ServiceKey& key,
              const Url& registry) {
  std::vector<std::string> methods;
  for (int i = 0; i < service.method_count(); ++i) {
    methods.push_back(LowerFirst(service.method(i)->name()));
  }
  url.Set("interface", key.interface)
      .Set("methods", absl::StrJoin(methods, ","))
      .Set("application", registry.Get("application").value_or(""))
      .Set("dubbo", "2.0.2");
}

}  // namespace

Url PublicUrl(const Url& url) {
  Url shown = url;
  shown.SetUser("", "");
  for (const auto& [key, value] : url.parameters()) {
    if (IsLocal(key) || (key != "token" && IsSecret(key, value))) shown.Erase(key);
  }
  return shown;
}

absl::StatusOr<Url> ProviderListing(const Url& bound,
                                    const google::protobuf::ServiceDescriptor& service,
                                    const Url& registry) {
  const ServiceKey key = ServiceKey::Of(bound, service);
  Url url = PublicUrl(bound);
  TANDEM_ASSIGN_OR_RETURN(const std::string host, AdvertisedHost(bound, registry));
  TANDEM_ASSIGN_OR_RETURN(const uint16_t port, AdvertisedPort(bound));
  url.SetHost(host).SetPort(port).SetPath(key.path);
  if (url.scheme() == "grpc") url.SetScheme("tri");
  Describe(url, service, key, registry);
  if (key.version.empty()) url.Erase("version");
  url.Set("side", "provider").Set("timestamp", Cat(absl::ToUnixMillis(absl::Now())));
  // Java's ten minutes are for its compiler.
  if (!url.Get("warmup")) url.Set("warmup", "0");
  // Java 3.2 would otherwise choose fastjson2.
  if (url.scheme() == "dubbo" && !url.Get("serialization")) {
    url.Set("prefer.serialization", "hessian2");
  }
  return url;
}

absl::StatusOr<Url> ConsumerListing(const Url& settings,
                                    const google::protobuf::ServiceDescriptor& service,
                                    const Url& registry) {
  Url url = settings;
  if (!url.Get("interface") && !url.path().empty()) url.Set("interface", settings.path());
  const ServiceKey key = ServiceKey::Of(url, service);
  if (&service == GenericService() && !url.Get("interface")) {
    return absl::InvalidArgumentError(
        "a generic consumer needs the Java interface, as the URL's path or as interface=");
  }
  TANDEM_ASSIGN_OR_RETURN(const std::string host, AdvertisedHost(url, registry));
  url.SetScheme("consumer").SetHost(host).SetPath(key.interface);
  Describe(url, service, key, registry);
  url.Set("side", "consumer");
  return url;
}

}  // namespace tandem
