#pragma once

#include <memory>

#include "tandem/protocol.h"

// Serves on a UDP port of 127.0.0.1. A request is one datagram: the method's name, a space and the
// message. The reply is a byte with the status code, then the message or the error's text.
std::shared_ptr<tandem::Protocol> MakeUdpProtocol();
