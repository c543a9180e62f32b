#include "framework/cluster/directory.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/time/clock.h"
#include "framework/discovery/names.h"
#include "framework/registry/public_url.h"
#include "protocol/call/consumer_rules.h"
#include "protocol/service/method_names.h"
#include "protocol/service/serialization_choice.h"
#include "protocol/service/service_key.h"
#include "spi/base/status_macros.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

// How often weights are renewed during a warm-up, and stale providers are looked at.
constexpr absl::Duration kTick = absl::Milliseconds(500);
// What `check=true` gives all the providers to connect in, so that the first calls are balanced.
constexpr absl::Duration kHeadStart = absl::Milliseconds(200);
// What providers get to register again after an outage. Java takes over a minute on ZooKeeper.
constexpr absl::Duration kOutageGrace = absl::Minutes(5);
constexpr size_t kMostChecked = 8;

// `disabled` outranks `enabled`, so that a rule can turn a provider on as well as off.
bool IsEnabled(const Url& provider) {
  ParameterReader reader(provider);
  return !reader.Bool("disabled", !reader.Bool("enabled"));
}

Url SubscriptionOf(const Url& self, const google::protobuf::ServiceDescriptor& service) {
  Url url = PublicUrl(self).Erase("token");
  const std::string java_name = ServiceKey::Of(Url(), service).interface;
  if (!SendsObjects(service) && InterfaceOf(self) == java_name &&
      java_name != service.full_name()) {
    url.Set(kProtoNameKey, service.full_name());
  }
  return url;
}

bool IsUp(const std::shared_ptr<const Upstream>& member) {
  return member->state()->invoker().available();
}

}  // namespace

Directory::Directory(Context context, const google::protobuf::ServiceDescriptor& service, Url self,
                     Dialer::Source source)
    : context_(std::move(context)),
      service_(service),
      self_(std::move(self)),
      dialer_(service, source, tools_.extensions, tools_.scheduler, tools_.log, tools_.ejections) {}

absl::StatusOr<std::shared_ptr<Directory>> Directory::OfAddress(
    Context context, const google::protobuf::ServiceDescriptor& service, const Url& url) {
  std::shared_ptr<Directory> directory(
      new Directory(std::move(context), service, url, Dialer::Source::kConsumer));
  TANDEM_ASSIGN_OR_RETURN(auto policy, Policy::SingleAttempt(url, service));
  TANDEM_ASSIGN_OR_RETURN(auto chain, directory->dialer_.Connect(url, /*check=*/true));
  auto state =
      std::make_shared<ProviderState>(url, std::move(chain), service.method_count(), nullptr);
  directory->snapshot_ = std::make_shared<Snapshot>(
      std::move(policy),
      std::vector{std::make_shared<const Upstream>(url, service, std::move(state))},
      absl::OkStatus());
  return directory;
}

absl::StatusOr<std::shared_ptr<Directory>> Directory::OfAddresses(
    Context context, const google::protobuf::ServiceDescriptor& service, Url self,
    const std::vector<Url>& addresses) {
  TANDEM_ASSIGN_OR_RETURN(const Startup startup, ReadStartup(self));
  std::shared_ptr<Directory> directory(
      new Directory(std::move(context), service, std::move(self), Dialer::Source::kConsumer));
  {
    const std::lock_guard lock(directory->update_mu_);
    State first;
    for (const Url& url : addresses) first.entries.push_back({std::make_shared<Url>(url)});
    TANDEM_RETURN_IF_ERROR(directory->Complete(first, /*strict=*/true));
    directory->state_ = std::move(first);
    directory->Publish();
  }
  if (startup == Startup::kCheck) TANDEM_RETURN_IF_ERROR(directory->Check());
  return directory;
}

