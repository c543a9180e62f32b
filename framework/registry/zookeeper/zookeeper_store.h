#pragma once

#include <memory>

#include "tandem/discovery.h"

namespace tandem {

// `zookeeper://`, in Dubbo's layout, with all four roles.
std::shared_ptr<StoreFactory> MakeZooKeeperStores();

}  // namespace tandem
