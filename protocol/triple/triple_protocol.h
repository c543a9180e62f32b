#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "protocol/service/ports.h"
#include "remoting/transporter.h"
#include "tandem/protocol.h"

namespace tandem {
namespace triple {

// The session for the version of HTTP that a caller begins in, or null while that is open.
std::unique_ptr<Codec> ChooseCodec(std::string_view first_bytes,
                                   std::shared_ptr<const ExportTable> exports);

}  // namespace triple

// tri://. It borrows `transporter` and `ports`. `application` is the name that providers see.
std::shared_ptr<Protocol> MakeTripleProtocol(Transporter& transporter, Ports& ports,
                                             std::string application);

}  // namespace tandem
