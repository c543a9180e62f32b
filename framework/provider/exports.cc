#include "framework/provider/exports.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <set>

#include "absl/functional/function_ref.h"
#include "framework/config/layers.h"
#include "framework/config/url_keys.h"
#include "protocol/call/consumer_rules.h"
#include "protocol/call/filter_chain.h"
#include "protocol/call/guard.h"
#include "protocol/call/token.h"
#include "protocol/service/admission.h"
#include "protocol/service/method_names.h"
#include "protocol/service/pool_plan.h"
#include "protocol/service/table_exporter.h"
#include "spi/base/cpu.h"
#include "spi/base/status_macros.h"
#include "spi/url/keys.h"
#include "spi/url/parameter_reader.h"
#include "tandem/dispatcher.h"

namespace tandem {
namespace {

// What names a service, or belongs to its port.
bool IsAlwaysFixed(std::string_view key) {
  return HasTrait(key, kFixedAtExport) || key.starts_with("ssl.");
}

Settings KeepRunning(Settings wanted, const Settings& current, const Url& code,
                     absl::FunctionRef<bool(std::string_view key)> fixed, std::string_view name,
                     std::vector<std::string>& notes) {
  Url::Parameters given = code.parameters();
  given["host"] = code.host();
  given["port"] = Cat(code.port());
  return KeepFixed(std::move(wanted), current, given, fixed, name, notes);
}

absl::StatusOr<Url> WithAddress(Url url, const Settings& configured) {
  const auto host = configured.find("host");
  const auto port = configured.find("port");
  if (host != configured.end()) url.SetHost(host->second.value);
  if (port == configured.end()) return url;
  const Url given = Url().Set("port", port->second.value);
  ParameterReader reader(given);
  url.SetPort(std::max<int64_t>(reader.Int("port"), 0));
  TANDEM_RETURN_IF_ERROR(reader.status());
  return url;
}

// The URL of a running export, before the registry's rules.
Url UrlBeforeRules(const Url& code, const Settings& configured, const Settings& added,
                   const Url& bound) {
  Url url = Overlay(Overlay(code, configured), added);
  url.SetScheme(bound.scheme()).SetHost(bound.host()).SetPath(bound.path());
  if (bound.has_port()) url.SetPort(bound.port());
  return url;
}

absl::StatusOr<std::optional<int>> InboxCapacity(const Url& url,
                                                 const ExtensionRegistry& extensions) {
  TANDEM_ASSIGN_OR_RETURN(const auto dispatcher, extensions.Adaptive<Dispatcher>(url));
  if (!dispatcher->Plan(url).mailbox) return std::nullopt;
  TANDEM_ASSIGN_OR_RETURN(const PoolSettings settings,
                          PoolSettings::Read(url, {.type = {}, .queues = Inbox::kDefaultCapacity}));
  return settings.queues;
}

}  // namespace

struct Exports::Layers {
  Settings configured;
  Settings from_rules = {};
  // What follows from them.
  Url before_rules = {};
  Url url = {};
  std::optional<PoolPlan> pools = {};      // null only under a user's protocol
  std::shared_ptr<void> access_logs = {};  // keeps them open from the plan until they serve
};

struct Exports::Entry {
  // A protocol may keep its host for longer.
  ~Entry() {
    if (host != nullptr) host->Withdraw();
  }

  // Null under a user's protocol without a ServiceHost, which has no way to be told of a change.
  TableExporter* changeable() const {
    return host != nullptr ? host.get() : dynamic_cast<TableExporter*>(exporter.get());
  }

  // Whether a change of `key` has to wait for a restart.
  bool IsFixed(std::string_view key) const {
    if (changeable() == nullptr) return (UrlKeyOf(key).traits & kOnlyListed) == 0;
    if (host != nullptr && key.starts_with(Cat(code.scheme(), "."))) return true;
    return IsAlwaysFixed(key) || (key == "queues" && servant->inbox_capacity().has_value());
  }

