#pragma once

// The numbers of Java's serializations. Each is one load or store where `size` is a constant.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

#include <endian.h>

namespace tandem::hessian {

// Whether `value` is a signed number of `bits` bits.
inline bool Fits(int64_t value, int bits) { return value >> (bits - 1) == value >> 63; }

// The signed number in the `size` bytes at `bytes`, from 1 to 8.
inline int64_t LoadBigEndian(const char* bytes, size_t size) {
  uint64_t word = 0;
  std::memcpy(&word, bytes, size);
  return static_cast<int64_t>(be64toh(word)) >> (64 - (8 * size));
}

// `high`, followed by the low `size` bytes of `low`, from 1 to 7.
inline int64_t Join(int64_t high, int64_t low, size_t size) {
  return high << (8 * size) | (low & ((int64_t{1} << (8 * size)) - 1));
}

// Appends `tag`, and then the low `size` bytes of `value`, from 1 to 8.
inline void AppendTagged(int64_t tag, int64_t value, size_t size, std::string& out) {
  std::array<char, 1 + sizeof value> bytes{static_cast<char>(tag)};
  const uint64_t word = htobe64(static_cast<uint64_t>(value) << (64 - (8 * size)));
  std::memcpy(&bytes[1], &word, sizeof word);
  out.append(bytes.data(), 1 + size);
}

}  // namespace tandem::hessian
