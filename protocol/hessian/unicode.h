#pragma once

// Converts between UTF-8 and Java's text, which Hessian measures in UTF-16 units and writes one
// unit at a time: a character above U+FFFF is two surrogates of three bytes each. In both
// directions a lone surrogate or a malformed byte becomes U+FFFD and leaves its neighbours alone.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace tandem::hessian {

inline bool IsAscii(std::string_view text) {
  uint64_t seen = 0;
  if (text.size() < sizeof(uint32_t)) {
    for (const char byte : text) seen |= static_cast<uint8_t>(byte);
  } else if (text.size() < sizeof seen) {
    std::array<uint32_t, 2> halves;
    std::memcpy(&halves.front(), text.data(), sizeof(uint32_t));
    std::memcpy(&halves.back(), text.data() + text.size() - sizeof(uint32_t), sizeof(uint32_t));
    seen = halves.front() | halves.back();
  } else {
    // The last word may overlap the one before it.
    const char* const last = text.data() + text.size() - sizeof seen;
    std::memcpy(&seen, last, sizeof seen);
    for (const char* at = text.data(); at < last; at += sizeof seen) {
      uint64_t word = 0;
      std::memcpy(&word, at, sizeof word);
      seen |= word;
    }
  }
  return (seen & 0x8080808080808080) == 0;
}

// A run of whole characters at the start of some text.
struct Extent {
  size_t bytes = 0;
  size_t units = 0;
  // The bytes need no conversion.
  bool verbatim = true;
};

// The longest run of `utf8` that has at most `max_units` units. It never splits a surrogate pair.
Extent MeasureUtf8(std::string_view utf8, size_t max_units);

// The first `units` units of `java`, or as many as it has. A four-byte sequence, which Java never
// writes, counts as two units, or as one if only one is missing.
Extent MeasureJavaText(std::string_view java, size_t units);

// Whether a lone surrogate stays, in three bytes as U+FFFD has. That makes the text WTF-8.
enum class Surrogates : bool { kReplace, kKeep };

void AppendJavaText(std::string_view utf8, Surrogates surrogates, std::string& out);

// Takes Java's text or UTF-8, and gives valid UTF-8.
std::string ToUtf8(std::string_view text, Surrogates surrogates = Surrogates::kReplace);

bool IsValidUtf8(std::string_view text);

// Whether a Java char can hold it.
inline bool IsOneUnit(std::string_view utf8) {
  return !utf8.empty() && MeasureUtf8(utf8, 1).bytes == utf8.size();
}

}  // namespace tandem::hessian
