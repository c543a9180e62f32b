#pragma once

#include <optional>
#include <span>

#include "absl/status/status.h"
#include "google/protobuf/descriptor.h"
#include "tandem/java_exception.h"

namespace tandem::java {

// An exception and its causes as an error. A Tandem peer sends the `code` that it began with.
absl::Status ToStatus(std::span<const JavaException> chain, std::optional<absl::StatusCode> code);

// What a caller of `method` is thrown for `error`. Java cannot read a class that it lacks, and
// would retry the call, so only a declared class is ever named.
JavaException ToException(const absl::Status& error,
                          const google::protobuf::MethodDescriptor& method);

}  // namespace tandem::java
