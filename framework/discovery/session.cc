#include "framework/discovery/session.h"

#include <optional>
#include <string>
#include <utility>

#include "framework/discovery/names.h"
#include "framework/discovery/session_thread.h"
#include "spi/base/fork.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/base/thread_set.h"
#include "spi/url/address_list.h"

namespace tandem::discovery {
namespace {

// For the server to confirm the end of the session. Without that, it ends by its timeout.
constexpr absl::Duration kCloseWait = absl::Seconds(3);

// In a forked child it does nothing: the thread stayed in the parent, perhaps with the lock, and
// the socket is the parent's too.
class Session final : public RegistrySession {
 public:
  Session(std::shared_ptr<SessionThread> thread, Migration migration)
      : thread_(std::move(thread)), migration_(std::move(migration)) {}
  ~Session() override { Close(); }

  absl::Status Start(DiscoveryContext context) {
    return threads_.Start([thread = thread_, context = std::move(context)]() mutable {
      thread->Run(std::move(context));
    });
  }

  Lease Register(const Url& provider) override {
    if (process_.inherited()) return nullptr;
    if (!IsEntryName(InterfaceOf(provider)) || provider.host().empty() || provider.port() == 0) {
      return thread_->Refuse(absl::InvalidArgumentError(
          Cat("cannot register ", Quote(provider.ToRedactedString()),
              ": it needs a host, a port and an interface without '/'")));
    }
    return thread_->Submit([provider](Reconciler& reconciler, uint64_t lease) {
      reconciler.Register(lease, provider);
    });
  }

  Lease Subscribe(const Url& consumer, std::function<void(const Providers&)> listener) override {
    return WatchProviders(consumer,
                          [listener = std::move(listener), last = std::optional<Providers>()](
                              const Providers& providers, bool /*after_outage*/) mutable {
                            if (std::exchange(last, providers) != providers) listener(providers);
                          });
  }

  Lease WatchProviders(const Url& consumer, ProvidersListener listener) override {
    if (process_.inherited()) return nullptr;
    if (!IsEntryName(InterfaceOf(consumer))) {
      return thread_->Refuse(
          absl::InvalidArgumentError(Cat("interface=", Quote(InterfaceOf(consumer)),
                                         " is not allowed; it must be a name without '/'")));
    }
    absl::StatusOr<Migration> migration = Migration::Read(consumer, migration_);
    if (!migration.ok()) return thread_->Refuse(migration.status());
    return thread_->Submit(
        [thread = thread_.get(), consumer, migration = *std::move(migration),
         listener = std::move(listener)](Reconciler& reconciler, uint64_t lease) {
          reconciler.Subscribe(lease, consumer, migration, thread->WhileLeased(lease, listener));
        });
  }

  Lease WatchRule(std::string_view name, TextListener listener) override {
    return WatchConfig("dubbo", name, listener);
  }

  Lease WatchConfig(std::string_view group, std::string_view key,
                    const TextListener& listener) override {
    return Watch(listener, [group = Cat(group), key = Cat(key)](const DiscoveryContext& context) {
      return TextWatch::OfConfig(context, group, key);
    });
  }

  Lease WatchUrlRules(const Url& self, const TextListener& listener) override {
    if (!IsEntryName(InterfaceOf(self))) return nullptr;
    return Watch(listener, [self](const DiscoveryContext& context) {
      return TextWatch::OfUrlRules(context, self);
    });
  }

  absl::Status Sync() override {
    return process_.inherited() ? InheritedAcrossFork() : thread_->Sync();
  }

  bool connected() const override { return !process_.inherited() && thread_->connected(); }

  void Close() override {
    if (!process_.inherited() && thread_->Close()) threads_.Join(After(kCloseWait));
  }

 private:
  Lease Watch(const TextListener& listener,
              std::function<TextWatch(const DiscoveryContext&)> make) {
    if (process_.inherited()) return nullptr;
    return thread_->Submit([thread = thread_.get(), listener, make = std::move(make)](
                               Reconciler& reconciler, uint64_t lease) {
      reconciler.Watch(lease, make(reconciler.context()), thread->WhileLeased(lease, listener));
    });
  }

  const ProcessMark process_;
  const std::shared_ptr<SessionThread> thread_;  // shared with its body, which may end later
  const Migration migration_;
  const ThreadSet threads_;
};

class StoreRegistry final : public Registry {
 public:
  explicit StoreRegistry(DiscoveryTools tools) : tools_(std::move(tools)) {}

  absl::StatusOr<std::shared_ptr<RegistrySession>> Connect(const Url& url) override {
    TANDEM_ASSIGN_OR_RETURN(const auto factory, tools_.extensions.Get<StoreFactory>(url.scheme()));
    DiscoveryContext context;
    TANDEM_ASSIGN_OR_RETURN(context.settings, Settings::Read(url, factory->default_port()));
    const auto thread =
        std::make_shared<SessionThread>(context.settings.timeout, tools_.log, tools_.on_connection);
    context.log = tools_.log;
    context.local_metadata = tools_.local_metadata;
    context.lent = thread->Lend(tools_.refer);
    TANDEM_ASSIGN_OR_RETURN(std::unique_ptr<Store> store, factory->Open(url, context.lent));
    context.registry = std::make_unique<PolledStore>(std::move(store));
    if (const absl::Status opened = OpenReport(url, context); !opened.ok()) {
      return absl::Status(opened.code(), Cat("metadata-report: ", opened.message()));
    }
    thread->SetName(context.registry->name);
    auto session = std::make_shared<Session>(thread, context.settings.migration);
    TANDEM_RETURN_IF_ERROR(session->Start(std::move(context)));
    return session;
  }

 private:
  absl::Status OpenReport(const Url& registry, DiscoveryContext& context) const {
    const std::string_view address = registry.Get("metadata-report").value_or("");
    if (address.empty()) return absl::OkStatus();
    TANDEM_ASSIGN_OR_RETURN(const std::vector<Url> servers, ParseAddressList(address));
    const Url url = WithBackups(servers).Set("application", context.settings.application);
    TANDEM_ASSIGN_OR_RETURN(const auto factory, tools_.extensions.Get<StoreFactory>(url.scheme()));
    TANDEM_ASSIGN_OR_RETURN(std::unique_ptr<Store> store, factory->Open(url, context.lent));
    if (store->metadata_report() == nullptr) {
      return absl::InvalidArgumentError(Cat(store->name(), " keeps no metadata"));
    }
    context.separate_report = std::make_unique<PolledStore>(std::move(store));
    return absl::OkStatus();
  }

  const DiscoveryTools tools_;
};

}  // namespace
}  // namespace tandem::discovery

namespace tandem {

std::shared_ptr<Registry> MakeStoreRegistry(DiscoveryTools tools) {
  return std::make_shared<discovery::StoreRegistry>(std::move(tools));
}

}  // namespace tandem
