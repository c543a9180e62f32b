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

constexpr size_t kBlockSize = 64;

// How many characters begin in the block after the first two `bytes`, if each is one unit and needs
// no converting, and otherwise 0. The loop has no branches, so that the compiler vectorizes it.
size_t CountPlain(const char* bytes) {
  uint8_t faults = 0;
  uint8_t continuations = 0;
  for (size_t i = 2; i < 2 + kBlockSize; ++i) {
    const auto is = [](bool condition) { return static_cast<uint8_t>(condition); };
    const auto byte = static_cast<uint8_t>(bytes[i]);
    const auto before = static_cast<uint8_t>(bytes[i - 1]);
    const uint8_t continues = is((byte & 0xC0) == 0x80);
    continuations += continues;
    faults |= continues ^ (is(before >= 0xC0) | is(static_cast<uint8_t>(bytes[i - 2]) >= 0xE0));
    faults |= is(byte >= 0xF0) | is((byte & 0xFE) == 0xC0);  // two units, or overlong
    faults |= is(before == 0xE0) & is(byte < 0xA0);          // overlong
    faults |= is(before == 0xED) & is(byte >= 0xA0);         // a surrogate
  }
  return faults == 0 ? kBlockSize - continuations : 0;
}

// The whole characters of the blocks at the start of `text` that are plain.
Extent MeasurePlain(std::string_view text, size_t max_units) {
  Extent run;
  while (text.size() - run.bytes >= kBlockSize && max_units - run.units >= kBlockSize) {
    size_t count = 0;
    if (run.bytes > 0) {
      count = CountPlain(&text[run.bytes - 2]);
    } else {
      std::array<char, 2 + kBlockSize> first{};
      text.copy(&first[2], kBlockSize);
      count = CountPlain(first.data());
    }
    if (count == 0) break;
    run.bytes += kBlockSize;
    run.units += count;
  }
  if (run.bytes == 0) return run;
  const auto from_end = [&](size_t i) { return static_cast<uint8_t>(text[run.bytes - i]); };
  const size_t cut = from_end(1) >= 0xC0 ? 1 : from_end(2) >= 0xE0 ? 2 : 0;
  return {.bytes = run.bytes - cut, .units = run.units - (cut > 0 ? 1 : 0)};
}

// Gives the plain runs of `text` to `on_run`, and each other character to `step`, which adds it to
// the Extent or returns false to stop.
Extent Scan(std::string_view text, size_t max_units, const auto& on_run, const auto& step) {
  Extent extent;
  while (extent.bytes < text.size()) {
    const Extent run = MeasurePlain(text.substr(extent.bytes), max_units - extent.units);
    on_run(text.substr(extent.bytes, run.bytes));
    extent.bytes += run.bytes;
    extent.units += run.units;
    const size_t end = std::min(text.size(), extent.bytes + kBlockSize);
    while (extent.bytes < end) {
      if (!step(Decode(text.substr(extent.bytes)), extent)) return extent;
    }
  }
  return extent;
}

void Ignore(std::string_view /*run*/) {}

}  // namespace

Extent MeasureUtf8(std::string_view utf8, size_t max_units) {
  if (const std::string_view head = utf8.substr(0, max_units); IsAscii(head)) {
    return {.bytes = head.size(), .units = head.size()};
  }
  return Scan(utf8, max_units, Ignore, [&](const Sequence& next, Extent& extent) {
    if (extent.units + next.units() > max_units) return false;
    extent.bytes += next.size;
    extent.units += next.units();
    extent.verbatim = extent.verbatim && next.is_character() && next.units() == 1;
    return true;
  });
}

Extent MeasureJavaText(std::string_view java, size_t units) {
  return Scan(java, units, Ignore, [&](const Sequence& next, Extent& extent) {
    if (extent.units == units) return false;
    extent.verbatim = extent.verbatim && next.is_character();
    if (next.runs_past_end) return false;
    extent.bytes += next.size;
    extent.units = std::min(units, extent.units + next.units());
    return true;
  });
}

void AppendJavaText(std::string_view utf8, Surrogates surrogates, std::string& out) {
  const auto copy = [&](std::string_view run) { out += run; };
  Scan(utf8, SIZE_MAX, copy, [&](const Sequence& next, Extent& extent) {
    extent.bytes += next.size;
    if (next.units() == 2) {
      Encode(kHighSurrogates + ((next.code - kSupplementary) >> 10), out);
      Encode(kLowSurrogates + (next.code & 0x3FF), out);
    } else {
      Encode(next.Code(surrogates), out);
    }
    return true;
  });
}

std::string ToUtf8(std::string_view text, Surrogates surrogates) {
  std::string out;
  out.reserve(text.size());
  const auto copy = [&](std::string_view run) { out += run; };
  Scan(text, SIZE_MAX, copy, [&](const Sequence& next, Extent& extent) {
    extent.bytes += next.size;
    char32_t code = next.Code(surrogates);
    if (IsHighSurrogate(next.code) && extent.bytes < text.size()) {
      if (const Sequence low = Decode(text.substr(extent.bytes)); IsLowSurrogate(low.code)) {
        extent.bytes += low.size;
        code = kSupplementary + ((next.code & 0x3FF) << 10 | (low.code & 0x3FF));
      }
    }
    Encode(code, out);
    return true;
  });
  return out;
}

bool IsValidUtf8(std::string_view text) {
  return IsAscii(text) || MeasureJavaText(text, text.size() * 2).verbatim;
}

}  // namespace tandem::hessian
