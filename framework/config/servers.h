#pragma once

// The URLs of the registries, the configuration center and the metadata report.

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "framework/config/binding.h"
#include "framework/config/config.h"

namespace tandem::config {

// Gives each address its scheme, and drops the sections that do not count. `bindings` are weakest
// first, here and below.
absl::Status CompleteServers(Bindings& bindings, std::vector<std::string>& warnings);

// Sets "registry", "config-center" and "metadata-report" in `own`, which has the code's.
void ApplyServers(const Bindings& bindings, Settings& own);

}  // namespace tandem::config
