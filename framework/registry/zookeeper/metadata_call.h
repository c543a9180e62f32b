#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "framework/registry/zookeeper/layout.h"
#include "framework/registry/zookeeper/wakeup.h"
#include "framework/registry/zookeeper/zookeeper_registry.h"

namespace tandem::zookeeper {

// Asks one instance for its metadata, through Dubbo's MetadataService, and raises the Wakeup when
// the outcome is there. Destroying it cancels the call. Threads: the session's.
class MetadataCall {
 public:
  MetadataCall(const MakeStub& make_stub, const std::string& application, const Instance& instance,
               absl::Duration timeout, std::shared_ptr<Wakeup> wakeup);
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

}  // namespace tandem::zookeeper
