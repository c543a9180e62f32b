#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "framework/registry/zookeeper/cache.h"
#include "framework/registry/zookeeper/client.h"
#include "framework/registry/zookeeper/fleet.h"
#include "framework/registry/zookeeper/link.h"
#include "framework/registry/zookeeper/mirror.h"
#include "framework/registry/zookeeper/publisher.h"
#include "framework/registry/zookeeper/settings.h"
#include "framework/registry/zookeeper/subscription.h"
#include "framework/registry/zookeeper/wakeup.h"
#include "framework/registry/zookeeper/zookeeper_registry.h"
#include "spi/base/clock.h"
#include "spi/log/logger.h"
#include "tandem/registry.h"

namespace tandem::zookeeper {

// Holds what a session's leases ask for, and makes it true one pass at a time. A pass that is cut
// short loses nothing: the next one starts from what is wanted and what ZooKeeper has.
// Owner: the session's thread, which is the only one to use it and runs the listeners.
class Reconciler {
 public:
  using ProvidersListener = std::function<void(const RegistrySession::Providers&)>;
  using RuleListener = std::function<void(const Cache::Rule&)>;

  struct Progress {
    bool connected = false;
    // Whether waiting for Sync() would bring nothing more. If not, `status` says what it waits for.
    bool settled = false;
    absl::Status status;
    Deadline next = kNever;  // the next pass, unless the Wakeup is raised before
  };

  Reconciler(const Settings& settings, MakeStub make_stub, std::shared_ptr<Wakeup> wakeup,
             Logger& log);

  void Register(uint64_t lease, Url provider);
  void Subscribe(uint64_t lease, const Url& consumer, Discovery discovery,
                 ProvidersListener listener);
  void WatchRule(uint64_t lease, std::string name, RuleListener listener);
  void Drop(uint64_t lease);

  // With `impatient`, listeners that have heard nothing get the cache now if ZooKeeper is away.
  Progress Pass(bool impatient);

 private:
  struct Audience {
    Deadline overdue;    // from then on, Sync() no longer waits for its first value
    bool told = false;   // by ZooKeeper
    bool tried = false;  // the cache
  };
  struct Consumer : Audience {
    std::unique_ptr<Subscription> subscription;
    ProvidersListener listener;
  };
  struct RuleWatch : Audience {
    std::string name;
    Mirror::Held node;
    uint64_t read = 0;  // the generation of the node that was last looked at
    Cache::Rule text;
    RuleListener listener;
  };

  absl::Status Exchange(Client& client);
  void Tell(Progress& progress);
  void TellFromCache();

  const Settings& settings_;
  Logger& log_;
  Cache cache_;
  Link link_;  // closes before the cache waits for the disk
  Mirror mirror_;
  const Surroundings around_;
  Publisher publisher_;
  Subscription::Fleets fleets_;
  std::map<uint64_t, Consumer> consumers_;
  std::map<uint64_t, RuleWatch> rules_;

  int64_t session_ = 0;
  absl::Status silence_;  // why the last exchange was cut short
  Backoff retry_;
  std::optional<Deadline> use_cache_;  // set while ZooKeeper is away
};

}  // namespace tandem::zookeeper
