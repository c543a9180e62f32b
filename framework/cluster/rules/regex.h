#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"

namespace re2 {
class RE2;
}  // namespace re2

namespace tandem {

// The everyday part of Java's regular expressions, on RE2, within limits that suit patterns from
// the network. A value type; copies share the compiled pattern.
class Regex {
 public:
  static absl::StatusOr<Regex> Compile(std::string_view pattern);

  // Whether all of `text` matches. Text beyond 1,024 bytes never does, nor any before Compile().
  bool Matches(std::string_view text) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace tandem
