#include "framework/registry/zookeeper/zookeeper_store.h"

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "framework/discovery/backoff.h"
#include "framework/discovery/names.h"
#include "framework/registry/zookeeper/ephemeral_nodes.h"
#include "framework/registry/zookeeper/layout.h"
#include "framework/registry/zookeeper/reconnector.h"
#include "framework/registry/zookeeper/views.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/base/weak_map.h"

namespace tandem::zookeeper {
namespace {

class ZooKeeperStore final : public Store,
                             UrlRegistry,
                             ServiceDiscovery,
                             MetadataReport,
                             DynamicConfiguration {
 public:
  ZooKeeperStore(Settings settings, const StoreContext& context)
      : settings_(std::move(settings)),
        wakeup_(std::make_shared<Wakeup>(context.wake)),
        on_closing_(context.closing,
                    [wakeup = wakeup_] { wakeup->Raise([&] { wakeup->closing = true; }); }),
        reconnector_(settings_, wakeup_, context.log),
        cache_([this, log = context.log](const std::string& line) {
          log(LogLevel::kWarning, Cat(settings_.name, ": ", line));
        }),
        nodes_(cache_) {}

  std::string name() const override { return settings_.name; }
  UrlRegistry* url_registry() override { return this; }
  ServiceDiscovery* service_discovery() override { return this; }
  MetadataReport* metadata_report() override { return this; }
  DynamicConfiguration* configuration() override { return this; }

  State Poll() override {
    cache_.Prune();
    const Deadline connection_due = reconnector_.Poll();
    if (reconnector_.client() == nullptr) {
      retry_.Reset();
      return {.status = reconnector_.outage_reason(),
              .epoch = epoch_,
              .next = TimeUntil(connection_due)};
    }
    if (retry_.due()) {
      silence_ = Read();
      silence_.ok() ? retry_.Reset() : retry_.Fail();
    }
    return {.status = silence_,
            .connected = true,
            .epoch = epoch_,
            .next = TimeUntil(silence_.ok() ? cache_.due() : retry_.at())};
  }

 private:
  ZkClient& client() const { return *reconnector_.client(); }

  absl::Status Read() {
    // Watches end with their session.
    if (std::exchange(session_, client().session()) != client().session()) {
      cache_.MarkAllStale();
      ++epoch_;
    }
    cache_.RetryRefused();
    for (const std::string& path : client().TakeChanges()) cache_.MarkStale(path);
    TANDEM_RETURN_IF_ERROR(cache_.Refresh(client()));
    if (viewed_ != cache_.reads()) {
      const std::vector<std::shared_ptr<InstancesView>> applications = instances_.LiveValues();
      for (const auto& view : applications) view->FollowFolder();
      TANDEM_RETURN_IF_ERROR(cache_.Refresh(client()));
      for (const auto& view : applications) view->Update();
      for (const auto& view : urls_.LiveValues()) view->Update();
      for (const auto& view : texts_.LiveValues()) view->Update();
      if (nodes_.TakeLoss(client())) ++epoch_;
      viewed_ = cache_.reads();
    }
    return cache_.Unwatch(client());
  }

  template <class View>
  std::shared_ptr<View> Watch(WeakMap<std::string, View>& views, const std::string& path) {
    std::shared_ptr<View> view = views.Find(path);
    if (view != nullptr) return view;
    view = std::make_shared<View>(cache_, path);
    views.Set(path, view);
    viewed_.reset();  // The NodeCache may have its node already.
    return view;
  }

  // UrlRegistry

  std::string PathOf(const Url& url) const {
    const std::string_view category = url.scheme() == "consumer" ? "consumers" : "providers";
    return Cat(CategoryPath(settings_, InterfaceOf(url), category), "/", ToNodeName(url));
  }

  absl::Status Register(const Url& url) override {
    const std::string path = PathOf(url);
    TANDEM_RETURN_IF_ERROR(nodes_.Hold(client(), path, ""));
    return url.scheme() == "consumer" ? absl::OkStatus()
                                      : nodes_.DeleteLeftovers(client(), path, url);
  }

  absl::Status Unregister(const Url& url) override { return nodes_.Release(client(), PathOf(url)); }

  std::shared_ptr<const WatchedUrls> Subscribe(const Url& consumer,
                                               std::string_view category) override {
    return Watch(urls_, CategoryPath(settings_, InterfaceOf(consumer), category));
  }

  // ServiceDiscovery

  std::string PathOf(const ServiceInstance& instance) const {
    return Cat(InstancesPath(settings_, instance.application), "/", ToNodeName(instance));
  }

  absl::Status Register(const ServiceInstance& instance) override {
    return nodes_.Hold(client(), PathOf(instance), ToNodeData(instance));
  }

  absl::Status Unregister(const ServiceInstance& instance) override {
    return nodes_.Release(client(), PathOf(instance));
  }

  std::shared_ptr<const WatchedInstances> WatchInstances(const std::string& application) override {
    return Watch(instances_, InstancesPath(settings_, application));
  }

  // MetadataReport

  std::shared_ptr<const WatchedText> WatchMapping(const std::string& interface) override {
    return Watch(texts_, MappingPath(settings_, interface));
  }

  absl::Status SetMapping(const std::string& interface, const std::string& names) override {
    const std::string path = MappingPath(settings_, interface);
    const std::shared_ptr<TextView> view = Watch(texts_, path);
    cache_.MarkStale(view->node());
    return WriteStatus("write", path,
                       view->value
                           ? client().Set(path, names, view->version())
                           : CreateWithParents(client(), path, names, ZkClient::Mode::kPersistent));
  }

  // An ephemeral child for each instance keeps the document alive.
  std::string HoldOf(const ServiceInstance& instance, const std::string& revision) const {
    return Cat(MetadataPath(settings_, instance.application, revision), "/", ToNodeName(instance));
  }

  absl::Status PublishMetadata(const ServiceInstance& instance, const std::string& revision,
                               const std::string& document) override {
    return nodes_.Hold(client(), HoldOf(instance, revision), "", &document);
  }

  absl::Status UnpublishMetadata(const ServiceInstance& instance,
                                 const std::string& revision) override {
    return nodes_.Release(client(), HoldOf(instance, revision));
  }

  std::vector<absl::StatusOr<std::string>> GetMetadata(
      const std::string& application, std::span<const std::string> revisions) override {
    std::vector<ZkClient::Query> queries;
    for (const std::string& revision : revisions) {
      queries.push_back({.path = MetadataPath(settings_, application, revision)});
    }
    std::vector<absl::StatusOr<std::string>> documents;
    for (ZkClient::Reply& reply : client().Read(queries)) {
      const std::string& path = queries[documents.size()].path;
      if (reply.status.ok()) {
        documents.emplace_back(std::move(reply.data));
      } else {
        documents.emplace_back(
            absl::Status(reply.status.code(), Cat(Quote(path), ": ", reply.status.message())));
      }
    }
    return documents;
  }

  // DynamicConfiguration

  std::shared_ptr<const WatchedText> WatchConfig(const std::string& group,
                                                 const std::string& key) override {
    return Watch(texts_, ConfigPath(settings_, group, key));
  }

  const Settings settings_;
  const std::shared_ptr<Wakeup> wakeup_;
  const std::stop_callback<std::function<void()>> on_closing_;
  Reconnector reconnector_;
  NodeCache cache_;
  EphemeralNodes nodes_;
  WeakMap<std::string, UrlsView> urls_;  // each by its path
  WeakMap<std::string, InstancesView> instances_;
  WeakMap<std::string, TextView> texts_;
  std::optional<uint64_t> viewed_;  // the NodeCache's reads that the views have taken in

  int64_t session_ = 0;
  uint64_t epoch_ = 0;
  absl::Status silence_;  // why the last read was cut short
  Backoff retry_;
};

class ZooKeeperStores final : public StoreFactory {
 public:
  uint16_t default_port() const override { return kDefaultPort; }

  absl::StatusOr<std::unique_ptr<Store>> Open(const Url& url, StoreContext context) override {
    TANDEM_ASSIGN_OR_RETURN(Settings settings, Settings::Read(url));
    return std::make_unique<ZooKeeperStore>(std::move(settings), context);
  }
};

}  // namespace
}  // namespace tandem::zookeeper

namespace tandem {

std::shared_ptr<StoreFactory> MakeZooKeeperStores() {
  return std::make_shared<zookeeper::ZooKeeperStores>();
}

}  // namespace tandem
