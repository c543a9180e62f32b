#pragma once

#include <string>

#include "google/protobuf/message.h"

namespace tandem {

// What toString() gives for `message` in protobuf-java, less any unknown fields. Protobuf's C++
// printer differs in its numbers and escapes, and from one release to the next.
std::string JavaProtobufText(const google::protobuf::Message& message);

}  // namespace tandem
