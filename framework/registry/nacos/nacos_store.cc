#include "framework/registry/nacos/nacos_store.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "framework/discovery/backoff.h"
#include "framework/registry/nacos/client.h"
#include "framework/registry/nacos/config_service.h"
#include "framework/registry/nacos/layout.h"
#include "framework/registry/nacos/registrations.h"
#include "framework/registry/nacos/settings.h"
#include "framework/registry/nacos/subscriptions.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem {
namespace nacos {
namespace {

// Dubbo's four roles on Nacos's two: services with hosts, and configs.
class NacosStore final : public Store,
                         public UrlRegistry,
                         public ServiceDiscovery,
                         public MetadataReport,
                         public DynamicConfiguration {
 public:
  NacosStore(NacosSettings settings, StoreContext context)
      : settings_(std::move(settings)), context_(std::move(context)) {}

  std::string name() const override {
    return Cat("Nacos at ", settings_.servers.front().Address());
  }

  State Poll() override {
    const uint64_t former_epoch = client_.epoch();
    const Deadline client_due = client_.Poll(registrations_.handing_over());
    if (client_.epoch() != former_epoch) {
      registrations_.OnNewConnection();
      subscriptions_.OnNewConnection();
      configs_.OnNewConnection();
    }
    const absl::StatusOr<Deadline> watches_due = PollWatches();
    return {.status = watches_due.status(),
            .connected = watches_due.ok(),
            .epoch = client_.epoch(),
            .next = TimeUntil(std::min(client_due, watches_due.value_or(kNever)))};
  }

  UrlRegistry* url_registry() override { return this; }
  ServiceDiscovery* service_discovery() override { return this; }
  MetadataReport* metadata_report() override { return this; }
  DynamicConfiguration* configuration() override { return this; }

  absl::Status Register(const Url& url) override {
    if (url.scheme() == "consumer" && !settings_.register_consumers) return absl::OkStatus();
    return registrations_.Add(ServiceOf(url), url.ToString(), HostOf(url));
  }

  absl::Status Unregister(const Url& url) override {
    return registrations_.Remove(ServiceOf(url), url.ToString());
  }

  // Java keeps no rules that are URLs in Nacos.
  std::shared_ptr<const WatchedUrls> Subscribe(const Url& consumer,
                                               std::string_view category) override {
    if (category == "providers") return subscriptions_.WatchProviders(consumer);
    return std::make_shared<WatchedUrls>(WatchedUrls{.generation = 1});
  }

  bool selects_providers() const override { return true; }

  absl::Status Register(const ServiceInstance& instance) override {
    TANDEM_ASSIGN_OR_RETURN(const ServiceName service, ServiceOf(instance));
    return registrations_.Add(
        service, IdOf(instance),
        {.ip = instance.host, .port = instance.port, .metadata = instance.metadata});
  }

  absl::Status Unregister(const ServiceInstance& instance) override {
    const absl::StatusOr<ServiceName> service = ServiceOf(instance);
    return service.ok() ? registrations_.Remove(*service, IdOf(instance)) : absl::OkStatus();
  }

  std::shared_ptr<const WatchedInstances> WatchInstances(const std::string& application) override {
    return subscriptions_.WatchInstances(application);
  }

  bool hides_disabled() const override { return true; }

  std::shared_ptr<const WatchedText> WatchMapping(const std::string& interface) override {
    return configs_.Watch(MappingOf(interface));
  }

  absl::Status SetMapping(const std::string& interface, const std::string& names) override {
    return configs_.CompareAndSet(MappingOf(interface), names);
  }

  absl::Status PublishMetadata(const ServiceInstance& instance, const std::string& revision,
                               const std::string& document) override {
    return configs_.Publish(MetadataOf(instance.application, revision), document);
  }

  // Nothing tells whether another instance still has the revision.
  absl::Status UnpublishMetadata(const ServiceInstance& /*instance*/,
                                 const std::string& /*revision*/) override {
    return absl::OkStatus();
  }

  std::vector<absl::StatusOr<std::string>> GetMetadata(
      const std::string& application, std::span<const std::string> revisions) override {
    std::vector<absl::StatusOr<std::string>> documents;
    for (const std::string& revision : revisions) {
      documents.push_back(configs_.Get(MetadataOf(application, revision)));
    }
    return documents;
  }

  std::shared_ptr<const WatchedText> WatchConfig(const std::string& group,
                                                 const std::string& key) override {
    return configs_.Watch(ConfigNameFor(settings_.config_namespace, group, key));
  }

 private:
  static std::string IdOf(const ServiceInstance& instance) {
    return Cat(instance.host, " ", instance.port);
  }

  ServiceName ServiceOf(const Url& url) const {
    return {settings_.interface_group, InterfaceService(url)};
  }

  absl::StatusOr<ServiceName> ServiceOf(const ServiceInstance& instance) const {
    if (std::optional<std::string> name = ApplicationService(instance.application)) {
      return ServiceName{settings_.application_group, *std::move(name)};
    }
    return absl::InvalidArgumentError(
        Cat("in Nacos, ", Quote(instance.application), " would name an interface's providers"));
  }

  ConfigName MappingOf(const std::string& interface) const {
    return ConfigNameFor(settings_.metadata_namespace, "mapping", interface);
  }

  ConfigName MetadataOf(const std::string& application, const std::string& revision) const {
    return ConfigNameFor(settings_.metadata_namespace, revision, application);
  }

  absl::StatusOr<Deadline> PollWatches() {
    TANDEM_RETURN_IF_ERROR(client_.status());
    const Pushes pushes = client_.TakePushes();
    for (const auto& [service, info] : pushes.services) subscriptions_.OnPush(info);
    for (const ConfigName& config : pushes.configs) configs_.OnChange(config);
    TANDEM_ASSIGN_OR_RETURN(const Deadline lists_due, subscriptions_.Poll());
    TANDEM_ASSIGN_OR_RETURN(const Deadline configs_due, configs_.Poll());
    return std::min(lists_due, configs_due);
  }

  const NacosSettings settings_;
  const StoreContext context_;
  NacosClient client_{settings_, context_};
  Registrations registrations_{client_, settings_.naming_namespace};
  Subscriptions subscriptions_{client_, settings_, context_};
  ConfigService configs_{client_};
};

class NacosStoreFactory final : public StoreFactory {
 public:
  uint16_t default_port() const override { return kDefaultPort; }

  absl::StatusOr<std::unique_ptr<Store>> Open(const Url& url, StoreContext context) override {
    TANDEM_ASSIGN_OR_RETURN(NacosSettings settings, NacosSettings::Read(url));
    return std::make_unique<NacosStore>(std::move(settings), std::move(context));
  }
};

}  // namespace
}  // namespace nacos

std::shared_ptr<StoreFactory> MakeNacosStoreFactory() {
  return std::make_shared<nacos::NacosStoreFactory>();
}

}  // namespace tandem
