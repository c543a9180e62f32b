#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "framework/config/config.h"
#include "framework/registry/sessions.h"
#include "spi/log/logger.h"

namespace tandem {

// Follows an application's settings in its configuration center, or else in its registries.
// Owner: the application, which closes its sessions first. Threads: any, but Start() first.
class ConfigCenter {
 public:
  // Waits for the first values. It fails only if a center that was named for this cannot be read,
  // and has no `check=false`.
  absl::Status Start(Sessions& sessions, Logger& log);
  // `on_change` must not block. It runs for each change since Start(), perhaps inside this call.
  void Follow(std::function<void()> on_change);

  // The weakest first.
  std::vector<Config::Document> documents() const;

 private:
  struct Entry {
    std::string name;
    bool told = false;
    std::optional<std::string> text = std::nullopt;
  };

  void OnText(size_t index, const std::optional<std::string>& text);

  bool named_ = false;  // as a configuration center, and not just a registry
  std::vector<RegistrySession::Lease> leases_;

  mutable std::mutex mu_;  // guards the rest
  std::vector<Entry> entries_;
  bool changed_ = false;
  std::function<void()> on_change_;
};

}  // namespace tandem
