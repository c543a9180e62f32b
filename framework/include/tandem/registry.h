#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/url.h"

namespace tandem {

// An application's connection to one registry. It is told what should be so, and keeps it so
// through outages: only Sync() and Close() wait for the registry.
//
// Listeners run one at a time on a thread of the session, never inside a call to it and under none
// of its locks. They may take and drop leases. Each is told the first value and every change, and
// nothing while the registry is down.
//
// Owner: shared by the application, which calls Close(), and its consumers. Threads: any.
class RegistrySession {
 public:
  // Dropping it undoes what it was given for, without waiting, so a listener that is already
  // running may finish afterwards. It may outlive the session.
  using Lease = std::shared_ptr<void>;
  // An entry that has not changed should stay the same object, which spares the consumer its work.
  using Providers = std::vector<std::shared_ptr<const Url>>;
  using ProvidersListener = std::function<void(const Providers&, bool after_outage)>;
  using TextListener = std::function<void(const std::optional<std::string>&)>;

  virtual ~RegistrySession() = default;

  // Lists a provider under its `interface=`.
  virtual Lease Register(const Url& provider) = 0;

  // Follows all providers of the consumer's `interface=`, whatever their group and version.
  virtual Lease Subscribe(const Url& consumer, std::function<void(const Providers&)> listener) = 0;

  // The same for a session that can tell when the registry may have lost entries. The first list
  // from then on is told even if it has not changed, with `after_outage`. A consumer keeps the
  // providers that are missing from it, while they answer.
  virtual Lease WatchProviders(const Url& consumer, ProvidersListener listener) {
    return Subscribe(consumer, [listener = std::move(listener)](const Providers& providers) {
      listener(providers, /*after_outage=*/false);
    });
  }

  // Follows a rule, such as "shop.tag-router". Its text is null while there is none.
  virtual Lease WatchRule(std::string_view name,
                          std::function<void(const std::optional<std::string>&)> listener) = 0;

  // Follows the rules that are URLs, such as override:// and route://, for the `interface=` of a
  // consumer or a provider. The text has one on each line, and is null while there is none.
  virtual Lease WatchUrlRules(const Url& /*self*/, const TextListener& /*listener*/) {
    return nullptr;
  }

  // Follows an entry of the configuration center, such as "dubbo.properties" in the group "dubbo".
  virtual Lease WatchConfig(std::string_view /*group*/, std::string_view /*key*/,
                            const TextListener& /*listener*/) {
    return nullptr;
  }

  // Waits, for a bounded time, until the leases taken and dropped so far have had their effect, and
  // also those that listeners take meanwhile. After an error the session goes on trying.
  virtual absl::Status Sync() = 0;

  virtual bool connected() const = 0;

  // Withdraws what is still registered. No listener runs after this returns, and later calls do
  // nothing.
  virtual void Close() = 0;
};

// The extension point behind the scheme of a registry's address. Threads: any.
class Registry {
 public:
  static constexpr std::string_view kExtensionKey = "registry";

  virtual ~Registry() = default;

  // Fails only for a bad `url`, and does not wait for the registry. `application=` in it names
  // the application, and `backup=` lists any further servers.
  virtual absl::StatusOr<std::shared_ptr<RegistrySession>> Connect(const Url& url) = 0;
};

}  // namespace tandem
