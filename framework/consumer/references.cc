#include "framework/consumer/references.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "framework/config/layers.h"
#include "framework/config/url_keys.h"
#include "framework/registry/dns/dns_store.h"
#include "framework/registry/public_url.h"
#include "protocol/service/method_names.h"
#include "protocol/service/service_key.h"
#include "spi/base/cpu.h"
#include "spi/base/status_macros.h"
#include "spi/url/address_list.h"
#include "spi/url/keys.h"

namespace tandem {

// What a reference was made from.
struct ReferenceSpec {
  const std::string name;
  const std::vector<Url> code;
  Settings configured;
  std::vector<Url> addresses;                         // the two together
  const int default_io_threads = DefaultIoThreads();  // as it was at Refer()
};

namespace {

bool NamesTheService(std::string_view key) {
  return key == "interface" || key == "group" || key == "version";
}

// Addresses from the configuration get the parameters and the path of those that they replace.
absl::StatusOr<std::vector<Url>> Combine(const std::vector<Url>& code, const Settings& configured) {
  std::vector<Url> addresses = code;
  if (const auto url = configured.find("url"); url != configured.end()) {
    TANDEM_ASSIGN_OR_RETURN(const Url common, CommonSettings(code));
    TANDEM_ASSIGN_OR_RETURN(addresses, ParseAddressList(url->second.value));
    for (Url& address : addresses) {
      if (address.path().empty()) address.SetPath(common.path());
      for (const auto& [key, value] : common.parameters()) {
        if (!address.Get(key)) address.Set(key, value);
      }
    }
  }
  for (Url& address : addresses) address = Overlay(WithoutProviderPool(address), configured);
  return addresses;
}

bool HasProviders(const Directory& directory) { return !directory.snapshot()->members().empty(); }

std::string Place(const Url& url) {
  return Cat(url.scheme(), "://", url.has_port() ? url.Address() : url.host());
}

Report::Provider DescribeProvider(const Upstream& member,
                                  const google::protobuf::ServiceDescriptor& service) {
  ProviderState& state = *member.state();
  Report::Provider provider{.address = Place(member.url()), .state = "up"};
  if (state.recently_ejected()) provider.state = "set aside";
  if (!state.CheckAvailable(service)) provider.state = "down";
  for (int i = 0; i < service.method_count(); ++i) {
    provider.weight = std::max(provider.weight, member.Weight(*service.method(i)));
    provider.active += state.active(i);
  }
  return provider;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Reference>> References::Add(
    const google::protobuf::ServiceDescriptor& service, std::string_view url,
    const Config* config) {
  TANDEM_ASSIGN_OR_RETURN(const std::vector<Url> code, ParseAddressList(url));
  Settings configured;
  if (std::vector<std::string> unused; config != nullptr) {
    configured =
        KeepFixed(config->ForRefer(code[0], service), first_config_.ForRefer(code[0], service),
                  code[0].parameters(), NamesTheService, "", unused);
  }
  const absl::StatusOr<std::vector<Url>> addresses = Combine(code, configured);
  TANDEM_RETURN_IF_ERROR(WithOrigin(addresses.status(), configured));
  TANDEM_ASSIGN_OR_RETURN(const Url common, CommonSettings(*addresses));
  WarnOfMisspelledKeys(common, service, *tools_.log);
  ConsumerTools tools = tools_;
  if (config == nullptr) tools.ejections = nullptr;
  const auto context = std::make_shared<ClusterContext>(std::move(tools));
  auto directory = NewDirectory(context, service, *addresses);
  TANDEM_RETURN_IF_ERROR(WithOrigin(directory.status(), configured));

  Reference::Parts parts{.service = &service, .context = context};
  if (config != nullptr) {
    const ServiceKey key = ServiceKey::Of(common, service);
    const Url& first = addresses->front();
    for (int i = 0; i < service.method_count(); ++i) {
      const google::protobuf::MethodDescriptor& method = *service.method(i);
      parts.observers.push_back({.meter = meters_.For(key.NameOf(method, Side::kConsumer)),
                                 .tracer = tracer_,
                                 .traced_method = tracer_ != nullptr
                                                      ? key.TraceOf(method, Side::kConsumer, first,
                                                                    sessions_.IsRegistry(first))
                                                      : nullptr});
    }
    parts.spec = std::make_shared<ReferenceSpec>(key.ListedName(), code, configured, *addresses);
  }
  std::shared_ptr<Reference> reference = Reference::Create(std::move(parts), *std::move(directory));
  const std::lock_guard lock(mu_);
  if (closed_) return absl::FailedPreconditionError("the application has shut down");
  references_.Set(reference.get(), reference);
  return reference;
}

absl::StatusOr<std::shared_ptr<Directory>> References::NewDirectory(
    const Directory::Context& context, const google::protobuf::ServiceDescriptor& service,
    const std::vector<Url>& addresses) const {
  for (const Url& url : addresses) TANDEM_RETURN_IF_ERROR(CheckProtection(url, &service));
  const Url first = WithRpcKeys(addresses.front(), service);
  if (sessions_.IsRegistry(first)) {
    TANDEM_ASSIGN_OR_RETURN(const Registries::Discovery parts, sessions_.own().Divide(addresses));
    TANDEM_ASSIGN_OR_RETURN(Url self,
                            ConsumerListing(parts.consumer, service, parts.registries.front()));
    if (const Url& name = parts.registries.front(); name.scheme() == "dns") {
      TANDEM_ASSIGN_OR_RETURN(self, WithDnsDefaults(self, parts.consumer, name, service));
    }
    TANDEM_ASSIGN_OR_RETURN(const auto session, sessions_.Open(parts.registries));
    return Directory::OfRegistry(
        context, service, std::move(self), session,
        absl::StrJoin(parts.registries, " and ",
                      [](std::string* out, const Url& url) { *out += url.Address(); }));
  }
  if (addresses.size() == 1 && !Policy::IsAskedFor(first, service)) {
    return Directory::OfAddress(context, service, first);
  }
  TANDEM_ASSIGN_OR_RETURN(Url self, CommonSettings(addresses));
  return Directory::OfAddresses(context, service, std::move(self), addresses);
}

std::vector<std::shared_ptr<Reference>> References::Configured() const {
  std::unique_lock lock(mu_);
  std::vector<std::shared_ptr<Reference>> living = references_.LiveValues();
  lock.unlock();
  std::erase_if(living, [](const auto& reference) { return reference->spec() == nullptr; });
  return living;
}

absl::StatusOr<absl::AnyInvocable<void()>> References::Prepare(const Config& config,
                                                               std::vector<std::string>& notes) {
  struct Change {
    std::shared_ptr<Reference> reference;
    Settings configured;
    std::vector<Url> addresses;
    std::shared_ptr<Directory> directory = nullptr;  // null if only the origins differ
  };
  std::vector<Change> changes;
  for (const std::shared_ptr<Reference>& reference : Configured()) {
    const ReferenceSpec& now = *reference->spec();
    const Settings written = config.ForRefer(now.code[0], reference->service());
    TANDEM_RETURN_IF_ERROR(CheckNewKeys(written, now.configured, reference->service()));
    const Settings configured = KeepFixed(written, now.configured, now.code[0].parameters(),
                                          NamesTheService, now.name, notes);
    absl::StatusOr<std::vector<Url>> addresses = Combine(now.code, configured);
    TANDEM_RETURN_IF_ERROR(WithOrigin(addresses.status(), configured));
    changes.push_back({reference, configured, *addresses});
    if (*addresses == now.addresses) continue;

    // A provider that is down must not keep other settings from changing. New ones are checked.
    if (std::ranges::equal(*addresses, now.addresses, {}, Place, Place)) {
      for (Url& address : *addresses) address.Set("check", "false");
    }
    auto directory = NewDirectory(reference->context(), reference->service(), *addresses);
    TANDEM_RETURN_IF_ERROR(WithOrigin(directory.status(), configured));
    if (!HasProviders(**directory) && HasProviders(*reference->directory())) {
      return absl::UnavailableError(
          Cat("the change would leave ", (*directory)->snapshot()->no_provider_error().message()));
    }
    changes.back().directory = *std::move(directory);
  }
  return [this, changes = std::move(changes)]() mutable {
    for (Change& change : changes) {
      ReferenceSpec& spec = *change.reference->spec();
      if (change.directory != nullptr) {
        change.reference->SetDirectory(std::move(change.directory));
        tools_.log->Log(LogLevel::kInfo, "now calling ", spec.name, " at ",
                        change.addresses[0].ToRedactedString());
      }
      const std::lock_guard lock(mu_);
      spec.configured = std::move(change.configured);
      spec.addresses = std::move(change.addresses);
    }
  };
}

std::vector<std::shared_ptr<Reference>> References::Close() {
  const std::lock_guard lock(mu_);
  closed_ = true;
  return references_.LiveValues();
}

std::vector<Report::Consumer> References::Describe() const {
  std::vector<Report::Consumer> all;
  for (const std::shared_ptr<Reference>& reference : Configured()) {
    std::unique_lock lock(mu_);
    const ReferenceSpec spec = *reference->spec();
    lock.unlock();
    const std::shared_ptr<const Directory> directory = reference->directory();
    const std::shared_ptr<const Snapshot> snapshot = directory->snapshot();

    Report::Consumer& consumer = all.emplace_back();
    consumer.service = spec.name;
    consumer.address = absl::StrJoin(spec.addresses, ",",
                                     [](std::string* out, const Url& url) { *out += Place(url); });
    Url::Parameters defaults = {{"timeout", std::string(UrlKeyOf("timeout").fallback)},
                                {"threadpool", "cached"},
                                {"iothreads", Cat(spec.default_io_threads)}};
    if (!snapshot->policy()->single_attempt) {
      for (const char* key : {"cluster", "loadbalance", "retries"}) {
        defaults[key] = UrlKeyOf(key).fallback;
      }
    }
    Settings settings = SettingsOf(defaults, "default");
    for (const Url& url : spec.code) {
      settings = Merge(std::move(settings), SettingsOf(url.parameters(), "code"));
    }
    settings = Merge(std::move(settings), spec.configured);

    consumer.stale = directory->stale();
    settings =
        Merge(std::move(settings), SettingsOf(directory->RegistryOverrides(), "registry rule"));
    for (const auto& member : snapshot->members()) {
      consumer.providers.push_back(DescribeProvider(*member, reference->service()));
    }
    consumer.settings = Masked(std::move(settings));
  }
  std::ranges::sort(all, {}, &Report::Consumer::service);
  return all;
}

}  // namespace tandem
