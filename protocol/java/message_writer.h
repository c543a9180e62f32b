#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "protocol/java/encoder.h"
#include "protocol/java/mapping.h"

namespace tandem::java {

// Writes the value at `index` among those that `message` stands for. An error, which is in `out`
// too, gives the path of the field that Java cannot hold.
absl::Status WriteValue(const Signature& signature, size_t index,
                        const google::protobuf::Message& message, Encoder& out);

// Writes each of them as an item.
absl::Status WriteValues(const Signature& signature, const google::protobuf::Message& message,
                         ItemWriter& items);

}  // namespace tandem::java
