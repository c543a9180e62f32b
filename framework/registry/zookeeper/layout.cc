#include "framework/registry/zookeeper/layout.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::zookeeper {
namespace {

using Json = nlohmann::json;

constexpr size_t kNone = std::string_view::npos;

// Java escapes nothing inside a URL, and ends a value at '&' or ';'. This parameter lists the keys
// whose values we had to escape all the same.
constexpr std::string_view kEscapedKey = "tandem.escaped";

constexpr const char* kRevisionKey = "dubbo.metadata.revision";
constexpr const char* kStorageKey = "dubbo.metadata.storage-type";
constexpr const char* kEndpointsKey = "dubbo.endpoints";

std::pair<std::string_view, std::string_view> Cut(std::string_view text, char separator) {
  const size_t at = text.find(separator);
  if (at == kNone) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

// As java.net.URLEncoder does.
std::string FormEncode(std::string_view text) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  std::string out;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || std::string_view(".-*_").find(c) != kNone) {
      out += c;
    } else if (c == ' ') {
      out += '+';
    } else {
      const auto byte = static_cast<uint8_t>(c);
      out += {'%', kHex[byte / 16], kHex[byte % 16]};
    }
  }
  return out;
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

bool IsPort(int port) { return port > 0 && port <= UINT16_MAX; }

// A Url with only the scheme, host and port of "scheme://user@host:port".
absl::StatusOr<Url> ParseAddress(std::string_view text) {
  absl::StatusOr<Url> url = Url::Parse(text);
  if (!url.ok() || url->host().empty() || url->port() == 0 || !url->path().empty() ||
      !url->parameters().empty()) {
    return absl::InvalidArgumentError("it has no valid scheme, host and port");
  }
  url->SetUser("", "");
  return url;
}

// 128 bits of FNV-1a, as long as Java's MD5. Consumers only compare revisions.
std::string Fingerprint(std::string_view text) {
  using Wide = unsigned __int128;
  Wide hash = (Wide{0x6c62272e07bb0142} << 64U) | 0x62b821756295c58dU;
  for (const char c : text) hash = (hash ^ static_cast<uint8_t>(c)) * ((Wide{1} << 88U) | 0x13bU);
  return Cat(absl::Hex(static_cast<uint64_t>(hash >> 64U), absl::kZeroPad16),
             absl::Hex(static_cast<uint64_t>(hash), absl::kZeroPad16));
}

Json Parse(std::string_view text) { return Json::parse(text, nullptr, /*allow_exceptions=*/false); }

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

// These three take whatever is missing or of another type as empty.
const Json& Field(const Json& object, const char* key) {
  static const Json* const kNull = new Json();
  const auto found = object.find(key);
  return found == object.end() ? *kNull : *found;
}

std::string Text(const Json& json) {
  if (json.is_string()) return json.get<std::string>();
  return json.is_number() || json.is_boolean() ? json.dump() : "";
}

int Number(const Json& json) {
  int number = 0;
  return absl::SimpleAtoi(Text(json), &number) ? number : 0;
}

Url::Parameters ParametersOf(const Json& object) {
  Url::Parameters parameters;
  if (!object.is_object()) return parameters;
  for (const auto& [key, value] : object.items()) {
    if (!value.is_null()) parameters.emplace(key, Text(value));
  }
  return parameters;
}

