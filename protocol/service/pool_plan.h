#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "spi/pool/executor_repository.h"
#include "tandem/extension.h"

namespace tandem {

// How a service's handlers use their threads.
struct HandlerTraits {
  // A handler keeps its thread until its call ends, so streams get a pool apart.
  bool blocks = true;
  // A batch forms in the pool's queue, so by default no other service is in that.
  bool batches = false;
};

// The pools that an export's URL asks for. A value type.
struct PoolPlan {
  // `url` has the port that was really bound.
  static absl::StatusOr<PoolPlan> Of(const Url& url,
                                     const google::protobuf::ServiceDescriptor& service,
                                     HandlerTraits handlers, const ExtensionRegistry& extensions);

  PoolSpec service;
  std::vector<std::optional<PoolSpec>> methods;  // by index; null without a pool of its own
};

}  // namespace tandem
