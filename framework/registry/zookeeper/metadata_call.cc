#include "framework/registry/zookeeper/metadata_call.h"

#include <mutex>
#include <utility>

#include "framework/registry/zookeeper/metadata.pb.h"
#include "spi/base/text.h"

namespace tandem::zookeeper {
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
    metadata.push_back({.name = service.name(),
                        .group = service.group(),
                        .version = service.version(),
                        .protocol = service.protocol(),
                        .path = service.path(),
                        .port = service.port(),
                        .parameters = {service.params().begin(), service.params().end()}});
  }
  return metadata;
}

Url ServiceUrl(const std::string& application, const Instance& instance) {
  Url url;
  url.SetScheme(instance.metadata_protocol)
      .SetHost(instance.host)
      .SetPort(static_cast<uint16_t>(instance.metadata_port))
      .Set("group", application)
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
    wakeup->Raise([&] { outcome = std::move(result); });
  }

  std::shared_ptr<Wakeup> wakeup;
  std::string address;
  std::optional<absl::StatusOr<Metadata>> outcome;  // guarded by wakeup->mu
};

MetadataCall::MetadataCall(const MakeStub& make_stub, const std::string& application,
                           const Instance& instance, absl::Duration timeout,
                           std::shared_ptr<Wakeup> wakeup)
    : shared_(std::make_shared<Shared>()) {
  const Url url = ServiceUrl(application, instance);
  shared_->wakeup = std::move(wakeup);
  shared_->address = url.Address();
  const absl::StatusOr<internal::Stub> stub =
      make_stub(ServiceNamed(instance.metadata_v2 ? "MetadataV2" : "MetadataV1"), url.ToString());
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
  const std::lock_guard lock(shared_->wakeup->mu);
  return std::exchange(shared_->outcome, std::nullopt);
}

}  // namespace tandem::zookeeper
