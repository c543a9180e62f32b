#pragma once

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "protocol/hessian/reader.h"
#include "protocol/java/mapping.h"

namespace tandem::java {

// Reads the values of `signature` from Java's objects into `message`. It also takes what a
// generic call puts in their place: maps for objects, and text for enums and the JDK's classes.
// An error gives the path of the field that does not fit.
absl::Status ReadValues(hessian::Reader& in, const Signature& signature,
                        google::protobuf::Message& message);

// The same for values that are the elements of one list, as `$invoke` sends its arguments.
absl::Status ReadValueList(hessian::Reader& in, const Signature& signature,
                           google::protobuf::Message& message);

}  // namespace tandem::java
