#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "framework/config/entry.h"

namespace tandem::config {

// The entries of a YAML or .properties file, in order, of all its documents and frameworks.
absl::StatusOr<Entries> ReadFile(const std::string& path);

}  // namespace tandem::config
