// libFuzzer's way in. TANDEM_FUZZ_TARGET names the target; without it, the program lists them.
// If TANDEM_FUZZ_CORPUS names a folder, the target's seeds are first written there.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>
#include <string_view>

#include "test/fuzz/targets.h"

namespace {

using tandem::fuzz::AllTargets;
using tandem::fuzz::Target;

Target chosen;

void WriteSeeds(const std::string& folder) {
  int number = 0;
  for (const std::string& seed : chosen.seeds()) {
    std::ofstream(folder + "/seed-" + std::to_string(++number), std::ios::binary) << seed;
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* name = std::getenv("TANDEM_FUZZ_TARGET");
  for (const Target& target : AllTargets()) {
    if (name == nullptr) {
      std::cout << target.name << '\n';
    } else if (target.name == name) {
      chosen = target;
      if (const char* corpus = std::getenv("TANDEM_FUZZ_CORPUS")) WriteSeeds(corpus);
      return 0;
    }
  }
  if (name != nullptr) std::cerr << "there is no target " << name << '\n';
  std::exit(name == nullptr ? EXIT_SUCCESS : EXIT_FAILURE);
}

// A property that fails ends the process with its exception.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
