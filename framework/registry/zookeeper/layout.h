#pragma once

// What Dubbo keeps in ZooKeeper: the paths, the names of nodes and the JSON in them.

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/registry/zookeeper/settings.h"
#include "tandem/url.h"

namespace tandem::zookeeper {

// `category` is "providers" or "consumers".
std::string CategoryPath(const Settings& settings, std::string_view interface,
                         std::string_view category);
std::string MappingPath(const Settings& settings, std::string_view interface);
std::string InstancesPath(const Settings& settings, std::string_view application);
std::string MetadataPath(const Settings& settings, std::string_view application,
                         std::string_view revision);
std::string RulePath(const Settings& settings, std::string_view name);

// Whether `name` can be one step of a path.
bool IsNodeName(std::string_view name);
// Whether `name` can be the scheme of a URL.
bool IsScheme(std::string_view name);
// A path for a message. Of a URL in it, only the scheme, the address and the path remain.
std::string QuotePath(std::string_view path);
// The names in "a, b,c".
std::set<std::string> SplitNames(std::string_view list);

// A URL's `interface=`, or else its path.
std::string_view InterfaceOf(const Url& url);
// Its `timestamp=`, or 0.
int64_t TimestampOf(const Url& url);

// A URL as the name of a node, without its user and password.
std::string ToNodeName(const Url& url);
// A provider's URL. An error quotes no parameter.
absl::StatusOr<Url> FromNodeName(std::string_view name);

// One export, in an application's metadata.
struct ServiceInfo {
  std::string name;
  std::string group;
  std::string version;
  std::string protocol;
  std::string path;
  int port = 0;  // 0 or less: see the instance
  Url::Parameters parameters;
};
using Metadata = std::vector<ServiceInfo>;

absl::StatusOr<Metadata> ParseMetadata(std::string_view json);

// One process of an application.
struct Instance {
  // Its provider of `service`.
  Url UrlOf(const ServiceInfo& service, std::string_view application) const;

  std::string host;
  int port = 0;
  std::string revision;                  // empty if it exports nothing
  std::map<std::string, int> endpoints;  // ports by protocol
  Url::Parameters labels;                // such as `timestamp`
  // Where to ask for its metadata. The protocol is empty if that is only in the store.
  std::string metadata_protocol;
  int metadata_port = 0;
  bool metadata_v2 = false;
};

absl::StatusOr<Instance> ParseInstance(std::string_view json);

// The nodes that stand for some exports of one application on one host.
struct Advertisement {
  // `port` is that of one of them.
  static Advertisement Of(const std::string& application, const std::vector<const Url*>& exports,
                          int port);

  std::string id;
  std::string revision;
  std::string metadata;
  std::string instance;
};

}  // namespace tandem::zookeeper
