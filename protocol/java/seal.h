#pragma once

// Java's values ride in places that peers can write to as well: a message's unknown fields, an
// attachment, a status's payload. A peer that forged one could have us send Java any class, or any
// field twice. So each is sealed with a key that only this process has. Threads: any.

#include <string>
#include <string_view>

#include "google/protobuf/message.h"

namespace tandem::java {

std::string Seal(const google::protobuf::Message& message);

// False unless Seal() made `sealed`.
bool Unseal(std::string_view sealed, google::protobuf::Message& message);

}  // namespace tandem::java
