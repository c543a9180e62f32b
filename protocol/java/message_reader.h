#pragma once

#include <span>

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "protocol/java/graph.h"
#include "protocol/java/mapping.h"
#include "protocol/java/scalars.h"

namespace tandem::java {

// Reads the values of `signature` into `message`, which is cleared first. It also takes what a
// generic call puts in their place: maps for objects, and text for enums and the JDK's classes.
// An error gives the path of the field that does not fit.
absl::Status ReadValues(std::span<const Value> values, Graph& graph, const Signature& signature,
                        Conversion conversion, google::protobuf::Message& message);

// The same for the next items of a body, from a peer that has the classes.
absl::Status ReadValues(ItemReader& items, const Signature& signature,
                        google::protobuf::Message& message);

}  // namespace tandem::java
