#pragma once

#include <cstdint>
#include <random>

namespace tandem::test {

// Seeded choices. Threads: one at a time.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  // For another thread's dice.
  uint64_t Seed() { return engine_(); }
  // Both ends can come up.
  int Between(int least, int most) { return least + (engine_() % (most - least + 1)); }
  bool OneIn(int count) { return engine_() % count == 0; }

  std::mt19937_64& engine() { return engine_; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tandem::test
