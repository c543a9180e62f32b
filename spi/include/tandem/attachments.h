#pragma once

#include <atomic>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace tandem {

// Text that travels beside a request or a reply. A value type, whose copies share their entries
// until one is changed. A change ends the views and iterators that it has given.
class Attachments {
 public:
  using Entry = std::pair<std::string, std::string>;

  // A message with more entries than this fails its call.
  static constexpr size_t kMaxEntries = 256;

  Attachments() = default;
  Attachments(const Attachments& other) noexcept : shared_(other.shared_) {
    if (shared_ != nullptr) shared_->owners.fetch_add(1, std::memory_order_relaxed);
  }
  Attachments(Attachments&& other) noexcept : shared_(std::exchange(other.shared_, nullptr)) {}
  Attachments& operator=(Attachments other) noexcept {
    std::swap(shared_, other.shared_);
    return *this;
  }
  ~Attachments() {
    if (shared_ != nullptr) Release();
  }

  // An exact match comes first, then one in any letter case, since some transports lower keys.
  std::optional<std::string_view> Get(std::string_view key) const;
  void Set(std::string_view key, std::string_view value);
  void Erase(std::string_view key);

  size_t size() const { return shared_ != nullptr ? shared_->entries.size() : 0; }
  bool empty() const { return size() == 0; }
  const Entry* begin() const { return shared_ != nullptr ? shared_->entries.data() : nullptr; }
  const Entry* end() const { return begin() + size(); }

 private:
  using Entries = absl::InlinedVector<Entry, 3>;

  struct Shared {
    static void* operator new(size_t size);
    static void operator delete(void* block, size_t size) noexcept;

    std::atomic<int> owners{1};
    Entries entries;
  };

  Attachments Unshare();
  void Release() noexcept;

  Shared* shared_ = nullptr;
};

}  // namespace tandem
