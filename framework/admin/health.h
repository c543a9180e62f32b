#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "framework/admin/report.h"

namespace tandem::admin {

enum class Level : uint8_t { kCritical, kWarning, kIdle, kOk };

// One line of what an operator sees first.
struct Finding {
  Level level = Level::kOk;
  std::string title;
  std::string text = {};
  uint64_t incident = 0;
  std::string pool = {};  // that a resize may help
};

// The worst first, and at least one. kOk comes alone, and only while calls are succeeding.
std::vector<Finding> Diagnose(const Report& report);

}  // namespace tandem::admin
