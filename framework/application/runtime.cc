#include "framework/application/runtime.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <ranges>

#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "framework/cluster/builtins.h"
#include "framework/discovery/session.h"
#include "framework/registry/dns/dns_store.h"
#include "framework/registry/nacos/nacos_store.h"
#include "framework/registry/zookeeper/zookeeper_store.h"
#include "protocol/call/filter_chain.h"
#include "protocol/call/token.h"
#include "protocol/dubbo/dubbo_protocol.h"
#include "protocol/inproc/inproc_protocol.h"
#include "protocol/serialization/builtin_serializations.h"
#include "protocol/triple/triple_protocol.h"
#include "remoting/dispatch/builtin_dispatchers.h"
#include "spi/base/status_macros.h"
#include "spi/log/protobuf_log.h"
#include "spi/timer/process_wide.h"

namespace tandem {
namespace {

// What idle threads get to exit in, when the stop has used up its time.
constexpr absl::Duration kJoinGrace = absl::Milliseconds(500);

// A consumer that has only just learnt of this provider has no connection yet.
constexpr absl::Duration kConnectGrace = absl::Milliseconds(500);
constexpr absl::Duration kConsumerPollPeriod = absl::Milliseconds(10);

constexpr absl::Duration kAdminRetry = absl::Milliseconds(500);
constexpr absl::Duration kConfirmRetry = absl::Seconds(1);

constexpr absl::Duration kThreadRetry = absl::Milliseconds(50);
constexpr int kTriesForStopper = 10;
constexpr absl::Duration kBetweenShortageWarnings = absl::Seconds(10);

}  // namespace

Runtime::Runtime(Setup setup)
    : setup_(std::move(setup)),
      start_time_(absl::Now()),
      log_(std::make_shared<Logger>(options_.name, options_.log_level, options_.log_sink)),
      pools_(std::make_shared<BuiltinPools>(threads_, log_)),
      transporter_(extensions_, threads_, pools_, options_.channel_handler, log_),
      ports_(transporter_, options_.shutdown_wait),
      servants_(pools_->spare(), log_),
      scheduler_(std::make_shared<Scheduler>(threads_, pools_->spare())),
      access_logs_(std::make_shared<LogFiles>(log_)),
      monitor_(std::make_shared<Monitor>(
          transporter_.meters(), [this] { return ReadGauges(); }, threads_, log_)),
      ejections_(std::make_shared<Ejections>(monitor_->Waker())),
      local_metadata_(std::make_shared<discovery::LocalMetadata>()),
      stores_(MakeStoreRegistry({extensions_, log_, std::bind_front(&Runtime::ReferForStore, this),
                                 local_metadata_, monitor_->Waker()})),
      sessions_(extensions_, stores_, pools_->spare()),
      registrar_(sessions_, log_),
      metadata_service_(transporter_, pools_->NewSerialExecutor(), local_metadata_),
      exports_({transporter_, servants_, registrar_, metadata_service_, *access_logs_, tracer_,
                setup_.config, options_.shutdown_wait, [this] { BeginApplyingRules(); }}),
      references_({extensions_, scheduler_, pools_->spare(), log_, ejections_}, sessions_,
                  transporter_.meters(), tracer_, setup_.config),
      config_(setup_.config),
      notes_(config_.warnings()) {
  transporter_.meters().OnActivity(monitor_->Waker());
}

std::shared_ptr<Runtime> Runtime::Create(ApplicationOptions options) {
  std::shared_ptr<Runtime> runtime(new Runtime(Setup::Read(std::move(options))));
  ProtobufLogScope::Subscribe(runtime->log_);
  runtime->started_ = runtime->stopper_.Start([runtime] { runtime->StandBy(); });
  runtime->has_standby_ = runtime->started_.ok();
  runtime->started_.Update(runtime->RegisterExtensions());
  runtime->started_.Update(runtime->setup_.status);
  if (runtime->started_.ok()) runtime->started_ = runtime->ReadConfigCenter();
  if (runtime->started_.ok()) runtime->started_ = runtime->StartTracing();
  for (const std::string& note : runtime->notes_) runtime->log_->Log(LogLevel::kWarning, note);
  if (runtime->started_.ok()) runtime->monitor_->Waker()();  // so that no call starts its thread
  // Once the port is open, other threads read `started_`.
  if (runtime->started_.ok()) {
    if (absl::Status admin = runtime->StartAdminPort(); !admin.ok()) runtime->started_ = admin;
  }
  if (runtime->started_.ok()) {
    runtime->config_center_.Follow([self = runtime.get()] { self->BeginRefresh(); });
  }
  return runtime;
}

// As in Dubbo, a port that is taken does not keep the service from running. In a restart, the
// predecessor may still have it.
absl::Status Runtime::StartAdminPort() {
  if (options_.admin_address.empty()) return absl::OkStatus();
  absl::Status opened = OpenAdminPort();
  if (!absl::IsAlreadyExists(opened) && !absl::IsUnavailable(opened)) return opened;
  log_->Log(LogLevel::kError, "there is no admin port: ", opened.message(),
            absl::IsAlreadyExists(opened) ? "; it will be opened once it is free" : "");
  if (absl::IsAlreadyExists(opened)) RetryAdminPort();
  return absl::OkStatus();
}

// The center may name the registries, and anything else but the application.
absl::Status Runtime::ReadConfigCenter() {
  sessions_.SetOwn(setup_.registries());
  TANDEM_RETURN_IF_ERROR(config_center_.Start(sessions_, *log_));
  const std::vector<Config::Document> documents = config_center_.documents();
  if (documents.empty()) return absl::OkStatus();
  setup_.Load(documents);
  ports_.set_drain_time(options_.shutdown_wait);
  config_ = setup_.config;
  notes_ = config_.warnings();
  sessions_.SetOwn(setup_.registries());
  return setup_.status;
}

absl::Status Runtime::StartTracing() {
  TANDEM_ASSIGN_OR_RETURN(
      const TraceSettings settings,
      ReadTraceSettings(secure_getenv, config_.ForTracing(), options_.name, notes_));
  if (settings.otlp) {
    TANDEM_ASSIGN_OR_RETURN(
        span_exporter_,
        OtlpExporter::Start(*settings.otlp, std::bind_front(&Runtime::ReferForStore, this), log_));
  }
  if (span_exporter_ == nullptr && !options_.span_sink) return absl::OkStatus();
  tracer_ = std::make_shared<Tracer>(settings.policy, options_.span_sink, span_exporter_);
  return RegisterSpanNames(extensions_);
}

absl::Status Runtime::OpenAdminPort() {
  const std::lock_guard lock(admin_mu_);
  TANDEM_RETURN_IF_ERROR(CheckUsable(Phase::kRunning));
  TANDEM_ASSIGN_OR_RETURN(admin_,
                          Admin::Start(options_.admin_address, options_.admin_token, *this, log_));
  admin_address_ = admin_->address();
  return absl::OkStatus();
}

void Runtime::RetryAdminPort() {
  scheduler_->RunAfter(kAdminRetry, [weak = weak_from_this()] {
    const std::shared_ptr<Runtime> self = weak.lock();
    if (self == nullptr || self->phase_ != Phase::kRunning) return;
    if (!self->OpenAdminPort().ok()) return self->RetryAdminPort();
    self->log_->Log(LogLevel::kInfo, "the admin port is open at ", self->admin_address());
  });
}

void Runtime::CloseAdminPort() {
  std::unique_lock lock(admin_mu_);
  const std::unique_ptr<Admin> admin = std::move(admin_);
  lock.unlock();
}

std::string Runtime::admin_address() {
  const std::lock_guard lock(admin_mu_);
  return admin_address_;
}

absl::StatusOr<internal::Stub> Runtime::ReferForStore(
    const google::protobuf::ServiceDescriptor& service, std::string_view url) {
  TANDEM_ASSIGN_OR_RETURN(auto reference, references_.Add(service, url, /*config=*/nullptr));
  return internal::Stub(std::move(reference));
}

absl::Status Runtime::RegisterExtensions() {
  TANDEM_RETURN_IF_ERROR(pools_->RegisterIn(extensions_));
  TANDEM_RETURN_IF_ERROR(RegisterBuiltinDispatchers(extensions_));
  TANDEM_RETURN_IF_ERROR(RegisterTokenFilters(extensions_));
  TANDEM_RETURN_IF_ERROR(RegisterAccessLogName(extensions_));
  TANDEM_RETURN_IF_ERROR(
      extensions_.Register<Serialization>("hessian2", MakeHessian2Serialization()));
  TANDEM_RETURN_IF_ERROR(
      extensions_.Register<Serialization>("protobuf", MakeProtobufSerialization()));
  TANDEM_RETURN_IF_ERROR(
      extensions_.Register<Serialization>("fastjson2", MakeFastjson2Serialization()));
  TANDEM_RETURN_IF_ERROR(extensions_.SetDefault<Serialization>("hessian2"));
  TANDEM_RETURN_IF_ERROR(extensions_.Register<Protocol>(
      "dubbo", MakeDubboProtocol(transporter_, ports_, options_.name)));
  TANDEM_RETURN_IF_ERROR(
      extensions_.Register<Protocol>("inproc", MakeInprocProtocol(transporter_, options_.name)));

#if TANDEM_HAS_TRIPLE
  const std::shared_ptr<Protocol> triple = MakeTripleProtocol(transporter_, ports_, options_.name);
  TANDEM_RETURN_IF_ERROR(extensions_.Register<Protocol>("tri", triple));
  TANDEM_RETURN_IF_ERROR(extensions_.Register<Protocol>("grpc", triple));
  TANDEM_RETURN_IF_ERROR(extensions_.Register<StoreFactory>("nacos", MakeNacosStoreFactory()));
#endif

  TANDEM_RETURN_IF_ERROR(RegisterBuiltinClusters(extensions_));
  TANDEM_RETURN_IF_ERROR(RegisterBuiltinBalancers(extensions_));
  TANDEM_RETURN_IF_ERROR(extensions_.Register<StoreFactory>("dns", MakeDnsStores()));
#if TANDEM_HAS_ZOOKEEPER
  TANDEM_RETURN_IF_ERROR(extensions_.Register<StoreFactory>("zookeeper", MakeZooKeeperStores()));
  TANDEM_RETURN_IF_ERROR(extensions_.Register<Registry>("zookeeper", stores_));
#endif

  const char* libraries = secure_getenv("TANDEM_EXTENSIONS");
  for (const absl::string_view path :
       absl::StrSplit(libraries != nullptr ? libraries : "", ':', absl::SkipWhitespace())) {
    if (const absl::Status loaded = extensions_.Load(std::string(path)); !loaded.ok()) {
      return {loaded.code(), Cat("TANDEM_EXTENSIONS: ", loaded.message())};
    }
  }
  return absl::OkStatus();
}

absl::Status Runtime::CheckUsable(Phase latest) const {
  if (inherited()) return InheritedAcrossFork();
  if (phase_ > latest) return absl::FailedPreconditionError("the application has shut down");
  return started_;
}

absl::StatusOr<std::pair<uint64_t, Url>> Runtime::Export(const std::shared_ptr<Provider>& provider,
                                                         std::string_view url) {
  TANDEM_RETURN_IF_ERROR(CheckUsable(Phase::kRunning));
  if (provider == nullptr) return absl::InvalidArgumentError("the provider is null");
  TANDEM_ASSIGN_OR_RETURN(const Url code, Url::Parse(url));
  const SettingsLock::Shared shared(settings_lock_);
  auto made = exports_.Add(provider, code, config_);
  if (absl::Status usable = CheckUsable(Phase::kRunning); !usable.ok()) {
    if (made.ok()) exports_.Remove(made->first);
    return usable;
  }
  return made;
}

void Runtime::Unexport(uint64_t id) {
  if (inherited()) return;
  const SettingsLock::Shared shared(settings_lock_);
  const std::optional<Deadline> propagated_by = exports_.Withdraw(id);
  if (!propagated_by) return exports_.Remove(id);
  scheduler_->RunAfter(absl::FromChrono(*propagated_by - Clock::now()),
                       [weak = weak_from_this(), id] {
                         const auto self = weak.lock();
                         if (self == nullptr) return;
                         const SettingsLock::Shared shared(self->settings_lock_);
                         self->exports_.Remove(id);
                       });
}

absl::StatusOr<std::shared_ptr<Reference>> Runtime::Refer(
    const google::protobuf::ServiceDescriptor& service, std::string_view url) {
  TANDEM_RETURN_IF_ERROR(CheckUsable(Phase::kStopping));
  const SettingsLock::Shared shared(settings_lock_);
  return references_.Add(service, url, &config_);
}

absl::Status Runtime::Online() {
  TANDEM_RETURN_IF_ERROR(CheckUsable(Phase::kRunning));
  return Confirmed(registrar_.Online());
}

absl::Status Runtime::Offline() {
  return inherited() ? InheritedAcrossFork() : Confirmed(registrar_.Offline());
}

absl::Status Runtime::Confirmed(absl::Status outcome) {
  if (!registrar_.unconfirmed() || confirming_.exchange(true)) return outcome;
  scheduler_->RunAfter(kConfirmRetry, [weak = weak_from_this()] {
    const std::shared_ptr<Runtime> self = weak.lock();
    if (self == nullptr || self->phase_ != Phase::kRunning) return;
    self->registrar_.Confirm();
    self->confirming_ = false;
    self->Confirmed(absl::OkStatus()).IgnoreError();
  });
  return outcome;
}

void Runtime::BeginStop() {
  if (Phase running = Phase::kRunning; !phase_.compare_exchange_strong(running, Phase::kStopping)) {
    return;
  }
  if (StartStopper()) return;
  if (!has_standby_) return Stop();  // It never ran, so there is no handler to wait for.
  stop_lacks_thread_ = true;
  ThreadShortageWatch::Report();
}

bool Runtime::StartStopper() {
  const absl::Status started = stopper_.Start([self = shared_from_this()] {
    NameThisThread("shutdown", 1);
    self->Stop();
  });
  return started.ok();
}

// One thread is kept from the start, for what must be done when no other can be had.
void Runtime::StandBy() {
  NameThisThread("standby", 1);
  Deadline next_warning;
  int tries_for_stop = kTriesForStopper;
  while (shortage_.Await()) {
    if (Clock::now() >= next_warning) {
      next_warning = After(kBetweenShortageWarnings);
      log_->Log(LogLevel::kWarning,
                "the process is out of threads; lower threads=, or raise `ulimit -u` or the "
                "container's limit on tasks");
    }
    // A stop needs threads too, for OnStop() and the last callbacks, so at last all idle ones go.
    const bool stop = stop_lacks_thread_;
    const bool last_try = stop && --tries_for_stop == 0;
    last_try ? pools_->Close() : pools_->RetireIdleThreads();
    absl::SleepFor(kThreadRetry);
    if (stop && StartStopper()) stop_lacks_thread_ = false;
    pools_->RetryThreads();
    scheduler_->RetryThread();
    monitor_->RetryThread();
    ProcessScheduler().RetryThread();
    if (last_try && stop_lacks_thread_) return Stop();
  }
}

absl::Status Runtime::AwaitStop() {
  std::unique_lock lock(mu_);
  stopped_.wait(lock, [&] { return stop_outcome_.has_value(); });
  absl::Status outcome = *stop_outcome_;
  lock.unlock();
  stopper_.Join(kNever);
  return outcome;
}

void Runtime::Stop() {
  WarnOfLiveChanges("which ends with this stop");
  ServeUntilConsumersLeave();
  Deadline deadline = After(options_.shutdown_wait);
  absl::Status outcome = Drain(deadline);
  CloseAdminPort();
  access_logs_->Close();
  transporter_.StopLoops();
  pools_->Close();
  if (const size_t stuck = threads_.Join(std::max(deadline, After(kJoinGrace))); stuck > 0) {
    outcome.Update(
        absl::DeadlineExceededError(Cat(stuck, " threads were still in a handler or a callback")));
  }
  if (!outcome.ok()) {
    outcome = {outcome.code(),
               Cat("the stop outlasted shutdown_wait=",
                   absl::FormatDuration(options_.shutdown_wait), ": ", outcome.message())};
    log_->Log(LogLevel::kWarning, outcome.message());
  }
  shortage_.Cancel();
  access_logs_->AwaitClosed();
  log_->Close();
  const std::lock_guard lock(mu_);
  stop_outcome_ = std::move(outcome);
  stopped_.notify_all();
}

// Consumers hear late of a provider's leaving. They close their connections once they have.
void Runtime::ServeUntilConsumersLeave() {
  const std::optional<Deadline> propagated_by = registrar_.Retire();
  if (!propagated_by) return;
  const Deadline connected_by = After(kConnectGrace);
  while (Clock::now() < *propagated_by &&
         (Clock::now() < connected_by ||
          std::ranges::any_of(transporter_.ServerConnections(),
                              [](const auto& port) { return port.second > 0; }))) {
    absl::SleepFor(kConsumerPollPeriod);
  }
}

// Providers go first, because their handlers and OnStop() may still need the consumers. OnStop()
// has its own time, and may move `deadline` for the steps that follow.
absl::Status Runtime::Drain(Deadline& deadline) {
  absl::Status outcome;
  const auto note = [&](size_t left, std::string_view what) {
    if (left > 0) outcome.Update(absl::DeadlineExceededError(Cat(left, " ", what)));
  };
  note(transporter_.DrainServers(deadline), "ports still had calls or traffic");

  {
    const SettingsLock::Shared shared(settings_lock_);  // waits for a refresh
    exports_.Clear();
  }
  // Handlers that were cut off just now need a moment to return.
  const Deadline began = Clock::now();
  deadline = std::max(deadline, After(std::min(kJoinGrace, options_.shutdown_wait), began));
  servants_.AwaitStopped(deadline);
  const bool in_on_stop = servants_.AwaitOnStop(began) > 0;
  note(servants_.AwaitOnStop(After(options_.shutdown_wait, began)),
       "providers were still in OnStop()");
  note(servants_.AwaitStopped(began), "providers still had calls");
  if (in_on_stop) deadline = std::max(deadline, After(kJoinGrace));

  phase_ = Phase::kDrained;
  const std::vector<std::shared_ptr<Reference>> references = references_.Close();
  const auto close = [&](bool of_stores) {
    auto chosen = references | std::views::filter([&](const auto& reference) {
                    return (reference->spec() == nullptr) == of_stores;
                  });
    for (const auto& reference : chosen) reference->Close();
    for (const auto& reference : chosen) {
      note(reference->AwaitFinished(deadline), "calls of a consumer had not finished");
    }
  };
  close(/*of_stores=*/false);
  monitor_->Close();
  sessions_.Close();
  if (span_exporter_ != nullptr) span_exporter_->Close();
  close(/*of_stores=*/true);
  scheduler_->Close();
  note(transporter_.CloseClients(deadline), "connections had not closed");
  return outcome;
}

void Runtime::JoinLateThreads() const { threads_.Join(After(kJoinGrace)); }

}  // namespace tandem
