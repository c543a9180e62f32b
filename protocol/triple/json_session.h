#pragma once

#include <memory>

#include "protocol/service/export_table.h"
#include "remoting/transport/codec.h"

namespace tandem::triple {

// A provider's end of an HTTP/1 connection, which carries unary calls in JSON.
std::unique_ptr<Codec> MakeJsonSession(std::shared_ptr<const ExportTable> exports);

}  // namespace tandem::triple
