#include "tandem/attachments.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "spi/base/recycler.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

bool SameInAnyCase(std::string_view a, std::string_view b) {
  return a.size() == b.size() && absl::EqualsIgnoreCase(AbslView(a), AbslView(b));
}

}  // namespace

void* Attachments::Shared::operator new(size_t size) { return AllocateRecycled(size); }

void Attachments::Shared::operator delete(void* block, size_t size) noexcept {
  Recycle(block, size);
}

void Attachments::Release() noexcept {
  if (shared_->owners.fetch_sub(1, std::memory_order_acq_rel) == 1) delete shared_;
}

// Returns the former entries, which the arguments of a change may be views of.
Attachments Attachments::Unshare() {
  Attachments former;
  if (shared_ != nullptr && shared_->owners.load(std::memory_order_acquire) == 1) return former;
  former.shared_ = std::exchange(shared_, new Shared);
  if (!former.empty()) shared_->entries = former.shared_->entries;
  return former;
}

std::optional<std::string_view> Attachments::Get(std::string_view key) const {
  const Entry* in_another_case = nullptr;
  for (const Entry& entry : *this) {
    // Most keys of one length differ in their first letter, whatever its case.
    if (entry.first.size() != key.size() ||
        (!key.empty() && (entry.first[0] | ' ') != (key[0] | ' ')))
      continue;
    if (entry.first == key) return entry.second;
    if (in_another_case == nullptr && SameInAnyCase(entry.first, key)) in_another_case = &entry;
  }
  if (in_another_case == nullptr) return std::nullopt;
  return in_another_case->second;
}

void Attachments::Set(std::string_view key, std::string_view value) {
  if (shared_ == nullptr) {
    shared_ = new Shared;
    shared_->entries.emplace_back(key, value);
    return;
  }
  const Attachments former = Unshare();
  for (Entry& entry : shared_->entries) {
    if (entry.first != key) continue;
    entry.second = value;
    return;
  }
  shared_->entries.emplace_back(key, value);
}

void Attachments::Erase(std::string_view key) {
  if (!Get(key)) return;
  // Every spelling goes, or Get() would still find one. The key is copied because it may be a view
  // of an entry that is about to move.
  const std::string owned(key);
  Unshare();
  Entries& entries = shared_->entries;
  entries.erase(
      std::remove_if(entries.begin(), entries.end(),
                     [&](const Entry& entry) { return SameInAnyCase(entry.first, owned); }),
      entries.end());
}

}  // namespace tandem
