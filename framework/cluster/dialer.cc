#include "framework/cluster/dialer.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "framework/cluster/active_limit.h"
#include "framework/cluster/consistent_hash.h"
#include "framework/cluster/policy.h"
#include "protocol/call/filter_chain.h"
#include "protocol/call/guard.h"
#include "protocol/message/outgoing_message.h"
#include "protocol/service/serialization_choice.h"
#include "protocol/service/service_key.h"
#include "spi/base/status_macros.h"
#include "spi/url/keys.h"
#include "spi/url/parameter_reader.h"
#include "tandem/protocol.h"

namespace tandem {
namespace {

// Whether `list` is "*", or has `value` between its commas. In a version, "0.0.0" means none.
bool Lists(std::string_view list, std::string_view value) {
  const auto normal = [](std::string_view text) { return text == "0.0.0" ? "" : text; };
  for (const absl::string_view spaced : absl::StrSplit(AbslView(list), ',')) {
    const std::string_view item = StdView(absl::StripAsciiWhitespace(spaced));
    if (item == "*" || normal(item) == normal(value)) return true;
  }
  return false;
}

// These are known to dial nothing for a lazy URL before its first call.
bool IsBuiltIn(std::string_view scheme) {
  constexpr bool kHasTriple = TANDEM_HAS_TRIPLE;
  return scheme == "dubbo" || (kHasTriple && (scheme == "tri" || scheme == "grpc"));
}

// Turns an exception from a user's invoker into the failure of that call.
class GuardedInvoker final : public Invoker {
 public:
  GuardedInvoker(std::shared_ptr<Invoker> inner, std::shared_ptr<Logger> log)
      : inner_(std::move(inner)), log_(std::move(log)) {}

  void Invoke(Invocation& call, Completion done) override {
    // It has no way to tell that request() is incomplete.
    if (const auto whole = internal::OutgoingMessage::RequestOf(call).Message(); !whole.ok()) {
      call.AsClientCall()->SetNeverRan(true);
      return done(whole.status());
    }
    RunGuarded(*log_, call.method(), [&] { inner_->Invoke(call, std::move(done)); });
  }
  bool available() const override {
    return CatchAsStatus([&]() -> absl::StatusOr<bool> { return inner_->available(); })
        .value_or(false);
  }

