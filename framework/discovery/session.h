#pragma once

#include <functional>
#include <memory>

#include "framework/discovery/local_metadata.h"
#include "spi/log/logger.h"
#include "tandem/discovery.h"
#include "tandem/extension.h"
#include "tandem/registry.h"

namespace tandem {

struct DiscoveryTools {
  const ExtensionRegistry& extensions;  // has the stores
  std::shared_ptr<Logger> log;
  decltype(StoreContext::refer) refer;
  std::shared_ptr<discovery::LocalMetadata> local_metadata =
      std::make_shared<discovery::LocalMetadata>();
  // Runs on a session's thread whenever its connected() may have changed.
  std::function<void()> on_connection = [] {};
};

// The Registry of any scheme that has a StoreFactory: Dubbo's logic over that store, and over the
// one that the URL's `metadata-report=` names.
std::shared_ptr<Registry> MakeStoreRegistry(DiscoveryTools tools);

}  // namespace tandem
