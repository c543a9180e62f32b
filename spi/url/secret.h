#pragma once

#include <string_view>

namespace tandem {

// Whether Url::ToRedactedString() masks this parameter.
bool IsSecret(std::string_view key, std::string_view value);

}  // namespace tandem