Json DescribeService(const Url& url) {
  const std::string_view interface = InterfaceOf(url);
  // Java files an address under `path`, and looks for it under the interface.
  Json service = {{"name", interface},
                  {"path", interface},
                  {"protocol", url.scheme()},
                  {"port", url.port()},
                  {"params", Json::object()}};
  for (const auto& [key, value] : url.parameters()) {
    // What differs from one start to the next would give each process a document of its own.
    if (key == "timestamp" || key == "pid" || key.starts_with("bind.")) continue;
    service["params"][key] = value;
    if ((key == "group" || key == "version") && !value.empty()) service[key] = value;
  }
  return service;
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

std::string RulePath(const Settings& settings, std::string_view name) {
  return Cat(settings.root, "/config/dubbo/", name);
}

bool IsNodeName(std::string_view name) {
  constexpr size_t kLongest = 1024;
  return !name.empty() && name.size() <= kLongest && name != "." && name != ".." &&
         std::ranges::none_of(name, [](char c) { return c == '/' || absl::ascii_iscntrl(c); });
}

bool IsScheme(std::string_view name) {
  const absl::StatusOr<Url> url = Url::Parse(Cat(name, "://host"));
  return url.ok() && url->scheme().size() == name.size();
}

std::string QuotePath(std::string_view path) {
  const size_t leaf = path.rfind('/') + 1;
  const std::string name = FormDecode(path.substr(leaf));
  std::string_view shown = Cut(name, '?').first;
  shown.remove_prefix(shown.rfind('@') + 1);
  return Quote(Cat(path.substr(0, leaf), shown));
}

std::set<std::string> SplitNames(std::string_view list) {
  std::set<std::string> names;
  for (const absl::string_view name : absl::StrSplit(AbslView(list), ',', absl::SkipWhitespace())) {
    names.emplace(absl::StripAsciiWhitespace(name));
  }
  return names;
}

std::string_view InterfaceOf(const Url& url) {
  const std::string_view interface = url.Get("interface").value_or("");
  return interface.empty() ? url.path() : interface;
}

int64_t TimestampOf(const Url& url) {
  int64_t timestamp = 0;
  return absl::SimpleAtoi(AbslView(url.Get("timestamp").value_or("")), &timestamp) ? timestamp : 0;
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

absl::StatusOr<Url> FromNodeName(std::string_view name) {
  const std::string text = FormDecode(name);
  if (text.size() > Url::kMaxLength) {
    return absl::InvalidArgumentError(Cat("it is longer than ", Url::kMaxLength, " bytes"));
  }
  const auto [location, query] = Cut(text, '?');
  const size_t scheme_end = location.find("://");
  const size_t slash = scheme_end == kNone ? kNone : location.find('/', scheme_end + 3);
  TANDEM_ASSIGN_OR_RETURN(Url url, ParseAddress(location.substr(0, slash)));
  if (slash != kNone) url.SetPath(location.substr(slash + 1));
  for (const absl::string_view pair : absl::StrSplit(AbslView(query), '&', absl::SkipEmpty())) {
    const auto [key, value] = Cut(StdView(pair), '=');
    url.Set(key, value);
  }
  for (const std::string& key : SplitNames(url.Get(kEscapedKey).value_or(""))) {
    if (const auto value = url.Get(key)) url.Set(key, FormDecode(*value));
  }
  url.Erase(kEscapedKey);
  return url;
}

absl::StatusOr<Metadata> ParseMetadata(std::string_view json) {
  const Json document = Parse(json);
  const Json& services = Field(document, "services");
  if (!services.is_object()) return absl::InvalidArgumentError("it is not JSON with `services`");
  Metadata metadata;
  for (const Json& service : services) {
    metadata.push_back({.name = Text(Field(service, "name")),
                        .group = Text(Field(service, "group")),
                        .version = Text(Field(service, "version")),
                        .protocol = Text(Field(service, "protocol")),
                        .path = Text(Field(service, "path")),
                        .port = Number(Field(service, "port")),
                        .parameters = ParametersOf(Field(service, "params"))});
  }
  return metadata;
}

Url Instance::UrlOf(const ServiceInfo& service, std::string_view application) const {
  const auto endpoint = endpoints.find(service.protocol);
  const int otherwise = endpoint != endpoints.end() ? endpoint->second : port;
  Url url;
  url.SetScheme(service.protocol)
      .SetHost(host)
      .SetPort(static_cast<uint16_t>(IsPort(service.port) ? service.port : otherwise))
      .SetPath(service.path.empty() ? service.name : service.path);
  for (const auto& [key, value] : labels) url.Set(key, value);
  for (const auto& [key, value] : service.parameters) {
    if (key != "timestamp" || !labels.contains(key)) url.Set(key, value);
  }
  url.Set("interface", service.name).Set("application", application);
  if (!service.group.empty()) url.Set("group", service.group);
  if (!service.version.empty()) url.Set("version", service.version);
  return url;
}

absl::StatusOr<Instance> ParseInstance(std::string_view json) {
  const Json node = Parse(json);
  if (!node.is_object()) return absl::InvalidArgumentError("it is not a JSON object");
  const std::string host = Text(Field(node, "address"));
  TANDEM_ASSIGN_OR_RETURN(const Url address,
                          ParseAddress(Cat("any://", host, ":", Number(Field(node, "port")))));
  Instance instance;
  instance.host = address.host();
  instance.port = address.port();

  const Json& metadata = Field(Field(node, "payload"), "metadata");
  instance.revision = Text(Field(metadata, kRevisionKey));
  if (instance.revision == "0") instance.revision.clear();
  if (!instance.revision.empty() && !IsNodeName(instance.revision)) {
    return absl::InvalidArgumentError(Cat("its revision is ", Quote(instance.revision)));
  }
  for (const Json& endpoint : Parse(Text(Field(metadata, kEndpointsKey)))) {
    const int port = Number(Field(endpoint, "port"));
    if (IsPort(port)) instance.endpoints.emplace(Text(Field(endpoint, "protocol")), port);
  }
  instance.labels = ParametersOf(metadata);
  std::erase_if(instance.labels, [](const auto& label) {
    const std::string& key = label.first;
    return key.starts_with("dubbo.metadata") || key == kEndpointsKey || key == "meta-v";
  });
  if (Text(Field(metadata, kStorageKey)) != "remote") {
    const Json service = Parse(Text(Field(metadata, "dubbo.metadata-service.url-params")));
    const int port = Number(Field(service, "port"));
    instance.metadata_protocol = Text(Field(service, "protocol")) == "tri" ? "tri" : "dubbo";
    instance.metadata_port = IsPort(port) ? port : instance.port;
    instance.metadata_v2 =
        instance.metadata_protocol == "tri" && Text(Field(metadata, "meta-v")) == "2.0.0";
  }
  return instance;
}

Advertisement Advertisement::Of(const std::string& application,
                                const std::vector<const Url*>& exports, int port) {
  Json document = {{"app", application}, {"services", Json::object()}};
  std::map<std::string, int> ports;
  int64_t started = 0;
  for (const Url* url : exports) {
    const std::string_view group = url->Get("group").value_or("");
    const std::string_view version = url->Get("version").value_or("");
    std::string key = Cat(group, group.empty() ? "" : "/", InterfaceOf(*url),
                          version.empty() ? "" : ":", version, ":", url->scheme());
    Json& services = document["services"];
    if (services.contains(key) && services[key]["port"] != url->port())
      key += Cat(":", url->port());
    services[key] = DescribeService(*url);
    ports.emplace(url->scheme(), url->port());
    const int64_t timestamp = TimestampOf(*url);
    if (timestamp > 0 && (started == 0 || timestamp < started)) started = timestamp;
  }

  Advertisement nodes;
  const std::string host = Bracketed(exports.front()->host());
  nodes.id = Cat(host, ":", port);
  nodes.revision = Fingerprint(Dump(document));
  document["revision"] = nodes.revision;
  nodes.metadata = Dump(document);

  Json endpoints = Json::array();
  for (const auto& [protocol, number] : ports) {
    endpoints.push_back({{"port", number}, {"protocol", protocol}});
  }
  Json metadata = {
      {kRevisionKey, nodes.revision}, {kStorageKey, "remote"}, {kEndpointsKey, Dump(endpoints)}};
  if (started > 0) metadata["timestamp"] = Cat(started);
  nodes.instance = Dump({{"name", application},
                         {"id", nodes.id},
                         {"address", host},
                         {"port", port},
                         {"sslPort", nullptr},
                         {"payload",
                          {{"@class", "org.apache.dubbo.registry.zookeeper.ZookeeperInstance"},
                           {"id", nodes.id},
                           {"name", application},
                           {"metadata", metadata}}},
                         {"registrationTimeUTC", started},
                         {"serviceType", "DYNAMIC"},
                         {"uriSpec", nullptr}});
  return nodes;
}

}  // namespace tandem::zookeeper
