#pragma once

#include "absl/functional/function_ref.h"
#include "google/protobuf/descriptor.h"
#include "spi/log/logger.h"

namespace tandem {

// Runs a user's handler, filter or callback for a call of `method`. An exception stops here and is
// logged, and each Completion that it unwound ends its call with the exception's text.
void RunGuarded(Logger& log, const google::protobuf::MethodDescriptor& method,
                absl::FunctionRef<void()> user_code);

}  // namespace tandem
