#include "framework/registry/nacos/layout.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "framework/discovery/names.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::nacos {
namespace {

constexpr std::string_view kProviders = "providers:";

// Only people and their tools read these. The first is the one that grows with a service.
constexpr std::string_view kDispensableKeys[] = {
    "methods", "document", "organization", "owner", "layer",
    "module",  "anyhost",  "background",   "pid",   "revision"};

// Nacos takes no '$', which a nested Java interface has.
std::string Escape(std::string_view name) {
  return absl::StrReplaceAll(AbslView(name), {{"$", "___"}});
}

// The items of "a,b", where an empty one counts. None stands for `*`.
std::vector<std::string> Alternatives(const Url& consumer, std::string_view key) {
  std::vector<std::string> items;
  for (absl::string_view item : absl::StrSplit(AbslView(consumer.Get(key).value_or("")), ',')) {
    item = absl::StripAsciiWhitespace(item);
    if (item == "*") return {};
    items.push_back(Escape(StdView(item)));
    if (key == "version" && item == "0.0.0") items.emplace_back();
  }
  return items;
}

absl::StatusOr<Url> AddressOf(std::string_view scheme, const Host& host) {
  const bool bare_ipv6 = host.ip.find(':') != std::string::npos && !host.ip.starts_with('[');
  return ParseAddress(
      Cat(scheme, "://", bare_ipv6 ? Cat("[", host.ip, "]") : host.ip, ":", host.port));
}

}  // namespace

std::string InterfaceService(const Url& url) {
  return Escape(Cat(url.scheme() == "consumer" ? "consumers:" : kProviders, InterfaceOf(url), ":",
                    url.Get("version").value_or(""), ":", url.Get("group").value_or("")));
}

std::optional<std::string> ApplicationService(std::string_view application) {
  if (application.starts_with(kProviders)) return std::nullopt;
  return Escape(application);
}

ServiceSelector::ServiceSelector(const Url& consumer)
    : prefix_(Escape(Cat(kProviders, InterfaceOf(consumer), ":"))),
      versions_(Alternatives(consumer, "version")),
      groups_(Alternatives(consumer, "group")) {}

std::vector<std::string> ServiceSelector::Names() const {
  std::vector<std::string> names;
  for (const std::string& version : versions_) {
    for (const std::string& group : groups_) names.push_back(Cat(prefix_, version, ":", group));
  }
  return names;
}

bool ServiceSelector::Matches(std::string_view service) const {
  if (!service.starts_with(prefix_)) return false;
  service.remove_prefix(prefix_.size());
  const size_t colon = service.find(':');
  const auto allows = [](const std::vector<std::string>& items, std::string_view value) {
    return items.empty() || std::ranges::count(items, value) > 0;
  };
  return colon != std::string_view::npos && allows(versions_, service.substr(0, colon)) &&
         allows(groups_, service.substr(colon + 1));
}

ConfigName ConfigNameFor(std::string_view tenant, std::string_view group, std::string_view key) {
  const auto escape = [](std::string_view name) {
    return absl::StrReplaceAll(Escape(name), {{"/", "-"}});
  };
  return {.group = escape(group), .data_id = escape(key), .tenant = std::string(tenant)};
}

bool IsLegal(const ConfigName& config) {
  const auto is_legal = [](std::string_view name, size_t longest) {
    return !name.empty() && name.size() <= longest && std::ranges::all_of(name, [](char c) {
      return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == ':' || c == '.';
    });
  };
  return is_legal(config.data_id, 256) && is_legal(config.group, 128);
}

Host HostOf(const Url& url) {
  Host host{
      .ip = url.host(), .port = static_cast<uint16_t>(url.port()), .metadata = url.parameters()};
  host.metadata["protocol"] = url.scheme();
  host.metadata["path"] = url.path();
  host.metadata["category"] = url.scheme() == "consumer" ? "consumers" : "providers";
  for (const std::string_view key : kDispensableKeys) {
    if (MetadataLength(host) > kMaxMetadataLength) host.metadata.erase(std::string(key));
  }
  return host;
}

// In bytes, of which Java's characters take one or more.
size_t MetadataLength(const Host& host) {
  size_t length = 0;
  for (const auto& [key, value] : host.metadata) length += key.size() + value.size();
  return length;
}

absl::StatusOr<Url> ProviderOf(const Host& host) {
  const auto protocol = host.metadata.find("protocol");
  if (protocol == host.metadata.end()) return absl::InvalidArgumentError("it has no protocol");
  TANDEM_ASSIGN_OR_RETURN(Url url, AddressOf(protocol->second, host));
  for (const auto& [key, value] : host.metadata) {
    if (key == "path") {
      url.SetPath(value);
    } else if (key != "protocol" && key != "category" && !key.empty()) {
      url.Set(key, value);
    }
  }
  return url;
}

absl::StatusOr<ServiceInstance> InstanceOf(const std::string& application, Host host) {
  TANDEM_ASSIGN_OR_RETURN(const Url address, AddressOf("any", host));
  return ServiceInstance{.application = application,
                         .host = address.host(),
                         .port = host.port,
                         .metadata = std::move(host.metadata)};
}

}  // namespace tandem::nacos
