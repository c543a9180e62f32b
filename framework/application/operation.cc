// The part of Runtime that an operator uses: refreshing, live pools and the report.

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "framework/application/runtime.h"
#include "framework/config/layers.h"
#include "protocol/call/consumer_rules.h"
#include "spi/base/status_macros.h"
#include "spi/pool/task.h"
#include "spi/url/address_list.h"
#include "spi/url/keys.h"

namespace tandem {
namespace {

// One call may fan out into many steps, and is under way already, so they wait rather than fail.
constexpr int kStepQueue = 10'000;

// Nobody should be told to restart an application that would then not start.
absl::Status CheckRestart(Settings wanted, Settings running, const Sessions& sessions) {
  TANDEM_RETURN_IF_ERROR(CheckProtection(wanted));
  const auto changed = [&](const char* key) { return wanted[key].value != running[key].value; };
  const auto fault = [&](const char* key, std::string_view problem) {
    return absl::InvalidArgumentError(Cat(wanted[key].origin, ": ", problem));
  };
  for (const char* key : {"registry", "config-center", "metadata-report"}) {
    if (!changed(key)) continue;
    for (const Url& url : ParseRegistries(wanted[key].value).value_or(std::vector<Url>())) {
      const absl::Status known = sessions.Find(url.scheme()).status();
      if (!known.ok()) return fault(key, StdView(known.message()));
    }
  }
  const absl::StatusOr<Url> admin = Url::Parse(Cat("http://", wanted["admin"].value));
  if ((changed("admin") || changed("admin.token")) && admin.ok() && !admin->host().empty() &&
      !IsLoopback(admin->host()) && wanted["admin.token"].value.empty()) {
    return fault("admin", "an admin port that is not on loopback needs qos-token");
  }
  return absl::OkStatus();
}

absl::StatusOr<Url> ParsePoolSettings(std::string_view settings) {
  return Url::Parse(Cat("pool://?", absl::StrReplaceAll(AbslView(settings), {{" ", "&"}})));
}

std::vector<PoolFigures> MaskedPools(const ExecutorRepository& executors) {
  std::vector<PoolFigures> pools = executors.Figures();
  for (PoolFigures& pool : pools) {
    for (Url::Parameters* parameters : {&pool.settings, &pool.live, &pool.configured}) {
      for (auto& [key, value] : *parameters) {
        // What an operator has set on a pool of the user's own is one of its knobs.
        if (pool.live.contains(key) ? IsSecret(key, value) : !MayShow(key, value)) value = "***";
      }
    }
  }
  return pools;
}

Report::Listing ListingOf(bool online, bool unconfirmed) {
  if (online) return unconfirmed ? Report::Listing::kNotYetListed : Report::Listing::kListed;
  return unconfirmed ? Report::Listing::kNotYetWithdrawn : Report::Listing::kNotListed;
}

}  // namespace

absl::Status Runtime::Refresh() {
  TANDEM_RETURN_IF_ERROR(CheckUsable(Phase::kRunning));
  TANDEM_RETURN_IF_ERROR(CheckMayBlock("Refresh", "use another thread"));
  if (SettingsLock::HeldByThisThread()) {
    return absl::FailedPreconditionError(
        "Refresh() inside Export() or Refer() would wait for itself");
  }
  const SettingsLock::Exclusive exclusive(settings_lock_,
                                          [&] { return phase_ == Phase::kRunning; });
  if (!exclusive) return CheckUsable(Phase::kRunning);
  std::vector<std::string> notes;
  absl::Status applied = ApplyConfig(notes);
  if (applied.ok()) WarnOfLiveChanges("which outranks the configuration");

  const std::lock_guard lock(mu_);
  refresh_failure_ = applied.ok() ? "" : Cat("the refresh changed nothing: ", applied.message());
  if (!applied.ok()) {
    log_->Log(LogLevel::kError, refresh_failure_);
    return applied;
  }
  const std::vector<std::string> before = std::exchange(notes_, {});
  for (const std::string& note : notes) {
    if (std::ranges::count(notes_, note) > 0) continue;  // Each export of a service may say it.
    if (std::ranges::count(before, note) == 0) log_->Log(LogLevel::kWarning, note);
    notes_.push_back(note);
  }
  log_->Log(LogLevel::kInfo, "the configuration is refreshed");
  return applied;
}

// Whatever may fail for a consumer comes before anything changes for a provider.
absl::Status Runtime::ApplyConfig(std::vector<std::string>& notes) {
  TANDEM_ASSIGN_OR_RETURN(Config config,
                          Config::Load(options_.config_file, config_center_.documents()));
  notes = config.warnings();
  const Settings wanted = config.ForApplication(setup_.own);
  TANDEM_RETURN_IF_ERROR(CheckRestart(wanted, setup_.settings, sessions_));
  const auto always = [](std::string_view /*key*/) { return true; };
  KeepFixed(wanted, setup_.settings, {}, always, "the application", notes);
  KeepFixed(config.ForTracing(), setup_.config.ForTracing(), {}, always, "tracing", notes);
  TANDEM_ASSIGN_OR_RETURN(auto rewire, references_.Prepare(config, notes));
  TANDEM_RETURN_IF_ERROR(exports_.Apply(config, notes));
  rewire();
  config_ = std::move(config);
  return absl::OkStatus();
}

void Runtime::BeginRefresh() {
  SubmitOne(*pools_->spare(), MakeTask([weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->Refresh().IgnoreError();
  }));
}

void Runtime::BeginApplyingRules() {
  scheduler_->RunAfter(kRuleSettling, [weak = weak_from_this()] {
    const auto self = weak.lock();
    if (self == nullptr) return;
    const SettingsLock::Exclusive exclusive(self->settings_lock_,
                                            [&] { return self->phase_ == Phase::kRunning; });
    if (exclusive) self->exports_.ApplyRules();
  });
}

absl::StatusOr<std::shared_ptr<ManagedExecutor>> Runtime::MakePool(std::string_view name,
                                                                   std::string_view settings) {
  TANDEM_RETURN_IF_ERROR(CheckUsable(Phase::kStopping));
  const auto in_name = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  if (name.empty() || !std::ranges::all_of(name, in_name)) {
    return absl::InvalidArgumentError(
        Cat("the name of a pool has only letters, digits and -_. but this is ", Quote(name)));
  }
  PoolSpec spec{.key = {.scope = Cat("named ", name)},
                .settings = {},
                .url = {},
                .names = {{std::string(name), std::string(name)}}};
  TANDEM_ASSIGN_OR_RETURN(spec.url, ParsePoolSettings(settings));
  TANDEM_ASSIGN_OR_RETURN(
      spec.settings, PoolSettings::Read(spec.url, {.type = extensions_.DefaultName<ThreadPool>(),
                                                   .queues = kStepQueue}));
  for (const auto& [key, value] : spec.url.parameters()) {
    if (!spec.settings.own.contains(key)) TANDEM_RETURN_IF_ERROR(PoolSettings::CheckKey(key));
  }
  TANDEM_ASSIGN_OR_RETURN(auto pool, transporter_.executors().Acquire(spec));
  if (pool->name() == name) return pool;
  return absl::AlreadyExistsError(Cat("there is a pool ", Quote(name), " with other settings"));
}

absl::Status Runtime::SetPool(std::string_view name, std::string_view settings) {
  TANDEM_RETURN_IF_ERROR(CheckUsable(Phase::kStopping));
  TANDEM_ASSIGN_OR_RETURN(const Url changes, ParsePoolSettings(settings));
  if (changes.parameters().empty() || settings.find('=') == std::string_view::npos) {
    return absl::InvalidArgumentError("give the pool's new settings, as in threads=400&queues=50");
  }
  TANDEM_RETURN_IF_ERROR(transporter_.executors().Override(name, changes.parameters()));
  const bool undoes = std::ranges::any_of(changes.parameters(),
                                          [](const auto& entry) { return entry.second.empty(); });
  log_->Log(LogLevel::kInfo, "the pool ", name, " now has ",
            changes.ToRedactedString().substr(sizeof("pool://")),
            undoes ? " (an empty value is the configured one again)" : "");
  return absl::OkStatus();
}

void Runtime::WarnOfLiveChanges(std::string_view consequence) {
  for (PoolFigures& pool : MaskedPools(transporter_.executors())) {
    std::erase_if(pool.live,
                  [&](const auto& entry) { return entry.second == pool.configured[entry.first]; });
    if (pool.live.empty()) continue;
    log_->Log(LogLevel::kWarning, "the pool ", pool.name, " has the live change ",
              absl::StrJoin(pool.live, "&", absl::PairFormatter("=")), ", ", consequence);
  }
}

Gauges Runtime::ReadGauges() {
  return {.pools = transporter_.executors().Loads(),
          .ports = transporter_.ServerMemory(),
          .registries = sessions_.States(),
          .ejections = ejections_->List()};
}

Report Runtime::Describe() {
  Report report;
  report.application = options_.name;
  report.started = start_time_;
  report.online = ready();
  report.stopping = phase_ != Phase::kRunning;
  report.settings = Masked(setup_.settings);
  {
    const std::lock_guard lock(mu_);
    report.notes = notes_;
    if (!refresh_failure_.empty()) report.notes.insert(report.notes.begin(), refresh_failure_);
  }
  report.monitored = monitor_->Report();
  report.pools = MaskedPools(transporter_.executors());
  report.methods = transporter_.meters().Methods();
  report.running = transporter_.meters().Running();
  report.holders = transporter_.meters().Holders();
  for (const auto& [address, connections] : transporter_.ServerConnections()) {
    report.ports.push_back({address, static_cast<int>(connections)});
  }
  report.consumer_connections = static_cast<int>(transporter_.ClientConnections());
  for (const auto& [address, connected] : sessions_.States()) {
    report.registries.push_back({address, connected});
  }
  if (span_exporter_ != nullptr) {
    const OtlpExporter::Counts spans = span_exporter_->counts();
    report.spans_exported = spans.exported;
    report.spans_dropped = spans.dropped;
  }
  report.exports = exports_.Describe(ListingOf(registrar_.online(), registrar_.unconfirmed()));
  report.consumers = references_.Describe();
  report.metrics = metrics_.get();
  return report;
}

}  // namespace tandem
