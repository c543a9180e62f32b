#pragma once

// The URL parameters that Tandem or Java Dubbo knows. Any other may be a user's secret, so its
// value is neither shown nor published.

#include <cstdint>
#include <string_view>
#include <vector>

#include "tandem/url.h"

namespace tandem {

enum KeyTrait : uint16_t {
  kKnown = 1U << 0U,      // all have this
  kOurs = 1U << 1U,       // an export or a consumer reads it; docs/reference/parameters.md says how
  kPerMethod = 1U << 2U,  // a method can have its own, as "<method>.<key>"
  kPublished = 1U << 3U,  // peers need it, so it goes in the registry
  kProtects = 1U << 4U,   // it must not be empty, since that would turn a protection off

  // The sections of a configuration file that take it under this name.
  kOnExport = 1U << 5U,
  kOnRefer = 1U << 6U,
  kOnRegistry = 1U << 7U,

  kFixedAtExport = 1U << 8U,  // a refresh cannot change it for a provider
  kOnlyListed = 1U << 9U,     // only the registry hears of it, whatever the protocol
  kWholeList = 1U << 10U,     // all addresses in a list must agree on it
  kOfPool = 1U << 11U,      // it describes a pool, as do keys that start with a user's pool's name
  kOfBalancer = 1U << 12U,  // it sets up a balancer; a provider may publish it for its consumers
  kOfSession = 1U << 13U,   // in a consumer's registry URL, it is for the registry
};

enum class KeyType : uint8_t {
  kText,
  kBool,
  kInt,
  kMillis,
  kChoice,
  kHost,
  kPort,  // -1 is Dubbo's way to ask for a free one
  kFile,
  kAddresses,
  kJava,      // in a configuration file, it has no effect here
  kSafeguard  // the same, but only its `choices` are safe to ignore
};

// What a key may hold.
struct KeyValues {
  KeyType type = KeyType::kText;
  int64_t min = 0;
  int64_t max = INT32_MAX;
  std::string_view choices = {};  // with ", " between
};

struct UrlKey {
  std::string_view name;
  unsigned traits = 0;
  KeyValues values = {};
  std::string_view fallback = {};  // empty if there is no default, or it depends on other settings
};

// The row for exactly `name`. That of an unknown key has no traits.
const UrlKey& UrlKeyOf(std::string_view name);

// The keys that have `trait`, in the table's order.
std::vector<std::string_view> KeysWith(KeyTrait trait);

// Whether `key` has `trait`. It may be a method's, or have the prefix "registry.".
bool HasTrait(std::string_view key, KeyTrait trait);

// Sets `key` for a stronger layer of settings. A method's replaces its other spelling too.
void Override(Url& url, std::string_view key, std::string_view value);

// Whether a parameter is plainly a secret, by its key or by a password in its value.
bool IsSecret(std::string_view key, std::string_view value);

// Whether `key` chooses code, files or credentials, which whoever writes to a registry may not.
bool NeedsTrust(std::string_view key);

// Whether Url::ToRedactedString() shows its value: only if it is known to be none.
bool MayShow(std::string_view key, std::string_view value);

}  // namespace tandem
