#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tandem/url.h"

namespace tandem::zookeeper {

inline constexpr uint16_t kDefaultPort = 2181;

// A zookeeper:// URL, checked.
struct Settings {
  static absl::StatusOr<Settings> Read(const Url& url);

  std::vector<Url> servers;
  std::string name;    // "ZooKeeper at host:port", for messages
  std::string digest;  // "user:password", or empty
  // Each begins with a slash and ends without one, so that of "/" is empty.
  std::string root;
  std::string instance_root;
  std::string config_root;
  absl::Duration session;
};

}  // namespace tandem::zookeeper
