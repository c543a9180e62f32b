#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/url.h"

namespace tandem {

// An application's own registries and configuration center, and which of them an export or a
// consumer uses. A value type.
class Registries {
 public:
  // Each is as its user gave it, and may be empty.
  struct Addresses {
    std::string registries = {};
    std::string config_center = {};
    std::string metadata_report = {};
  };

  Registries(std::string application, const Addresses& addresses);

  // Why the addresses are of no use, if they are not.
  const absl::Status& status() const { return status_; }
  const std::vector<Url>& all() const { return all_; }
  const std::optional<Url>& config_center() const { return config_center_; }

  // Those that the URL's `registry-ids=` names, or else the default ones, if they take that side.
  absl::StatusOr<std::vector<Url>> For(const Url& url, Side side) const;
  // Where the rules and settings are for those who use `registries`.
  std::vector<Url> ConfigCentersOf(const std::vector<Url>& registries) const;

  struct Discovery {
    std::vector<Url> registries;  // never empty
    Url consumer;                 // its path and parameters
  };
  // Divides a consumer's URL, given as one for each server, between registries and the consumer.
  absl::StatusOr<Discovery> Divide(const std::vector<Url>& servers) const;

 private:
  absl::Status Read(const Addresses& addresses);
  Url Named(Url url) const;
  bool IsOwn(const Url& registry) const;

  std::string application_;
  std::vector<Url> all_;
  std::optional<Url> config_center_;
  absl::Status status_;
};

}  // namespace tandem
