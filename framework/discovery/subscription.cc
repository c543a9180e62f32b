#include "framework/discovery/subscription.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "framework/discovery/names.h"
#include "spi/base/text.h"

namespace tandem::discovery {
namespace {

using Step = Migration::Step;

// Of one mapping. Each costs a watch.
constexpr size_t kMostApplications = 1000;

// Sorts by identity and keeps the latest of each: an earlier process may still be listed.
template <class Pointer>
void KeepLatest(std::vector<Pointer>& entries) {
  std::ranges::sort(entries, [](const Entry* a, const Entry* b) {
    if (const int order = a->identity.compare(b->identity); order != 0) return order < 0;
    return std::tie(a->timestamp, a->seen) > std::tie(b->timestamp, b->seen);
  });
  const auto repeated = std::ranges::unique(entries, {}, &Entry::identity);
  entries.erase(repeated.begin(), repeated.end());
}

// Until 2.7.2, Dubbo published what a provider inherits with "default." before each key.
std::shared_ptr<const Url> Complete(const std::shared_ptr<const Url>& listed,
                                    const std::string& interface) {
  constexpr std::string_view kInherited = "default.";
  Url url = *listed;
  url.Set("interface", interface);
  if (url.path().empty()) url.SetPath(interface);
  for (const auto& [key, value] : listed->parameters()) {
    if (!key.starts_with(kInherited)) continue;
    const std::string_view own = std::string_view(key).substr(kInherited.size());
    if (!url.Get(own)) url.Set(own, value);
  }
  return url == *listed ? listed : std::make_shared<const Url>(std::move(url));
}

std::string CacheKeyOf(const Url& consumer, const Migration& migration, const UrlRegistry* store) {
  std::string key(InterfaceOf(consumer));
  if (migration.step == Step::kForceInterface) key += " FORCE_INTERFACE";
  if (migration.step == Step::kForceApplication) key += " FORCE_APPLICATION";
  if (migration.step == Step::kApplicationFirst) key += " APPLICATION_FIRST";
  if (!migration.provided_by.empty()) key += Cat(" ", absl::StrJoin(migration.provided_by, ","));
  if (store == nullptr || !store->selects_providers()) return key;
  for (const std::string_view selector : {"group", "version", "protocol"}) {
    if (const auto value = consumer.Get(selector)) key += Cat(" ", selector, "=", *value);
  }
  return key;
}

}  // namespace

Subscription::Subscription(const DiscoveryContext& context, const Url& consumer,
                           Migration migration)
    : context_(context),
      names_{Cat(InterfaceOf(consumer)), Cat(consumer.Get(kProtoNameKey).value_or(""))},
      migration_(std::move(migration)),
      cache_key_(CacheKeyOf(consumer, migration_, context.url_registry())),
      follows_instances_(context.service_discovery() != nullptr &&
                         migration_.step != Step::kForceInterface) {
  if (context.url_registry() != nullptr &&
      (migration_.step != Step::kForceApplication || !follows_instances_)) {
    urls_ = context.url_registry()->Subscribe(consumer, "providers");
  }
  if (follows_instances_ && migration_.provided_by.empty() &&
      context.metadata_report() != nullptr) {
    for (const std::string& name : {names_.interface, names_.proto_name}) {
      if (IsEntryName(name)) mappings_.push_back(context.metadata_report()->WatchMapping(name));
    }
  }
}

void Subscription::FollowMapping(Watchers& watchers) {
  if (!follows_instances_) return;
  uint64_t generations = 1;
  for (const auto& mapping : mappings_) generations += mapping->generation;
  if (std::exchange(mappings_read_, generations) == generations) return;
  std::set<std::string> applications = migration_.provided_by;
  for (const auto& mapping : mappings_) applications.merge(SplitNames(mapping->value.value_or("")));
  const auto before = std::exchange(watchers_, {});
  for (const std::string& application : applications) {
    if (!mappings_.empty() && watchers_.size() == kMostApplications) {
      context_.Warn("following only ", kMostApplications, " of the applications in the mapping of ",
                    Quote(names_.interface), "; set provided-by=");
      break;
    }
    if (!IsEntryName(application)) {
      context_.Warn("skipping the application ", Quote(application), " in the mapping of ",
                    Quote(names_.interface));
      continue;
    }
    std::shared_ptr<InstanceWatcher> watcher = watchers.Find(application);
    if (watcher == nullptr) {
      watcher = std::make_shared<InstanceWatcher>(context_, application);
      watchers.Set(application, watcher);
    }
    watchers_.emplace(application, std::move(watcher));
  }
}

bool Subscription::Changed() {
  std::vector<uint64_t> generations = {mappings_read_};
  const auto add = [&](const absl::Status& status) { generations.push_back(status.ok() ? 1 : 0); };
  if (urls_ != nullptr) {
    generations.push_back(urls_->generation);
    add(urls_->refusal);
  }
  for (const auto& mapping : mappings_) add(mapping->refusal);
  add(context_.report().state.status);
  generations.push_back(context_.report().connecting() ? 1 : 0);
  for (const auto& [application, watcher] : watchers_) generations.push_back(watcher->generation());
  return std::exchange(generations_, generations) != generations;
}

void Subscription::FollowUrls() {
  if (std::exchange(urls_read_, urls_->generation) == urls_->generation) return;
  for (const std::shared_ptr<const Url>& url : urls_->value) {
    auto place = listed_.find(url);
    if (place == listed_.end()) {
      place = listed_.emplace(url, Listed{Entry(Complete(url, names_.interface))}).first;
    }
    place->second.listed_in = urls_read_;
  }
  absl::erase_if(listed_, [&](const auto& each) { return each.second.listed_in != urls_read_; });
}

RegistrySession::Providers Subscription::Merge(std::vector<const Entry*> instances) {
  absl::flat_hash_set<absl::string_view> taken;  // variants that the application level has
  if (migration_.step == Step::kApplicationFirst) {
    for (const Entry* entry : instances) taken.insert(entry->variant);
  }
  std::vector<Entry*> urls;
  for (auto& [url, listed] : listed_) {
    if (!taken.contains(listed.entry.variant)) urls.push_back(&listed.entry);
  }
  KeepLatest(urls);
  KeepLatest(instances);

  RegistrySession::Providers providers;
  InstanceAddresses addresses;
  auto instance = instances.begin();
  for (Entry* listed : urls) {
    const Entry* chosen = listed;
    bool has_instance = false;
    for (; instance != instances.end() && (*instance)->identity <= listed->identity; ++instance) {
      const int64_t started = (*instance)->timestamp;
      has_instance = (*instance)->identity == listed->identity;
      if (!has_instance) {
        providers.push_back((*instance)->url);
      } else if (listed->timestamp != 0 && started > listed->timestamp) {
        chosen = *instance;  // the URL may be that of an earlier process
      } else if (listed->timestamp == 0 && started != 0 && started != TimestampOf(*listed->url)) {
        listed->url = std::make_shared<const Url>(Url(*listed->url).Set("timestamp", Cat(started)));
      }
    }
    if (has_instance || !IsDisabled(*listed->url, addresses)) providers.push_back(chosen->url);
  }
  for (; instance != instances.end(); ++instance) providers.push_back((*instance)->url);
  return providers;
}

// Whether the provider should have an instance, and the list of its application has left that out.
bool Subscription::IsDisabled(const Url& provider, InstanceAddresses& known) const {
  if (!context_.hides_disabled() || provider.Get(kHasInstanceKey) != "true") return false;
  const auto watcher = watchers_.find(std::string(provider.Get("application").value_or("")));
  if (watcher == watchers_.end()) return false;
  const auto [place, is_new] = known.try_emplace(watcher->first);
  std::optional<InstanceWatcher::Addresses>& addresses = place->second;
  if (is_new) addresses = watcher->second->addresses();
  return addresses && !addresses->contains({provider.host(), provider.port()});
}

bool Subscription::outdated() const {
  const auto outdated = [](const auto& watch) {
    return watch != nullptr && watch->generation > 0 && !watch->refusal.ok();
  };
  return outdated(urls_) || std::ranges::any_of(mappings_, outdated) ||
         (!mappings_.empty() && !context_.report().state.status.ok()) ||
         std::ranges::any_of(watchers_, [](const auto& each) { return each.second->outdated(); });
}

// A provider that registers both ways is known without its metadata.
void Subscription::DropCovered(std::vector<Gap>& gaps) const {
  if (gaps.empty() || migration_.step != Step::kUnion) return;
  absl::flat_hash_set<std::pair<absl::string_view, int>> addresses;
  for (const auto& [url, listed] : listed_) addresses.emplace(url->host(), url->port());
  std::erase_if(gaps, [&](const Gap& gap) { return addresses.contains({gap.host, gap.port}); });
}

std::optional<RegistrySession::Providers> Subscription::TakeUpdate(bool again) {
  if (!Changed() && !again) return std::nullopt;
  if (urls_ != nullptr) FollowUrls();
  std::vector<Gap> gaps;
  if (urls_ != nullptr && urls_read_ == 0) gaps.push_back({.failure = urls_->refusal});
  for (const auto& mapping : mappings_) {
    if (mapping->generation > 0) continue;
    gaps.push_back({.failure = mapping->refusal});
    if (!context_.report().connecting()) gaps.back().failure.Update(context_.report().state.status);
  }
  std::vector<const Entry*> instances;
  for (const auto& [application, watcher] : watchers_) {
    watcher->Collect(names_, instances, gaps);
  }
  DropCovered(gaps);

  const bool first_attempt = std::ranges::any_of(gaps, &absl::Status::ok, &Gap::failure);
  blocker_ = first_attempt
                 ? absl::UnavailableError(Cat("the metadata of some providers of ",
                                              Quote(names_.interface), " has not come yet"))
                 : absl::OkStatus();
  if (first_attempt && !last_) return std::nullopt;
  RegistrySession::Providers providers = Merge(std::move(instances));
  if (providers.empty() && (last_ ? first_attempt : !gaps.empty())) {
    blocker_.Update(gaps.front().failure);
    return std::nullopt;
  }
  if (providers == last_ && !again) return std::nullopt;
  last_ = std::move(providers);
  return last_;
}

}  // namespace tandem::discovery
