#include "framework/registry/nacos/subscriptions.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "framework/registry/nacos/layout.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::nacos {
namespace {

// Nacos does not tell of a new service, so a wildcard has to look.
constexpr absl::Duration kListingPeriod = absl::Seconds(10);
constexpr size_t kPageSize = 10'000;
constexpr size_t kMaxPages = 10;
constexpr size_t kMaxServicesPerWildcard = 1000;

}  // namespace

// The providers of all the services that one consumer selects. A service that has matched stays,
// since a restarted server lists it only once its providers are back.
struct Subscriptions::Selection {
  explicit Selection(const Url& consumer)
      : selector(consumer), expanded(!selector.has_wildcard()) {}

  void Merge() {
    absl::Status refusal = listing;
    bool has_list = expanded && parts.empty();
    uint64_t generations = 1;
    for (const auto& [name, part] : parts) {
      refusal.Update(part->refusal);
      has_list = has_list || part->generation > 0;
      generations += part->generation;
    }
    if (has_list && std::exchange(merged_generations, generations) != generations) {
      HostList<Url>::Elements providers;
      for (const auto& [name, part] : parts) {
        providers.insert(providers.end(), part->value.begin(), part->value.end());
      }
      merged.Set(std::move(providers));
    }
    merged.refusal = std::move(refusal);
  }

  const ServiceSelector selector;
  bool expanded;
  absl::Status listing;  // why there may be more parts
  std::map<std::string, std::shared_ptr<const WatchedUrls>> parts;
  uint64_t merged_generations = 0;
  WatchedUrls merged;
};

// The names of the two levels never collide, so a service has one kind of element.
template <class Element>
std::shared_ptr<const Watched<typename HostList<Element>::Elements>> Subscriptions::Watch(
    const ServiceName& service, typename HostList<Element>::Convert convert) {
  Subscription& subscription = subscriptions_[service];
  auto list = std::static_pointer_cast<HostList<Element>>(subscription.sink.lock());
  if (list == nullptr) {
    list = std::make_shared<HostList<Element>>(std::move(convert));
    subscription = {};
    subscription.sink = list;
  }
  return {list, &list->watched()};
}

void Subscriptions::AddPart(Selection& selection, const std::string& service) {
  selection.parts[service] = Watch<Url>({settings_.interface_group, service}, ProviderOf);
}

std::shared_ptr<const WatchedUrls> Subscriptions::WatchProviders(const Url& consumer) {
  const auto selection = std::make_shared<Selection>(consumer);
  for (const std::string& service : selection->selector.Names()) AddPart(*selection, service);
  if (selection->parts.size() == 1) return selection->parts.begin()->second;
  if (!selection->expanded) next_listing_ = {};
  selections_.push_back(selection);
  return {selection, &selection->merged};
}

std::shared_ptr<const WatchedInstances> Subscriptions::WatchInstances(
    const std::string& application) {
  const std::optional<std::string> service = ApplicationService(application);
  if (!service) return std::make_shared<WatchedInstances>(WatchedInstances{.generation = 1});
  return Watch<ServiceInstance>({settings_.application_group, *service}, [application](Host host) {
    return InstanceOf(application, std::move(host));
  });
}

// Another server has another clock.
void Subscriptions::OnNewConnection() {
  for (auto& [service, subscription] : subscriptions_) {
    subscription.subscribed = false;
    subscription.last_ref_time = 0;
    subscription.retry.Reset();
  }
  next_listing_ = {};
}

void Subscriptions::OnPush(const ServiceInfo& info) {
  const auto found = subscriptions_.find(info.service);
  if (found == subscriptions_.end()) return;
  if (const auto sink = found->second.sink.lock()) Deliver(info, found->second, *sink);
}

void Subscriptions::Deliver(const ServiceInfo& info, Subscription& subscription,
                            HostSink& sink) const {
  if (info.last_ref_time < subscription.last_ref_time) return;
  subscription.last_ref_time = info.last_ref_time;
  if (const absl::Status fault = sink.Set(info); !fault.ok()) {
    context_.log(LogLevel::kWarning, Cat("ignoring an instance of ", Quote(info.service.name),
                                         " in Nacos: ", fault.message()));
  }
}

