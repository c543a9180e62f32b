#include "framework/application/runtime.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "framework/application/url_keys.h"
#include "framework/cluster/address_list.h"
#include "framework/cluster/builtins.h"
#include "framework/cluster/directory.h"
#include "framework/registry/public_url.h"
#include "framework/registry/zookeeper/zookeeper_registry.h"
#include "protocol/call/consumer_rules.h"
#include "protocol/call/filter_chain.h"
#include "protocol/call/token.h"
#include "protocol/dubbo/dubbo_protocol.h"
#include "protocol/inproc/inproc_protocol.h"
#include "protocol/serialization/builtin_serializations.h"
#include "protocol/triple/triple_protocol.h"
#include "remoting/dispatch/builtin_dispatchers.h"
#include "spi/base/status_macros.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

// What idle threads get to exit in, when the stop has used up its time.
constexpr absl::Duration kJoinGrace = absl::Milliseconds(500);

// A consumer that has only just learnt of this provider has no connection yet.
constexpr absl::Duration kConnectGrace = absl::Milliseconds(500);
constexpr absl::Duration kStragglerCheck = absl::Milliseconds(10);

absl::Status ShutDown() { return absl::FailedPreconditionError("the application has shut down"); }

}  // namespace

Runtime::Runtime(ApplicationOptions options)
    : options_(std::move(options)),
      log_(std::make_shared<Logger>(options_.name, options_.log_level, options_.log_sink)),
      pools_(std::make_shared<BuiltinPools>(threads_, log_)),
      transporter_(extensions_, threads_, pools_, options_.channel_handler, log_),
      ports_(transporter_, options_.shutdown_wait),
      servants_(pools_->spare(), log_),
      scheduler_(std::make_shared<Scheduler>(threads_, pools_->spare())),
      sessions_(extensions_, options_.name, options_.registry),
      registrar_(sessions_, log_),
      extensions_loaded_(RegisterExtensions()) {}

