#include "framework/registry/dns/dns_store.h"

#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <future>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "framework/discovery/backoff.h"
#include "protocol/service/serialization_choice.h"
#include "protocol/service/service_key.h"
#include "spi/base/clock.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/base/thread_set.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

using Hosts = std::set<std::string>;

// Blocks on the system's resolver. A name that does not exist has no hosts, and is no failure.
absl::StatusOr<Hosts> LookUp(const std::string& name) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  errno = 0;
  const int code = getaddrinfo(name.c_str(), nullptr, &hints, &list);
  // Without a descriptor for its configuration, glibc says that the name is unknown.
  if (code == EAI_SYSTEM || (code != 0 && (errno == EMFILE || errno == ENFILE))) {
    return absl::UnavailableError(ErrnoText(errno));
  }
  if (code == EAI_NONAME || code == EAI_NODATA) return Hosts();
  if (code != 0) return absl::UnavailableError(gai_strerror(code));
  Hosts hosts;
  for (const addrinfo* each = list; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> host{};
    if (getnameinfo(each->ai_addr, each->ai_addrlen, host.data(), host.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      hosts.emplace(host.data());
    }
  }
  freeaddrinfo(list);
  return hosts;
}

std::string_view ProtocolOf(const Url& consumer) {
  constexpr bool kHasTriple = TANDEM_HAS_TRIPLE;
  const std::string_view protocol = consumer.Get("protocol").value_or(kHasTriple ? "tri" : "dubbo");
  return protocol == "grpc" ? "tri" : protocol;
}

// A lookup cannot be cancelled, so each has a thread of its own that nothing waits for.
class DnsStore final : public Store, public UrlRegistry {
 public:
  DnsStore(Url name, absl::Duration refresh, StoreContext context)
      : name_(std::move(name)), refresh_(refresh), context_(std::move(context)) {}

  std::string name() const override { return Cat("DNS for ", Quote(name_.host())); }
  UrlRegistry* url_registry() override { return this; }
  bool selects_providers() const override { return true; }

  absl::Status Register(const Url& url) override {
    if (url.scheme() == "consumer") return absl::OkStatus();
    return absl::FailedPreconditionError(
        "a provider cannot register in dns://; give that registry register=false");
  }
  absl::Status Unregister(const Url& /*url*/) override { return absl::OkStatus(); }

  std::shared_ptr<const WatchedUrls> Subscribe(const Url& consumer,
                                               std::string_view category) override {
    auto urls = std::make_shared<WatchedUrls>();
    if (category != "providers") {
      urls->Set({});
      return urls;
    }
    Url provider;
    provider.SetScheme(ProtocolOf(consumer)).SetPort(name_.port()).SetPath(consumer.path());
    for (const std::string_view key : {"interface", "group", "version"}) {
      if (const auto value = consumer.Get(key)) provider.Set(key, *value);
    }
    watches_.push_back({std::move(provider), urls});
    if (hosts_) List(watches_.back());
    return urls;
  }

  State Poll() override {
    std::erase_if(watches_, [](const Watch& watch) { return watch.urls.expired(); });
    if (lookup_.valid() && lookup_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
      Finish(lookup_.get());
    }
    if (watches_.empty()) {
      hosts_.reset();
      due_ = {};
      return {.connected = true, .epoch = 1};
    }
    if (!lookup_.valid() && Clock::now() >= due_) Start();

    State state{.connected = hosts_ && failure_.ok(), .epoch = 1};
    if (!lookup_.valid()) state.next = TimeUntil(due_);
    if (!hosts_) state.status = failure_.ok() ? absl::UnavailableError("no answer yet") : failure_;
    return state;
  }

 private:
  struct Watch {
    Url provider;  // without its host
    std::weak_ptr<WatchedUrls> urls;
  };

  void Start() {
    std::promise<absl::StatusOr<Hosts>> answer;
    std::future<absl::StatusOr<Hosts>> lookup = answer.get_future();
    const absl::Status started = ThreadSet().Start(
        [name = name_.host(), answer = std::move(answer), wake = context_.wake]() mutable {
          NameThisThread("dns", 1);
          answer.set_value(LookUp(name));
          wake();
        });
    if (!started.ok()) return Finish(absl::UnavailableError(started.message()));
    lookup_ = std::move(lookup);
  }

