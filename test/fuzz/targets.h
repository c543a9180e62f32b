#pragma once

// The parsers as functions of bytes, for libFuzzer and for the property test. They use no socket
// and no thread.

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::fuzz {

using Inputs = std::vector<std::string>;

struct Target {
  std::string_view name;
  // Throws if a property does not hold. Returns whether the parser took the input for valid.
  bool (*run)(std::string_view input);
  // Valid inputs to start from.
  Inputs (*seeds)();
};

// What peers send.
std::vector<Target> WireTargets();
std::vector<Target> MessageTargets();
std::vector<Target> JavaTargets();
Inputs HessianSeeds();
// What people write and registries hold.
std::vector<Target> TextTargets();

inline std::vector<Target> AllTargets() {
  std::vector<Target> all = WireTargets();
  for (const Target& target : MessageTargets()) all.push_back(target);
  for (const Target& target : JavaTargets()) all.push_back(target);
  for (const Target& target : TextTargets()) all.push_back(target);
  return all;
}

inline void Require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(std::string("it is not true that ") + property);
}

// Takes the text before the first `separator`, or all of it, from the front of `rest`.
inline std::string_view TakeUntil(char separator, std::string_view& rest) {
  const std::string_view taken = rest.substr(0, rest.find(separator));
  rest.remove_prefix(taken.size() + (taken.size() < rest.size() ? 1 : 0));
  return taken;
}

}  // namespace tandem::fuzz
