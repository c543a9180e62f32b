#pragma once

#include <memory>

#include "tandem/discovery.h"

namespace tandem {

// nacos://, over the gRPC protocol of Nacos 2 and 3, with Java Dubbo's names for everything.
std::shared_ptr<StoreFactory> MakeNacosStoreFactory();

}  // namespace tandem
