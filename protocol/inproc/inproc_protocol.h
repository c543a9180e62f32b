#pragma once

#include <memory>
#include <string>

#include "remoting/transporter.h"
#include "tandem/protocol.h"

namespace tandem {

// inproc://<name>: calls within one application, with pools, filters and timeouts but no socket.
// Messages are copied, so neither side can see the other's. It borrows `transporter`.
std::shared_ptr<Protocol> MakeInprocProtocol(Transporter& transporter, std::string application);

}  // namespace tandem
