#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "framework/discovery/servers.h"
#include "tandem/url.h"

namespace tandem::nacos {

inline constexpr uint16_t kDefaultPort = 8848;

// What a nacos:// address says. A value type.
struct NacosSettings {
  static absl::StatusOr<NacosSettings> Read(const Url& url);

  std::vector<Url> servers;  // with their HTTP ports
  int grpc_port_offset = 0;
  std::string context_path;  // as "/nacos", or empty
  Credentials credentials;
  absl::Duration timeout;  // of one request
  std::string application;

  // The default one has two names, and rules have a default of their own.
  std::string naming_namespace;
  std::string metadata_namespace;
  std::string config_namespace;

  std::string interface_group;
  std::string application_group;
  bool register_consumers = false;
};

}  // namespace tandem::nacos
