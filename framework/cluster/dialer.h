#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "framework/cluster/upstream.h"
#include "spi/log/logger.h"
#include "spi/timer/scheduler.h"
#include "tandem/extension.h"

namespace tandem {

// Turns a provider's URL into a way to call it.
// Owner: a directory, which stops using it before the application goes. Threads: any.
class Dialer {
 public:
  // Whose words a provider's URL is.
  enum class Source : uint8_t { kConsumer, kRegistry };

  Dialer(const google::protobuf::ServiceDescriptor& service, Source source,
         const ExtensionRegistry& extensions, std::shared_ptr<Scheduler> scheduler,
         std::shared_ptr<Logger> log, std::shared_ptr<Ejections> ejections = nullptr)
      : service_(service),
        source_(source),
        extensions_(extensions),
        scheduler_(std::move(scheduler)),
        log_(std::move(log)),
        ejections_(std::move(ejections)) {}

  // Whether a listed provider has a protocol, a group and a version that `consumer` wants.
  bool Suits(const Url& consumer, const Url& provider) const;

  // `consumer`, with the provider's `timeout` and balancer keys where it has none of its own.
  Url WithDefaultsOf(const Url& provider, Url consumer) const;

  // What the protocol is given. From a registry's entry it takes only what names the service and
  // what the provider demands of its callers: never pools, filters or files.
  Url DialUrl(const Url& consumer, const Url& provider) const;

  // With `check`, the protocol obeys the URL's; without, it does not wait for the provider.
  absl::StatusOr<ProviderState::Chain> Connect(const Url& url, bool check) const;

  // Begins to connect, unless `url` is lazy.
  absl::StatusOr<std::shared_ptr<ProviderState>> Dial(const Url& url) const;
  // Waits for the provider to confirm the service.
  absl::Status Check(const ProviderState& state) const;
  // Whether the filters and the built-in protocols would take the settings of `consumer`. Connects
  // to nothing. A user's protocol judges them when it is given a listed provider.
  absl::Status Validate(const Url& consumer) const;

 private:
  bool Speaks(const Url& consumer, const std::string& scheme) const;
  void AdoptBalanceKeys(const Url& provider, std::string_view method, Url& consumer) const;

  const google::protobuf::ServiceDescriptor& service_;
  const Source source_;
  const ExtensionRegistry& extensions_;
  const std::shared_ptr<Scheduler> scheduler_;
  const std::shared_ptr<Logger> log_;
  const std::shared_ptr<Ejections> ejections_;
};

}  // namespace tandem
