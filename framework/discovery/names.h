#pragma once

// The names by which Dubbo tells its entries apart, in any store.

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tandem/url.h"

namespace tandem {

// Whether `name` can be one step of a path: an interface, an application or a revision.
bool IsEntryName(std::string_view name);
// The names in "a, b,c".
std::set<std::string> SplitNames(std::string_view list);
// As java.net.URLEncoder does.
std::string FormEncode(std::string_view text);

// Dubbo's mark on the URL of a provider that also registers an instance.
inline constexpr std::string_view kHasInstanceKey = "service-name-mapping";

// In a subscription: the service's proto name, if that is not its interface. dubbo-go knows no
// other.
inline constexpr std::string_view kProtoNameKey = "tandem.proto-name";

// A URL's `interface=`, or else its path.
std::string_view InterfaceOf(const Url& url);
// Its `timestamp=`, or 0.
int64_t TimestampOf(const Url& url);
// A provider's group and version.
std::string VariantOf(const Url& provider);
// Those, its address and its protocol. Entries of one interface that agree on it are one provider.
std::string IdentityOf(const Url& provider);

// A Url with only the scheme, host and port of a peer's "scheme://user@host:port".
absl::StatusOr<Url> ParseAddress(std::string_view text);

}  // namespace tandem
