#pragma once

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "tandem/url.h"

namespace tandem {

// `url` without the keys that are known to concern only this process. A Java consumer would take a
// provider's pools and filters for its own.
Url WithoutLocalKeys(Url url);

// `url` with only the keys that peers need, and those that its `extra-keys` lists.
Url PublicUrl(const Url& url);

// What an export at `bound` is to the registry at `registry` and to its rules.
absl::StatusOr<Url> ProviderListing(const Url& bound,
                                    const google::protobuf::ServiceDescriptor& service,
                                    const Url& registry);

// The same for a consumer with these settings.
absl::StatusOr<Url> ConsumerListing(const Url& settings,
                                    const google::protobuf::ServiceDescriptor& service,
                                    const Url& registry);

}  // namespace tandem
