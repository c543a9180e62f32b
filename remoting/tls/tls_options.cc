#include "remoting/tls/tls_options.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_join.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

constexpr absl::Duration kProviderHandshakeTimeout = absl::Seconds(10);
constexpr size_t kLongestServerName = 253;
constexpr const char* kKeys[] = {
    "ssl.ca",  "ssl.cert",         "ssl.client-auth", "ssl.handshake-timeout",
    "ssl.key", "ssl.key-password", "ssl.server-name", "ssl.verify"};

// A key that had no effect would leave the connection less safe than its author thinks.
absl::Status CheckKeys(const Url& url, Side side, bool enabled) {
  for (const auto& [key, value] : url.parameters()) {
    if (!key.starts_with("ssl.")) continue;
    if (!enabled) {
      return absl::InvalidArgumentError(
          Cat(QuoteIfNeeded(key), " needs ssl-enabled=true; without it nothing is encrypted"));
    }
    if (std::ranges::count(kKeys, key) == 0) {
      return absl::InvalidArgumentError(
          Cat(QuoteIfNeeded(key), " is not a TLS key; those are ", absl::StrJoin(kKeys, ", ")));
    }
    if (side == Side::kProvider && (key == "ssl.verify" || key == "ssl.server-name")) {
      return absl::InvalidArgumentError(
          Cat(key, " is for consumers; a provider verifies its callers by ssl.client-auth"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckTogether(const TlsOptions& options) {
  const bool provider = options.side == Side::kProvider;
  if (provider && (options.cert.empty() || options.key.empty())) {
    return absl::InvalidArgumentError(
        "a provider with ssl-enabled=true needs the PEM files ssl.cert and ssl.key");
  }
  if (options.cert.empty() != options.key.empty()) {
    return absl::InvalidArgumentError("ssl.cert and ssl.key must be given together");
  }
  if (provider && options.verify != TlsOptions::Verify::kNever && options.ca.empty()) {
    return absl::InvalidArgumentError(
        "ssl.client-auth needs ssl.ca, the authorities that sign the callers' certificates");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<TlsOptions>> TlsOptions::Read(const Url& url, Side side,
                                                           absl::Duration connect_timeout,
                                                           Url::Parameters& effective) {
  ParameterReader reader(url);
  const bool enabled = reader.Bool("ssl-enabled");
  TANDEM_RETURN_IF_ERROR(reader.status());
  TANDEM_RETURN_IF_ERROR(CheckKeys(url, side, enabled));
  const bool provider = side == Side::kProvider;

  TlsOptions options;
  options.side = side;
  effective["ssl-enabled"] = enabled ? "true" : "false";
  effective["ssl.cert"] = options.cert = reader.Text("ssl.cert");
  effective["ssl.key"] = options.key = reader.Text("ssl.key");
  effective["ssl.ca"] = options.ca = reader.Text("ssl.ca");
  options.key_password = reader.Text("ssl.key-password");
  options.handshake_timeout = reader.Millis("ssl.handshake-timeout",
                                            provider ? kProviderHandshakeTimeout : connect_timeout);
  effective["ssl.handshake-timeout"] = Cat(absl::ToInt64Milliseconds(options.handshake_timeout));
  if (provider) {
    const std::string_view auth =
        reader.Choice("ssl.client-auth", options.ca.empty() ? "none" : "require");
    effective["ssl.client-auth"] = auth;
    if (auth != "none") options.verify = auth == "require" ? Verify::kAlways : Verify::kIfOffered;
  } else {
    const bool verify = reader.Bool("ssl.verify");
    effective["ssl.verify"] = verify ? "true" : "false";
    if (verify) options.verify = Verify::kAlways;
    options.server_name = reader.Text("ssl.server-name");
    if (options.server_name.size() > kLongestServerName ||
        options.server_name.starts_with('.') ||  // OpenSSL would accept any name under it.
        options.server_name.find('\0') != std::string::npos) {
      reader.Reject("ssl.server-name", "a host name or an IP address");
    }
    if (options.server_name.empty()) options.server_name = url.host();
    effective["ssl.server-name"] = options.server_name;
    options.offers_http2 = url.scheme() == "tri" || url.scheme() == "grpc";
  }
  TANDEM_RETURN_IF_ERROR(reader.status());
  if (!enabled) return std::nullopt;
  TANDEM_RETURN_IF_ERROR(CheckTogether(options));
  return options;
}

}  // namespace tandem
