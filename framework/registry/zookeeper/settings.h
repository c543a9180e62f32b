#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tandem/url.h"

namespace tandem::zookeeper {

// Where a consumer looks for providers.
struct Discovery {
  enum class Step : uint8_t { kUnion, kForceInterface, kForceApplication, kApplicationFirst };

  // What `url` does not say stays as in `fallback`.
  static absl::StatusOr<Discovery> Read(const Url& url, const Discovery& fallback);

  Step step = Step::kUnion;
  std::set<std::string> provided_by;  // if empty, the mapping names the applications
};

// A registry's URL, checked.
struct Settings {
  struct Server {
    std::string host;
    int port = 0;
  };

  static absl::StatusOr<Settings> Read(const Url& url);

  std::vector<Server> servers;
  std::string name;    // "ZooKeeper at host:port", for messages
  std::string digest;  // "user:password", or empty
  std::string application;
  // Each begins with a slash and ends without one, so that of "/" is empty.
  std::string root;
  std::string instance_root;
  absl::Duration session;
  absl::Duration timeout;
  bool register_interface = true;
  bool register_instance = true;
  Discovery discovery;
  std::string cache_file;  // empty for none
};

}  // namespace tandem::zookeeper
