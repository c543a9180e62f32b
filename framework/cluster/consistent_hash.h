#pragma once

#include <memory>
#include <string_view>

#include "tandem/cluster.h"

namespace tandem {

// Sends calls with one key to one provider, the one that a Java consumer chooses.
std::shared_ptr<LoadBalance> MakeConsistentHash();

// Whether the balancer would take `value` for `hash.nodes` or `hash.arguments`.
bool IsValidHashSetting(std::string_view key, std::string_view value);

}  // namespace tandem
