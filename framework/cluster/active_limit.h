#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "spi/timer/scheduler.h"
#include "tandem/invoker.h"
#include "tandem/url.h"

namespace tandem {

// Puts `actives` before one provider: a call past its method's limit waits its turn, without a
// thread, until its deadline. The result is `provider` itself if no method has a limit.
absl::StatusOr<std::shared_ptr<Invoker>> LimitActives(
    const Url& url, const google::protobuf::ServiceDescriptor& service,
    std::shared_ptr<Invoker> provider, std::shared_ptr<Scheduler> scheduler);

}  // namespace tandem
