#include <algorithm>
#include <cstddef>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "test/fuzz/targets.h"
#include "test/support/catch.h"

namespace tandem::fuzz {
namespace {

constexpr int kMutantsPerTarget = 1500;

// Makes the same mutants everywhere: the standard fixes this engine's numbers, though not those of
// its distributions.
class Mutator {
 public:
  std::string Mutate(const Inputs& seeds) {
    std::string input = seeds[Below(seeds.size())];
    for (size_t edits = 1 + Below(3); edits > 0 && !input.empty(); --edits) {
      const size_t at = Below(input.size());
      const size_t size = 1 + Below(12);
      const std::string& donor = seeds[Below(seeds.size())];
      switch (Below(6)) {
        case 0:
          input[at] = static_cast<char>(Below(256));
          break;
        case 1:
          input[at] = static_cast<char>(input[at] ^ (1 << Below(8)));
          break;
        case 2:
          input[at] = donor[Below(donor.size())];
          break;
        case 3:
          input.erase(at, size);
          break;
        case 4:
          input.insert(at, donor, Below(donor.size()), size);
          break;
        default:
          input.resize(at);
      }
    }
    return input;
  }

 private:
  size_t Below(size_t limit) { return random_() % limit; }

  std::mt19937 random_{20880};
};

// Whether the parser took the input for valid.
bool Check(const Target& target, const std::string& input) {
  INFO(target.name << ": \"" << absl::CEscape(input) << '"');
  bool valid = false;
  REQUIRE_NOTHROW(valid = target.run(input));
  return valid;
}

bool Check(std::string_view name, const std::string& input) {
  const std::vector<Target> targets = AllTargets();
  const auto target = std::ranges::find(targets, name, &Target::name);
  REQUIRE(target != targets.end());
  return Check(*target, input);
}

TEST_CASE("each parser takes its seeds, and keeps its properties for mutants of them") {
  const Target target = GENERATE(from_range(AllTargets()));
  INFO(target.name);
  const Inputs seeds = target.seeds();
  for (const std::string& seed : seeds) {
    INFO(absl::CEscape(seed));
    CHECK(Check(target, seed));
  }
  Mutator mutator;
  int valid = 0;
  for (int i = 0; i < kMutantsPerTarget; ++i) valid += Check(target, mutator.Mutate(seeds)) ? 1 : 0;
  // Most properties say something only of valid input.
  CHECK(valid > 0);
  CHECK(valid < kMutantsPerTarget);
}

// Inputs that once broke a property.

TEST_CASE("a provider keeps an IPv6 zone that begins like an escaped percent sign") {
  CHECK(Check("registry", "dubbo://fe80:0:0:0:0:0:0:1%25251:20880/f.Lab"));
}

}  // namespace
}  // namespace tandem::fuzz
