#pragma once

// dns://name:port, a registry in which every address of the name is a provider of any service.

#include <memory>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "tandem/discovery.h"
#include "tandem/url.h"

namespace tandem {

std::shared_ptr<StoreFactory> MakeDnsStores();

// DNS gives only addresses. This adds to the consumer `self` what a URL with `name` as its host
// would have implied: the service's path, and the name that a certificate must have. `settings`
// are the consumer's as they were given.
absl::StatusOr<Url> WithDnsDefaults(Url self, const Url& settings, const Url& name,
                                    const google::protobuf::ServiceDescriptor& service);

}  // namespace tandem
