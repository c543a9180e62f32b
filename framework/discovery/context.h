#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "framework/discovery/local_metadata.h"
#include "framework/discovery/settings.h"
#include "spi/base/clock.h"
#include "spi/log/logger.h"
#include "tandem/discovery.h"

namespace tandem::discovery {

// A store, and what its last Poll() said.
struct PolledStore {
  explicit PolledStore(std::unique_ptr<Store> opened)
      : store(std::move(opened)), name(store->name()) {}

  void Poll() {
    state = store->Poll();
    due = After(state.next);
  }

  const std::unique_ptr<Store> store;
  const std::string name;
  Store::State state = {.status = absl::UnavailableError("no connection")};
  Deadline due;
};

// What the parts of a session share. It outlives them. Threads: the session's.
struct Context {
  // The store of mappings and metadata.
  PolledStore& report() const { return separate_report != nullptr ? *separate_report : *registry; }

  // Each is null if the store does not play that role.
  UrlRegistry* url_registry() const { return registry->store->url_registry(); }
  ServiceDiscovery* service_discovery() const { return registry->store->service_discovery(); }
  MetadataReport* metadata_report() const { return report().store->metadata_report(); }
  DynamicConfiguration* configuration() const { return registry->store->configuration(); }

  void Poll() const {
    registry->Poll();
    if (separate_report != nullptr) separate_report->Poll();
  }
  Deadline due() const { return std::min(registry->due, report().due); }
  // Changes whenever either store may have lost entries.
  uint64_t epoch() const { return registry->state.epoch + report().state.epoch; }

  template <class... Pieces>
  void Warn(const Pieces&... pieces) const {
    log->WarnNoisy(registry->name, ": ", pieces...);
  }

  Settings settings;
  std::shared_ptr<Logger> log;
  std::shared_ptr<LocalMetadata> local_metadata;
  StoreContext lent;
  std::unique_ptr<PolledStore> registry;
  std::unique_ptr<PolledStore> separate_report;  // null unless `metadata-report=` names one
};

}  // namespace tandem::discovery
