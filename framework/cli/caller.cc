#include "framework/cli/caller.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "framework/application/runtime.h"
#include "framework/cli/command.h"
#include "framework/cli/console.h"
#include "framework/cluster/dialer.h"
#include "framework/registry/public_url.h"
#include "framework/registry/sessions.h"
#include "protocol/call/consumer_rules.h"
#include "protocol/service/service_key.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/address_list.h"

namespace tandem::cli {
namespace {

constexpr const char* kApplication = "tandem-cli";
constexpr size_t kMostAsked = 8;

// A service's name, ports, timeouts and rules are not the tool's. Its extensions may be needed to
// reach it.
void ForgetServiceEnvironment() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    names.emplace_back(text.substr(0, text.find('=')));
  }
  for (const std::string& name : names) {
    if (absl::StartsWithIgnoreCase(name, "dubbo") || absl::StrContains(name, "_DUBBO_") ||
        (name.starts_with("TANDEM_") && name != "TANDEM_EXTENSIONS")) {
      unsetenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): there is one thread
    }
  }
}

std::string ToText(const std::vector<Url>& addresses) {
  return absl::StrJoin(addresses, ";",
                       [](std::string* out, const Url& url) { *out += url.ToString(); });
}

// The address in the environment, without what makes it the service's own.
absl::StatusOr<std::string> OwnRegistry() {
  const char* variable = secure_getenv("DUBBO_REGISTRY_ADDRESS");
  const absl::string_view text = absl::StripAsciiWhitespace(variable != nullptr ? variable : "");
  if (text.empty() || absl::EqualsIgnoreCase(text, "N/A")) {
    return absl::InvalidArgumentError("registry:// needs an address in DUBBO_REGISTRY_ADDRESS");
  }
  absl::StatusOr<std::vector<Url>> servers = ParseRegistries(StdView(text));
  if (!servers.ok()) {
    return absl::InvalidArgumentError(Cat("DUBBO_REGISTRY_ADDRESS: ", servers.status().message()));
  }
  return absl::StrJoin(*servers, "|", [](std::string* out, Url url) {
    *out +=
        url.Erase("application").Set("file-cache", "false").Set("config-file", "N/A").ToString();
  });
}

bool IsOutage(const absl::Status& error) {
  return absl::IsUnavailable(error) || absl::IsDeadlineExceeded(error);
}

