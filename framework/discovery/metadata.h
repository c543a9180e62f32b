#pragma once

// Dubbo's application level: an instance names a revision, whose metadata lists its services.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/discovery.h"
#include "tandem/url.h"

namespace tandem::discovery {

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
// By "group/interface:version:protocol".
using Metadata = std::map<std::string, ServiceInfo>;

absl::StatusOr<Metadata> ParseMetadata(std::string_view json);

// What the keys of a ServiceInstance say.
struct InstanceInfo {
  static absl::StatusOr<InstanceInfo> Read(const ServiceInstance& instance);

  // Its provider of `service`.
  Url UrlOf(const ServiceInfo& service, std::string_view application) const;

  std::string host;
  int port = 0;
  std::string revision;                  // empty if it exports nothing
  std::map<std::string, int> endpoints;  // ports by protocol
  Url::Parameters labels;                // such as `timestamp`
  // Where to ask for its metadata. The protocol is empty if that is only in the metadata report.
  std::string metadata_protocol;
  int metadata_port = 0;
  bool metadata_v2 = false;
};

// What stands for some exports of one application on one host.
struct Advertisement {
  // `port` is that of one of them. If all have `metadata-type=local`, which says that their ports
  // serve MetadataService, the instance sends its consumers there.
  static Advertisement Of(const std::string& application, const std::vector<const Url*>& exports,
                          uint16_t port);

  ServiceInstance instance;
  std::string revision;
  std::string document;
  bool local = false;
};

}  // namespace tandem::discovery
