#include "framework/registry/zookeeper/layout.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "framework/discovery/json.h"
#include "framework/discovery/names.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::zookeeper {
namespace {

using discovery::Field;
using discovery::Json;

constexpr size_t kNone = std::string_view::npos;

// Java escapes nothing inside a URL, and ends a value at '&' or ';'. This parameter lists the keys
// whose values we had to escape all the same.
constexpr std::string_view kEscapedKey = "tandem.escaped";

std::pair<std::string_view, std::string_view> Cut(std::string_view text, char separator) {
  const size_t at = text.find(separator);
  if (at == kNone) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

std::string FormDecode(std::string_view text) {
  const auto digit = [](char c) { return c <= '9' ? c - '0' : absl::ascii_toupper(c) - 'A' + 10; };
  std::string out;
  out.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() && absl::ascii_isxdigit(text[i + 1]) &&
        absl::ascii_isxdigit(text[i + 2])) {
      out += static_cast<char>(digit(text[i + 1]) * 16 + digit(text[i + 2]));
      i += 2;
    } else {
      out += text[i] == '+' ? ' ' : text[i];
    }
  }
  return out;
}

// Java takes an IPv6 zone unescaped, but we would read "%251" as an escaped "%1".
std::string Bracketed(std::string host) {
  if (const size_t zone = host.find("%25"); zone != kNone && host.size() > zone + 3) {
    host.replace(zone, 1, "%25");
  }
  return host.find(':') == kNone ? host : Cat("[", host, "]");
}

}  // namespace

std::string CategoryPath(const Settings& settings, std::string_view interface,
                         std::string_view category) {
  return Cat(settings.root, "/", FormEncode(interface), "/", category);
}

std::string MappingPath(const Settings& settings, std::string_view interface) {
  return Cat(settings.root, "/mapping/", interface);
}

std::string InstancesPath(const Settings& settings, std::string_view application) {
  return Cat(settings.instance_root, "/", application);
}

std::string MetadataPath(const Settings& settings, std::string_view application,
                         std::string_view revision) {
  return Cat(settings.root, "/metadata/", application, "/", revision);
}

std::string ConfigPath(const Settings& settings, std::string_view group, std::string_view key) {
  return Cat(settings.config_root, "/config/", group, "/", key);
}

std::string ParentOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

std::string QuotePath(std::string_view path) {
  const size_t leaf = path.rfind('/') + 1;
  const std::string name = FormDecode(path.substr(leaf));
  std::string_view shown = Cut(name, '?').first;
  shown.remove_prefix(shown.rfind('@') + 1);
  return Quote(Cat(path.substr(0, leaf), shown));
}

std::string ToNodeName(const Url& url) {
  Url::Parameters parameters = url.parameters();
  parameters.insert_or_assign("interface", std::string(InterfaceOf(url)));
  parameters.erase(std::string(kEscapedKey));
  std::erase_if(parameters, [](const auto& entry) {
    return entry.first.empty() || entry.first.find_first_of("&;=,") != kNone;
  });
  std::vector<std::string> escaped;
  for (auto& [key, value] : parameters) {
    if (value.find_first_of("&;") == kNone) continue;
    value = FormEncode(value);
    escaped.push_back(key);
  }
  if (!escaped.empty()) parameters.emplace(kEscapedKey, absl::StrJoin(escaped, ","));
  return FormEncode(Cat(url.scheme(), "://", Bracketed(url.host()),
                        url.has_port() ? Cat(":", url.port()) : "", "/",
                        url.path().empty() ? InterfaceOf(url) : url.path(), "?",
                        absl::StrJoin(parameters, "&", absl::PairFormatter("="))));
}

absl::StatusOr<Url> FromNodeName(std::string_view name, bool is_rule) {
  const std::string text = FormDecode(name);
  if (text.size() > Url::kMaxLength) {
    return absl::InvalidArgumentError(Cat("it is longer than ", Url::kMaxLength, " bytes"));
  }
  const auto [location, query] = Cut(text, '?');
  const size_t scheme_end = location.find("://");
  const size_t slash = scheme_end == kNone ? kNone : location.find('/', scheme_end + 3);
  const std::string_view address = location.substr(0, slash);
  absl::StatusOr<Url> parsed = is_rule ? Url::Parse(address) : ParseAddress(address);
  if (!parsed.ok()) return ParseAddress(address).status();
  Url& url = *parsed;
  if (slash != kNone) url.SetPath(location.substr(slash + 1));
  for (const absl::string_view pair : absl::StrSplit(AbslView(query), '&', absl::SkipEmpty())) {
    const auto [key, value] = Cut(StdView(pair), '=');
    url.Set(key, value);
  }
  for (const std::string& key : SplitNames(url.Get(kEscapedKey).value_or(""))) {
    if (const auto value = url.Get(key)) url.Set(key, FormDecode(*value));
  }
  url.Erase(kEscapedKey);
  return parsed;
}

std::string ToNodeName(const ServiceInstance& instance) {
  return Cat(Bracketed(instance.host), ":", instance.port);
}

std::string ToNodeData(const ServiceInstance& instance) {
  const std::string id = ToNodeName(instance);
  const auto started = instance.metadata.find("timestamp");
  const Url keys =
      Url().Set("timestamp", started != instance.metadata.end() ? started->second : "");
  return discovery::Dump({{"name", instance.application},
                          {"id", id},
                          {"address", Bracketed(instance.host)},
                          {"port", instance.port},
                          {"sslPort", nullptr},
                          {"payload",
                           {{"@class", "org.apache.dubbo.registry.zookeeper.ZookeeperInstance"},
                            {"id", id},
                            {"name", instance.application},
                            {"metadata", instance.metadata}}},
                          {"registrationTimeUTC", TimestampOf(keys)},
                          {"serviceType", "DYNAMIC"},
                          {"uriSpec", nullptr}});
}

absl::StatusOr<ServiceInstance> FromNodeData(std::string_view json) {
  const Json node = discovery::ParseJson(json);
  if (!node.is_object()) return absl::InvalidArgumentError("it is not a JSON object");
  TANDEM_ASSIGN_OR_RETURN(const Url address,
                          ParseAddress(Cat("any://", discovery::Text(Field(node, "address")), ":",
                                           discovery::Number(Field(node, "port")))));
  return ServiceInstance{discovery::Text(Field(node, "name")), address.host(),
                         static_cast<uint16_t>(address.port()),
                         discovery::ParametersOf(Field(Field(node, "payload"), "metadata"))};
}

}  // namespace tandem::zookeeper
