#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/config/entry.h"

namespace tandem::config {

// Fills in ${name} and ${name:default} from the environment, or else from Java's system
// properties, or else from other keys. Borrows the entries. Threads: one.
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

// Names of profiles, weakest first.
using Profiles = std::vector<std::string>;

// Those that the environment or the main file makes active, as in Spring Boot.
absl::StatusOr<Profiles> ActiveProfiles(const Entries& file, std::vector<std::string>& warnings);

// The paths of their files beside the one at `path`, such as app-prod.yaml, weakest first.
std::vector<std::string> ProfileFiles(const std::string& path, const Profiles& active);

// The entries of the documents whose conditions hold.
absl::StatusOr<Entries> SelectDocuments(const Entries& entries, const Profiles& active);

}  // namespace tandem::config
