#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "protocol/hessian/writer.h"
#include "protocol/java/mapping.h"

namespace tandem::java {

enum class Spelling : uint8_t {
  kObjects,
  // For a generic caller, which lacks the classes: maps with a "class" entry for objects, and text
  // for enums and java.time.
  kMaps,
};

// Writes `message` as the values of `signature`. An error gives the path of the field that Java
// cannot hold.
absl::Status WriteValues(hessian::Writer& out, const Signature& signature,
                         const google::protobuf::Message& message, Spelling spelling);

}  // namespace tandem::java
