#include "framework/admin/guard.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "spi/base/secret.h"
#include "spi/base/text.h"

namespace tandem::admin {
namespace {

bool SameWord(std::string_view a, std::string_view b) {
  return absl::EqualsIgnoreCase(AbslView(a), AbslView(b));
}

std::string_view Trim(std::string_view text) {
  return StdView(absl::StripAsciiWhitespace(AbslView(text)));
}

// Whether no DNS server has a say in where this Host header points.
bool IsFixedHost(std::string_view host) {
  if (host.empty()) return true;  // A browser always sends one.
  const size_t colon = host.rfind(':');
  if (colon != std::string_view::npos &&
      std::ranges::all_of(host.substr(colon + 1), [](char c) { return absl::ascii_isdigit(c); })) {
    host = host.substr(0, colon);
  }
  in6_addr parsed{};
  if (host.starts_with('[') && host.ends_with(']')) {
    const std::string literal(host.substr(1, std::min(host.find('%'), host.size() - 1) - 1));
    return inet_pton(AF_INET6, literal.c_str(), &parsed) == 1;
  }
  return SameWord(host, "localhost") || inet_pton(AF_INET, std::string(host).c_str(), &parsed) == 1;
}

// No page can forge Sec-Fetch-Site, and it stays right behind a proxy that changes the Host. But
// browsers send it only to loopback and over TLS.
bool IsCrossSite(const HttpRequest& request) {
  if (const std::string_view site = request.Header("sec-fetch-site"); !site.empty()) {
    return site != "same-origin" && site != "none";
  }
  const std::string_view origin = request.Header("origin");
  const std::string_view host = request.Header("host");
  return !origin.empty() && !SameWord(origin, Cat("http://", host)) &&
         !SameWord(origin, Cat("https://", host));
}

}  // namespace

bool Guard::ShowsToken(const HttpRequest& request) const {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view header = request.Header("authorization");
  return !token_.empty() && SameWord(header.substr(0, kScheme.size()), kScheme) &&
         SameSecret(Trim(header.substr(kScheme.size())), token_);
}

std::optional<HttpResponse> Guard::Check(const HttpRequest& request, Access access) const {
  // Load balancers and Prometheus name their targets as they please. On loopback a scraper has no
  // need of a name, so there the metrics are kept from a rebound one too.
  if (access == Access::kProbe || (access == Access::kMetrics && !loopback_)) return std::nullopt;

  if (access >= Access::kRead && IsCrossSite(request)) {
    return Failure(403, "a page from another origin may not use the admin port");
  }
  if (!ShowsToken(request)) {
    if (access == Access::kChange ? !token_.empty() : access == Access::kRead && !loopback_) {
      HttpResponse response =
          Failure(401, request.Header("authorization").empty()
                           ? "this needs the admin token, as Authorization: Bearer <token>"
                           : "the admin token is wrong");
      response.headers = {{"WWW-Authenticate", "Bearer"}};
      return response;
    }
    if (const std::string_view host = request.Header("host"); !IsFixedHost(host)) {
      return Failure(403, Cat("the Host ", Quote(host),
                              " is a name, which DNS rebinding could abuse; use an IP address or "
                              "localhost, or send the admin token"));
    }
  }
  // A form cannot send this type, and a script may only after a preflight, which always fails.
  const std::string_view type = request.Header("content-type");
  if (access == Access::kChange &&
      !SameWord(Trim(type.substr(0, type.find(';'))), "application/json")) {
    return Failure(415, Cat("a change needs Content-Type: application/json, not ", Quote(type)));
  }
  return std::nullopt;
}

}  // namespace tandem::admin
