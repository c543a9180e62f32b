#pragma once

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "tandem/url.h"

namespace tandem {

// `url` without its secrets, apart from `token`, and without what concerns only this process. A
// Java consumer would take a provider's pools and filters for its own.
Url PublicUrl(const Url& url);

// What an export at `bound` is listed as in the registry at `registry`.
absl::StatusOr<Url> ProviderListing(const Url& bound,
                                    const google::protobuf::ServiceDescriptor& service,
                                    const Url& registry);

// What a consumer with these settings is to the registry and its rules.
absl::StatusOr<Url> ConsumerListing(const Url& settings,
                                    const google::protobuf::ServiceDescriptor& service,
                                    const Url& registry);

}  // namespace tandem
