#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "framework/discovery/context.h"
#include "framework/discovery/instance_watcher.h"
#include "spi/base/weak_map.h"
#include "tandem/registry.h"

namespace tandem::discovery {

// Works out the providers of one interface from both levels.
// Owner: the Reconciler. Threads: the session's.
class Subscription {
 public:
  // Of the session, by application.
  using Watchers = WeakMap<std::string, InstanceWatcher>;

  Subscription(const DiscoveryContext& context, const Url& consumer, Migration migration);

  const ServiceNames& names() const { return names_; }
  // Tells it apart, in the cache, from those that would give another list.
  const std::string& cache_key() const { return cache_key_; }

  // Takes and drops watchers as the mapping says.
  void FollowMapping(Watchers& watchers);

  // The list, if it has changed or is to be told `again`, and can be trusted. The first waits for
  // one attempt at everything, and is not empty while something is unknown. A later empty one waits
  // only for first attempts.
  std::optional<RegistrySession::Providers> TakeUpdate(bool again);
  // Whether the list rests on something that could not be read again.
  bool outdated() const;
  // Why there has been no list yet.
  const absl::Status& blocker() const { return blocker_; }

 private:
  struct Listed {
    Entry entry;
    uint64_t listed_in = 0;  // the generation of the list that last had it
  };

  using InstanceAddresses = std::map<std::string, std::optional<InstanceWatcher::Addresses>>;

  bool Changed();
  void FollowUrls();
  RegistrySession::Providers Merge(std::vector<const Entry*> instances);
  bool IsDisabled(const Url& provider, InstanceAddresses& known) const;
  void DropCovered(std::vector<Gap>& gaps) const;

  const DiscoveryContext& context_;
  const ServiceNames names_;
  const Migration migration_;
  const std::string cache_key_;
  const bool follows_instances_;

  std::shared_ptr<const WatchedUrls> urls_;  // null if that level is not followed
  uint64_t urls_read_ = 0;
  absl::flat_hash_map<std::shared_ptr<const Url>, Listed> listed_;

  std::vector<std::shared_ptr<const WatchedText>> mappings_;  // none if they are not needed
  uint64_t mappings_read_ = 0;
  std::map<std::string, std::shared_ptr<InstanceWatcher>> watchers_;

  std::vector<uint64_t> generations_;  // of all that went into the last list
  std::optional<RegistrySession::Providers> last_;
  absl::Status blocker_;
};

}  // namespace tandem::discovery
