#pragma once

#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tandem/attachments.h"
#include "tandem/extension.h"
#include "tandem/url.h"

namespace tandem {

// What a provider at `url` demands of its callers. Only `-token` among its filters waives that.
std::optional<std::string_view> DemandedToken(const Url& url);

bool ShowsToken(const Attachments& attachments, std::string_view token);

// Registers the filters that `token=` activates: a consumer's sends the token, and a provider's
// rejects calls that lack it.
absl::Status RegisterTokenFilters(ExtensionRegistry& registry);

// A provider's `url` with a random token in place of `token=true`.
absl::StatusOr<Url> WithRealToken(Url url);

}  // namespace tandem
