#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace tandem {

// An exception as dubbo:// carries it.
struct JavaException {
  std::string class_name;
  std::string message;

  bool operator==(const JavaException&) const = default;
};

// The exception that a call failed with, followed by its causes. Empty for any other outcome.
std::vector<JavaException> JavaExceptionsOf(const absl::Status& status);

// `error`, to be thrown in Java as `class_name` with the error's text as its message. The rpc must
// list that class in `(tandem.java_throws)`; any other arrives as a RuntimeException.
absl::Status AsJavaException(absl::Status error, std::string_view class_name);

}  // namespace tandem
