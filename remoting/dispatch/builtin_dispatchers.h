#pragma once

#include "absl/status/status.h"
#include "tandem/extension.h"

namespace tandem {

// Registers `all` (the default), `direct`, `message`, `execution`, `connection` and `mailbox`.
absl::Status RegisterBuiltinDispatchers(ExtensionRegistry& registry);

}  // namespace tandem
