#pragma once

// What the address of any store says of its servers.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/url.h"

namespace tandem {

// The host of `url`, and then those of its `backup=`. Each has only a host and a port.
absl::StatusOr<std::vector<Url>> ReadServers(const Url& url, uint16_t default_port);

// Both are empty, or neither is.
struct Credentials {
  // From before the '@', or else from `username=` and `password=`.
  static absl::StatusOr<Credentials> Read(const Url& url);

  std::string username;
  std::string password;
};

}  // namespace tandem
