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

// Follows an application's settings in its configuration centre, or else in its registries.
// Owner: the application, which closes its sessions first. Threads: any, but Start() first.
class ConfigCenter {
 public:
  // Waits for the first values. It fails only if a centre that was named for this cannot be read,
  // and has no `check=false`. `on_change` runs on a session's thread for each later change.
  absl::Status Start(Sessions& sessions, Logger& log, std::function<void()> on_change);

  // The weakest first.
  std::vector<Config::Document> documents() const;

 private:
  struct Entry {
    std::string name;
    bool told = false;
    std::optional<std::string> text = std::nullopt;
  };

  void OnText(size_t index, const std::optional<std::string>& text);

  std::vector<RegistrySession::Lease> leases_;

  mutable std::mutex mu_;  // guards the rest
  std::vector<Entry> entries_;
  std::function<void()> on_change_;
};

}  // namespace tandem
