#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "framework/config/entry.h"

namespace tandem::config {

// Fills in ${name} and ${name:default} from the environment, or else from other keys.
// Borrows the entries. Threads: one.
class Placeholders {
 public:
  explicit Placeholders(const Entries& entries);

  // The entry's value, trimmed.
  absl::StatusOr<std::string> Resolve(const Entry& entry);

 private:
  absl::StatusOr<std::string> Expand(std::string_view text, const Entry& entry, int depth);
  absl::StatusOr<std::string> Replace(std::string_view inside, const Entry& entry, int depth);
  absl::Status Spend(size_t bytes, const Entry& entry);

  std::map<std::string, const Entry*> by_key_;
  size_t spent_ = 0;
};

struct Profiles {
  std::set<std::string> active;
  Entries entries;  // of the documents that apply
};

// Picks a file's documents as Spring Boot does.
absl::StatusOr<Profiles> SelectProfiles(const Entries& file);

}  // namespace tandem::config
