#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tandem {

// Text that travels beside a request or a reply. A value type.
class Attachments {
 public:
  using Entry = std::pair<std::string, std::string>;

  // A message with more entries than this fails its call.
  static constexpr size_t kMaxEntries = 256;

  // An exact match comes first, then one in any letter case, since some transports lower keys.
  std::optional<std::string_view> Get(std::string_view key) const;
  void Set(std::string_view key, std::string_view value);
  void Erase(std::string_view key);

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  std::vector<Entry>::const_iterator begin() const { return entries_.begin(); }
  std::vector<Entry>::const_iterator end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

}  // namespace tandem
