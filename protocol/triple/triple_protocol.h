#pragma once

#include <memory>
#include <string>

#include "protocol/service/ports.h"
#include "remoting/transporter.h"
#include "tandem/protocol.h"

namespace tandem {

// tri://. It borrows `transporter` and `ports`. `application` is the name that providers see.
std::shared_ptr<Protocol> MakeTripleProtocol(Transporter& transporter, Ports& ports,
                                             std::string application);

}  // namespace tandem
