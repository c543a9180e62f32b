#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/url.h"

namespace tandem {

// Reads a URL that may have several addresses, in either of two forms. The result is never empty.
//
//   dubbo://a:1,b:2/path?key=value            each gets the rest of the URL
//   dubbo://a:1?weight=1;tri://b:2?weight=3   whole URLs, with ';' or ',' between them
absl::StatusOr<std::vector<Url>> ParseAddressList(std::string_view text);

// Reads registries with '|' or ';' between them, or none from blank text. Each has its further
// servers in `backup=`.
absl::StatusOr<std::vector<Url>> ParseRegistries(std::string_view text);

// The first of `servers`, with the others in `backup=`.
Url WithBackups(const std::vector<Url>& servers);

// The settings of a consumer of `addresses`: those of any of them, but for the ones that describe a
// single provider. Where they disagree the first counts, but they must agree on how calls are made.
absl::StatusOr<Url> CommonSettings(const std::vector<Url>& addresses);

}  // namespace tandem
