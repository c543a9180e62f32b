#pragma once

#include <string>
#include <vector>

#include "remoting/tls/openssl.h"

namespace tandem::tls {

// The certificate's URI, DNS and IP alternative names in its own order, or else its common name.
std::vector<std::string> IdentitiesOf(const X509& certificate);

}  // namespace tandem::tls
