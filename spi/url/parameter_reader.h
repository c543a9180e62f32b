#pragma once

#include <cstdint>
#include <optional>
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

  // These take what is allowed from the table in keys.cc, and the default too unless given one.
  int64_t Int(std::string_view key, std::optional<int64_t> fallback = {});
  absl::Duration Millis(std::string_view key, std::optional<absl::Duration> fallback = {});
  // "true" or "false" in any letter case.
  bool Bool(std::string_view key, std::optional<bool> fallback = {});
  // One of the key's choices in any letter case, returned as the table spells it.
  std::string_view Choice(std::string_view key, std::optional<std::string_view> fallback = {});

  // With a range of the caller's own.
  int64_t Int(std::string_view key, std::optional<int64_t> fallback, int64_t min, int64_t max);
  std::string Text(std::string_view key, std::string_view fallback = {}) const;

  // Records that the value of `key` is not `allowed`, for rules that span several keys.
  void Reject(std::string_view key, std::string_view allowed);

  const absl::Status& status() const { return status_; }

 private:
  std::optional<int64_t> Number(std::string_view key, int64_t min, int64_t max);
  std::optional<std::string_view> OneOf(std::string_view key, std::string_view choices);

  const Url& url_;
  const std::string_view method_;
  absl::Status status_;
};

}  // namespace tandem
