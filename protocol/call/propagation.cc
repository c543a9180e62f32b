#include "protocol/call/propagation.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "protocol/call/b3.h"
#include "protocol/java/attachments.h"
#include "spi/base/text.h"
#include "spi/url/keys.h"

namespace tandem {
namespace {

constexpr const char* kOneHopKeys =
    // Dubbo's
    "_to application async dubbo dubbo.force.tag generic group hash.key input interface "
    "lb_adaptive output path remote.application return serialization timeout version "
    // Credentials, beside the keys that speak of a secret. Dubbo signs with the first four.
    "ak consumer signature timestamp authorization cookie x-forwarded-client-cert "
    // HTTP's
    "accept cache-control connection date dnt expect forwarded from host http2-settings keep-alive "
    "max-forwards origin pragma range referer te trailer transfer-encoding upgrade "
    "upgrade-insecure-requests user-agent";

constexpr const char* kOneHopPrefixes =
    "grpc- rest-service- sys_callback_arg- tandem- tandem. tri- "
    "accept- access-control- content-encoding content-length content-md5 content-type if- proxy- "
    "sec-";

bool IsTraceEntry(const Attachments::Entry& entry) {
  static constexpr auto kKeys =
      std::to_array<std::string_view>({"traceparent", "tracestate", "baggage"});
  const auto is_key = [&](std::string_view key) {
    return entry.first.size() == key.size() &&
           (entry.first == key || absl::EqualsIgnoreCase(entry.first, AbslView(key)));
  };
  return std::ranges::any_of(kKeys, is_key) || IsB3Key(entry.first);
}

bool Propagates(const Attachments::Entry& entry) {
  if (IsTraceEntry(entry)) return true;
  // Never destroyed, since a handler may outlive main().
  static const auto& keys =
      *new absl::flat_hash_set<absl::string_view>(absl::StrSplit(kOneHopKeys, ' '));
  static const auto& prefixes =
      *new std::vector<absl::string_view>(absl::StrSplit(kOneHopPrefixes, ' '));
  std::string key = absl::AsciiStrToLower(entry.first);
  if (java::IsCompanion(entry)) key.resize(key.size() - java::kCompanionSuffix.size());
  const auto begins_key = [&](absl::string_view prefix) { return absl::StartsWith(key, prefix); };
  return !keys.contains(key) && std::ranges::none_of(prefixes, begins_key) && !IsSecret(key, "") &&
         !key.ends_with("-authorization");
}

}  // namespace

Attachments PropagatedAttachments(const Attachments& received) {
  const Attachments::Entry* const first = std::ranges::find_if_not(received, Propagates);
  if (first == received.end()) return received;
  Attachments kept;
  for (const Attachments::Entry& entry : received) {
    if (&entry < first || (&entry > first && Propagates(entry)))
      kept.Set(entry.first, entry.second);
  }
  return kept;
}

void InheritAttachments(const Attachments& inherited, Attachments& own) {
  if (own.empty()) {
    own = inherited;
    return;
  }
  for (const auto& [key, value] : inherited) {
    if (!own.Get(key)) own.Set(key, value);
  }
}

void InheritTrace(const Attachments& inherited, Attachments& own) {
  for (const Attachments::Entry& entry : inherited) {
    if (IsTraceEntry(entry) && !own.Get(entry.first)) own.Set(entry.first, entry.second);
  }
}

}  // namespace tandem
