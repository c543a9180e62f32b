#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "framework/registry/zookeeper/client.h"
#include "framework/registry/zookeeper/node_cache.h"
#include "tandem/url.h"

namespace tandem::zookeeper {

// Creates `path` as asked, and any missing ancestor as persistent.
absl::Status CreateWithParents(ZkClient& client, const std::string& path, const std::string& data,
                               ZkClient::Mode mode);

// The outcome of a write as a store reports it: with the path, and kAborted for a lost race.
absl::Status WriteStatus(std::string_view verb, const std::string& path, const absl::Status& why);

// The ephemeral nodes of one store, through all of its sessions.
// Owner: the store. Threads: the store's.
class EphemeralNodes {
 public:
  explicit EphemeralNodes(NodeCache& cache) : cache_(cache) {}

  // Makes the node ours, in place of one that another session has left. With `container`, its
  // parent has that as data, and goes some time after its last child.
  absl::Status Hold(ZkClient& client, const std::string& path, const std::string& data,
                    const std::string* container = nullptr);
  absl::Status Release(ZkClient& client, const std::string& path);

  // Deletes what a killed process has left for the provider whose node is at `path`. It does so
  // only once, so an older process that is alive after all writes its node again and keeps it.
  absl::Status DeleteLeftovers(ZkClient& client, const std::string& path, const Url& provider);

  // Whether somebody has deleted or changed a node since the last call, as the NodeCache has them.
  bool TakeLoss(const ZkClient& client);

 private:
  struct Claim {
    bool InPlace(int64_t session) const;

    std::string data;
    NodeCache::NodePtr node;
    uint64_t checked = 0;  // the generation of the node that was last looked at
    int64_t held_by = 0;   // the last of our sessions to have had it
    bool swept = false;
  };

  absl::Status Write(ZkClient& client, Claim& claim, const std::string* container);

  NodeCache& cache_;
  std::map<std::string, Claim> claims_;  // by path
  std::set<int64_t> sessions_;           // ours
};

}  // namespace tandem::zookeeper
