#include "remoting/tls/tls.h"

namespace tandem {

// NOLINTNEXTLINE(performance-unnecessary-value-param): the real one keeps the options.
absl::StatusOr<std::shared_ptr<TlsContext>> TlsContext::Load(TlsOptions /*options*/) {
  return absl::UnimplementedError(
      "ssl-enabled=true needs TLS, which this build of Tandem lacks; install OpenSSL's headers and "
      "build with -Dtls=enabled");
}

}  // namespace tandem
