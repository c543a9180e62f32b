#include "framework/registry/zookeeper/views.h"

#include <utility>
#include <vector>

#include "framework/registry/zookeeper/layout.h"
#include "spi/base/text.h"

namespace tandem::zookeeper {

void TextView::Update() {
  if (std::exchange(read_, node_->generation) != node_->generation) {
    Set(node_->exists ? std::optional(node_->content.data) : std::nullopt);
    version_ = node_->content.version;
  }
  refusal = node_->refusal;
}

void UrlsView::Update() {
  if (std::exchange(read_, folder_->generation) != folder_->generation) {
    const std::string& path = folder_->query.path;
    const bool is_rule = !path.ends_with("/providers");
    std::vector<std::shared_ptr<const Url>> urls;
    for (const std::string& name : folder_->content.children) {
      const auto [place, is_new] = children_.try_emplace(name);
      Child& child = place->second;
      child.listed_in = read_;
      if (is_new) {
        if (absl::StatusOr<Url> url = FromNodeName(name, is_rule); url.ok()) {
          child.url = std::make_shared<const Url>(*std::move(url));
        } else {
          cache_.Warn(Cat("skipping the ", is_rule ? "rule " : "provider ",
                          QuotePath(Cat(path, "/", name)), ": ", url.status().message()));
        }
      }
      if (child.url != nullptr) urls.push_back(child.url);
    }
    absl::erase_if(children_, [&](const auto& each) { return each.second.listed_in != read_; });
    Set(std::move(urls));
  }
  refusal = folder_->refusal;
}

void InstancesView::FollowFolder() {
  if (std::exchange(read_, folder_->generation) == folder_->generation) return;
  changed_ = true;
  for (const std::string& name : folder_->content.children) {
    Child& child = children_[name];
    child.listed_in = read_;
    if (child.node == nullptr) child.node = cache_.DataOfChild(Cat(folder_->query.path, "/", name));
    if (!child.node->exists) cache_.MarkStale(child.node);
  }
  absl::erase_if(children_, [&](const auto& each) { return each.second.listed_in != read_; });
}

// Returns whether its instance is another.
bool InstancesView::Update(Child& child) {
  const NodeCache::Node& node = *child.node;
  if (std::exchange(child.read, node.generation) == node.generation) return false;
  if (node.exists && child.data == node.content.data) return false;
  child.instance = nullptr;
  child.data.reset();
  if (!node.exists) return true;
  child.data = node.content.data;
  if (absl::StatusOr<ServiceInstance> instance = FromNodeData(*child.data); instance.ok()) {
    child.instance = std::make_shared<const ServiceInstance>(*std::move(instance));
  } else {
    cache_.Warn(Cat("skipping the instance ", QuotePath(node.query.path), ": ",
                    instance.status().message()));
  }
  return true;
}

void InstancesView::Update() {
  absl::Status unread = folder_->refusal;
  for (auto& [name, child] : children_) {
    if (Update(child)) changed_ = true;
    if (child.read == 0) unread.Update(child.node->refusal);
  }
  if (std::exchange(changed_, false)) {
    std::vector<std::shared_ptr<const ServiceInstance>> instances;
    for (const auto& [name, child] : children_) {
      if (child.instance != nullptr) instances.push_back(child.instance);
    }
    Set(std::move(instances));
  }
  refusal = unread;
}

}  // namespace tandem::zookeeper
