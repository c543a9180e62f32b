#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "framework/discovery/backoff.h"
#include "framework/registry/zookeeper/client.h"
#include "spi/base/clock.h"

namespace tandem::zookeeper {

// Local copies of the nodes that somebody holds, kept current by watches. A failed read leaves a
// copy as it was. Owner: the store, which drops every node first. Threads: the store's.
class NodeCache {
 public:
  struct Node {
    ZkClient::Query query;
    uint64_t generation = 0;  // counts the successful reads
    bool exists = false;
    ZkClient::Reply content;
    absl::Status refusal;  // of the last read

   private:
    friend class NodeCache;

    bool await_creation_ = false;
    bool queued_ = false;
    bool watched_ = false;  // some read may have left a watch
    Backoff retry_;
  };
  // Shared by those who follow the same path.
  using NodePtr = std::shared_ptr<Node>;

  explicit NodeCache(std::function<void(const std::string&)> warn) : warn_(std::move(warn)) {}

  // Reports a node that cannot be used.
  void Warn(const std::string& line) const { warn_(line); }
  // Changes whenever a node has been read or refused.
  uint64_t reads() const { return reads_; }

  NodePtr Children(const std::string& path);
  NodePtr Data(const std::string& path);
  // For a child that comes and goes. Once missing it is not watched; call MarkStale() when its
  // parent lists it again.
  NodePtr DataOfChild(const std::string& path);

  void MarkStale(const NodePtr& node);
  void MarkStale(const std::string& path);
  void MarkAllStale();

  // Reads what is new or stale, all at once. Fails only if the server does not answer.
  absl::Status Refresh(ZkClient& client);
  // Removes the watches of the nodes that nobody holds any more, and fails in the same way.
  absl::Status Unwatch(ZkClient& client);
  // Takes such nodes off the list of those to read, which grows while there is no Refresh().
  void Prune();

  // A refused read leaves no watch. This marks those stale whose turn has come, at due().
  void RetryRefused();
  Deadline due() const;

 private:
  using Nodes = std::map<std::string, std::weak_ptr<Node>>;  // by path

  static NodePtr Find(const Nodes& nodes, const std::string& path);
  NodePtr Hold(Nodes& nodes, ZkClient::Query query);
  void Take(const NodePtr& node, ZkClient::Reply reply);

  const std::function<void(const std::string&)> warn_;
  uint64_t reads_ = 0;
  Nodes data_;
  Nodes children_;
  std::vector<std::weak_ptr<Node>> stale_;
  std::vector<std::weak_ptr<Node>> refused_;
  std::vector<ZkClient::Query> released_;
};

}  // namespace tandem::zookeeper
