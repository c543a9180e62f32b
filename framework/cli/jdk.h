#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tandem::cli {

// Runs $JAVA_HOME/bin/java, or without JAVA_HOME the `java` on PATH, and returns its exit code.
// No shell is involved. All that it prints goes to standard error.
absl::StatusOr<int> RunJava(std::vector<std::string> arguments);

}  // namespace tandem::cli
