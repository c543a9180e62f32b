#include "framework/config/url_keys.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "protocol/service/method_names.h"
#include "spi/url/keys.h"
#include "spi/url/spelling.h"

namespace tandem {
namespace {

// Dubbo takes these for no token, and they are what a template leaves of a missing one.
bool IsBlankToken(std::string_view token) {
  const std::string lower = absl::AsciiStrToLower(AbslView(token));
  return lower == "0" || lower == "null" || lower == "n/a";
}

absl::Status Unprotected(std::string_view key, std::string_view problem) {
  return absl::InvalidArgumentError(Cat(QuoteIfNeeded(key), "= ", problem));
}

}  // namespace

std::vector<std::string> FindMisspelledKeys(const Url& url,
                                            const google::protobuf::ServiceDescriptor& service) {
  std::vector<std::string> methods;
  for (int i = 0; i < service.method_count(); ++i) {
    methods.emplace_back(service.method(i)->name());
    if (HasOtherJavaName(*service.method(i)))
      methods.push_back(java::MethodName(*service.method(i)));
  }
  std::vector<std::string_view> ours = KeysWith(kOurs);
  std::ranges::sort(ours);
  return FindMisspelledKeys(url, ours, methods);
}

void WarnOfMisspelledKeys(const Url& url, const google::protobuf::ServiceDescriptor& service,
                          Logger& log) {
  for (const std::string& warning : FindMisspelledKeys(url, service)) {
    log.Log(LogLevel::kWarning, service.full_name(), ": ", warning);
  }
}

absl::Status CheckNewKeys(const Settings& wanted, const Settings& current,
                          const google::protobuf::ServiceDescriptor& service) {
  for (const auto& [key, setting] : wanted) {
    if (current.contains(key)) continue;
    if (setting.for_unknown_method) {
      return absl::InvalidArgumentError(Cat(setting.origin, ": ", service.full_name(),
                                            " has no method ",
                                            Quote(key.substr(0, key.find('.')))));
    }
    const std::vector<std::string> slips = FindMisspelledKeys(Url().Set(key, ""), service);
    if (!slips.empty()) return absl::InvalidArgumentError(Cat(setting.origin, ": ", slips.front()));
  }
  return absl::OkStatus();
}

absl::Status CheckProtection(const Url& url, const google::protobuf::ServiceDescriptor* service) {
  constexpr std::array<std::string_view, 1> kTls = {"ssl-enabled"};
  for (const auto& [key, value] : url.parameters()) {
    if (HasTrait(key, kProtects) && absl::StripAsciiWhitespace(value).empty()) {
      return Unprotected(key, "is empty; give it a value, or remove it to go without");
    }
    if (key == "token" && IsBlankToken(value)) {
      return Unprotected(key, "would turn the check off; give a secret, or false for none");
    }
    if (key != "token" && absl::EqualsIgnoreCase(key, "token")) {
      return Unprotected(key, "would have no effect; write token=");
    }
    if (absl::StartsWithIgnoreCase(key, "ssl") && !key.starts_with("ssl.") &&
        !FindMisspelledKeys(Url().Set(key, ""), kTls, {}).empty()) {
      return Unprotected(key, "would have no effect; write ssl-enabled=");
    }
    if (service != nullptr && key.ends_with(".token") &&
        !MethodsNamed(*service, key.substr(0, key.rfind('.'))).empty()) {
      return Unprotected(key, "would have no effect; a token is for the whole service");
    }
  }
  return absl::OkStatus();
}

Url WithoutProviderPool(const Url& url) {
  Url own = url;
  if (url.Get("side") != "provider") return own;
  for (const auto& [key, value] : url.parameters()) {
    const std::string_view last_part = std::string_view(key).substr(key.rfind('.') + 1);
    if (HasTrait(last_part, kOfPool)) own.Erase(key);
  }
  return own;
}

}  // namespace tandem
