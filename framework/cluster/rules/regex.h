#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tandem {

// The everyday part of Java's regular expressions, for patterns that come from the network. Unlike
// std::regex it follows all alternatives at once, so a match takes no recursion and at most
// kMaxSteps steps for each character. A value type.
class Regex {
 public:
  static constexpr size_t kMaxPatternBytes = 512;
  static constexpr size_t kMaxSteps = 1024;  // with repetitions written out
  static constexpr int kMaxDepth = 16;
  static constexpr size_t kMaxTextBytes = 1024;

  // Syntax that it lacks is an error, never something else.
  static absl::StatusOr<Regex> Compile(std::string_view pattern);

  // Whether all of `text` matches. Text beyond kMaxTextBytes never does.
  bool Matches(std::string_view text) const;

 private:
  class Compiler;

  struct Step {
    enum class Op : uint8_t { kTake, kFork, kJump, kAtStart, kAtEnd };

    Op op = Op::kTake;
    int offset = 0;  // of kFork and kJump, from this step
    std::bitset<256> bytes;
  };

  std::vector<Step> steps_;  // to run off their end is to match
};

}  // namespace tandem