  void Finish(absl::StatusOr<Hosts> found) {
    due_ = After(refresh_);
    const absl::Status before = std::exchange(failure_, found.status());
    if (!found.ok()) {
      retry_.Fail();
      due_ = std::min(due_, retry_.at());
      if (!hosts_ || !before.ok()) return;
      return context_.log(LogLevel::kWarning,
                          Cat("cannot look up ", Quote(name_.host()), ", so its ", hosts_->size(),
                              " addresses stay in use: ", failure_.message()));
    }
    retry_.Reset();
    if (hosts_ == *found) return;
    hosts_ = *std::move(found);
    for (const Watch& watch : watches_) List(watch);
  }

  void List(const Watch& watch) const {
    const std::shared_ptr<WatchedUrls> urls = watch.urls.lock();
    if (urls == nullptr || !hosts_) return;
    std::map<std::string_view, std::shared_ptr<const Url>> known;
    for (const auto& url : urls->value) known.emplace(url->host(), url);
    std::vector<std::shared_ptr<const Url>> listed;
    listed.reserve(hosts_->size());
    for (const std::string& host : *hosts_) {
      const auto same = known.find(host);
      listed.push_back(same != known.end()
                           ? same->second
                           : std::make_shared<const Url>(Url(watch.provider).SetHost(host)));
    }
    urls->Set(std::move(listed));
  }

  const Url name_;
  const absl::Duration refresh_;
  const StoreContext context_;
  std::vector<Watch> watches_;
  std::optional<Hosts> hosts_;                 // the last answer
  absl::Status failure_;                       // of the last lookup
  std::future<absl::StatusOr<Hosts>> lookup_;  // valid while one runs
  Deadline due_;
  Backoff retry_;
};

class DnsStoreFactory final : public StoreFactory {
 public:
  absl::StatusOr<std::unique_ptr<Store>> Open(const Url& url, StoreContext context) override {
    if (url.host().empty() || url.port() == 0 || url.Get("backup")) {
      return absl::InvalidArgumentError(
          "dns:// takes one name and its providers' port, as in dns://shop.default.svc:50051");
    }
    ParameterReader reader(url);
    const absl::Duration refresh = reader.Millis("dns.refresh");
    TANDEM_RETURN_IF_ERROR(reader.status());
    return std::make_unique<DnsStore>(url, refresh, std::move(context));
  }
};

}  // namespace

std::shared_ptr<StoreFactory> MakeDnsStores() { return std::make_shared<DnsStoreFactory>(); }

absl::StatusOr<Url> WithDnsDefaults(Url self, const Url& settings, const Url& name,
                                    const google::protobuf::ServiceDescriptor& service) {
  if (settings.path().find(':') != std::string::npos) {
    return absl::InvalidArgumentError(
        "dns:// cannot name a DNS server; write dns://name:port or dns:///name:port");
  }
  ParameterReader reader(settings);
  for (const std::string_view key : {"protocol", "group"}) {
    if (reader.Text(key).find_first_of("*,") == std::string::npos) continue;
    reader.Reject(key, "a single name, since DNS does not say what each provider has");
  }
  if (reader.Bool("ssl-enabled") && !settings.Get("ssl.server-name")) {
    std::string_view host = name.host();
    if (host.ends_with('.')) host.remove_suffix(1);
    self.Set("ssl.server-name", host);
  }
  TANDEM_RETURN_IF_ERROR(reader.status());
  // A DNS server that is starting may deny names that exist.
  if (!settings.Get("enable-empty-protection")) self.Set("enable-empty-protection", "true");
  // Java's objects go to the interface's name, which is the path already.
  if (SendsObjects(service) && settings.Get("serialization") != "protobuf") return self;
  return self.SetPath(ServiceKey::Of(Url(settings).SetScheme(ProtocolOf(settings)), service).path);
}

}  // namespace tandem
