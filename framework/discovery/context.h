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

// Whether a retry may succeed after a store's error.
inline bool IsTransient(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsAborted(status);
}

// A store, and what its last Poll() said.
struct PolledStore {
  explicit PolledStore(std::unique_ptr<Store> opened)
      : store(std::move(opened)), name(store->name()) {}

  void Poll() {
    state = store->Poll();
    due = After(state.next);
    if (state.status.ok()) first_attempt_ends = {};
    if (connecting()) due = std::min(due, first_attempt_ends);
  }
  // Whether it is too early to say that it is unavailable.
  bool connecting() const { return Clock::now() < first_attempt_ends; }

  const std::unique_ptr<Store> store;
  const std::string name;
  Store::State state = {.status = absl::UnavailableError("no connection")};
  Deadline due;
  Deadline first_attempt_ends = After(absl::Seconds(2));
};

// What the parts of a session share. It outlives them. Threads: the session's.
struct DiscoveryContext {
  // The store of mappings and metadata.
  PolledStore& report() const { return separate_report != nullptr ? *separate_report : *registry; }

  // Each is null if the store does not play that role.
  UrlRegistry* url_registry() const { return registry->store->url_registry(); }
  ServiceDiscovery* service_discovery() const { return registry->store->service_discovery(); }
  MetadataReport* metadata_report() const { return report().store->metadata_report(); }
  DynamicConfiguration* configuration() const { return registry->store->configuration(); }

  bool hides_disabled() const {
    return service_discovery() != nullptr && service_discovery()->hides_disabled();
  }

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
