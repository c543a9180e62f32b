#pragma once

#include <exception>
#include <string>

namespace tandem {

// Inside a catch block: what was thrown, in words.
inline std::string DescribeCurrentException() {
  try {
    throw;
  } catch (const std::exception& exception) {
    return exception.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

}  // namespace tandem