absl::Status Runtime::RegisterExtensions() {
  TANDEM_RETURN_IF_ERROR(pools_->RegisterIn(extensions_));
  TANDEM_RETURN_IF_ERROR(RegisterBuiltinDispatchers(extensions_));
  TANDEM_RETURN_IF_ERROR(RegisterTokenFilters(extensions_));
  TANDEM_RETURN_IF_ERROR(
      extensions_.Register<Serialization>("hessian2", MakeHessian2Serialization()));
  TANDEM_RETURN_IF_ERROR(
      extensions_.Register<Serialization>("protobuf", MakeProtobufSerialization()));
  TANDEM_RETURN_IF_ERROR(extensions_.SetDefault<Serialization>("hessian2"));
  TANDEM_RETURN_IF_ERROR(extensions_.Register<Protocol>(
      "dubbo", MakeDubboProtocol(transporter_, ports_, options_.name)));
  TANDEM_RETURN_IF_ERROR(
      extensions_.Register<Protocol>("inproc", MakeInprocProtocol(transporter_, options_.name)));

#if TANDEM_HAS_TRIPLE
  const std::shared_ptr<Protocol> triple = MakeTripleProtocol(transporter_, ports_, options_.name);
  TANDEM_RETURN_IF_ERROR(extensions_.Register<Protocol>("tri", triple));
  TANDEM_RETURN_IF_ERROR(extensions_.Register<Protocol>("grpc", triple));
#endif

  TANDEM_RETURN_IF_ERROR(RegisterBuiltinClusters(extensions_));
  TANDEM_RETURN_IF_ERROR(RegisterBuiltinBalancers(extensions_));
#if TANDEM_HAS_ZOOKEEPER
  const auto make_stub = [this](const auto& service, std::string_view url) -> absl::StatusOr<Stub> {
    TANDEM_ASSIGN_OR_RETURN(std::shared_ptr<Reference> reference, Refer(service, url));
    return Stub(std::move(reference));
  };
  TANDEM_RETURN_IF_ERROR(
      extensions_.Register<Registry>("zookeeper", MakeZooKeeperRegistry(make_stub, log_)));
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

absl::Status Runtime::CheckUsable() {
  if (inherited()) return InheritedAcrossFork();
  const std::lock_guard lock(mu_);
  return stopping_ ? ShutDown() : extensions_loaded_;
}

absl::StatusOr<std::optional<int>> Runtime::InboxCapacity(const Url& url) const {
  TANDEM_ASSIGN_OR_RETURN(const auto dispatcher, extensions_.Adaptive<Dispatcher>(url));
  if (!dispatcher->Plan(url).mailbox) return std::nullopt;
  TANDEM_ASSIGN_OR_RETURN(const PoolSettings settings,
                          PoolSettings::Read(url, {.type = {}, .queues = Inbox::kDefaultCapacity}));
  return settings.queues;
}

absl::StatusOr<std::pair<uint64_t, Url>> Runtime::Export(const std::shared_ptr<Provider>& provider,
                                                         std::string_view url_text) {
  TANDEM_RETURN_IF_ERROR(CheckUsable());
  if (provider == nullptr) return absl::InvalidArgumentError("the provider is null");
  TANDEM_ASSIGN_OR_RETURN(Url given, Url::Parse(url_text));
  const Url url = WithRealToken(std::move(given));
  TANDEM_ASSIGN_OR_RETURN(const auto protocol, extensions_.Adaptive<Protocol>(url));
  TANDEM_ASSIGN_OR_RETURN(const Filters filters,
                          ActivateFilters(extensions_, url, Side::kProvider));
  TANDEM_ASSIGN_OR_RETURN(const std::optional<int> inbox_capacity, InboxCapacity(url));
  TANDEM_ASSIGN_OR_RETURN(const std::shared_ptr<Servant> servant,
                          servants_.For(provider, inbox_capacity, After(options_.shutdown_wait)));
  const std::shared_ptr<Service> service =
      servant->Behind(ChainFilters(filters, url, servant, log_));
  WarnOfMisspelledKeys(url, service->descriptor(), *log_);
  TANDEM_ASSIGN_OR_RETURN(std::unique_ptr<Exporter> exporter, protocol->Export(url, service));

  Url bound = exporter->url();
  TANDEM_ASSIGN_OR_RETURN(auto listing, registrar_.Prepare(bound, service->descriptor()));

  std::unique_lock lock(mu_);
  if (stopping_) return ShutDown();
  const uint64_t id = ++exports_made_;
  exports_.emplace(id, std::move(exporter));
  lock.unlock();
  log_->Log(LogLevel::kInfo, "serving ", service->descriptor().full_name(), " at ",
            bound.ToRedactedString());
  registrar_.Add(id, std::move(listing));
  return std::pair(id, std::move(bound));
}

void Runtime::Unexport(uint64_t id) {
  if (inherited()) return;
  registrar_.Remove(id);
  std::unique_lock lock(mu_);
  const auto exporter = exports_.extract(id);
  lock.unlock();
}

absl::StatusOr<std::shared_ptr<Reference>> Runtime::Refer(
    const google::protobuf::ServiceDescriptor& service, std::string_view url_text) {
  TANDEM_RETURN_IF_ERROR(CheckUsable());
  TANDEM_ASSIGN_OR_RETURN(std::vector<Url> addresses, ParseAddressList(url_text));
  for (Url& address : addresses) address = WithoutProviderPool(address);
  TANDEM_ASSIGN_OR_RETURN(const Url common, CommonSettings(addresses));
  WarnOfMisspelledKeys(common, service, *log_);
  const Url& first = addresses.front();
  const bool plain =
      addresses.size() == 1 && !sessions_.IsRegistry(first) && !Policy::IsAskedFor(first, service);
  TANDEM_ASSIGN_OR_RETURN(Reference::Parts parts, plain ? ReferDirectly(service, first)
                                                        : ReferToCluster(service, addresses));
  std::shared_ptr<Reference> reference = Reference::Create(std::move(parts));
  const std::lock_guard lock(mu_);
  if (stopping_) return ShutDown();
  references_.Set(reference.get(), reference);
  return reference;
}

absl::StatusOr<Reference::Parts> Runtime::ReferDirectly(
    const google::protobuf::ServiceDescriptor& service, const Url& url) {
  TANDEM_ASSIGN_OR_RETURN(const auto protocol, extensions_.Adaptive<Protocol>(url));
  TANDEM_ASSIGN_OR_RETURN(const Filters filters,
                          ActivateFilters(extensions_, url, Side::kConsumer));
  auto timeouts = std::make_shared<Timeouts>(service.method_count());
  for (int i = 0; i < service.method_count(); ++i) {
    TANDEM_ASSIGN_OR_RETURN(const MethodSettings method,
                            MethodSettings::Read(url, *service.method(i)));
    timeouts->Set(i, method.timeout);
  }
  TANDEM_ASSIGN_OR_RETURN(std::shared_ptr<Invoker> invoker, protocol->Refer(url, service));
  return Reference::Parts{.service = &service,
                          .timeouts = std::move(timeouts),
                          .invoker = ChainFilters(filters, url, std::move(invoker), log_),
                          .keeps_request = !filters.empty(),
                          .spare = pools_->spare(),
                          .log = log_};
}

absl::StatusOr<Reference::Parts> Runtime::ReferToCluster(
    const google::protobuf::ServiceDescriptor& service, const std::vector<Url>& addresses) {
  const Directory::Tools tools{extensions_, scheduler_, pools_->spare(), log_};
  std::shared_ptr<Directory> directory;
  if (sessions_.IsRegistry(addresses.front())) {
    TANDEM_ASSIGN_OR_RETURN(const Sessions::Discovery parts, sessions_.Divide(addresses));
    TANDEM_ASSIGN_OR_RETURN(Url self, ConsumerListing(parts.consumer, service, parts.registry));
    TANDEM_ASSIGN_OR_RETURN(const auto session, sessions_.Open(parts.registry));
    TANDEM_ASSIGN_OR_RETURN(directory, Directory::OfRegistry(tools, service, std::move(self),
                                                             session, parts.registry.Address()));
  } else {
    TANDEM_ASSIGN_OR_RETURN(
        directory, Directory::OfAddresses(tools, service, *CommonSettings(addresses), addresses));
  }
  return Reference::Parts{.service = &service,
                          .timeouts = directory->timeouts(),
                          .invoker = directory,
                          .keeps_request = true,
                          .spare = pools_->spare(),
                          .log = log_};
}

absl::Status Runtime::Online() {
  TANDEM_RETURN_IF_ERROR(CheckUsable());
  return registrar_.Online();
}

absl::Status Runtime::Offline() {
  return inherited() ? InheritedAcrossFork() : registrar_.Offline();
}

void Runtime::BeginStop() {
  {
    const std::lock_guard lock(mu_);
    if (std::exchange(stopping_, true)) return;
  }
  const absl::Status started = stopper_.Start([self = shared_from_this()] {
    NameThisThread("shutdown", 1);
    self->Stop();
  });
  if (!started.ok()) Stop();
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
  ServeStragglers();
  const Deadline deadline = After(options_.shutdown_wait);
  absl::Status outcome = Drain(deadline);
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
  log_->Close();
  const std::lock_guard lock(mu_);
  stop_outcome_ = std::move(outcome);
  stopped_.notify_all();
}

// Consumers hear late of a provider's leaving. They close their connections once they have.
void Runtime::ServeStragglers() {
  const std::optional<Deadline> heard_by = registrar_.Retire();
  if (!heard_by) return;
  const Deadline connected_by = After(kConnectGrace);
  while (Clock::now() < *heard_by &&
         (Clock::now() < connected_by ||
          std::ranges::any_of(transporter_.ServerConnections(),
                              [](const auto& port) { return port.second > 0; }))) {
    absl::SleepFor(kStragglerCheck);
  }
}

// Providers go first, because their handlers and OnStop() may still need the consumers.
absl::Status Runtime::Drain(Deadline deadline) {
  absl::Status outcome;
  const auto note = [&](size_t left, std::string_view what) {
    if (left > 0) outcome.Update(absl::DeadlineExceededError(Cat(left, " ", what)));
  };
  note(transporter_.DrainServers(deadline), "ports still had calls or traffic");

  std::unique_lock lock(mu_);
  auto exports = std::exchange(exports_, {});
  const std::vector<std::shared_ptr<Reference>> references = references_.Living();
  lock.unlock();
  exports.clear();
  note(servants_.AwaitStopped(deadline), "providers still had calls");

  for (const auto& reference : references) reference->Close();
  for (const auto& reference : references) {
    note(reference->AwaitFinished(deadline), "calls of a consumer had not finished");
  }
  sessions_.Close();
  scheduler_->Close();
  note(transporter_.CloseClients(deadline), "connections had not closed");
  return outcome;
}

void Runtime::JoinLateThreads() const { threads_.Join(After(kJoinGrace)); }

}  // namespace tandem
