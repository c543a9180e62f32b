#pragma once

#include <cstdint>
#include <random>

namespace tandem {

// Spreads each bit of `x` over the whole result, with the constants of SplitMix64.
constexpr uint64_t Mix(uint64_t x) {
  x *= 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Threads: any; it takes no lock.
inline uint64_t RandomBelow(uint64_t bound) {
  thread_local uint64_t state = Mix(std::random_device{}());
  return static_cast<uint64_t>((__uint128_t{Mix(++state)} * bound) >> 64);
}

}  // namespace tandem
