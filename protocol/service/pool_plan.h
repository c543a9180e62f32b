#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "spi/pool/executor_repository.h"
#include "tandem/extension.h"

namespace tandem {

// The pools that an export's URL asks for. A value type.
struct PoolPlan {
  // `url` has the port that was really bound. The streams of a service that `blocks` get a pool
  // apart, since each holds a thread for as long as it is open.
  static absl::StatusOr<PoolPlan> Of(const Url& url,
                                     const google::protobuf::ServiceDescriptor& service,
                                     bool blocks, const ExtensionRegistry& extensions);

  PoolSpec service;
  std::vector<std::optional<PoolSpec>> methods;  // by index; null without a pool of its own
};

}  // namespace tandem
