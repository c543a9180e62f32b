#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "framework/discovery/context.h"

namespace tandem::discovery {

// Follows what a listener gets as one text: an entry of the configuration center, or the rules of
// an interface that are URLs. There is none if the store does not play the role.
// Owner: the Reconciler. Threads: the session's.
class TextWatch {
 public:
  using Text = std::optional<std::string>;

  static TextWatch OfConfig(const DiscoveryContext& context, const std::string& group,
                            const std::string& key);
  static TextWatch OfUrlRules(const DiscoveryContext& context, const Url& self);

  const std::string& cache_key() const { return cache_key_; }

  // Whether text() is the first, or has changed since the last call.
  bool Update();
  const Text& text() const { return text_; }
  // Why there has been none yet.
  absl::Status blocker() const;

 private:
  std::string cache_key_;
  std::shared_ptr<const WatchedText> entry_;
  std::vector<std::shared_ptr<const WatchedUrls>> lists_;
  std::optional<uint64_t> read_;  // the sum of their generations
  Text text_;
};

}  // namespace tandem::discovery
