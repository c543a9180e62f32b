#pragma once

#include <map>
#include <memory>
#include <vector>

namespace tandem {

// Finds objects that others own. Each Set() goes on with a sweep for entries whose object has gone,
// so the map stays in proportion to the living, even after many have gone at once. Not thread-safe.
template <class Key, class Value>
class WeakMap {
 public:
  std::shared_ptr<Value> Find(const Key& key) const {
    const auto entry = entries_.find(key);
    return entry == entries_.end() ? nullptr : entry->second.lock();
  }

  // Unlike Find(), it never becomes the object's last owner.
  bool Contains(const Key& key) const {
    const auto entry = entries_.find(key);
    return entry != entries_.end() && !entry->second.expired();
  }

  void Set(const Key& key, const std::shared_ptr<Value>& value) {
    Sweep();
    entries_[key] = value;
  }

  std::vector<std::shared_ptr<Value>> LiveValues() const {
    std::vector<std::shared_ptr<Value>> living;
    for (const auto& [key, weak] : entries_) {
      if (std::shared_ptr<Value> value = weak.lock()) living.push_back(std::move(value));
    }
    return living;
  }

 private:
  // Stops at the first few living entries, so that the time is constant on average.
  void Sweep() {
    constexpr int kMostLiving = 4;
    auto entry = entries_.lower_bound(sweep_from_);
    for (int living = 0; living < kMostLiving && !entries_.empty();) {
      if (entry == entries_.end()) entry = entries_.begin();
      if (entry->second.expired()) {
        entry = entries_.erase(entry);
      } else {
        ++entry;
        ++living;
      }
    }
    sweep_from_ = entry == entries_.end() ? Key() : entry->first;
  }

  std::map<Key, std::weak_ptr<Value>> entries_;
  Key sweep_from_{};
};

}  // namespace tandem