absl::StatusOr<Deadline> Subscriptions::Poll() {
  std::erase_if(selections_, [](const auto& selection) { return selection.expired(); });
  TANDEM_ASSIGN_OR_RETURN(Deadline next, ExpandWildcards());
  for (auto each = subscriptions_.begin(); each != subscriptions_.end();) {
    auto& [service, subscription] = *each;
    const std::shared_ptr<HostSink> sink = subscription.sink.lock();
    if (sink == nullptr) {
      // If this fails, the pushes that follow are ignored.
      if (subscription.subscribed) {
        client_.Call(SubscribeRequest(settings_.naming_namespace, service, /*subscribe=*/false))
            .IgnoreError();
      }
      each = subscriptions_.erase(each);
      continue;
    }
    if (!subscription.subscribed && subscription.retry.due()) {
      TANDEM_RETURN_IF_ERROR(Subscribe(service, subscription, *sink));
    }
    if (!subscription.subscribed) next = std::min(next, subscription.retry.at());
    ++each;
  }
  for (const auto& selection : selections_) selection.lock()->Merge();
  return next;
}

absl::Status Subscriptions::Subscribe(const ServiceName& service, Subscription& subscription,
                                      HostSink& sink) {
  const absl::StatusOr<ServerMessage> reply =
      client_.Call(SubscribeRequest(settings_.naming_namespace, service, /*subscribe=*/true));
  if (absl::IsUnavailable(reply.status())) return reply.status();
  if (reply.ok() && reply->service_info) {
    subscription.subscribed = true;
    sink.Refuse(absl::OkStatus());
    Deliver(*reply->service_info, subscription, sink);
  } else {
    subscription.retry.Fail();
    sink.Refuse(reply.ok() ? absl::DataLossError("Nacos sent no list") : reply.status());
  }
  return absl::OkStatus();
}

absl::StatusOr<Deadline> Subscriptions::ExpandWildcards() {
  std::vector<std::shared_ptr<Selection>> wildcards;
  for (const auto& selection : selections_) {
    if (selection.lock()->selector.has_wildcard()) wildcards.push_back(selection.lock());
  }
  if (wildcards.empty()) return kNever;
  if (Clock::now() < next_listing_) return next_listing_;

  const absl::StatusOr<std::vector<std::string>> services = ListServices();
  if (absl::IsUnavailable(services.status())) return services.status();
  for (const std::shared_ptr<Selection>& selection : wildcards) {
    selection->listing = services.status();
    if (!services.ok()) continue;
    selection->expanded = true;
    for (const std::string& service : *services) {
      if (!selection->selector.Matches(service) || selection->parts.contains(service)) continue;
      if (selection->parts.size() < kMaxServicesPerWildcard) {
        AddPart(*selection, service);
      } else {
        selection->listing = absl::ResourceExhaustedError(
            Cat("a * matches over ", kMaxServicesPerWildcard, " groups and versions"));
      }
    }
  }
  services.ok() ? listing_retry_.Reset() : listing_retry_.Fail();
  return next_listing_ = services.ok() ? After(kListingPeriod) : listing_retry_.at();
}

absl::StatusOr<std::vector<std::string>> Subscriptions::ListServices() {
  std::vector<std::string> services;
  for (size_t page = 1; page <= kMaxPages; ++page) {
    TANDEM_ASSIGN_OR_RETURN(ServerMessage reply, client_.Call(ServiceListRequest(
                                                     settings_.naming_namespace,
                                                     settings_.interface_group, page, kPageSize)));
    std::ranges::move(reply.service_names, std::back_inserter(services));
    if (reply.service_names.size() < kPageSize) return services;
  }
  return absl::ResourceExhaustedError(
      Cat("a * cannot search ", kMaxPages * kPageSize, " services or more"));
}

}  // namespace tandem::nacos