// Marks an error of making a consumer, and drops the advice that is meant for programs.
absl::Status SetupError(const absl::Status& error) {
  const absl::Status advice = ExplainCheck(absl::UnknownError(""));
  const absl::Status plain(error.code(), absl::StripSuffix(error.message(), advice.message()));
  if (IsOutage(error)) return ExitWith(ExitCode::kUnreachable, plain);
  const bool bad_url = absl::IsInvalidArgument(error) || absl::IsNotFound(error);
  return ExitWith(bad_url ? ExitCode::kUsage : ExitCode::kPeerError, plain);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Caller>> Caller::Open(std::string_view url, bool verbose) {
  std::unique_ptr<Caller> caller(new Caller);
  TANDEM_ASSIGN_OR_RETURN(caller->addresses_, ParseAddressList(url));
  const std::string scheme = caller->addresses_.front().scheme();
  std::string own_registry;
  if (scheme == "registry") {
    TANDEM_ASSIGN_OR_RETURN(own_registry, OwnRegistry());
  }
  ForgetServiceEnvironment();
  caller->runtime_ = Runtime::Create(
      {.name = kApplication,
       .shutdown_wait = absl::Seconds(2),
       .log_level = verbose ? LogLevel::kInfo : LogLevel::kWarning,
       .log_sink = [](LogLevel /*level*/, std::string_view line) { PrintNote(line); },
       .registry = own_registry});
  TANDEM_RETURN_IF_ERROR(ExitWith(ExitCode::kFailed, caller->runtime_->started()));

  const ExtensionRegistry& extensions = caller->runtime_->extensions();
  caller->is_registry_ = caller->runtime_->sessions().IsRegistry(caller->addresses_.front());
  if (caller->is_registry_) {
    // Someone who asks wants today's answer, or none.
    caller->SetDefault("file-cache", "false");
  } else if (const auto protocol = extensions.Get<Protocol>(scheme); !protocol.ok()) {
    return ExitWith(ExitCode::kUsage, protocol.status());
  }
  return caller;
}

Caller::~Caller() {
  if (runtime_ == nullptr) return;
  runtime_->BeginStop();
  if (runtime_->AwaitStop().ok()) runtime_->JoinLateThreads();
}

std::string Caller::service_name() const {
  return std::string(addresses_.front().Get("interface").value_or(addresses_.front().path()));
}

void Caller::SetPath(std::string_view path) {
  for (Url& address : addresses_) address.SetPath(path);
}

void Caller::SetDefault(std::string_view key, std::string_view value) {
  for (Url& address : addresses_) {
    if (!address.Get(key)) address.Set(key, value);
  }
}

absl::StatusOr<std::vector<Url>> Caller::ListProviders() {
  struct Latest {
    std::mutex mu;
    std::vector<Url> providers;  // guarded by mu
  };
  const auto latest = std::make_shared<Latest>();  // a listener may outlast its lease
  Sessions& sessions = runtime_->sessions();
  const auto listen = [latest](const RegistrySession::Providers& listed) {
    const std::lock_guard lock(latest->mu);
    latest->providers.clear();
    for (const std::shared_ptr<const Url>& provider : listed)
      latest->providers.push_back(*provider);
  };
  const auto subscribe = [&]() -> absl::Status {
    TANDEM_ASSIGN_OR_RETURN(const Registries::Discovery parts, sessions.own().Divide(addresses_));
    TANDEM_ASSIGN_OR_RETURN(const auto session, sessions.Open(parts.registries));
    TANDEM_ASSIGN_OR_RETURN(const Url self, ConsumerListing(parts.consumer, *GenericService(),
                                                            parts.registries.front()));
    Url wanted = PublicUrl(self).Erase("token");
    // Nacos keeps each group and version apart, and gives only those that are asked for.
    for (const char* key : {"group", "version"}) {
      if (!wanted.Get(key)) wanted.Set(key, "*");
    }
    const RegistrySession::Lease lease = session->Subscribe(wanted, listen);
    return session->Sync();
  };
  const absl::Status synced = subscribe();
  const std::lock_guard lock(latest->mu);
  const std::vector<Url>& providers = latest->providers;
  if (synced.ok()) return providers;
  if (providers.empty()) return SetupError(synced);
  PrintNote(Cat("there may be more providers: ", synced.message()));
  return providers;
}

std::vector<Url> Caller::TripleProviders(const std::vector<Url>& listed) const {
  const Dialer dialer(Schema::ReflectionService(), Dialer::Source::kRegistry,
                      runtime_->extensions(), /*scheduler=*/nullptr, /*log=*/nullptr);
  Url self;  // without the registry's address and user
  for (const auto& [key, value] : addresses_.front().parameters()) self.Set(key, value);
  std::vector<Url> providers;
  for (const Url& provider : is_registry_ ? listed : addresses_) {
    if (provider.scheme() != "tri" && provider.scheme() != "grpc") continue;
    if (!is_registry_) {
      providers.push_back(provider);
    } else if (dialer.Suits(self, provider)) {
      providers.push_back(dialer.DialUrl(self, provider));
    }
  }
  return providers;
}

absl::StatusOr<std::unique_ptr<Schema>> Caller::ReflectOne(Url provider, absl::Duration timeout) {
  provider.Erase("interface").Erase("group").Erase("version").Set("check", "false");
  absl::StatusOr<std::unique_ptr<Schema>> schema;
  for (const char* version : {"v1", "v1alpha"}) {
    provider.SetPath(Cat("grpc.reflection.", version, ".ServerReflection"));
    const auto reference = runtime_->Refer(Schema::ReflectionService(), provider.ToString());
    if (!reference.ok()) return SetupError(reference.status());
    schema = Schema::FromPeer(internal::Stub(*reference), timeout);
    if (!absl::IsUnimplemented(schema.status())) break;
  }
  if (schema.ok()) return schema;
  const absl::Status& error = schema.status();
  if (IsOutage(error)) return ExitWith(ExitCode::kUnreachable, error);
  return ExitWith(ExitCode::kPeerError,
                  {error.code(), Cat("gRPC reflection failed at ", provider.Address(),
                                     " (a call can do without, by --proto): ", error.message())});
}

absl::StatusOr<const Schema*> Caller::Reflect(const std::vector<Url>& providers,
                                              absl::Duration timeout) {
  absl::Status first_error;
  for (size_t i = 0; i < std::min(providers.size(), kMostAsked); ++i) {
    absl::StatusOr<std::unique_ptr<Schema>> schema = ReflectOne(providers[i], timeout);
    if (schema.ok()) return (schema_ = *std::move(schema)).get();
    first_error.Update(schema.status());
  }
  first_error.Update(absl::InvalidArgumentError("only tri:// has reflection"));
  return first_error;
}

absl::StatusOr<const Schema*> Caller::ReadFiles(const std::vector<std::string>& files,
                                                const std::vector<std::string>& folders) {
  TANDEM_ASSIGN_OR_RETURN(schema_, Schema::FromFiles(files, folders));
  return schema_.get();
}

absl::StatusOr<std::shared_ptr<Reference>> Caller::Refer(
    const google::protobuf::ServiceDescriptor& service) {
  auto reference = runtime_->Refer(service, ToText(addresses_));
  if (!reference.ok()) return SetupError(reference.status());
  return reference;
}

}  // namespace tandem::cli