 private:
  const std::shared_ptr<Invoker> inner_;
  const std::shared_ptr<Logger> log_;
};

}  // namespace

bool Dialer::Speaks(const Url& consumer, const std::string& scheme) const {
  if (const auto wanted = consumer.Get("protocol")) {
    if (!Lists(*wanted, scheme) && !(scheme == "tri" && Lists(*wanted, "grpc"))) return false;
  } else if (scheme != "dubbo" && scheme != "tri" && SendsObjects(service_)) {
    return false;
  }
  return scheme == "dubbo" || (scheme != "inproc" && extensions_.Get<Protocol>(scheme).ok());
}

bool Dialer::Suits(const Url& consumer, const Url& provider) const {
  return Lists(consumer.Get("group").value_or(""), provider.Get("group").value_or("")) &&
         Lists(consumer.Get("version").value_or(""), provider.Get("version").value_or("")) &&
         Speaks(consumer, provider.scheme());
}

// A value that cannot be used counts as absent: a provider's slip should not fail its consumers.
void Dialer::AdoptBalanceKeys(const Url& provider, std::string_view method, Url& consumer) const {
  for (const std::string_view key : KeysWith(kOfBalancer)) {
    const std::string_view value = provider.Get(key, method).value_or("");
    if (value.empty() || consumer.Get(key, method)) continue;
    if (key == "loadbalance" ? extensions_.Get<LoadBalance>(value).ok()
                             : IsValidHashSetting(key, value)) {
      consumer.Set(Cat(method, ".", key), value);
    }
  }
}

Url Dialer::WithDefaultsOf(const Url& provider, Url consumer) const {
  if (source_ == Source::kConsumer) return consumer;
  for (int i = 0; i < service_.method_count(); ++i) {
    const google::protobuf::MethodDescriptor& method = *service_.method(i);
    ParameterReader reader(provider, method.name());
    const absl::Duration timeout = reader.Millis("timeout", absl::ZeroDuration());
    if (timeout > absl::ZeroDuration() && !method.client_streaming() &&
        !method.server_streaming() && !consumer.Get("timeout", method.name())) {
      consumer.Set(Cat(method.name(), ".timeout"), Cat(absl::ToInt64Milliseconds(timeout)));
    }
    AdoptBalanceKeys(provider, method.name(), consumer);
  }
  if (&service_ == GenericService()) {
    for (const std::string& method : MethodsWithBalanceKeys(provider)) {
      AdoptBalanceKeys(provider, method, consumer);
    }
  }
  return consumer;
}

Url Dialer::DialUrl(const Url& consumer, const Url& provider) const {
  Url url = WithDefaultsOf(provider, consumer);
  url.SetScheme(provider.scheme()).SetHost(provider.host()).SetPath(provider.path());
  if (provider.has_port()) url.SetPort(provider.port());
  if (source_ == Source::kConsumer) {
    for (const auto& [key, value] : provider.parameters()) url.Set(key, value);
    return url;
  }
  // Under its proto name, Java's generated provider on tri:// ignores group and version.
  if (provider.scheme() == "tri" && provider.Get("proxy") == "nativestub" &&
      provider.path() == service_.full_name()) {
    url.SetPath(provider.Get("interface").value_or(provider.path()));
  }
  url.Erase("group").Erase("version");
  for (const std::string_view key : {"group", "version", "token"}) {
    if (const auto value = provider.Get(key)) url.Set(key, *value);
  }
  constexpr std::pair<std::string_view, std::string_view> kDemands[] = {
      {"proxy", "nativestub"}, {"serialization", "protobuf"}, {"ssl-enabled", "true"}};
  for (const auto& [key, value] : kDemands) {
    if (provider.Get(key) == value && !url.Get(key)) url.Set(key, value);
  }
  AdoptSerialization(provider, service_, url);
  return url;
}

absl::StatusOr<ProviderState::Chain> Dialer::Connect(const Url& url, bool check) const {
  TANDEM_ASSIGN_OR_RETURN(const auto protocol, extensions_.Adaptive<Protocol>(url));
  TANDEM_ASSIGN_OR_RETURN(const Filters filters,
                          ActivateFilters(extensions_, url, Side::kConsumer));
  TANDEM_ASSIGN_OR_RETURN(std::shared_ptr<Invoker> provider, CatchAsStatus([&] {
                            return protocol->Refer(check ? url : Url(url).Set("check", "false"),
                                                   service_);
                          }));
  if (dynamic_cast<NonThrowingInvoker*>(provider.get()) == nullptr) {
    provider = std::make_shared<GuardedInvoker>(std::move(provider), log_);
  }
  TANDEM_ASSIGN_OR_RETURN(std::shared_ptr<Invoker> invoker,
                          LimitActives(url, service_, provider, scheduler_));
  invoker = ChainFilters(filters, url, std::move(invoker), log_);
  return ProviderState::Chain{.invoker = invoker, .may_wait = invoker != provider};
}

absl::StatusOr<std::shared_ptr<ProviderState>> Dialer::Dial(const Url& url) const {
  TANDEM_ASSIGN_OR_RETURN(ProviderState::Chain chain, Connect(url, /*check=*/false));
  return std::make_shared<ProviderState>(url, std::move(chain), service_.method_count(), log_,
                                         ejections_);
}

absl::Status Dialer::Check(const ProviderState& state) const {
  TANDEM_ASSIGN_OR_RETURN(const auto protocol, extensions_.Adaptive<Protocol>(state.url()));
  return CatchAsStatus(
      [&] { return protocol->Refer(Url(state.url()).Set("check", "true"), service_).status(); });
}

absl::Status Dialer::Validate(const Url& consumer) const {
  if (source_ == Source::kConsumer) return absl::OkStatus();
  Url url = consumer;
  url.SetHost("127.0.0.1").SetPort(1).Set("lazy", "true").Erase("group").Erase("version");
  const std::string_view wanted = consumer.Get("protocol").value_or("*");
  for (const absl::string_view spaced : absl::StrSplit(AbslView(wanted), ',')) {
    const std::string_view scheme = StdView(absl::StripAsciiWhitespace(spaced));
    url.SetScheme(scheme == "*" ? "dubbo" : scheme);
    if (IsBuiltIn(url.scheme())) {
      TANDEM_RETURN_IF_ERROR(Connect(url, /*check=*/false).status());
      continue;
    }
    TANDEM_RETURN_IF_ERROR(extensions_.Adaptive<Protocol>(url).status());
    TANDEM_RETURN_IF_ERROR(ActivateFilters(extensions_, url, Side::kConsumer).status());
    TANDEM_RETURN_IF_ERROR(LimitActives(url, service_, nullptr, scheduler_).status());
  }
  return absl::OkStatus();
}

}  // namespace tandem
