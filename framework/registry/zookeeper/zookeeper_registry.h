#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "spi/log/logger.h"
#include "tandem/registry.h"
#include "tandem/stub.h"

namespace tandem {

// Application::Refer, for calling the MetadataService of Java providers.
using MakeStub = std::function<absl::StatusOr<internal::Stub>(
    const google::protobuf::ServiceDescriptor&, std::string_view url)>;

// `zookeeper://`, with Dubbo's layout at both interface and application level.
std::shared_ptr<Registry> MakeZooKeeperRegistry(MakeStub make_stub, std::shared_ptr<Logger> log);

}  // namespace tandem
