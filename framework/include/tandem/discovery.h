#pragma once

// A registry as storage alone. Tandem adds Dubbo's logic: revisions, metadata, mappings, the merge
// of both levels, writing again after an outage, and the cache.
//
// A store and its roles are used by one thread, which they may block for a few seconds. An error is
// kUnavailable if the server has not answered, kAborted if it is likely to pass, and anything else
// if the server has refused. Each is tried again later, so a write must be safe to repeat.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "google/protobuf/descriptor.h"
#include "tandem/logging.h"
#include "tandem/stub.h"
#include "tandem/url.h"

namespace tandem {

// A copy of something on the server. Store::Poll() keeps it current for as long as the caller holds
// it, and a failed read leaves it as it was.
template <class Value>
struct Watched {
  void Set(Value latest) {
    value = std::move(latest);
    refusal = absl::OkStatus();
    ++generation;
  }

  Value value = {};
  uint64_t generation = 0;    // 0 until it has been read
  absl::Status refusal = {};  // why all or part of it could not be read the last time
};

// One process of an application.
struct ServiceInstance {
  bool operator==(const ServiceInstance&) const = default;

  std::string application;
  std::string host;
  uint16_t port = 0;
  Url::Parameters metadata = {};
};

// An element that has not changed should stay the same object, which spares the consumer its work.
using WatchedUrls = Watched<std::vector<std::shared_ptr<const Url>>>;
using WatchedInstances = Watched<std::vector<std::shared_ptr<const ServiceInstance>>>;
// Null while there is no such entry.
using WatchedText = Watched<std::optional<std::string>>;

// The interface level, which Dubbo calls Registry. Entries last as long as the connection.
class UrlRegistry {
 public:
  virtual ~UrlRegistry() = default;

  // `url` has `interface=`, and is a provider's unless its scheme is "consumer".
  virtual absl::Status Register(const Url& url) = 0;
  virtual absl::Status Unregister(const Url& url) = 0;

  // `category` is "providers", or "configurators" or "routers" for the rules that are URLs.
  virtual std::shared_ptr<const WatchedUrls> Subscribe(const Url& consumer,
                                                       std::string_view category) = 0;
  // Whether Subscribe() leaves out providers of other groups and versions than the consumer's.
  virtual bool selects_providers() const { return false; }
};

// The application level. Entries last as long as the connection.
class ServiceDiscovery {
 public:
  virtual ~ServiceDiscovery() = default;

  // Replaces the instance with the same application, host and port.
  virtual absl::Status Register(const ServiceInstance& instance) = 0;
  virtual absl::Status Unregister(const ServiceInstance& instance) = 0;

  virtual std::shared_ptr<const WatchedInstances> WatchInstances(
      const std::string& application) = 0;
  // Whether an operator can disable an instance, which is then left out of its list. A provider
  // that registers at both levels then gets no calls through its URL either.
  virtual bool hides_disabled() const { return false; }
};

// What leads from an interface to its applications, and from a revision to its services.
class MetadataReport {
 public:
  virtual ~MetadataReport() = default;

  // The names of the applications, with commas between.
  virtual std::shared_ptr<const WatchedText> WatchMapping(const std::string& interface) = 0;
  // Compare-and-set: fails with kAborted unless the mapping is still as its watch has it.
  virtual absl::Status SetMapping(const std::string& interface, const std::string& names) = 0;

  // Instances with one revision share its document, so it must outlast any one of them.
  virtual absl::Status PublishMetadata(const ServiceInstance& instance, const std::string& revision,
                                       const std::string& document) = 0;
  virtual absl::Status UnpublishMetadata(const ServiceInstance& instance,
                                         const std::string& revision) = 0;
  // One result for each revision: its document, or kNotFound.
  virtual std::vector<absl::StatusOr<std::string>> GetMetadata(
      const std::string& application, std::span<const std::string> revisions) = 0;
};

// Rules and settings.
class DynamicConfiguration {
 public:
  virtual ~DynamicConfiguration() = default;

  virtual std::shared_ptr<const WatchedText> WatchConfig(const std::string& group,
                                                         const std::string& key) = 0;
};

// One connection to a registry's servers.
// Owner: a session, which drops all watches first. Destroying it withdraws its entries.
class Store {
 public:
  struct State {
    // OK if there is a connection, and every watch has been read or refused.
    absl::Status status = {};
    bool connected = false;
    // Rises whenever the server may have lost entries, as with each new connection. Everything is
    // then registered again.
    uint64_t epoch = 0;
    // When to poll again, unless StoreContext::wake is called before.
    absl::Duration next = absl::InfiniteDuration();
  };

  virtual ~Store() = default;

  // For messages, as "ZooKeeper at 10.0.0.1:2181".
  virtual std::string name() const = 0;

  // Connects, and reads the watches that are new or have changed. It is called often, and should
  // not wait for a server that is down. Nothing is written unless the last status was OK.
  virtual State Poll() = 0;

  // The roles that it plays.
  virtual UrlRegistry* url_registry() { return nullptr; }
  virtual ServiceDiscovery* service_discovery() { return nullptr; }
  virtual MetadataReport* metadata_report() { return nullptr; }
  virtual DynamicConfiguration* configuration() { return nullptr; }
};

// What a store is lent. Threads: any, but `refer` only the store's.
struct StoreContext {
  // A generated consumer on the application's protocols, which the configuration does not change.
  template <class Consumer>
  absl::StatusOr<Consumer> Refer(std::string_view url) const {
    const absl::StatusOr<internal::Stub> stub = refer(Consumer::TandemService(), url);
    if (!stub.ok()) return stub.status();
    return Consumer(*stub);
  }

  // Asks for a Poll(). It does not block, and may be called after the store is gone.
  std::function<void()> wake;
  // Set when the session closes: whatever waits should give up.
  std::stop_token closing;
  // It does not block, and drops warnings that come too fast.
  std::function<void(LogLevel, std::string_view line)> log;
  std::function<absl::StatusOr<internal::Stub>(const google::protobuf::ServiceDescriptor&,
                                               std::string_view url)>
      refer;
};

// The extension point behind the scheme of a registry, a metadata report or a configuration center.
// A Registry of the same name comes first. Threads: any.
class StoreFactory {
 public:
  static constexpr std::string_view kExtensionKey = "store";

  virtual ~StoreFactory() = default;

  // For an address that has none.
  virtual uint16_t default_port() const { return 0; }

  // Fails only for a bad `url`, and leaves connecting to Poll(). `backup=` lists further servers.
  virtual absl::StatusOr<std::unique_ptr<Store>> Open(const Url& url, StoreContext context) = 0;
};

}  // namespace tandem
