#pragma once

// The watches that a store gives out, each worked out from nodes of the NodeCache.
// Owner: shared by those who watch. Threads: the store's.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "framework/registry/zookeeper/node_cache.h"
#include "tandem/discovery.h"

namespace tandem::zookeeper {

// The data of one node.
class TextView : public WatchedText {
 public:
  TextView(NodeCache& cache, const std::string& path) : node_(cache.Data(path)) {}

  void Update();
  const NodeCache::NodePtr& node() const { return node_; }
  // Of the node when it had `value`.
  int32_t version() const { return version_; }

 private:
  const NodeCache::NodePtr node_;
  uint64_t read_ = 0;
  int32_t version_ = 0;
};

// The names in a folder, each of which is a URL.
class UrlsView : public WatchedUrls {
 public:
  UrlsView(NodeCache& cache, const std::string& path)
      : cache_(cache), folder_(cache.Children(path)) {}

  void Update();

 private:
  struct Child {
    std::shared_ptr<const Url> url;  // null if it is malformed
    uint64_t listed_in = 0;          // the generation of the folder that last had it
  };

  NodeCache& cache_;
  const NodeCache::NodePtr folder_;
  uint64_t read_ = 0;
  absl::flat_hash_map<std::string, Child> children_;
};

// The data of the nodes in a folder, each of which is an instance.
class InstancesView : public WatchedInstances {
 public:
  InstancesView(NodeCache& cache, const std::string& path)
      : cache_(cache), folder_(cache.Children(path)) {}

  // The NodeCache must be refreshed between the two.
  void FollowFolder();
  void Update();

 private:
  struct Child {
    NodeCache::NodePtr node;
    uint64_t listed_in = 0;
    uint64_t read = 0;
    std::optional<std::string> data;                  // that was last parsed
    std::shared_ptr<const ServiceInstance> instance;  // null if it is gone or malformed
  };

  bool Update(Child& child);

  NodeCache& cache_;
  const NodeCache::NodePtr folder_;
  uint64_t read_ = 0;
  bool changed_ = false;
  absl::flat_hash_map<std::string, Child> children_;
};

}  // namespace tandem::zookeeper
