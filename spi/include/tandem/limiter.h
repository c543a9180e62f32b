#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tandem/executor.h"
#include "tandem/url.h"

namespace tandem {

// Decides which requests may join one pool's queue.
// Owner: shared by the pool and the requests that it has admitted.
// Threads: any, several at once. I/O threads call Admit(), so it must not block.
class Limiter {
 public:
  virtual ~Limiter() = default;

  // An error refuses the request, which then never reaches the pool.
  virtual absl::Status Admit(const Task& request) = 0;

  // An admitted request has got its thread.
  virtual void Started(const Task& /*request*/, absl::Duration /*waited*/) noexcept {}
  // Once for each admitted request. `ran` is how long it held its thread, or null if the pool
  // refused it.
  virtual void Ended(const Task& /*request*/, std::optional<absl::Duration> /*ran*/) noexcept {}
};

// The extension point behind `limiter=`. Threads: any.
class LimiterFactory {
 public:
  static constexpr std::string_view kExtensionKey = "limiter";

  virtual ~LimiterFactory() = default;

  // Makes the limiter of one pool. The arguments are those of ThreadPool::CreateExecutor().
  virtual absl::StatusOr<std::unique_ptr<Limiter>> CreateLimiter(std::string_view pool,
                                                                 const Url& url) = 0;
};

}  // namespace tandem
