#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tandem/url.h"

namespace tandem {

// A pool's parameters, checked.
struct PoolSettings {
  static constexpr int kUnboundedQueue = -1;

  // Reads `url`, where `method`'s own keys come first. What it leaves out stays as in `defaults`.
  static absl::StatusOr<PoolSettings> Read(const Url& url, const PoolSettings& defaults,
                                           std::string_view method = {});

  // `url` with these settings written out.
  Url Apply(Url url) const;

  // Equal for two pools exactly when one can stand in for the other.
  std::string Fingerprint() const;

  std::string type;
  int threads = 200;
  int core_threads = 0;
  int queues = 0;
  absl::Duration alive = absl::Minutes(1);
  std::string thread_name = {};
  Url::Parameters own = {};  // the keys that start with `type` and a dot
};

}  // namespace tandem
