#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tandem::dubbo {

// A default Dubbo 3.2 provider sends its errors and events in fastjson2, whatever it was asked in.
inline constexpr uint8_t kFastjson2Id = 23;

// The string that such a body holds, as UTF-8. Null if it holds anything else.
std::optional<std::string> ReadFastjson2String(std::string_view body);

}  // namespace tandem::dubbo
