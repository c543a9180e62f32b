#pragma once

#include <string>
#include <string_view>

namespace tandem::test {

// An extension point, shared by the registry's tests and the shared object that they load.
struct Greeting {
  static constexpr std::string_view kExtensionKey = "greeting";
  std::string text;
};

}  // namespace tandem::test
