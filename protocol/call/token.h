#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tandem/extension.h"
#include "tandem/url.h"

namespace tandem {

// Takes a time that depends on the length of `guess` alone.
bool SameSecret(std::string_view guess, std::string_view secret);

// Registers the filters that `token=` activates: a consumer's sends the token, and a provider's
// turns away calls that lack it.
absl::Status RegisterTokenFilters(ExtensionRegistry& registry);

// A provider's `url` with a random token in place of `token=true`.
absl::StatusOr<Url> WithRealToken(Url url);

}  // namespace tandem
