#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "tandem/url.h"

namespace tandem {

// Turns a URL's parameters into typed values. A bad value yields the fallback and is remembered,
// so a settings struct is filled in one pass and checked once. The first error wins; it gives the
// key as it was written, the value and what is allowed. Borrows the URL and the method name.
class ParameterReader {
 public:
  // Given a method, its own parameters come before the service's.
  explicit ParameterReader(const Url& url, std::string_view method = {})
      : url_(url), method_(method) {}

  int64_t Int(std::string_view key, int64_t fallback, int64_t min, int64_t max);
  // A whole number of milliseconds, from `min_ms` to 2^31-1.
  absl::Duration Millis(std::string_view key, absl::Duration fallback, int64_t min_ms = 1);
  // "true" or "false" in any letter case.
  bool Bool(std::string_view key, bool fallback);
  // One of `choices` in any letter case, returned as `choices` spells it.
  std::string_view Choice(std::string_view key, std::string_view fallback,
                          std::initializer_list<std::string_view> choices);
  std::string Text(std::string_view key, std::string_view fallback = {}) const;

  // Records that the value of `key` is not `allowed`, for rules that span several keys.
  void Reject(std::string_view key, std::string_view allowed);

  const absl::Status& status() const { return status_; }

 private:
  const Url& url_;
  const std::string_view method_;
  absl::Status status_;
};

}  // namespace tandem
