#include "framework/discovery/instance_watcher.h"

#include <algorithm>
#include <iterator>
#include <string_view>
#include <utility>

#include "framework/discovery/names.h"
#include "spi/base/text.h"

namespace tandem::discovery {
namespace {

// Providers on random ports have a revision each.
constexpr int kMostCalls = 32;
constexpr size_t kMostReadsInAPass = 256;

bool IsScheme(std::string_view name) {
  const absl::StatusOr<Url> url = Url::Parse(Cat(name, "://host"));
  return url.ok() && url->scheme().size() == name.size();
}

// Any provider but dubbo-go's has the Java name too, which tells apart two that share a proto name.
bool Provides(const ServiceInfo& service, const ServiceNames& names) {
  if (service.name == names.interface) return true;
  if (names.proto_name.empty() || service.name != names.proto_name) return false;
  const auto release = service.parameters.find("release");
  return release != service.parameters.end() && release->second.starts_with("dubbo-golang");
}

}  // namespace

Entry::Entry(std::shared_ptr<const Url> provider)
    : url(std::move(provider)),
      variant(VariantOf(*url)),
      identity(IdentityOf(*url)),
      timestamp(TimestampOf(*url)) {}

InstanceWatcher::InstanceWatcher(const DiscoveryContext& context, std::string application)
    : context_(context),
      application_(std::move(application)),
      list_(context.service_discovery()->WatchInstances(application_)) {}

void InstanceWatcher::Follow() {
  const uint64_t before = generation_;
  FollowList();
  FetchRevisions();
  if (generation_ == before) return;
  for (auto& [instance, member] : members_) {
    if (member.info == member.resolved.info) continue;
    if (const auto& metadata = revisions_.at(member.info->revision).metadata) {
      member.resolved.info = member.info;
      member.resolved.metadata = metadata;
      for (auto& [names, providers] : member.resolved.providers) providers.current = false;
    }
  }
}

void InstanceWatcher::FollowList() {
  const bool refused = !list_->refusal.ok();
  if (std::exchange(list_refused_, refused) != refused) ++generation_;
  if (std::exchange(list_read_, list_->generation) == list_->generation) return;
  ++generation_;

  std::map<std::pair<std::string_view, int>, Member*> added;
  for (const std::shared_ptr<const ServiceInstance>& instance : list_->value) {
    const auto [place, is_new] = members_.try_emplace(instance);
    Member& member = place->second;
    member.listed_in = list_read_;
    if (is_new) Admit(*instance, member);
    if (is_new && member.info != nullptr) added[{instance->host, instance->port}] = &member;
  }
  for (auto each = members_.begin(); each != members_.end();) {
    const auto here = each++;
    Member& member = here->second;
    if (member.listed_in == list_read_) continue;
    if (member.info != nullptr) {
      const auto successor = added.find({member.info->host, member.info->port});
      if (successor != added.end()) successor->second->resolved = std::move(member.resolved);
      const auto revision = revisions_.find(member.info->revision);
      revision->second.instances.erase(member.info.get());
      if (revision->second.instances.empty()) revisions_.erase(revision);
    }
    members_.erase(here);
  }
}

void InstanceWatcher::Admit(const ServiceInstance& instance, Member& member) {
  absl::StatusOr<InstanceInfo> info = InstanceInfo::Read(instance);
  if (!info.ok()) {
    context_.Warn("skipping the instance ", Quote(Cat(instance.host, ":", instance.port)), " of ",
                  Quote(application_), ": ", info.status().message());
  } else if (!info->revision.empty()) {
    member.info = std::make_shared<const InstanceInfo>(*std::move(info));
    Revision& revision = revisions_[member.info->revision];
    revision.instances.insert(member.info.get());
    had_instances_ = true;
    revision.retry.SkipDelay();
  }
}

void InstanceWatcher::FetchRevisions() {
  int calls = 0;
  for (auto& [name, revision] : revisions_) {
    if (revision.call == nullptr) continue;
    if (auto outcome = revision.call->TakeOutcome()) {
      revision.call.reset();
      Take(name, *std::move(outcome));
    } else {
      ++calls;
    }
  }

  std::vector<std::string> wanted;
  for (const auto& [name, revision] : revisions_) {
    if (wanted.size() < kMostReadsInAPass && revision.idle() && revision.retry.due()) {
      wanted.push_back(name);
    }
  }
  if (!wanted.empty()) ReadReport(wanted);
  for (auto& [name, revision] : revisions_) {
    if (calls < kMostCalls && revision.queued && Call(name, revision)) ++calls;
  }
}

// The report is asked first even about an instance that keeps its own, which may also report it.
void InstanceWatcher::ReadReport(const std::vector<std::string>& names) {
  MetadataReport* const report = context_.metadata_report();
  absl::Status unreadable = context_.report().state.status;
  if (report == nullptr) unreadable = absl::NotFoundError("there is no metadata report");
  const std::vector<absl::StatusOr<std::string>> stored =
      unreadable.ok() ? report->GetMetadata(application_, names)
                      : std::vector<absl::StatusOr<std::string>>(names.size(), unreadable);
  for (size_t i = 0; i < names.size(); ++i) {
    absl::StatusOr<Metadata> metadata =
        stored.at(i).ok() ? ParseMetadata(*stored[i]) : stored[i].status();
    if (metadata.ok()) {
      Take(names[i], std::move(metadata));
    } else {
      revisions_.at(names[i]).queued = metadata.status();
    }
  }
}

// Returns whether any instance can be asked.
bool InstanceWatcher::Call(const std::string& name, Revision& revision) {
  const absl::Status unreported = *std::exchange(revision.queued, std::nullopt);
  std::vector<const InstanceInfo*> askable;
  std::ranges::copy_if(revision.instances, std::back_inserter(askable),
                       [](const InstanceInfo* info) { return !info->metadata_protocol.empty(); });
  if (askable.empty()) {
    Take(name, unreported);
    return false;
  }
  // Consumers begin at different instances.
  if (revision.turn == 0) revision.turn = Clock::now().time_since_epoch().count() / 1000;
  // A first attempt ends before the Sync() that waits for it.
  const absl::Duration timeout = std::max(context_.settings.timeout * 0.6, absl::Seconds(1));
  revision.call = std::make_unique<MetadataCall>(
      context_.lent, application_, *askable[revision.turn++ % askable.size()], timeout);
  return true;
}

void InstanceWatcher::Take(const std::string& name, absl::StatusOr<Metadata> outcome) {
  ++generation_;
  Revision& revision = revisions_.at(name);
  if (outcome.ok()) {
    std::erase_if(*outcome, [&](const auto& entry) {
      const ServiceInfo& service = entry.second;
      if (IsScheme(service.protocol)) return false;
      if (!service.protocol.empty()) {
        context_.Warn("skipping the service ", Quote(service.name), " of ", Quote(application_),
                      ": its protocol is ", Quote(service.protocol));
      }
      return true;
    });
    revision.metadata = std::make_shared<const Metadata>(*std::move(outcome));
    return;
  }
  revision.failure =
      absl::UnavailableError(Cat("no metadata yet for revision ", Quote(name), " of ",
                                 Quote(application_), ": ", outcome.status().message()));
  if (revision.retry.failures() == 0) context_.Warn(revision.failure.message());
  revision.retry.Fail();
}

Deadline InstanceWatcher::due() const {
  Deadline first = kNever;
  for (const auto& [name, revision] : revisions_) {
    if (revision.idle()) first = std::min(first, revision.retry.at());
  }
  return first;
}

const std::vector<Entry>& InstanceWatcher::EntriesOf(Resolved& resolved,
                                                     const ServiceNames& names) const {
  Resolved::Providers& providers = resolved.providers[names];
  if (std::exchange(providers.current, true)) return providers.entries;
  const std::vector<Entry> before = std::exchange(providers.entries, {});
  for (const auto& [key, service] : *resolved.metadata) {
    if (!Provides(service, names)) continue;
    Url url = resolved.info->UrlOf(service, application_);
    url.Set("interface", names.interface);
    const auto same =
        std::ranges::find_if(before, [&](const Entry& old) { return *old.url == url; });
    if (same != before.end()) {
      providers.entries.push_back(*same);
    } else {
      providers.entries.emplace_back(std::make_shared<Url>(std::move(url)));
    }
  }
  return providers.entries;
}

void InstanceWatcher::Forget(const ServiceNames& names) {
  for (auto& [instance, member] : members_) member.resolved.providers.erase(names);
}

std::optional<InstanceWatcher::Addresses> InstanceWatcher::addresses() const {
  if (!had_instances_) return std::nullopt;
  Addresses all;
  for (const auto& [instance, member] : members_) {
    all.emplace(instance->host, instance->port);
    if (member.info == nullptr) continue;
    for (const auto& [protocol, port] : member.info->endpoints) all.emplace(instance->host, port);
  }
  return all;
}

void InstanceWatcher::Collect(const ServiceNames& names, std::vector<const Entry*>& entries,
                              std::vector<Gap>& gaps) {
  if (list_read_ == 0 || list_refused_) gaps.push_back({.failure = list_->refusal});
  for (auto& [instance, member] : members_) {
    if (member.resolved.info != nullptr) {
      for (const Entry& entry : EntriesOf(member.resolved, names)) entries.push_back(&entry);
    } else if (const InstanceInfo* info = member.info.get()) {
      gaps.push_back({info->host, info->port, revisions_.at(info->revision).failure});
    }
  }
}

}  // namespace tandem::discovery
