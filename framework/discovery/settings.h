#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tandem/url.h"

namespace tandem::discovery {

// Where a consumer looks for providers.
struct Migration {
  enum class Step : uint8_t { kUnion, kForceInterface, kForceApplication, kApplicationFirst };

  // What `url` does not say stays as in `fallback`.
  static absl::StatusOr<Migration> Read(const Url& url, const Migration& fallback);

  Step step = Step::kUnion;
  std::set<std::string> provided_by;  // if empty, the mapping names the applications
};

// What a registry's URL says that does not depend on its store, checked.
struct Settings {
  static absl::StatusOr<Settings> Read(const Url& url, uint16_t default_port);

  std::string application;
  absl::Duration timeout;
  bool register_interface = true;
  bool register_instance = true;
  Migration migration;
  std::string cache_file;  // empty for none
};

}  // namespace tandem::discovery
