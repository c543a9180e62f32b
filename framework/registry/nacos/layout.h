#pragma once

// How Java Dubbo names and describes its entries in Nacos.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/registry/nacos/messages.h"
#include "tandem/discovery.h"
#include "tandem/url.h"

namespace tandem::nacos {

// What Nacos allows an instance's metadata unless its operator has raised it, keys included.
inline constexpr size_t kMaxMetadataLength = 1024;

// "providers:<interface>:<version>:<group>", or the same with "consumers".
std::string InterfaceService(const Url& url);
// Null if `application` would be taken for one of those.
std::optional<std::string> ApplicationService(std::string_view application);

// The services that a consumer's group and version select. A value type.
class ServiceSelector {
 public:
  explicit ServiceSelector(const Url& consumer);

  // With a `*`, Names() is empty and only Matches() can tell.
  bool has_wildcard() const { return versions_.empty() || groups_.empty(); }
  std::vector<std::string> Names() const;
  bool Matches(std::string_view service) const;

 private:
  std::string prefix_;
  // Each is empty for any.
  std::vector<std::string> versions_;
  std::vector<std::string> groups_;
};

ConfigName ConfigNameFor(std::string_view tenant, std::string_view group, std::string_view key);
// Whether Nacos could have such a config. Asking for any other fails the whole request.
bool IsLegal(const ConfigName& config);

// Metadata that is too long loses what no consumer needs, until it fits or has none of that left.
Host HostOf(const Url& url);
size_t MetadataLength(const Host& host);

absl::StatusOr<Url> ProviderOf(const Host& host);
absl::StatusOr<ServiceInstance> InstanceOf(const std::string& application, Host host);

}  // namespace tandem::nacos
