#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>

namespace tandem::discovery {

// Keeps the values whose keys are in use, and the latest of the others. It has room for
// kLeastCapacity values, or for as many as were ever in use at once or were restored, so a program
// that drops its consumers as it stops loses none. Not thread-safe.
template <class Value>
class LruMap {
 public:
  static constexpr size_t kLeastCapacity = 1024;

  const std::map<std::string, Value>& values() const { return values_; }

  void Use(const std::string& key) {
    if (users_[key]++ == 0) std::erase(unused_, key);
    capacity_ = std::max(capacity_, users_.size());
  }

  void Release(const std::string& key) {
    if (--users_.at(key) > 0) return;
    users_.erase(key);
    if (values_.contains(key)) unused_.push_back(key);
  }

  void Set(const std::string& key, Value value) {
    values_[key] = std::move(value);
    own_.insert(key);
    Trim();
  }

  // Takes in those of other processes, as older than any that were set here.
  void Restore(std::map<std::string, Value> stored) {
    if (!std::exchange(restored_, true)) capacity_ = std::max(capacity_, stored.size());
    for (auto& [key, value] : stored) {
      if (own_.contains(key)) continue;
      const bool added = values_.insert_or_assign(key, std::move(value)).second;
      if (added && !users_.contains(key)) unused_.push_front(key);
    }
    Trim();
  }

 private:
  void Trim() {
    for (; values_.size() > capacity_ && !unused_.empty(); unused_.pop_front()) {
      values_.erase(unused_.front());
      own_.erase(unused_.front());
    }
  }

  std::map<std::string, Value> values_;
  std::set<std::string> own_;  // the keys that were set here
  std::map<std::string, int> users_;
  std::deque<std::string> unused_;  // the oldest first
  size_t capacity_ = kLeastCapacity;
  bool restored_ = false;
};

}  // namespace tandem::discovery
