#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "remoting/tls/openssl.h"
#include "remoting/tls/tls_options.h"

namespace tandem::tls {

// The contents of the files that a URL names. A value type.
struct Credentials {
  // Blocks.
  static absl::StatusOr<Credentials> Read(const TlsOptions& options);

  // Checks them, and sets OpenSSL up to use them. An error names the key and the file.
  absl::StatusOr<std::shared_ptr<SSL_CTX>> Configure(const TlsOptions& options) const;

  // Tells one set from another, so that the private key's text need not be kept.
  std::string Digest() const;

  std::string cert;
  std::string key;
  std::string ca;  // the system's, if the URL names none
};

}  // namespace tandem::tls
