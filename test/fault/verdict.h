#pragma once

// How the fault test fails. Threads: any.

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "spi/base/text.h"

namespace tandem::test {

// Only catches a hang. The slowest recoveries are a provider that is ejected for 30 s and a
// thread that idles for 60 s.
inline constexpr std::chrono::seconds kPatience{150};

// Runs no destructor, since one might wait for the very call that hangs. The providers and
// the registry end with this process.
template <class... Parts>
[[noreturn]] void Fail(const Parts&... parts) {
  std::cerr << Cat("FAILED: ", parts..., "\n");
  std::_Exit(1);
}

inline void Require(bool condition, std::string_view failure) {
  if (!condition) Fail(failure);
}

template <class T>
T OrFail(absl::StatusOr<T> result) {
  if (!result.ok()) Fail(result.status().ToString());
  return *std::move(result);
}

[[nodiscard]] inline bool ComesTrue(absl::FunctionRef<bool()> condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

inline void Await(std::string_view what, absl::FunctionRef<bool()> condition) {
  if (!ComesTrue(condition)) Fail("waited in vain for ", what);
}

}  // namespace tandem::test
