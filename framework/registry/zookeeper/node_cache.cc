#include "framework/registry/zookeeper/node_cache.h"

#include <algorithm>
#include <utility>

#include "framework/registry/zookeeper/layout.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::zookeeper {

using Kind = ZkClient::Query::Kind;

NodeCache::NodePtr NodeCache::Find(const Nodes& nodes, const std::string& path) {
  const auto found = nodes.find(path);
  return found == nodes.end() ? nullptr : found->second.lock();
}

NodeCache::NodePtr NodeCache::Hold(Nodes& nodes, ZkClient::Query query) {
  if (NodePtr held = Find(nodes, query.path)) return held;
  NodePtr node(new Node, [this, &nodes](Node* last) {
    const std::unique_ptr<Node> owned(last);
    nodes.erase(last->query.path);
    // A folder that does not exist has a watch for its creation, which is one on its data.
    if (!last->exists) last->query.kind = Kind::kData;
    if (last->watched_) released_.push_back(std::move(last->query));
  });
  node->query = std::move(query);
  nodes.emplace(node->query.path, node);
  MarkStale(node);
  return node;
}

NodeCache::NodePtr NodeCache::Children(const std::string& path) {
  NodePtr node = Hold(children_, {.kind = Kind::kChildren, .path = path, .watch = true});
  node->await_creation_ = true;
  return node;
}

NodeCache::NodePtr NodeCache::Data(const std::string& path) {
  NodePtr node = DataOfChild(path);
  if (!std::exchange(node->await_creation_, true)) MarkStale(node);
  return node;
}

NodeCache::NodePtr NodeCache::DataOfChild(const std::string& path) {
  return Hold(data_, {.kind = Kind::kData, .path = path, .watch = true});
}

void NodeCache::MarkStale(const NodePtr& node) {
  if (node != nullptr && !std::exchange(node->queued_, true)) stale_.push_back(node);
}

void NodeCache::MarkStale(const std::string& path) {
  MarkStale(Find(data_, path));
  MarkStale(Find(children_, path));
}

void NodeCache::MarkAllStale() {
  for (const auto& [path, node] : data_) MarkStale(node.lock());
  for (const auto& [path, node] : children_) MarkStale(node.lock());
}

absl::Status NodeCache::Refresh(ZkClient& client) {
  std::vector<NodePtr> nodes;
  std::vector<ZkClient::Query> queries;
  for (const std::weak_ptr<Node>& weak : std::exchange(stale_, {})) {
    const NodePtr node = weak.lock();
    if (node == nullptr) continue;
    node->queued_ = false;
    node->watched_ = true;
    nodes.push_back(node);
    queries.push_back(node->query);
  }

  absl::Status outcome;
  while (!nodes.empty()) {
    std::vector<ZkClient::Reply> replies = client.Read(queries);
    const std::vector<ZkClient::Query> asked = std::exchange(queries, {});
    const std::vector<NodePtr> answered = std::exchange(nodes, {});
    for (size_t i = 0; i < answered.size(); ++i) {
      const NodePtr& node = answered[i];
      const absl::Status& status = replies[i].status;
      const bool probed = asked[i].kind == Kind::kExists;
      if (absl::IsUnavailable(status)) {
        outcome.Update(status);
        MarkStale(node);
      } else if (probed && status.ok()) {  // it has just appeared
        nodes.push_back(node);
        queries.push_back(node->query);
      } else if (!probed && absl::IsNotFound(status) && node->await_creation_) {
        nodes.push_back(node);
        queries.push_back({.kind = Kind::kExists, .path = node->query.path, .watch = true});
      } else {
        Take(node, std::move(replies[i]));
      }
    }
  }
  return outcome;
}

absl::Status NodeCache::Unwatch(ZkClient& client) {
  std::erase_if(released_, [&](const ZkClient::Query& query) {
    NodePtr again = Find(query.kind == Kind::kChildren ? children_ : data_, query.path);
    if (again == nullptr && query.kind == Kind::kData) again = Find(children_, query.path);
    if (again != nullptr) again->watched_ = true;
    return again != nullptr;
  });
  TANDEM_RETURN_IF_ERROR(client.Unwatch(released_));
  released_ = std::vector<ZkClient::Query>();
  return absl::OkStatus();
}

void NodeCache::Prune() {
  std::erase_if(stale_, [](const std::weak_ptr<Node>& node) { return node.expired(); });
}

void NodeCache::Take(const NodePtr& node, ZkClient::Reply reply) {
  ++reads_;
  if (reply.status.ok() || absl::IsNotFound(reply.status)) {
    ++node->generation;
    node->exists = reply.status.ok();
    node->watched_ = node->exists || node->await_creation_;
    node->content = std::move(reply);
    node->refusal = absl::OkStatus();
    node->retry_.Reset();
    return;
  }
  node->refusal = {reply.status.code(),
                   Cat("cannot read ", QuotePath(node->query.path), ": ", reply.status.message())};
  if (node->retry_.failures() == 0) {
    Warn(Cat(node->refusal.message()));
    refused_.push_back(node);
  }
  node->retry_.Fail();
}

void NodeCache::RetryRefused() {
  for (const std::weak_ptr<Node>& weak : std::exchange(refused_, {})) {
    const NodePtr node = weak.lock();
    if (node == nullptr || node->refusal.ok()) continue;
    refused_.push_back(node);
    if (node->retry_.due()) MarkStale(node);
  }
}

Deadline NodeCache::due() const {
  Deadline first = kNever;
  for (const std::weak_ptr<Node>& weak : refused_) {
    const NodePtr node = weak.lock();
    if (node != nullptr && !node->refusal.ok()) first = std::min(first, node->retry_.at());
  }
  return first;
}

}  // namespace tandem::zookeeper