absl::StatusOr<std::shared_ptr<Directory>> Directory::OfRegistry(
    Context context, const google::protobuf::ServiceDescriptor& service, Url self,
    const std::shared_ptr<RegistrySession>& session, std::string registry) {
  TANDEM_ASSIGN_OR_RETURN(const Startup startup, ReadStartup(self));
  std::shared_ptr<Directory> directory(
      new Directory(std::move(context), service, std::move(self), Dialer::Source::kRegistry));
  TANDEM_RETURN_IF_ERROR(directory->dialer_.Validate(directory->self_));
  {
    const std::lock_guard lock(directory->update_mu_);
    directory->registry_ = std::move(registry);
    State first;
    TANDEM_RETURN_IF_ERROR(directory->Complete(first, /*strict=*/true));
    directory->state_ = std::move(first);
    directory->Publish();

    const std::weak_ptr<Directory> weak = directory;
    directory->rule_watch_.emplace(session, directory->self_, Side::kConsumer,
                                   directory->tools_.log, [weak](const Rules& rules) {
                                     if (const auto alive = weak.lock()) alive->OnRules(rules);
                                   });
    const auto listener = [weak](const RegistrySession::Providers& all, bool after_outage) {
      if (const auto alive = weak.lock()) alive->OnProviders(all, after_outage);
    };
    directory->subscription_ =
        session->WatchProviders(SubscriptionOf(directory->self_, service), listener);
  }
  const absl::Status synced = CheckMayBlock("Refer", "").ok() ? session->Sync() : absl::OkStatus();
  if (startup != Startup::kCheck) return directory;
  if (!synced.ok() && directory->snapshot()->members().empty()) return ExplainCheck(synced);
  TANDEM_RETURN_IF_ERROR(directory->Check());
  return directory;
}

absl::Status Directory::Check() const {
  TANDEM_RETURN_IF_ERROR(CheckMayBlock("Refer", "set check=false"));
  const std::shared_ptr<const Snapshot> first = snapshot();
  std::vector<std::shared_ptr<const Upstream>> members = first->members();
  if (members.empty()) return ExplainCheck(first->no_provider_error());
  const Deadline enough = After(kHeadStart);
  while (!std::ranges::all_of(members, IsUp) && Clock::now() < enough) {
    absl::SleepFor(absl::Milliseconds(1));
  }
  absl::Status outcome;
  for (size_t asked = 0; asked < kMostChecked && !members.empty(); ++asked) {
    auto next = std::ranges::find_if(members, IsUp);
    if (next == members.end()) next = members.begin();
    const absl::Status answer = dialer_.Check(*(*next)->state());
    if (answer.ok()) return answer;
    outcome.Update(answer);
    members.erase(next);
  }
  return outcome;
}

std::shared_ptr<const Snapshot> Directory::snapshot() const {
  const std::lock_guard lock(snapshot_mu_);
  return snapshot_;
}

Url::Parameters Directory::RegistryOverrides() const {
  Url::Parameters overrides = snapshot()->policy()->url.parameters();
  const Url own = WithRpcKeys(self_, service_);
  std::erase_if(overrides, [&](const auto& each) { return own.Get(each.first) == each.second; });
  return overrides;
}

void Directory::TakeOver() {
  const std::shared_ptr<const Snapshot> former = context_->snapshot();  // ends after the lock
  const std::lock_guard lock(snapshot_mu_);
  context_->Publish(*this, snapshot_, /*takes_over=*/true);
}

void Directory::OnProviders(const RegistrySession::Providers& all, bool after_outage) {
  const std::lock_guard lock(update_mu_);
  listed_ = all.size();
  absl::flat_hash_map<const Url*, std::shared_ptr<const Upstream>> known;
  known.reserve(state_.entries.size());
  for (const Entry& entry : state_.entries) known.emplace(entry.listed.get(), entry.upstream);

  State next{.rules = state_.rules, .entries = {}, .policy = nullptr};
  for (const std::shared_ptr<const Url>& provider : all) {
    const auto found = known.find(provider.get());
    if (found == known.end() && !dialer_.Suits(self_, *provider)) continue;
    next.entries.push_back({provider, found != known.end() ? found->second : nullptr});
  }
  KeepStale(next.entries, after_outage);
  if (const absl::Status completed = Complete(next, /*strict=*/false); !completed.ok()) {
    return tools_.log->WarnNoisy("the providers of ", service_.full_name(),
                                 " stay as they were: ", completed.message());
  }
  state_ = std::move(next);
  std::set<std::string_view> applications;
  for (const Entry& entry : state_.entries) {
    if (const auto name = entry.listed->Get("application")) applications.insert(*name);
  }
  rule_watch_->SetProviderApplications({applications.begin(), applications.end()});
  Publish();
}

