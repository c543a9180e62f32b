#include "framework/discovery/metadata_call.h"

#include <functional>
#include <mutex>
#include <utility>

#include "framework/discovery/metadata.pb.h"
#include "spi/base/text.h"

namespace tandem::discovery {
namespace {

const google::protobuf::ServiceDescriptor& ServiceNamed(const char* name) {
  return *wire::Request::descriptor()->file()->FindServiceByName(name);
}

absl::StatusOr<Metadata> ToMetadata(const absl::StatusOr<wire::Document>& document) {
  if (!document.ok()) return document.status();
  // This is how version 2 says that it does not know the revision.
  if (document->services().empty()) return absl::NotFoundError("the answer has no services");
  Metadata metadata;
  for (const auto& [key, service] : document->services()) {
    metadata[key] = {.name = service.name(),
                     .group = service.group(),
                     .version = service.version(),
                     .protocol = service.protocol(),
                     .path = service.path(),
                     .port = service.port(),
                     .parameters = {service.params().begin(), service.params().end()}};
  }
  return metadata;
}

Url ServiceUrl(const std::string& application, const InstanceInfo& instance) {
  Url url;
  url.SetScheme(instance.metadata_protocol)
      .SetHost(instance.host)
      .SetPort(static_cast<uint16_t>(instance.metadata_port))
      .Set("group", application)
      .Set("alive", "100")  // there is only one reply
      .Set("lazy", "true")
      .Set("reconnect", "false");
  if (instance.metadata_v2) {
    return url.SetPath("org.apache.dubbo.metadata.MetadataServiceV2").Set("version", "2.0.0");
  }
  return url.Set("interface", "org.apache.dubbo.metadata.MetadataService").Set("version", "1.0.0");
}

}  // namespace

struct MetadataCall::Shared {
  void Finish(absl::StatusOr<Metadata> result) {
    if (!result.ok()) {
      result = absl::UnavailableError(
          Cat("MetadataService at ", address, ": ", result.status().message()));
    }
    {
      const std::lock_guard lock(mu);
      outcome = std::move(result);
    }
    wake();
  }

  std::function<void()> wake;
  std::string address;
  std::mutex mu;
  std::optional<absl::StatusOr<Metadata>> outcome;  // guarded by mu
};

MetadataCall::MetadataCall(const StoreContext& context, const std::string& application,
                           const InstanceInfo& instance, absl::Duration timeout)
    : shared_(std::make_shared<Shared>()) {
  const Url url = ServiceUrl(application, instance);
  shared_->wake = context.wake;
  shared_->address = url.Address();
  const absl::StatusOr<internal::Stub> stub = context.refer(
      ServiceNamed(instance.metadata_v2 ? "MetadataV2" : "MetadataV1"), url.ToString());
  if (!stub.ok()) {
    shared_->Finish(stub.status());
    return;
  }

  CallOptions options;
  options.SetTimeout(timeout).SetCancellation(stop_.get_token());
  wire::Request request;
  request.set_revision(instance.revision);
  stub->Call<wire::Document>(0, request, options, [shared = shared_](const auto& reply) {
    shared->Finish(ToMetadata(reply));
  });
}

std::optional<absl::StatusOr<Metadata>> MetadataCall::TakeOutcome() {
  const std::lock_guard lock(shared_->mu);
  return std::exchange(shared_->outcome, std::nullopt);
}

}  // namespace tandem::discovery
