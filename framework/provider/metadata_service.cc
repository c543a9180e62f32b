#include "framework/provider/metadata_service.h"

#include <utility>

#include "framework/discovery/metadata.pb.h"
#include "protocol/call/guard.h"
#include "spi/base/status_macros.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

namespace wire = discovery::wire;

class MetadataInvoker final : public Invoker {
 public:
  explicit MetadataInvoker(std::shared_ptr<const discovery::LocalMetadata> metadata)
      : metadata_(std::move(metadata)) {}

  void Invoke(Invocation& call, Completion done) override {
    const std::string& name = static_cast<const wire::Request&>(call.request()).revision();
    const auto revision = metadata_->Find(name);
    if (revision == nullptr) return done(absl::NotFoundError("no such revision"));
    auto& document = static_cast<wire::Document&>(call.reply());
    document.set_app(revision->application);
    document.set_revision(name);
    for (const auto& [key, service] : revision->services) {
      wire::Export& entry = (*document.mutable_services())[key];
      entry.set_name(service.name);
      if (!service.group.empty()) entry.set_group(service.group);
      if (!service.version.empty()) entry.set_version(service.version);
      entry.set_protocol(service.protocol);
      entry.set_port(service.port);
      entry.set_path(service.path);
      entry.mutable_params()->insert(service.parameters.begin(), service.parameters.end());
    }
    done(absl::OkStatus());
  }

 private:
  const std::shared_ptr<const discovery::LocalMetadata> metadata_;
};

}  // namespace

class MetadataService::Version final : public FilteredService {
 public:
  Version(const MetadataService& owner, const char* name)
      : FilteredService(owner.parts_),
        descriptor_(*wire::Request::descriptor()->file()->FindServiceByName(name)),
        executor_(owner.executor_) {}

  const google::protobuf::ServiceDescriptor& descriptor() const override { return descriptor_; }
  absl::StatusOr<std::shared_ptr<Executor>> Start(std::shared_ptr<Executor> /*pool*/) override {
    return executor_;
  }

 private:
  const google::protobuf::ServiceDescriptor& descriptor_;
  const std::shared_ptr<Executor> executor_;
};

MetadataService::MetadataService(Transporter& transporter, std::shared_ptr<Executor> executor,
                                 std::shared_ptr<const discovery::LocalMetadata> metadata)
    : parts_{.transporter = transporter,
             .chain = std::make_shared<MetadataInvoker>(std::move(metadata)),
             .observers = {CallObserver()},
             .handlers = {.blocks = false},
             .own_meters = std::make_shared<Meters>()},
      executor_(std::move(executor)) {}

absl::StatusOr<MetadataService::Exporters> MetadataService::Export(Url url) const {
  TANDEM_ASSIGN_OR_RETURN(const auto protocol,
                          parts_.transporter.extensions().Adaptive<Protocol>(url));
  Exporters exporters;
  TANDEM_ASSIGN_OR_RETURN(
      exporters.emplace_back(),
      protocol->Export(
          url.Set("interface", "org.apache.dubbo.metadata.MetadataService").Set("version", "1.0.0"),
          std::make_shared<Version>(*this, "MetadataV1")));
  if (url.scheme() == "dubbo") return exporters;
  TANDEM_ASSIGN_OR_RETURN(
      exporters.emplace_back(),
      protocol->Export(url.Set("interface", "org.apache.dubbo.metadata.MetadataServiceV2")
                           .Set("version", "2.0.0"),
                       std::make_shared<Version>(*this, "MetadataV2")));
  return exporters;
}

std::shared_ptr<void> MetadataService::ServeBeside(const Url& bound, std::string_view application) {
  const std::string scheme = bound.scheme() == "grpc" ? "tri" : bound.scheme();
  if ((scheme != "dubbo" && scheme != "tri") || ParameterReader(bound).Bool("ssl-enabled")) {
    return nullptr;
  }
  const auto port = ChannelSettings::Read(bound, Side::kProvider, parts_.transporter.extensions());
  if (!port.ok()) return nullptr;
  Url url = Url().SetScheme(scheme).SetHost(bound.host()).SetPort(bound.port());
  url.Set("group", application).Set("reflection", "false");
  const std::string key = url.ToString();
  for (const auto& [name, value] : port->effective) {
    if (const auto given = bound.Get(name)) url.Set(name, *given);
  }

  const std::lock_guard lock(mu_);
  if (std::shared_ptr<void> served = served_.Find(key)) return served;
  absl::StatusOr<Exporters> exporters = CatchAsStatus([&] { return Export(url); });
  if (!exporters.ok()) {
    parts_.transporter.log()->Log(LogLevel::kWarning, "cannot serve MetadataService at ",
                                  bound.Address(),
                                  ", so metadata-type is remote: ", exporters.status().message());
    return nullptr;
  }
  const auto served = std::make_shared<Exporters>(*std::move(exporters));
  served_.Set(key, served);
  return served;
}

}  // namespace tandem