// Adds the providers that stay in use though they are not `listed`: those that an outage may have
// cost their entries, and under `enable-empty-protection` the last ones.
void Directory::KeepStale(std::vector<Entry>& listed, bool after_outage) const {
  const bool emptied = listed.empty() && state_.policy->empty_protection;
  if (!stale_ && !after_outage && !emptied) return;
  absl::flat_hash_set<std::string> present;
  for (const Entry& entry : listed) present.insert(IdentityOf(*entry.listed));
  size_t newly_stale = 0;
  for (Entry entry : state_.entries) {
    if (entry.upstream == nullptr || present.contains(IdentityOf(*entry.listed))) continue;
    if (!entry.stale()) {
      if (!after_outage && !emptied) continue;
      entry.last_up = Clock::now();
      entry.stale_until = after_outage ? After(kOutageGrace) : kNever;
      ++newly_stale;
    }
    if (emptied || entry.stale_until != kNever) listed.push_back(std::move(entry));
  }
  if (newly_stale == 0) return;
  tools_.log->Log(LogLevel::kWarning, "the registry at ", registry_, " no longer lists ",
                  newly_stale, " providers of ", ServiceKey::Of(self_, service_).ListedName(),
                  after_outage ? " after its outage" : "",
                  "; they are stale, and stay in use while they answer");
}

void Directory::OnRules(const Rules& rules) {
  const std::lock_guard lock(update_mu_);
  State next{.rules = rules, .entries = state_.entries, .policy = nullptr};
  if (rules.configurators != state_.rules.configurators) {
    for (Entry& entry : next.entries) entry.upstream = nullptr;
  }
  absl::Status usable = dialer_.Validate(rules.ConfigureSelf(self_));
  if (usable.ok()) usable = Complete(next, /*strict=*/false);
  if (!usable.ok()) {
    tools_.log->Log(LogLevel::kError, "the configurators of ", service_.full_name(),
                    " stay as they were: ", usable.message());
    next = state_;
    next.rules.routers = rules.routers;
    if (!Complete(next, /*strict=*/false).ok()) return;
  }
  state_ = std::move(next);
  Publish();
}

// Gives `next` its policy, and an upstream to each entry that lacks one. Unless `strict`, a
// provider that cannot be dialled is reported and left out.
absl::Status Directory::Complete(State& next, bool strict) const {
  const Url self = WithRpcKeys(next.rules.ConfigureSelf(self_), service_);
  TANDEM_ASSIGN_OR_RETURN(
      next.policy,
      Policy::Read(next.entries.empty() ? self
                                        : dialer_.WithDefaultsOf(
                                              WithRpcKeys(*next.entries[0].listed, service_), self),
                   service_, tools_.extensions, next.rules.routers));

  using Place = std::tuple<std::string_view, std::string_view, int>;
  const auto place = [](const Url& url) { return Place(url.scheme(), url.host(), url.port()); };
  absl::flat_hash_map<Place, const Upstream*> former;
  former.reserve(state_.entries.size());
  for (const Entry& entry : state_.entries) {
    if (entry.upstream != nullptr) former.emplace(place(*entry.listed), entry.upstream.get());
  }

  for (Entry& entry : next.entries) {
    if (entry.upstream != nullptr) continue;
    Url url = WithRpcKeys(next.rules.ConfigureProvider(self_, *entry.listed), service_);
    if (!IsEnabled(url)) continue;
    const auto found = former.find(place(url));
    const Url limited =
        WithRpcKeys(WithLimits(self, next.rules.LimitsFor(self_, *entry.listed)), service_);
    absl::StatusOr<std::shared_ptr<ProviderState>> state = StateFor(
        dialer_.DialUrl(limited, url), found != former.end() ? found->second->state() : nullptr);
    if (state.ok()) {
      entry.upstream = std::make_shared<Upstream>(std::move(url), service_, *std::move(state));
    } else if (strict) {
      return state.status();
    } else {
      tools_.log->WarnNoisy("the provider of ", service_.full_name(), " at ", url.Address(),
                            " is left out: ", state.status().message());
    }
  }
  return absl::OkStatus();
}

