#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "framework/discovery/metadata.h"
#include "tandem/discovery.h"

namespace tandem::discovery {

// Asks one instance for its metadata, through Dubbo's MetadataService, and wakes the session when
// the outcome is there. Destroying it cancels the call. Threads: the session's.
class MetadataCall {
 public:
  MetadataCall(const StoreContext& context, const std::string& application,
               const InstanceInfo& instance, absl::Duration timeout);
  MetadataCall(const MetadataCall&) = delete;
  MetadataCall& operator=(const MetadataCall&) = delete;
  ~MetadataCall() { stop_.request_stop(); }

  // Null until the call has ended.
  std::optional<absl::StatusOr<Metadata>> TakeOutcome();

 private:
  struct Shared;

  std::stop_source stop_;
  const std::shared_ptr<Shared> shared_;  // with the callback
};

}  // namespace tandem::discovery
