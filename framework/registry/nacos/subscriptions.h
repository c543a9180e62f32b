#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/discovery/backoff.h"
#include "framework/registry/nacos/client.h"
#include "framework/registry/nacos/host_list.h"
#include "framework/registry/nacos/messages.h"
#include "framework/registry/nacos/settings.h"
#include "spi/base/clock.h"
#include "tandem/discovery.h"

namespace tandem::nacos {

// Keeps the lists of services current for as long as they are watched.
// Owner: the store. Threads: the store's.
class Subscriptions {
 public:
  Subscriptions(NacosClient& client, const NacosSettings& settings, const StoreContext& context)
      : client_(client), settings_(settings), context_(context) {}

  std::shared_ptr<const WatchedUrls> WatchProviders(const Url& consumer);
  std::shared_ptr<const WatchedInstances> WatchInstances(const std::string& application);

  void OnNewConnection();
  void OnPush(const ServiceInfo& info);
  // Returns when more is due. It fails only with the connection.
  absl::StatusOr<Deadline> Poll();

 private:
  struct Subscription {
    std::weak_ptr<HostSink> sink;
    bool subscribed = false;
    int64_t last_ref_time = 0;
    Backoff retry;
  };
  struct Selection;

  template <class Element>
  std::shared_ptr<const Watched<typename HostList<Element>::Elements>> Watch(
      const ServiceName& service, typename HostList<Element>::Convert convert);
  void AddPart(Selection& selection, const std::string& service);

  absl::StatusOr<Deadline> ExpandWildcards();
  absl::StatusOr<std::vector<std::string>> ListServices();
  absl::Status Subscribe(const ServiceName& service, Subscription& subscription, HostSink& sink);
  void Deliver(const ServiceInfo& info, Subscription& subscription, HostSink& sink) const;

  NacosClient& client_;
  const NacosSettings& settings_;
  const StoreContext& context_;

  std::map<ServiceName, Subscription> subscriptions_;
  std::vector<std::weak_ptr<Selection>> selections_;
  Deadline next_listing_;
  Backoff listing_retry_;
};

}  // namespace tandem::nacos
