#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "framework/config/entry.h"

namespace tandem::config {

// The entries of a YAML or .properties file, in order, of all its documents and frameworks.
absl::StatusOr<Entries> ReadFile(const std::string& path);

// The same for text from elsewhere. It is YAML if `origin` ends as the name of a YAML file does.
absl::StatusOr<Entries> ParseText(std::string_view origin, std::string_view bytes);

}  // namespace tandem::config
