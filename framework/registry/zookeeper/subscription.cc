#include "framework/registry/zookeeper/subscription.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "framework/registry/public_url.h"
#include "framework/registry/zookeeper/layout.h"
#include "spi/base/text.h"

namespace tandem::zookeeper {
namespace {

using Step = Discovery::Step;

// Of one mapping node. Each costs a watch.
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

// Dubbo 2.6 publishes what a provider inherits under other keys.
void Complete(Url& url, const std::string& interface) {
  url.Set("interface", interface);
  if (url.path().empty()) url.SetPath(interface);
  for (const std::string_view key : {"group", "version"}) {
    const auto inherited = url.Get(Cat("default.", key));
    if (inherited && !url.Get(key)) url.Set(key, *inherited);
  }
}

}  // namespace

Subscription::Subscription(const Surroundings& around, std::string interface, Discovery discovery)
    : around_(around), interface_(std::move(interface)), discovery_(std::move(discovery)) {
  if (discovery_.step != Step::kForceApplication) {
    folder_ = around_.mirror.Children(CategoryPath(around_.settings, interface_, "providers"));
  }
  if (discovery_.step != Step::kForceInterface && discovery_.provided_by.empty()) {
    mapping_ = around_.mirror.Data(MappingPath(around_.settings, interface_));
  }
}

std::string Subscription::CacheKey() const {
  std::string key = interface_;
  if (discovery_.step == Step::kForceInterface) key += " FORCE_INTERFACE";
  if (discovery_.step == Step::kForceApplication) key += " FORCE_APPLICATION";
  if (discovery_.step == Step::kApplicationFirst) key += " APPLICATION_FIRST";
  if (!discovery_.provided_by.empty()) key += Cat(" ", absl::StrJoin(discovery_.provided_by, ","));
  return key;
}

void Subscription::FollowMapping(Fleets& fleets) {
  if (discovery_.step == Step::kForceInterface) return;
  const uint64_t generation = mapping_ != nullptr ? mapping_->generation : 1;
  if (std::exchange(mapping_read_, generation) == generation) return;
  const auto before = std::exchange(fleets_, {});
  for (const std::string& application :
       mapping_ != nullptr ? SplitNames(mapping_->content.data) : discovery_.provided_by) {
    if (mapping_ != nullptr && fleets_.size() == kMostApplications) {
      around_.log.WarnNoisy(around_.settings.name, ": following only ", kMostApplications,
                            " of the applications in the mapping of ", Quote(interface_),
                            "; set provided-by=");
      break;
    }
    if (!IsNodeName(application)) {
      around_.log.WarnNoisy(around_.settings.name, ": skipping the application ",
                            Quote(application), " in the mapping of ", Quote(interface_));
      continue;
    }
    std::shared_ptr<Fleet> fleet = fleets.Find(application);
    if (fleet == nullptr) {
      fleet = std::make_shared<Fleet>(around_, application);
      fleets.Set(application, fleet);
    }
    fleets_.emplace(application, std::move(fleet));
  }
}

bool Subscription::Changed() {
  std::vector<uint64_t> generations = {mapping_read_};
  for (const Mirror::Held& node : {folder_, mapping_}) {
    if (node == nullptr) continue;
    generations.push_back(node->generation);
    generations.push_back(node->tried() ? 1 : 0);
  }
  for (const auto& [application, fleet] : fleets_) generations.push_back(fleet->generation());
  return std::exchange(generations_, generations) != generations;
}

void Subscription::ParseFolder() {
  if (std::exchange(folder_read_, folder_->generation) == folder_->generation) return;
  for (const std::string& name : folder_->content.children) {
    const auto [place, is_new] = listed_.try_emplace(name);
    place->second.listed_in = folder_read_;
    if (!is_new) continue;
    if (absl::StatusOr<Url> url = FromNodeName(name); url.ok()) {
      Complete(*url, interface_);
      place->second.entry.emplace(*std::move(url));
    } else {
      around_.log.WarnNoisy(around_.settings.name, ": skipping the provider ",
                            QuotePath(Cat(folder_->query.path, "/", name)), ": ",
                            url.status().message());
    }
  }
  absl::erase_if(listed_,
                 [&](const auto& entry) { return entry.second.listed_in != folder_read_; });
}

RegistrySession::Providers Subscription::Merge(std::vector<const Entry*> instances) {
  absl::flat_hash_set<absl::string_view> taken;  // services that the application level has
  if (discovery_.step == Step::kApplicationFirst) {
    for (const Entry* entry : instances) taken.insert(entry->service);
  }
  std::vector<Entry*> nodes;
  for (auto& [name, listed] : listed_) {
    if (listed.entry && !taken.contains(listed.entry->service)) nodes.push_back(&*listed.entry);
  }
  KeepLatest(nodes);
  KeepLatest(instances);

  RegistrySession::Providers providers;
  auto instance = instances.begin();
  for (Entry* node : nodes) {
    const Entry* chosen = node;
    for (; instance != instances.end() && (*instance)->identity <= node->identity; ++instance) {
      const int64_t started = (*instance)->timestamp;
      if ((*instance)->identity != node->identity) {
        providers.push_back((*instance)->url);
      } else if (node->timestamp != 0 && started > node->timestamp) {
        chosen = *instance;  // the node may be that of an earlier process
      } else if (node->timestamp == 0 && started != 0 && started != TimestampOf(*node->url)) {
        node->url = std::make_shared<const Url>(Url(*node->url).Set("timestamp", Cat(started)));
      }
    }
    providers.push_back(chosen->url);
  }
  for (; instance != instances.end(); ++instance) providers.push_back((*instance)->url);
  return providers;
}

// A provider that registers both ways is known without its metadata.
void Subscription::DropCovered(std::vector<Fleet::Gap>& gaps) const {
  if (gaps.empty() || discovery_.step != Step::kUnion) return;
  std::set<std::pair<std::string_view, int>> addresses;
  for (const auto& [name, listed] : listed_) {
    if (listed.entry) addresses.emplace(listed.entry->url->host(), listed.entry->url->port());
  }
  std::erase_if(gaps, [&](const auto& gap) { return addresses.contains({gap.host, gap.port}); });
}

std::optional<RegistrySession::Providers> Subscription::TakeUpdate() {
  if (!Changed()) return std::nullopt;
  if (folder_ != nullptr) ParseFolder();
  std::vector<Fleet::Gap> gaps;
  if (folder_ != nullptr && folder_read_ == 0) {
    gaps.push_back({.host = "", .failure = folder_->refusal});
  }
  if (mapping_ != nullptr && mapping_read_ == 0) {
    gaps.push_back({.host = "", .failure = mapping_->refusal});
  }
  std::vector<const Entry*> instances;
  for (const auto& [application, fleet] : fleets_) fleet->Collect(interface_, instances, gaps);
  DropCovered(gaps);

  const bool first_attempt = std::ranges::any_of(gaps, &absl::Status::ok, &Fleet::Gap::failure);
  obstacle_ = first_attempt ? absl::UnavailableError(Cat("the metadata of some providers of ",
                                                         Quote(interface_), " has not come yet"))
                            : absl::OkStatus();
  if (first_attempt && !last_) return std::nullopt;
  RegistrySession::Providers providers = Merge(std::move(instances));
  if (providers.empty() && (last_ ? first_attempt : !gaps.empty())) {
    obstacle_.Update(gaps.front().failure);
    return std::nullopt;
  }
  if (providers == last_) return std::nullopt;
  last_ = std::move(providers);
  return last_;
}

}  // namespace tandem::zookeeper
