#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "spi/base/text.h"

namespace tandem::java {

// Where in a message a value failed, as "order.items[2].price". It is built from the inside out
// while the failure unwinds, so values that fit pay nothing for it.
class FieldPath {
 public:
  void InField(std::string_view name) { path_ = Cat(".", name, path_); }
  void InElement(size_t index) { path_ = Cat("[", index, "]", path_); }
  void InEntry(std::string_view key) { path_ = Cat("[", QuoteIfNeeded(key), "]", path_); }

  absl::Status Explain(const absl::Status& outcome, std::string_view root) const {
    constexpr size_t kLongest = 400;
    if (outcome.ok()) return outcome;
    return {outcome.code(), Cat(OneLine(Cat(root, path_), kLongest), ": ", outcome.message())};
  }

 private:
  std::string path_;
};

}  // namespace tandem::java
