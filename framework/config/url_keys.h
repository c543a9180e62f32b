#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "framework/config/config.h"
#include "google/protobuf/descriptor.h"
#include "spi/log/logger.h"
#include "tandem/url.h"

namespace tandem {

// A line for each key that looks like a slip for one that Tandem reads.
std::vector<std::string> FindMisspelledKeys(const Url& url,
                                            const google::protobuf::ServiceDescriptor& service);
// Logs them.
void WarnOfMisspelledKeys(const Url& url, const google::protobuf::ServiceDescriptor& service,
                          Logger& log);

// For a refresh, which must not claim to have made a change that has no effect: an error if one of
// the keys that `wanted` adds is such a slip, or for a method that the service lacks.
absl::Status CheckNewKeys(const Settings& wanted, const Settings& current,
                          const google::protobuf::ServiceDescriptor& service);

// An error if `url` asks for a token, TLS or a login in a way that would leave it without.
// `service` is null for a registry.
absl::Status CheckProtection(const Url& url, const google::protobuf::ServiceDescriptor* service);

// A URL with `side=provider` is one that a provider published, and its pool settings are not meant
// for a consumer.
Url WithoutProviderPool(const Url& url);

}  // namespace tandem
