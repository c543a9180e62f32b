#include "spi/url/address_list.h"

#include <algorithm>
#include <span>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/keys.h"

namespace tandem {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Where the first of `separators` stands that a second scheme follows.
size_t FindNextUrl(std::string_view text, std::string_view separators) {
  for (size_t mark = text.find("://"); mark != kNone; mark = text.find("://", mark + 1)) {
    size_t start = mark;
    while (start > 0 && (absl::ascii_isalnum(text[start - 1]) || text[start - 1] == '-')) --start;
    while (start > 0 && absl::ascii_isspace(text[start - 1])) --start;
    if (start > 0 && separators.find(text[start - 1]) != kNone) return start - 1;
  }
  return kNone;
}

absl::Status AddEachHost(std::string_view text, std::vector<Url>& urls) {
  // gRPC's spelling, which leaves room for a DNS server.
  if (constexpr std::string_view kDns = "dns:///";
      text.starts_with(kDns) && !text.starts_with("dns:////")) {
    return AddEachHost(Cat("dns://", text.substr(kDns.size())), urls);
  }
  const size_t scheme_end = text.find("://");
  const size_t user_end = text.substr(0, text.find('=', text.find('?'))).rfind('@');
  // Most likely it is what a template has left of "${USER}:${PASSWORD}@".
  if (user_end != kNone &&
      (text.substr(0, user_end).ends_with(':') || user_end == scheme_end + 3)) {
    return absl::InvalidArgumentError("the URL has an empty user or password before its '@'");
  }
  const size_t begin = user_end != kNone ? user_end + 1 : scheme_end + 3;
  const size_t end = std::min(text.find_first_of("/?", begin), text.size());
  if (scheme_end == kNone || text.substr(begin, end - begin).find(',') == kNone) {
    TANDEM_ASSIGN_OR_RETURN(urls.emplace_back(), Url::Parse(text));
    return absl::OkStatus();
  }
  for (const absl::string_view host :
       absl::StrSplit(AbslView(text.substr(begin, end - begin)), ',', absl::SkipWhitespace())) {
    TANDEM_ASSIGN_OR_RETURN(
        urls.emplace_back(),
        Url::Parse(Cat(text.substr(0, begin), absl::StripAsciiWhitespace(host), text.substr(end))));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Url>> ParseAddressList(std::string_view text) {
  if (text.size() > Url::kMaxLength) return Url::Parse(text).status();
  std::vector<Url> urls;
  for (size_t end = 0; end != kNone; text.remove_prefix(end == kNone ? 0 : end + 1)) {
    end = FindNextUrl(text, ";,");
    TANDEM_RETURN_IF_ERROR(AddEachHost(text.substr(0, end), urls));
  }
  if (urls.empty()) return absl::InvalidArgumentError("the URL's list of addresses is empty");
  return urls;
}

absl::StatusOr<std::vector<Url>> ParseRegistries(std::string_view text) {
  std::vector<Url> registries;
  if (absl::StripAsciiWhitespace(AbslView(text)).empty()) return registries;
  if (text.size() > Url::kMaxLength) return Url::Parse(text).status();
  for (size_t end = 0; end != kNone; text.remove_prefix(end == kNone ? 0 : end + 1)) {
    end = FindNextUrl(text, "|;");
    const absl::string_view one = absl::StripAsciiWhitespace(AbslView(text.substr(0, end)));
    TANDEM_ASSIGN_OR_RETURN(const std::vector<Url> servers, ParseAddressList(StdView(one)));
    registries.push_back(WithBackups(servers));
  }
  return registries;
}

Url WithBackups(const std::vector<Url>& servers) {
  Url url = servers.front();
  std::vector<std::string> backups;
  for (const Url& server : std::span(servers).subspan(1)) {
    const std::string address = server.Address();
    backups.push_back(server.has_port() ? address : address.substr(0, address.rfind(':')));
  }
  if (const auto more = url.Get("backup")) backups.emplace_back(*more);
  if (!backups.empty()) url.Set("backup", absl::StrJoin(backups, ","));
  return url;
}

absl::StatusOr<Url> CommonSettings(const std::vector<Url>& addresses) {
  Url common;
  common.SetScheme("consumer").SetPath(addresses.front().path());
  for (const Url& url : addresses) {
    for (const auto& [key, value] : url.parameters()) {
      if (!common.Get(key)) common.Set(key, value);
      if (common.Get(key) != value &&
          HasTrait(std::string_view(key).substr(key.rfind('.') + 1), kWholeList)) {
        return absl::InvalidArgumentError(
            Cat(key, "= holds for the whole list of addresses, but is given as both ",
                QuoteIfNeeded(*common.Get(key)), " and ", QuoteIfNeeded(value)));
      }
    }
  }
  for (const std::string_view key :
       {"token", "weight", "warmup", "timestamp", "dubbo.tag", "enabled", "disabled"}) {
    const auto agrees = [&](const Url& url) { return url.Get(key) == common.Get(key); };
    if (!std::ranges::all_of(addresses, agrees)) common.Erase(key);
  }
  return common;
}

}  // namespace tandem
