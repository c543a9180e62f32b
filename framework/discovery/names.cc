#include "framework/discovery/names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "spi/base/text.h"

namespace tandem {

bool IsEntryName(std::string_view name) {
  constexpr size_t kLongest = 1024;
  return !name.empty() && name.size() <= kLongest && name != "." && name != ".." &&
         std::ranges::none_of(name, [](char c) { return c == '/' || absl::ascii_iscntrl(c); });
}

std::set<std::string> SplitNames(std::string_view list) {
  std::set<std::string> names;
  for (const absl::string_view name : absl::StrSplit(AbslView(list), ',', absl::SkipWhitespace())) {
    names.emplace(absl::StripAsciiWhitespace(name));
  }
  return names;
}

std::string FormEncode(std::string_view text) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  std::string out;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || std::string_view(".-*_").find(c) != std::string_view::npos) {
      out += c;
    } else if (c == ' ') {
      out += '+';
    } else {
      const auto byte = static_cast<uint8_t>(c);
      out += {'%', kHex[byte / 16], kHex[byte % 16]};
    }
  }
  return out;
}

std::string_view InterfaceOf(const Url& url) {
  const std::string_view interface = url.Get("interface").value_or("");
  return interface.empty() ? url.path() : interface;
}

int64_t TimestampOf(const Url& url) {
  int64_t timestamp = 0;
  return absl::SimpleAtoi(AbslView(url.Get("timestamp").value_or("")), &timestamp) ? timestamp : 0;
}

std::string VariantOf(const Url& provider) {
  const std::string_view version = provider.Get("version").value_or("");
  return Cat(provider.Get("group").value_or(""), "\n", version == "0.0.0" ? "" : version, "\n");
}

std::string IdentityOf(const Url& provider) {
  return Cat(VariantOf(provider), provider.Address(), " ", provider.scheme());
}

absl::StatusOr<Url> ParseAddress(std::string_view text) {
  absl::StatusOr<Url> url = Url::Parse(text);
  if (!url.ok() || url->host().empty() || url->port() == 0 || !url->path().empty() ||
      !url->parameters().empty()) {
    return absl::InvalidArgumentError("it has no valid scheme, host and port");
  }
  url->SetUser("", "");
  return url;
}

}  // namespace tandem
