#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/config/binding.h"
#include "framework/config/config.h"

namespace tandem::config {

// The settings of all that Config::Load() reads, checked and weakest first.
absl::StatusOr<Bindings> ReadSources(const std::string& path,
                                     std::span<const Config::Document> center,
                                     std::vector<std::string>& warnings);

}  // namespace tandem::config
