#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "framework/discovery/backoff.h"
#include "framework/discovery/context.h"
#include "framework/discovery/metadata.h"
#include "framework/discovery/metadata_call.h"
#include "spi/base/clock.h"
#include "tandem/url.h"

namespace tandem::discovery {

// One provider, from either level.
struct Entry {
  explicit Entry(std::shared_ptr<const Url> provider);

  std::shared_ptr<const Url> url;
  std::string variant;   // as VariantOf()
  std::string identity;  // as IdentityOf()
  int64_t timestamp;     // as it was registered
  Deadline seen = Clock::now();
};

// What a consumer looks for.
struct ServiceNames {
  auto operator<=>(const ServiceNames&) const = default;

  std::string interface;
  std::string proto_name;  // as kProtoNameKey; it may be empty
};

// An instance, or a list, about which nothing is known yet.
struct Gap {
  std::string host = {};  // empty if unknown
  int port = 0;
  absl::Status failure;  // OK during the first attempt
};

// Follows the instances of one application, and gets the metadata of each of their revisions.
// Owner: shared by the subscriptions whose interface it provides. Threads: the session's.
class InstanceWatcher {
 public:
  InstanceWatcher(const DiscoveryContext& context, std::string application);

  // Takes in what the store and the calls have brought, and starts what is due.
  void Follow();
  Deadline due() const;

  // Whether the list could not be read again.
  bool outdated() const { return list_refused_ && list_read_ > 0; }
  // Changes whenever Collect() might give something else.
  uint64_t generation() const { return generation_; }
  // An instance with a new revision counts as it was until the metadata of that is there.
  void Collect(const ServiceNames& names, std::vector<const Entry*>& entries,
               std::vector<Gap>& gaps);
  // Drops what Collect() has kept for a service.
  void Forget(const ServiceNames& names);

  using Addresses = absl::flat_hash_set<std::pair<absl::string_view, int>>;
  // Where its instances listen, until the next Follow(). Null if it has never had one.
  std::optional<Addresses> addresses() const;

 private:
  struct Revision {
    // Whether its metadata is missing, and nothing is under way.
    bool idle() const { return metadata == nullptr && call == nullptr && !queued; }

    std::shared_ptr<const Metadata> metadata;
    std::unique_ptr<MetadataCall> call;
    Backoff retry;
    absl::Status failure;
    // While it waits for another call to end: why the report did not have it.
    std::optional<absl::Status> queued;
    size_t turn = 0;  // picks the instance to ask
    absl::flat_hash_set<const InstanceInfo*> instances;
  };

  // The last version of an instance whose metadata was there.
  struct Resolved {
    struct Providers {
      bool current = false;
      std::vector<Entry> entries;
    };

    std::shared_ptr<const InstanceInfo> info;
    std::shared_ptr<const Metadata> metadata;
    std::map<ServiceNames, Providers> providers;
  };

  struct Member {
    uint64_t listed_in = 0;                    // the generation of the list that last had it
    std::shared_ptr<const InstanceInfo> info;  // null if it is malformed, or exports nothing
    Resolved resolved;
  };

  void FollowList();
  void Admit(const ServiceInstance& instance, Member& member);
  void FetchRevisions();
  void ReadReport(const std::vector<std::string>& names);
  bool Call(const std::string& name, Revision& revision);
  void Take(const std::string& name, absl::StatusOr<Metadata> outcome);
  const std::vector<Entry>& EntriesOf(Resolved& resolved, const ServiceNames& names) const;

  const DiscoveryContext& context_;
  const std::string application_;
  const std::shared_ptr<const WatchedInstances> list_;
  uint64_t list_read_ = 0;
  bool list_refused_ = false;
  bool had_instances_ = false;
  absl::node_hash_map<std::shared_ptr<const ServiceInstance>, Member> members_;
  std::map<std::string, Revision> revisions_;
  uint64_t generation_ = 1;
};

}  // namespace tandem::discovery
