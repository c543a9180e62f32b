#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/registry/composite_session.h"
#include "framework/registry/registries.h"
#include "tandem/executor.h"
#include "tandem/extension.h"
#include "tandem/registry.h"

namespace tandem {

// The registries that one application uses, each through one session. Those of its own stay until
// Close(), and any other until its last user has gone.
// Owner: the application. Threads: any, but SetOwn() before the others.
class Sessions {
 public:
  // `stores` is the Registry of the schemes that have only a StoreFactory. `closer` closes the
  // sessions that fall out of use, which can block.
  Sessions(const ExtensionRegistry& extensions, std::shared_ptr<Registry> stores,
           std::shared_ptr<Executor> closer);

  const Registries& own() const { return own_; }
  void SetOwn(Registries own) { own_ = std::move(own); }

  // The error for an unknown scheme lists the known ones.
  absl::StatusOr<std::shared_ptr<Registry>> Find(std::string_view scheme) const;
  // Whether a consumer's URL names a registry rather than a provider.
  bool IsRegistry(const Url& url) const;

  // One session for all of `registries`, with the rules of their configuration centers.
  absl::StatusOr<std::shared_ptr<RegistrySession>> Open(const std::vector<Url>& registries);
  // Whether each address is connected.
  std::map<std::string, bool> States();
  void Close();

 private:
  struct Table;

  absl::StatusOr<SessionList> OpenEach(const std::vector<Url>& urls);
  absl::StatusOr<std::shared_ptr<RegistrySession>> OpenOne(const Url& registry);

  const ExtensionRegistry& extensions_;
  const std::shared_ptr<Registry> stores_;
  Registries own_{"", {}};
  const std::shared_ptr<Table> table_;  // shared with the sessions' users, who may outlive this
};

}  // namespace tandem
