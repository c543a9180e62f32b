#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tandem/url.h"

namespace tandem {

// A pool's parameters, checked.
struct PoolSettings {
  static constexpr int kUnboundedQueue = -1;
  // Says that `queues` has been written out as 0 although the user gave none.
  static constexpr std::string_view kQueuesUnsetKey = "queues.unset";
  static constexpr std::string_view kAdaptive = "adaptive";

  // Reads `url`, where `method`'s own keys come first. What it leaves out stays as in `defaults`.
  static absl::StatusOr<PoolSettings> Read(const Url& url, const PoolSettings& defaults,
                                           std::string_view method = {});

  // Fails unless every kind of pool takes `key`. The error lists those keys, and then `more`.
  static absl::Status CheckKey(std::string_view key, std::string_view more = {});

  // `url` with these settings written out.
  Url Apply(Url url) const;

  // Equal for two pools exactly when one can stand in for the other.
  std::string Fingerprint() const;

  bool adaptive() const { return type == kAdaptive; }
  // Empty if the pool has none.
  std::string_view LimiterName() const;

  std::string type;
  int threads = 200;
  int core_threads = 0;
  std::optional<int> queues = {};  // without it, requests wait only briefly
  absl::Duration alive = absl::Minutes(1);
  std::string thread_name = {};
  std::string limiter = {};  // as given; see LimiterName()
  Url::Parameters own = {};  // the keys that start with `type` or `limiter`, and a dot
};

}  // namespace tandem
