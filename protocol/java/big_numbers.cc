#include "protocol/java/big_numbers.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "spi/base/text.h"

namespace tandem::java {
namespace {

void Negate(std::string& bytes) {
  bool carry = true;
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte) {
    *byte = static_cast<char>(~*byte + (carry ? 1 : 0));
    carry = carry && *byte == 0;
  }
}

bool IsNegative(char byte) { return (byte & 0x80) != 0; }

}  // namespace

std::string ToTwosComplement(const JdkFields& integer) {
  std::string bytes(1, '\0');
  for (const uint32_t word : integer.magnitude) {
    for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(word >> shift);
  }
  if (integer.signum < 0) Negate(bytes);
  return bytes;
}

std::optional<JdkFields> FromTwosComplement(std::string_view bytes) {
  JdkFields integer;
  std::string magnitude(bytes);
  integer.signum = !bytes.empty() && IsNegative(bytes.front()) ? -1 : 1;
  if (integer.signum < 0) Negate(magnitude);
  magnitude.erase(0, magnitude.find_first_not_of('\0'));
  if (magnitude.size() > 4 * kMaxBigIntegerWords) return std::nullopt;
  if (magnitude.empty()) integer.signum = 0;
  integer.magnitude.resize((magnitude.size() + 3) / 4);
  size_t place = (4 * integer.magnitude.size()) - magnitude.size();
  for (const char byte : magnitude) {
    uint32_t& word = integer.magnitude[place++ / 4];
    word = word << 8 | static_cast<uint8_t>(byte);
  }
  return integer;
}

std::optional<ScaledDecimal> ScaledDecimal::FromText(std::string_view text) {
  const size_t mark = std::min(text.find_first_of("eE"), text.size());
  int64_t exponent = 0;
  if (mark < text.size() && !absl::SimpleAtoi(AbslView(text.substr(mark + 1)), &exponent)) {
    return std::nullopt;
  }
  std::string digits(text.substr(0, mark));
  int64_t scale = -exponent;
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    scale += static_cast<int64_t>(digits.size() - point);
  }
  std::optional<JdkFields> unscaled = Parse("B", digits);
  if (!unscaled || !std::in_range<int32_t>(scale)) return std::nullopt;
  return ScaledDecimal{*std::move(unscaled), static_cast<int32_t>(scale)};
}

std::string DecimalText(std::string_view unscaled, int32_t scale) {
  const bool negative = unscaled.starts_with('-');
  std::string text(unscaled.substr(negative ? 1 : 0));
  const int64_t exponent = std::ssize(text) - 1 - scale;
  if (scale > 0 && exponent >= -6) {
    if (exponent < 0) text.insert(0, -exponent, '0');
    text.insert(text.size() - scale, 1, '.');
  } else if (scale != 0) {
    if (text.size() > 1) text.insert(1, 1, '.');
    text += Cat(exponent < 0 ? "E" : "E+", exponent);
  }
  return negative ? "-" + text : text;
}

}  // namespace tandem::java
