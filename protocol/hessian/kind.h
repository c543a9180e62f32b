#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace tandem::hessian {

// What a tag byte begins.
enum class Kind : uint8_t {
  kInvalid,
  kNull,
  kBool,
  kInt,
  kLong,
  kDouble,
  kDate,
  kString,
  kBinary,
  kList,
  kMap,
  kObject,
  kReference,
};

inline constexpr std::array<Kind, 256> kKindOfTag = [] {
  std::array<Kind, 256> kinds{};
  struct Range {
    unsigned first;
    unsigned last;
  };
  const auto mark = [&kinds](Kind kind, std::string_view letters,
                             std::initializer_list<Range> ranges) {
    for (const char letter : letters) kinds[static_cast<uint8_t>(letter)] = kind;
    for (const Range range : ranges) {
      for (unsigned tag = range.first; tag <= range.last; ++tag) kinds[tag] = kind;
    }
  };
  mark(Kind::kNull, "N", {});
  mark(Kind::kBool, "TF", {});
  mark(Kind::kInt, "I", {{0x80, 0xD7}});
  mark(Kind::kLong, "LY", {{0x38, 0x3F}, {0xD8, 0xFF}});
  mark(Kind::kDouble, "D", {{0x5B, 0x5F}});
  mark(Kind::kDate, "JK", {});
  mark(Kind::kString, "RS", {{0x00, 0x1F}, {0x30, 0x33}});
  mark(Kind::kBinary, "AB", {{0x20, 0x2F}, {0x34, 0x37}});
  mark(Kind::kList, "UVWX", {{0x70, 0x7F}});
  mark(Kind::kMap, "HM", {});
  mark(Kind::kObject, "O", {{0x60, 0x6F}});
  mark(Kind::kReference, "Q", {});
  return kinds;
}();

// As it stands in a sentence: "an int".
constexpr std::string_view NameOf(Kind kind) {
  constexpr std::array<std::string_view, 13> kNames = {
      "no value", "null",     "a boolean", "an int", "a long",    "a double",   "a date",
      "a string", "a binary", "a list",    "a map",  "an object", "a reference"};
  return kNames[static_cast<uint8_t>(kind)];
}

}  // namespace tandem::hessian
