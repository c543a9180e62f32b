#pragma once

// Catch2, version 2 or 3, and what the tests add to it.

#include <string>
#include <utility>

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tandem::test {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <class T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// The value of `result`, or a failed test that shows its error.
template <class T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) FAIL(result.status().ToString());
  return *std::move(result);
}

// Matches a string that contains `part`: CHECK_THAT(text, Has("part")).
inline auto Has(const std::string& part) {
#if CATCH_VERSION_MAJOR >= 3
  return Catch::Matchers::ContainsSubstring(part);
#else
  return Catch::Matchers::Contains(part);
#endif
}

// The message of a Status or a StatusOr, for Has().
template <class Result>
std::string MessageOf(const Result& result) {
  return std::string(StatusOf(result).message());
}

}  // namespace tandem::test

#define CHECK_OK(result) CHECK(::tandem::test::StatusOf(result) == absl::OkStatus())
#define REQUIRE_OK(result) REQUIRE(::tandem::test::StatusOf(result) == absl::OkStatus())
