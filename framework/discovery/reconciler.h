#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "framework/discovery/cache.h"
#include "framework/discovery/context.h"
#include "framework/discovery/publisher.h"
#include "framework/discovery/subscription.h"
#include "framework/discovery/text_watch.h"
#include "spi/base/clock.h"
#include "tandem/registry.h"

namespace tandem::discovery {

// Holds what a session's leases ask for, and makes it true one pass at a time. A pass that is cut
// short loses nothing: the next one starts from what is wanted and what the stores have.
// Owner: the session's thread, which is the only one to use it and runs the listeners.
class Reconciler {
 public:
  struct Progress {
    bool connected = false;
    // Whether waiting for Sync() would bring nothing more. If not, `status` says what it waits for.
    bool settled = false;
    absl::Status status;
    Deadline next = kNever;  // the next pass, unless the thread is woken before
  };

  explicit Reconciler(DiscoveryContext context);

  const DiscoveryContext& context() const { return context_; }

  void Register(uint64_t lease, Url provider);
  void Subscribe(uint64_t lease, const Url& consumer, Migration migration,
                 RegistrySession::ProvidersListener listener);
  void Watch(uint64_t lease, TextWatch watch, RegistrySession::TextListener listener);
  void Drop(uint64_t lease);

  // With `use_cache_now`, listeners with no value yet get the cache's if a store is down.
  Progress Pass(bool use_cache_now);

 private:
  struct Delivery {
    Deadline overdue;       // from then on, Sync() no longer waits for the first value
    bool notified = false;  // by the store
    bool cached = false;    // the cache has been tried
  };
  struct ProvidersDelivery : Delivery {
    std::unique_ptr<Subscription> subscription;
    RegistrySession::ProvidersListener listener;
    std::optional<uint64_t> epoch = std::nullopt;  // of the last list; 0 for the cache's
  };
  struct TextDelivery : Delivery {
    TextWatch watch;
    RegistrySession::TextListener listener;
  };

  Delivery NewDelivery() const;
  void SyncStores();
  void NotifyListeners(Progress& progress);
  void NotifyFromCache(const PolledStore& unavailable);

  Cache cache_;
  const DiscoveryContext context_;  // the stores close before the cache waits for the disk
  Publisher publisher_;
  Subscription::Watchers watchers_;
  std::map<uint64_t, ProvidersDelivery> consumers_;
  std::map<uint64_t, TextDelivery> texts_;
  std::optional<Deadline> use_cache_;  // set while a store is down
};

}  // namespace tandem::discovery
