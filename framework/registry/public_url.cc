#include "framework/registry/public_url.h"

#include <set>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "framework/registry/own_address.h"
#include "protocol/service/method_names.h"
#include "protocol/service/serialization_choice.h"
#include "protocol/service/service_key.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/keys.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

bool IsLocal(std::string_view key) { return HasTrait(key, kKnown) && !HasTrait(key, kPublished); }

void Describe(Url& url, const google::protobuf::ServiceDescriptor& service, const ServiceKey& key,
              const Url& registry) {
  url.Set("interface", key.interface)
      .Set("methods", *WithJavaKeys(url, service).Get("methods"))
      .Set("application", registry.Get("application").value_or(""))
      .Set("dubbo", "2.0.2");
}

}  // namespace

Url WithoutLocalKeys(Url url) {
  for (const auto& [key, value] : Url::Parameters(url.parameters())) {
    if (IsLocal(key)) url.Erase(key);
  }
  return url;
}

Url PublicUrl(const Url& url) {
  std::set<std::string> extra;
  for (const absl::string_view key :
       absl::StrSplit(AbslView(url.Get("extra-keys").value_or("")), ',')) {
    extra.emplace(absl::StripAsciiWhitespace(key));
  }
  Url shown = url;
  shown.SetUser("", "");
  for (const auto& [key, value] : url.parameters()) {
    const bool needed = key == "token" || (HasTrait(key, kPublished) && !IsSecret("", value));
    if (!needed && (IsLocal(key) || !extra.contains(key))) shown.Erase(key);
  }
  return shown.Erase("extra-keys");
}

absl::StatusOr<Url> ProviderListing(const Url& bound,
                                    const google::protobuf::ServiceDescriptor& service,
                                    const Url& registry) {
  const ServiceKey key = ServiceKey::Of(bound, service);
  Url url = WithoutLocalKeys(bound);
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
  if ((url.scheme() == "dubbo" || SendsObjects(service)) && !url.Get("serialization") &&
      !url.Get("prefer.serialization")) {
    url.Set("prefer.serialization", OfferedSerializations(service));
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
