#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tandem/channel.h"
#include "tandem/url.h"

namespace tandem {

// A URL's `ssl.*` parameters, checked against each other but not yet against the files they name.
struct TlsOptions {
  enum class Verify : uint8_t { kNever, kIfOffered, kAlways };

  // Null without `ssl-enabled=true`. Adds every key but the password to `effective`: whoever names
  // the same key file has had to know its password.
  static absl::StatusOr<std::optional<TlsOptions>> Read(const Url& url, Side side,
                                                        absl::Duration connect_timeout,
                                                        Url::Parameters& effective);

  Side side = Side::kProvider;
  std::string cert;
  std::string key;
  std::string key_password;
  std::string ca;
  Verify verify = Verify::kNever;  // the peer's certificate
  absl::Duration handshake_timeout;

  // Consumers only.
  std::string server_name;
  bool offers_http2 = false;
};

}  // namespace tandem
