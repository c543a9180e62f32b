#include "tandem/attachments.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

auto HasKeyInAnyCase(std::string_view key) {
  return [key](const Attachments::Entry& entry) {
    return absl::EqualsIgnoreCase(entry.first, AbslView(key));
  };
}

}  // namespace

std::optional<std::string_view> Attachments::Get(std::string_view key) const {
  auto found = std::ranges::find(entries_, key, &Entry::first);
  if (found == entries_.end()) found = std::ranges::find_if(entries_, HasKeyInAnyCase(key));
  if (found == entries_.end()) return std::nullopt;
  return found->second;
}

void Attachments::Set(std::string_view key, std::string_view value) {
  const auto found = std::ranges::find(entries_, key, &Entry::first);
  if (found == entries_.end()) {
    entries_.emplace_back(key, value);
  } else {
    found->second = value;
  }
}

void Attachments::Erase(std::string_view key) {
  // Every spelling goes, or Get() would still find one. The key is copied because it may be a view
  // of an entry that is about to move.
  const std::string owned(key);
  std::erase_if(entries_, HasKeyInAnyCase(owned));
}

}  // namespace tandem
