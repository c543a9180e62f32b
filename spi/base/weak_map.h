#pragma once

#include <map>
#include <memory>
#include <vector>

namespace tandem {

// Finds objects that others own. Entries whose object has gone are swept out each time the map has
// doubled, so it stays in proportion to the living. Not thread-safe.
template <class Key, class Value>
class WeakMap {
 public:
  std::shared_ptr<Value> Find(const Key& key) const {
    const auto entry = entries_.find(key);
    return entry == entries_.end() ? nullptr : entry->second.lock();
  }

  void Set(const Key& key, const std::shared_ptr<Value>& value) {
    if (entries_.size() >= sweep_at_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * entries_.size() + kSlack;
    }
    entries_[key] = value;
  }

  std::vector<std::shared_ptr<Value>> Living() const {
    std::vector<std::shared_ptr<Value>> living;
    for (const auto& [key, weak] : entries_) {
      if (std::shared_ptr<Value> value = weak.lock()) living.push_back(std::move(value));
    }
    return living;
  }

 private:
  static constexpr size_t kSlack = 8;

  std::map<Key, std::weak_ptr<Value>> entries_;
  size_t sweep_at_ = kSlack;
};

}  // namespace tandem