// A slip in a rule must not take the providers that it names out of use.
Url Directory::WithLimits(const Url& self, const Url::Parameters& limits) const {
  Url limited = self;
  for (const auto& [key, value] : limits) limited.Set(key, value);
  const absl::Status usable = limited == self ? absl::OkStatus() : dialer_.Validate(limited);
  if (usable.ok()) return limited;
  tools_.log->WarnNoisy("a configurator's limits for a provider of ", service_.full_name(),
                        " are ignored: ", usable.message());
  return self;
}

// A provider that is listed anew while it looks down has restarted, so its state is reset.
absl::StatusOr<std::shared_ptr<ProviderState>> Directory::StateFor(
    const Url& dial, const std::shared_ptr<ProviderState>& former) const {
  const bool reusable = former != nullptr && former->url() == dial &&
                        former->invoker().available() && !former->ejected();
  return reusable ? former : dialer_.Dial(dial);
}

void Directory::Publish() {
  std::vector<std::shared_ptr<const Upstream>> members;
  members.reserve(state_.entries.size());
  for (const Entry& entry : state_.entries) {
    if (entry.upstream != nullptr) members.push_back(entry.upstream);
  }
  stale_ = std::ranges::any_of(state_.entries, &Entry::stale);
  published_warmup_ = WarmupProgress();
  if (stale_ || published_warmup_ < 0) ScheduleTick();

  auto snapshot =
      std::make_shared<const Snapshot>(state_.policy, std::move(members), NoProviderError());
  const std::lock_guard lock(snapshot_mu_);
  snapshot_.swap(snapshot);
  context_->Publish(*this, snapshot_, /*takes_over=*/false);
}

// Rises as providers warm up, and is zero once all have.
int64_t Directory::WarmupProgress() const {
  int64_t warmth = 0;
  for (const Entry& entry : state_.entries) {
    if (entry.upstream != nullptr) warmth += entry.upstream->WarmthPercent() - 100;
  }
  return warmth;
}

void Directory::ScheduleTick() {
  if (std::exchange(ticking_, true)) return;
  tools_.scheduler->RunAfter(kTick, [weak = weak_from_this()] {
    if (const auto alive = weak.lock()) alive->Tick();
  });
}

void Directory::Tick() {
  const std::lock_guard lock(update_mu_);
  ticking_ = false;
  const size_t before = state_.entries.size();
  if (stale_) DropDeadProviders();
  if (state_.entries.size() != before || WarmupProgress() != published_warmup_) return Publish();
  if (stale_ || published_warmup_ < 0) ScheduleTick();
}

void Directory::DropDeadProviders() {
  const Deadline now = Clock::now();
  for (Entry& entry : state_.entries) {
    if (!entry.stale() || entry.upstream == nullptr || entry.upstream->state()->failing()) continue;
    if (IsUp(entry.upstream)) entry.last_up = now;
  }
  const bool protects =
      state_.policy->empty_protection && std::ranges::all_of(state_.entries, &Entry::stale);
  std::erase_if(state_.entries, [&](const Entry& entry) {
    return entry.stale() && (now >= After(state_.policy->stale_timeout, entry.last_up) ||
                             (now >= *entry.stale_until && !protects));
  });
}

absl::Status Directory::NoProviderError() const {
  std::string why = Cat("the registry at ", registry_, " ");
  if (!state_.entries.empty() && !stale_) {
    why = Cat("all ", state_.entries.size(), " are disabled or unusable");
  } else if (!listed_) {
    why += "has not answered yet";
  } else if (*listed_ == 0) {
    why += "lists none";
  } else {
    why += Cat("lists ", *listed_, ", but none with this group=, version= and protocol=");
  }
  return absl::UnavailableError(
      Cat("no provider of ", ServiceKey::Of(self_, service_).ListedName(), ": ", why));
}

}  // namespace tandem
