#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::java {

// The fields of any of the JDK's value classes, and of those inside it, side by side.
struct JdkFields {
  int64_t year = 0, month = 1, day = 1;
  int64_t hour = 0, minute = 0, second = 0, nano = 0;
  int64_t seconds = 0, nanos = 0;  // `seconds` is also a zone's offset
  int64_t years = 0, months = 0, days = 0;
  int64_t most_bits = 0, least_bits = 0;
  int64_t signum = 0;
  std::vector<uint32_t> magnitude;  // most significant first
  std::string text;                 // a decimal, or the name of a zone
};

// Converting a BigInteger takes quadratic time.
inline constexpr size_t kMaxBigIntegerWords = 128;

// Both follow Java's toString(), by a pattern in which other characters stand for themselves:
//   y year, m month, d day, t time of day, o offset, z zone, Z [zone] unless it is the offset,
//   I instant, S duration, P period, U UUID, D decimal, B big integer, x any text
std::string Format(std::string_view pattern, const JdkFields& fields);
// Null unless `text` is a valid value.
std::optional<JdkFields> Parse(std::string_view pattern, std::string_view text);

// The shortest text that reads back as the same number. A whole one ends in ".0", as in Java.
std::string RealText(float number);
std::string RealText(double number);

}  // namespace tandem::java
