#pragma once

// Where others can reach this process, which is not always where it listens.

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "tandem/url.h"

namespace tandem {

// The first of: DUBBO_IP_TO_REGISTRY, `advertise.host`, an address in `advertise.network`, the host
// of `own` unless that is a wildcard, and the address that routes to the registry. May block on the
// resolver.
absl::StatusOr<std::string> AdvertisedHost(const Url& own, const Url& registry);

// The first of: DUBBO_PORT_TO_REGISTRY, `advertise.port`, and the port of `own`.
absl::StatusOr<uint16_t> AdvertisedPort(const Url& own);

}  // namespace tandem
