#pragma once

#include <memory>
#include <vector>

#include "tandem/registry.h"

namespace tandem {

using SessionList = std::vector<std::shared_ptr<RegistrySession>>;

// Several sessions as one. It registers in all of `registries` and gives the union of their lists.
// A rule or a setting is that of the first of `config_centers` to have it. Close() does nothing,
// since others use the same sessions.
std::shared_ptr<RegistrySession> Compose(SessionList registries, SessionList config_centers);

}  // namespace tandem
