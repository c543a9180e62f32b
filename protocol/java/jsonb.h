#pragma once

// Java's values in JSONB, the binary format of fastjson2. Each value is an item of its own: four
// bytes of length, then the value, within which alone symbols and references hold.

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "protocol/java/encoder.h"
#include "protocol/java/graph.h"

namespace tandem::java {

// Takes an item from the front of `body`, and returns its value's bytes. Fails the graph if it is
// cut short.
std::string_view TakeJsonbItem(std::string_view& body, Graph& graph);
// The graph borrows `item`, which may hold anything.
Value DecodeJsonb(std::string_view item, Graph& graph);

// Appends an item, whose value `write` writes.
absl::Status EncodeJsonb(std::string& body, absl::FunctionRef<void(Encoder&)> write);

// The first byte of a value. A range's tag is that of its zero.
enum class JsonbTag : uint8_t {
  kSmallInt = 0x00,  // -16 to 47
  kInt12 = 0x38,
  kInt20 = 0x44,
  kInt = 0x48,
  kShortLatin1 = 0x49,  // up to 47 bytes
  kLatin1 = 0x79,
  kUtf8 = 0x7A,
  kUtf16 = 0x7B,
  kUtf16Little = 0x7C,
  kUtf16Big = 0x7D,
  kSymbol = 0x7F,
  kChar = 0x90,
  kBinary = 0x91,
  kTyped = 0x92,
  kReference = 0x93,
  kShortList = 0x94,  // up to 15 elements
  kList = 0xA4,
  kEnd = 0xA5,
  kObject = 0xA6,
  kLocalTime = 0xA7,
  kLocalDateTime = 0xA8,
  kLocalDate = 0xA9,
  kZonedDateTime = 0xAA,
  kMillis = 0xAB,
  kSeconds = 0xAC,
  kMinutes = 0xAD,
  kInstant = 0xAE,
  kNull = 0xAF,
  kFalse = 0xB0,
  kTrue = 0xB1,
  kDoubleZero = 0xB2,
  kDoubleOne = 0xB3,
  kWholeDouble = 0xB4,
  kDouble = 0xB5,
  kWholeFloat = 0xB6,
  kFloat = 0xB7,
  kWholeDecimal = 0xB8,
  kDecimal = 0xB9,
  kSmallBigInteger = 0xBA,
  kBigInteger = 0xBB,
  kShort = 0xBC,
  kByte = 0xBD,
  kLong = 0xBE,
  kLong32 = 0xBF,
  kLong20 = 0xC4,
  kLong12 = 0xD0,
  kSmallLong = 0xE0,  // -8 to 15
};

constexpr int operator+(JsonbTag tag) { return static_cast<int>(tag); }

inline constexpr std::string_view kStackFrameClass = "java.lang.StackTraceElement";

}  // namespace tandem::java
