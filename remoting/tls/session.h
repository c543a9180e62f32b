#pragma once

#include <memory>

#include "remoting/tls/context.h"

namespace tandem::tls {

std::unique_ptr<TlsSession> MakeSession(std::shared_ptr<const Context> context);

}  // namespace tandem::tls