  const google::protobuf::ServiceDescriptor& service;
  const std::string name;
  const Url code;
  const std::shared_ptr<Servant> servant;
  const std::unique_ptr<Exporter> exporter;
  const std::shared_ptr<TableExporter> host;
  const std::shared_ptr<void> metadata_service;  // on its port
  std::shared_ptr<Registrar::Listing> listing;
  const Settings added;  // to its URL while it was exported, such as a random token
  Layers layers;
  Url served;
  Settings refused_rules = {};
  std::optional<Deadline> withdrawn_until = {};       // guarded by mu_
  const int default_io_threads = DefaultIoThreads();  // as it was at the export
};

absl::StatusOr<std::shared_ptr<FilteredService>> Exports::ServiceFor(
    const std::shared_ptr<Servant>& servant, const Url& url) const {
  TANDEM_ASSIGN_OR_RETURN(const Filters filters,
                          ActivateFilters(extensions(), url, Side::kProvider));
  TANDEM_ASSIGN_OR_RETURN(const LogFiles::Lease lease, OpenAccessLogs(url, tools_.access_logs));
  const std::shared_ptr<Logger>& logger = tools_.transporter.log();
  const google::protobuf::ServiceDescriptor& service = servant->descriptor();
  std::vector<CallObserver> observers(service.method_count());
  const bool traced = tools_.tracer != nullptr && WantsSpans(extensions(), url, Side::kProvider);
  for (int i = 0; traced && i < service.method_count(); ++i) {
    observers[i].tracer = tools_.tracer;
    observers[i].traced_method =
        ServiceKey::Of(url, service).TraceOf(*service.method(i), Side::kProvider, url);
  }
  for (int i = 0; filters.access_log && i < service.method_count(); ++i) {
    const std::string_view method = service.method(i)->name();
    observers[i].LogTo(AccessLogOf(url, method, tools_.access_logs, lease, logger),
                       ServiceKey::Of(url, service).ToString(), method);
  }
  TANDEM_ASSIGN_OR_RETURN(const std::shared_ptr<Invoker> invoker, servant->InvokerFor(url));
  return servant->ServiceOf({tools_.transporter, ChainFilters(filters, url, invoker, logger),
                             std::move(observers), servant->traits()});
}

absl::StatusOr<std::pair<uint64_t, Url>> Exports::Add(const std::shared_ptr<Provider>& provider,
                                                      const Url& code, const Config& config) {
  const google::protobuf::ServiceDescriptor& descriptor = Servant::DescriptorOf(*provider);
  // What awaits a restart does so for new exports too, which must agree with their port.
  std::vector<std::string> unused;
  const Settings configured =
      KeepRunning(config.ForExport(code, descriptor),
                  tools_.first_config.ForExport(code, descriptor), code, IsAlwaysFixed, "", unused);
  const auto make = [&]() -> absl::StatusOr<std::shared_ptr<Entry>> {
    const Url given = WithRpcKeys(Overlay(code, configured), descriptor);
    TANDEM_RETURN_IF_ERROR(CheckProtection(given, &descriptor));
    TANDEM_ASSIGN_OR_RETURN(const Url with_token, WithRealToken(given));
    TANDEM_ASSIGN_OR_RETURN(const Url url, WithAddress(with_token, configured));
    TANDEM_ASSIGN_OR_RETURN(const auto protocol, extensions().Adaptive<Protocol>(url));
    TANDEM_ASSIGN_OR_RETURN(const std::optional<int> inbox, InboxCapacity(url, extensions()));
    TANDEM_ASSIGN_OR_RETURN(const std::shared_ptr<Servant> servant,
                            tools_.servants.For(provider, inbox, After(tools_.shutdown_wait)));
    TANDEM_ASSIGN_OR_RETURN(const auto service, ServiceFor(servant, url));
    WarnOfMisspelledKeys(url, descriptor, log());
    for (const std::string& warning : config.WarningsForExport(code, descriptor)) {
      log().Log(LogLevel::kWarning, warning);
    }
    TANDEM_ASSIGN_OR_RETURN(std::unique_ptr<Exporter> exporter,
                            CatchAsStatus([&] { return protocol->Export(url, service); }));

    const Url bound = exporter->url();
    Settings added = SettingsOf(bound.parameters(), "");
    std::erase_if(added,
                  [&](const auto& each) { return given.Get(each.first) == each.second.value; });
    Layers layers{.configured = configured,
                  .before_rules = UrlBeforeRules(code, configured, added, bound),
                  .url = bound};
    if (auto pools = PoolPlan::Of(bound, descriptor, servant->traits(), extensions()); pools.ok()) {
      layers.pools = *std::move(pools);
    }
    std::shared_ptr<void> metadata_service;
    const auto serve_metadata = [&](std::string_view application) {
      metadata_service = tools_.metadata_service.ServeBeside(bound, application);
      return metadata_service != nullptr;
    };
    TANDEM_ASSIGN_OR_RETURN(
        auto listing,
        tools_.registrar.Prepare(layers.before_rules, descriptor, tools_.on_rules, serve_metadata));
    return std::make_shared<Entry>(descriptor, ServiceKey::Of(bound, descriptor).ListedName(), code,
                                   servant, std::move(exporter), service->host(),
                                   std::move(metadata_service), std::move(listing),
                                   std::move(added), std::move(layers), bound);
  };
  absl::StatusOr<std::shared_ptr<Entry>> made = make();
  if (!made.ok() && RemoveWithdrawn(*provider, WithAddress(code, configured).value_or(code).port()))
    made = make();
  TANDEM_RETURN_IF_ERROR(WithOrigin(made.status(), configured));

  const Url bound = (*made)->exporter->url();
  log().Log(LogLevel::kInfo, "serving ", descriptor.full_name(), " at ", bound.ToRedactedString());
  std::unique_lock lock(mu_);
  const uint64_t id = ++made_;
  entries_.emplace(id, *made);
  lock.unlock();
  tools_.registrar.Add(id, (*made)->listing);
  return std::pair(id, bound);
}

std::optional<Deadline> Exports::Withdraw(uint64_t id) {
  const std::optional<Deadline> heard_by = tools_.registrar.Remove(id);
  const auto ports = tools_.transporter.ServerConnections();
  const std::lock_guard lock(mu_);
  const auto found = entries_.find(id);
  if (found == entries_.end()) return std::nullopt;
  Entry& entry = *found->second;
  const bool has_callers = std::ranges::any_of(ports, [&](const auto& port) {
    return port.second > 0 && port.first.ends_with(Cat(":", entry.exporter->url().port()));
  });
  if (heard_by && *heard_by > Clock::now() && has_callers) entry.withdrawn_until = heard_by;
  return entry.withdrawn_until;
}

// Those that may stand in the way of a new export.
bool Exports::RemoveWithdrawn(const Provider& provider, int port) {
  std::unique_lock lock(mu_);
  const auto all = entries_;  // to be destroyed without the lock
  const size_t removed = std::erase_if(entries_, [&](const auto& each) {
    const Entry& entry = *each.second;
    return entry.withdrawn_until &&
           (entry.exporter->url().port() == port || entry.servant->serves(provider));
  });
  lock.unlock();
  return removed > 0;
}

void Exports::Remove(uint64_t id) {
  tools_.registrar.Remove(id);
  std::unique_lock lock(mu_);
  const auto removed = entries_.extract(id);
  lock.unlock();
}

void Exports::Clear() {
  std::unique_lock lock(mu_);
  const auto removed = std::exchange(entries_, {});
  lock.unlock();
}

Exports::Wanted Exports::CurrentLayers() const {
  Wanted all;
  const std::lock_guard lock(mu_);
  for (const auto& [id, entry] : entries_) all.emplace_back(entry, entry->layers);
  return all;
}

absl::Status Exports::Apply(const Config& config, std::vector<std::string>& notes) {
  Wanted wanted = CurrentLayers();
  for (auto& [entry, layers] : wanted) {
    const Settings written = config.ForExport(entry->code, entry->service);
    TANDEM_RETURN_IF_ERROR(CheckNewKeys(written, layers.configured, entry->service));
    layers.configured =
        KeepRunning(written, layers.configured, entry->code,
                    std::bind_front(&Entry::IsFixed, entry.get()), entry->name, notes);
    if (layers.configured != written) {
      TANDEM_RETURN_IF_ERROR(
          WithOrigin(CheckRestart(*entry, Overlay(entry->code, written)), written));
    }
  }
  TANDEM_RETURN_IF_ERROR(Change(std::move(wanted)));
  // A rule may have been at odds with the old configuration.
  for (const auto& [entry, layers] : CurrentLayers()) entry->refused_rules.clear();
  ApplyRules();
  return absl::OkStatus();
}

// Nobody should be told to restart a service that would then not start.
absl::Status Exports::CheckRestart(const Entry& entry, const Url& url) const {
  TANDEM_RETURN_IF_ERROR(CheckProtection(url, &entry.service));
  TANDEM_RETURN_IF_ERROR(InboxCapacity(url, extensions()).status());
  TANDEM_RETURN_IF_ERROR(ActivateFilters(extensions(), url, Side::kProvider).status());
  if (entry.changeable() == nullptr) return absl::OkStatus();
  return ChannelSettings::Read(url, Side::kProvider, extensions()).status();
}

void Exports::ApplyRules() {
  Wanted wanted = CurrentLayers();
  std::vector<std::pair<Entry*, Settings>> tried;
  for (auto& [entry, layers] : wanted) {
    if (entry->listing == nullptr) continue;
    Layers next = layers;
    next.from_rules = SettingsOf(Registrar::ParametersFromRules(*entry->listing), "registry rule");
    const auto is_fixed = std::bind_front(&Entry::IsFixed, entry.get());
    std::erase_if(next.from_rules, [&](const auto& each) { return is_fixed(each.first); });
    if (next.from_rules == layers.from_rules ||
        (!next.from_rules.empty() && next.from_rules == entry->refused_rules)) {
      continue;
    }
    if (const absl::Status usable = Plan(*entry, next); usable.ok()) {
      tried.emplace_back(entry.get(), next.from_rules);
      layers = std::move(next);
    } else {
      entry->refused_rules = std::move(next.from_rules);
      log().Log(LogLevel::kError, entry->name, " stays as it was: ", usable.message());
    }
  }
  const absl::Status changed = tried.empty() ? absl::OkStatus() : Change(std::move(wanted));
  if (changed.ok()) return;
  log().Log(LogLevel::kError, "the exports stay as they were: ", changed.message());
  for (auto& [entry, from_rules] : tried) entry->refused_rules = std::move(from_rules);
}

// Works out what follows from the layers, and finds what it can of their faults. Changes nothing.
absl::Status Exports::Plan(const Entry& entry, Layers& layers) const {
  layers.before_rules =
      UrlBeforeRules(entry.code, layers.configured, entry.added, entry.exporter->url());
  layers.url = WithRpcKeys(Overlay(layers.before_rules, layers.from_rules), entry.service);

  absl::Status usable = ActivateFilters(extensions(), layers.url, Side::kProvider).status();
  usable.Update(ReadCompression(layers.url).status());
  usable.Update(entry.servant->InvokerFor(layers.url).status());
  const absl::StatusOr<std::shared_ptr<void>> access_logs =
      OpenAccessLogs(layers.url, tools_.access_logs);
  usable.Update(access_logs.status());
  layers.access_logs = access_logs.value_or(nullptr);
  for (int i = 0; i < entry.service.method_count(); ++i) {
    usable.Update(Admission::Settings::Read(layers.url, *entry.service.method(i)).status());
  }
  if (layers.pools) {
    absl::StatusOr<PoolPlan> pools =
        PoolPlan::Of(layers.url, entry.service, entry.servant->traits(), extensions());
    usable.Update(pools.status());
    if (pools.ok()) layers.pools = *std::move(pools);
  }
  return WithOrigin(usable, Merge(layers.configured, layers.from_rules));
}

// A user's pool, or a clash with a live change, can still fail after the plan. The change is then
// taken back, and the registry never hears of it.
absl::Status Exports::Change(Wanted wanted) {
  for (auto& [entry, layers] : wanted) TANDEM_RETURN_IF_ERROR(Plan(*entry, layers));
  const Wanted before = CurrentLayers();
  if (absl::Status applied = ApplyLayers(wanted, /*undoing=*/false); !applied.ok()) {
    ApplyLayers(before, /*undoing=*/true).IgnoreError();
    return applied;
  }
  for (const auto& [entry, former] : before) {
    if (entry->listing == nullptr || former.before_rules == entry->layers.before_rules) continue;
    Registrar::Rebase(*entry->listing, former.before_rules, entry->layers.before_rules);
  }
  return absl::OkStatus();
}

absl::Status Exports::ApplyLayers(const Wanted& wanted, bool undoing) {
  absl::Status outcome = RetunePools(wanted);
  for (const auto& [entry, layers] : wanted) {
    if (outcome.ok() || undoing) {
      outcome.Update(
          WithOrigin(Serve(*entry, layers.url), Merge(layers.configured, layers.from_rules)));
    }
    const std::lock_guard lock(mu_);
    entry->layers = layers;
  }
  return outcome;
}

absl::Status Exports::Serve(Entry& entry, const Url& url) const {
  TableExporter* const exporter = entry.changeable();
  if (exporter == nullptr || url == entry.served) return absl::OkStatus();
  TANDEM_ASSIGN_OR_RETURN(std::shared_ptr<Service> service, ServiceFor(entry.servant, url));
  TANDEM_RETURN_IF_ERROR(exporter->Serve(url, std::move(service)));
  entry.served = url;
  log().Log(LogLevel::kInfo, "now serving ", entry.name, " at ", url.ToRedactedString());
  return absl::OkStatus();
}

// A pool that all its users would leave changes in place instead, so that it keeps its name and the
// calls that wait in it get the new threads. If they part, it goes with the largest, as the calls
// of all of them are still in it.
absl::Status Exports::RetunePools(const Wanted& wanted) const {
  ExecutorRepository& pools = tools_.transporter.executors();
  std::set<const Executor*> still_wanted;
  std::vector<std::pair<const PoolSpec*, const PoolSpec*>> moves;
  const auto compare = [&](const PoolSpec& from, const PoolSpec& to) {
    if (from.key != to.key) return;
    if (from.settings.Fingerprint() == to.settings.Fingerprint()) {
      still_wanted.insert(pools.Find(from).get());
    } else {
      moves.emplace_back(&from, &to);
    }
  };
  for (const auto& [entry, layers] : wanted) {
    if (!layers.pools) continue;
    const PoolPlan& from = *entry->layers.pools;
    compare(from.service, layers.pools->service);
    for (size_t i = 0; i < from.methods.size(); ++i) {
      if (from.methods[i] && layers.pools->methods[i]) {
        compare(*from.methods[i], *layers.pools->methods[i]);
      }
    }
  }
  std::ranges::sort(moves, std::greater(),
                    [](const auto& move) { return move.second->settings.threads; });
  for (const auto& [from, to] : moves) {
    if (still_wanted.insert(pools.Find(*from).get()).second) {
      TANDEM_RETURN_IF_ERROR(pools.Retune(*from, *to));
    }
  }
  return absl::OkStatus();
}

std::vector<Report::Export> Exports::Describe(Report::Listing listing) const {
  std::vector<Report::Export> all;
  const std::lock_guard lock(mu_);
  for (const auto& [id, entry] : entries_) {
    const Layers& layers = entry->layers;
    Url::Parameters defaults = {{"dispatcher", extensions().DefaultName<Dispatcher>()}};
    if (layers.url.has_port()) defaults["iothreads"] = Cat(entry->default_io_threads);
    Settings settings = SettingsOf(defaults, "default");
    Settings live;
    if (const auto pool =
            layers.pools ? tools_.transporter.executors().Find(layers.pools->service) : nullptr) {
      const PoolFigures figures = pool->Figures();
      settings = Merge(std::move(settings), SettingsOf(figures.settings, "default"));
      live = SettingsOf(figures.live, "live change");
    }
    for (const Settings& layer : {SettingsOf(entry->code.parameters(), "code"), layers.configured,
                                  layers.from_rules, live}) {
      settings = Merge(std::move(settings), layer);
    }
    all.push_back({.service = entry->name,
                   .address = Cat(layers.url.scheme(), "://", layers.url.Address()),
                   .listing = entry->listing != nullptr && !entry->withdrawn_until
                                  ? listing
                                  : Report::Listing::kNotListed,
                   .settings = Masked(std::move(settings))});
  }
  return all;
}

}  // namespace tandem
