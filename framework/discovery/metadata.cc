#include "framework/discovery/metadata.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "framework/discovery/json.h"
#include "framework/discovery/names.h"
#include "protocol/service/service_key.h"
#include "spi/base/text.h"

namespace tandem::discovery {
namespace {

constexpr const char* kRevisionKey = "dubbo.metadata.revision";
constexpr const char* kStorageKey = "dubbo.metadata.storage-type";
constexpr const char* kServiceKey = "dubbo.metadata-service.url-params";
constexpr const char* kServiceVersionKey = "meta-v";
constexpr const char* kEndpointsKey = "dubbo.endpoints";

bool IsPort(int port) { return port > 0 && port <= UINT16_MAX; }

// 128 bits of FNV-1a, as long as Java's MD5. Consumers only compare revisions.
std::string Fingerprint(std::string_view text) {
  using Wide = unsigned __int128;
  Wide hash = (Wide{0x6c62272e07bb0142} << 64U) | 0x62b821756295c58dU;
  for (const char c : text) hash = (hash ^ static_cast<uint8_t>(c)) * ((Wide{1} << 88U) | 0x13bU);
  return Cat(absl::Hex(static_cast<uint64_t>(hash >> 64U), absl::kZeroPad16),
             absl::Hex(static_cast<uint64_t>(hash), absl::kZeroPad16));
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
    if (key != "metadata-type") service["params"][key] = value;
    if ((key == "group" || key == "version") && !value.empty()) service[key] = value;
  }
  return service;
}

// Version 2 needs tri://. Java's consumers fall back to version 1 there if they lack protobuf.
void NameMetadataService(const std::vector<const Url*>& exports, Url::Parameters& keys) {
  const auto triple = std::ranges::find(exports, "tri", &Url::scheme);
  const Url& url = triple != exports.end() ? **triple : *exports.front();
  keys[kServiceKey] = Dump({{"protocol", url.scheme()},
                            {"port", Cat(url.port())},
                            {"version", "1.0.0"},
                            {"dubbo", "2.0.2"},
                            {"prefer.serialization", "hessian2"}});
  keys[kServiceVersionKey] = triple != exports.end() ? "2.0.0" : "1.0.0";
}

}  // namespace

absl::StatusOr<Metadata> ParseMetadata(std::string_view json) {
  const Json document = ParseJson(json);
  const Json& services = Field(document, "services");
  if (!services.is_object()) return absl::InvalidArgumentError("it is not JSON with `services`");
  Metadata metadata;
  for (const auto& [key, service] : services.items()) {
    metadata[key] = {.name = Text(Field(service, "name")),
                     .group = Text(Field(service, "group")),
                     .version = Text(Field(service, "version")),
                     .protocol = Text(Field(service, "protocol")),
                     .path = Text(Field(service, "path")),
                     .port = Number(Field(service, "port")),
                     .parameters = ParametersOf(Field(service, "params"))};
  }
  return metadata;
}

absl::StatusOr<InstanceInfo> InstanceInfo::Read(const ServiceInstance& instance) {
  const auto text = [&](const char* key) {
    const auto found = instance.metadata.find(key);
    return found == instance.metadata.end() ? std::string_view() : found->second;
  };
  if (instance.host.empty() || instance.port == 0) {
    return absl::InvalidArgumentError("it has no host and port");
  }
  InstanceInfo info;
  info.host = instance.host;
  info.port = instance.port;
  if (text(kRevisionKey) != "0") info.revision = text(kRevisionKey);
  if (!info.revision.empty() && !IsEntryName(info.revision)) {
    return absl::InvalidArgumentError(Cat("its revision is ", Quote(info.revision)));
  }
  for (const Json& endpoint : ParseJson(text(kEndpointsKey))) {
    const int port = Number(Field(endpoint, "port"));
    if (IsPort(port)) info.endpoints.emplace(Text(Field(endpoint, "protocol")), port);
  }
  for (const auto& [key, value] : instance.metadata) {
    if (!key.starts_with("dubbo.metadata") && key != kEndpointsKey && key != kServiceVersionKey) {
      info.labels.emplace(key, value);
    }
  }
  if (text(kStorageKey) != "remote") {
    const Json service = ParseJson(text(kServiceKey));
    const int port = Number(Field(service, "port"));
    info.metadata_protocol = Text(Field(service, "protocol")) == "tri" ? "tri" : "dubbo";
    info.metadata_port = IsPort(port) ? port : instance.port;
    info.metadata_v2 = info.metadata_protocol == "tri" && text(kServiceVersionKey) == "2.0.0";
  }
  return info;
}

Url InstanceInfo::UrlOf(const ServiceInfo& service, std::string_view application) const {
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

Advertisement Advertisement::Of(const std::string& application,
                                const std::vector<const Url*>& exports, uint16_t port) {
  Json document = {{"app", application}, {"services", Json::object()}};
  std::map<std::string, int> ports;
  int64_t started = 0;
  for (const Url* url : exports) {
    std::string key = Cat(ServiceKeyText(*url, InterfaceOf(*url)), ":", url->scheme());
    Json& services = document["services"];
    if (services.contains(key) && services[key]["port"] != url->port()) {
      key += Cat(":", url->port());
    }
    services[key] = DescribeService(*url);
    ports.emplace(url->scheme(), url->port());
    const int64_t timestamp = TimestampOf(*url);
    if (timestamp > 0 && (started == 0 || timestamp < started)) started = timestamp;
  }

  Advertisement made;
  made.revision = Fingerprint(Dump(document));
  document["revision"] = made.revision;
  made.document = Dump(document);
  made.local = std::ranges::all_of(
      exports, [](const Url* url) { return url->Get("metadata-type") == "local"; });

  Json endpoints = Json::array();
  for (const auto& [protocol, number] : ports) {
    endpoints.push_back({{"port", number}, {"protocol", protocol}});
  }
  Url::Parameters keys = {{kRevisionKey, made.revision},
                          {kStorageKey, made.local ? "local" : "remote"},
                          {kEndpointsKey, Dump(endpoints)}};
  if (started > 0) keys["timestamp"] = Cat(started);
  if (made.local) NameMetadataService(exports, keys);
  made.instance = {application, exports.front()->host(), port, std::move(keys)};
  return made;
}

}  // namespace tandem::discovery
