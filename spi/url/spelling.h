#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/url.h"

namespace tandem {

// One warning for each key of `url` that is not in `known` but looks like a slip for a key that
// is, or like "<method>.<known key>" with a slip in either half. Other unknown keys pass in
// silence: they may belong to an extension or to Java.
std::vector<std::string> FindMisspelledKeys(const Url& url, std::span<const std::string_view> known,
                                            std::span<const std::string> methods);

// The one of `names` that `word` is most likely a slip for. Null if it is like none, or is one of
// them but for case and separators.
std::optional<std::string_view> FindNearMiss(std::string_view word,
                                             std::span<const std::string_view> names);

}  // namespace tandem
