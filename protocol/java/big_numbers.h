#pragma once

// BigInteger and BigDecimal in the binary forms that fastjson2 has for them.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/java/jdk_text.h"

namespace tandem::java {

// As BigInteger.toByteArray() and its constructor. Null past kMaxBigIntegerWords.
std::string ToTwosComplement(const JdkFields& integer);
std::optional<JdkFields> FromTwosComplement(std::string_view bytes);

// A BigDecimal is `unscaled` over ten to the power of `scale`.
struct ScaledDecimal {
  // Of a valid BigDecimal's text. Null if it has too many digits, or its scale is no int.
  static std::optional<ScaledDecimal> FromText(std::string_view text);

  JdkFields unscaled;
  int32_t scale = 0;
};

// As BigDecimal.toString(). `unscaled` is in decimal.
std::string DecimalText(std::string_view unscaled, int32_t scale);

}  // namespace tandem::java
