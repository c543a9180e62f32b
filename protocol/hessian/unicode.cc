#include "protocol/hessian/unicode.h"

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>

#include "utf8.h"

namespace tandem::hessian {
namespace {

constexpr char32_t kReplacement = 0xFFFD;
constexpr char32_t kHighSurrogates = 0xD800;
constexpr char32_t kLowSurrogates = 0xDC00;
constexpr char32_t kSupplementary = 0x10000;
constexpr char32_t kLastCodePoint = 0x10FFFF;

bool IsHighSurrogate(char32_t code) { return (code & ~0x3FFU) == kHighSurrogates; }
bool IsLowSurrogate(char32_t code) { return (code & ~0x3FFU) == kLowSurrogates; }

// One byte sequence. Unlike in UTF-8 proper, it may stand for a surrogate, which utfcpp's
// checked decoder refuses.
struct Sequence {
  char32_t code = kReplacement;
  size_t size = 1;
  bool well_formed = false;
  bool runs_past_end = false;

  bool is_character() const {
    return well_formed && !IsHighSurrogate(code) && !IsLowSurrogate(code);
  }
  char32_t Code(Surrogates surrogates) const {
    return surrogates == Surrogates::kKeep || is_character() ? code : kReplacement;
  }
  size_t units() const { return code >= kSupplementary ? 2 : 1; }
};

// `text` is not empty. A sequence that is cut short gives up only its first byte.
Sequence Decode(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  if (lead < 0x80) return {.code = lead, .size = 1, .well_formed = true};

  const auto size = static_cast<size_t>(std::countl_one(lead));
  if (size < 2 || size > 4) return {};
  char32_t code = lead & (0x7FU >> size);
  for (const char next : text.substr(1, size - 1)) {
    const auto byte = static_cast<uint8_t>(next);
    if ((byte & 0xC0) != 0x80) return {};
    code = code << 6 | (byte & 0x3FU);
  }
  if (size > text.size()) return {.runs_past_end = true};
  static constexpr std::array<char32_t, 5> kSmallestOfSize = {0, 0, 0x80, 0x800, kSupplementary};
  if (code < kSmallestOfSize[size] || code > kLastCodePoint) return {.size = size};
  return {.code = code, .size = size, .well_formed = true};
}

void Encode(char32_t code, std::string& out) {
  utf8::unchecked::append(code, std::back_inserter(out));
}

}  // namespace

Extent MeasureUtf8(std::string_view utf8, size_t max_units) {
  if (const std::string_view head = utf8.substr(0, max_units); IsAscii(head)) {
    return {.bytes = head.size(), .units = head.size()};
  }
  Extent extent;
  while (extent.bytes < utf8.size()) {
    const Sequence next = Decode(utf8.substr(extent.bytes));
    if (extent.units + next.units() > max_units) break;
    extent.bytes += next.size;
    extent.units += next.units();
    extent.verbatim = extent.verbatim && next.is_character() && next.units() == 1;
  }
  return extent;
}

Extent MeasureJavaText(std::string_view java, size_t units) {
  Extent extent;
  while (extent.units < units && extent.bytes < java.size()) {
    const Sequence next = Decode(java.substr(extent.bytes));
    extent.verbatim = extent.verbatim && next.is_character();
    if (next.runs_past_end) break;
    extent.bytes += next.size;
    extent.units = std::min(units, extent.units + next.units());
  }
  return extent;
}

void AppendJavaText(std::string_view utf8, Surrogates surrogates, std::string& out) {
  while (!utf8.empty()) {
    const Sequence next = Decode(utf8);
    utf8.remove_prefix(next.size);
    if (next.units() == 2) {
      Encode(kHighSurrogates + ((next.code - kSupplementary) >> 10), out);
      Encode(kLowSurrogates + (next.code & 0x3FF), out);
    } else {
      Encode(next.Code(surrogates), out);
    }
  }
}

std::string ToUtf8(std::string_view text, Surrogates surrogates) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const Sequence next = Decode(text);
    text.remove_prefix(next.size);
    char32_t code = next.Code(surrogates);
    if (IsHighSurrogate(next.code) && !text.empty()) {
      if (const Sequence low = Decode(text); IsLowSurrogate(low.code)) {
        text.remove_prefix(low.size);
        code = kSupplementary + ((next.code & 0x3FF) << 10 | (low.code & 0x3FF));
      }
    }
    Encode(code, out);
  }
  return out;
}

bool IsValidUtf8(std::string_view text) {
  return IsAscii(text) || MeasureJavaText(text, text.size() * 2).verbatim;
}

}  // namespace tandem::hessian
