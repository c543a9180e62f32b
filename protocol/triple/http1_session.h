#pragma once

#include <memory>
#include <string_view>

#include "protocol/service/export_table.h"
#include "remoting/transport/codec.h"

namespace tandem::triple {

// A provider's end of an HTTP/1.0 or HTTP/1.1 connection, which carries unary calls in JSON.
std::unique_ptr<Codec> MakeHttp1Session(std::shared_ptr<const ExportTable> exports);

// The words after a status in the first line of a response.
std::string_view ReasonFor(int http_status);

}  // namespace tandem::triple
