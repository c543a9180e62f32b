#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "spi/pool/inbox.h"
#include "spi/pool/managed_executor.h"
#include "spi/pool/pool_settings.h"
#include "tandem/executor.h"
#include "tandem/extension.h"
#include "tandem/url.h"

namespace tandem {

// Who may share a pool: those with an equal key and equal settings.
struct PoolKey {
  // The port of a pool that all consumers share.
  static constexpr int kEveryPort = -1;

  Side side = Side::kProvider;
  int port = 0;
  std::string scope = {};  // narrows the key to a service, a method or a client

  auto operator<=>(const PoolKey&) const = default;
};

// What a new pool is called.
struct PoolName {
  std::string name;
  std::string thread_name;  // unless the settings give one
};

// The pool that a port, a service, a method or a client asks for.
struct PoolSpec {
  PoolKey key;
  PoolSettings settings;
  Url url;  // for a user's ThreadPool
  std::vector<PoolName> names;
};

// Holds an application's pools. Each is made exactly once, however many threads ask for it at the
// same time, and closed when its last user lets go, which may happen on any thread.
// Owner: the application. Pools may outlive it. Threads: any.
class ExecutorRepository {
 public:
  // `spare` takes the work that a user's executor turns down, and destroys closed executors.
  ExecutorRepository(const ExtensionRegistry& extensions, std::shared_ptr<Executor> spare,
                     std::shared_ptr<Logger> log);

  // The pool with that key and those settings. A new one takes the first of the names that is free,
  // or else the last with a number added.
  absl::StatusOr<std::shared_ptr<ManagedExecutor>> Acquire(const PoolSpec& spec);
  // Null if there is none.
  std::shared_ptr<ManagedExecutor> Find(const PoolSpec& spec) const;

  // Turns the pool of one spec into that of another, unless the first has none or the second has.
  absl::Status Retune(const PoolSpec& from, const PoolSpec& to);
  // As ManagedExecutor::Override(). The pool is still found by the spec that it was made for.
  absl::Status Override(std::string_view name, const Url::Parameters& changes);

  // A mailbox, which is listed with the pools as "mailbox:<service>" for as long as it lives. The
  // other arguments are Inbox's.
  std::shared_ptr<Inbox> MakeInbox(std::string_view service, int capacity,
                                   std::shared_ptr<Executor> pool, std::weak_ptr<void> owner);

  // In the order of their names.
  std::vector<std::shared_ptr<ManagedExecutor>> Open(size_t most_of_consumers = SIZE_MAX) const;
  // Of those, and then of the mailboxes.
  std::vector<PoolFigures> Figures() const;
  // The same as far as ManagedExecutor::Load() goes. Consumers may have thousands of pools, and
  // only the first few are given.
  std::vector<PoolFigures> Loads() const;

 private:
  struct Table;

  std::vector<std::shared_ptr<Inbox>> Inboxes() const;

  const ExtensionRegistry& extensions_;
  const std::shared_ptr<Executor> spare_;
  const std::shared_ptr<Logger> log_;
  const std::shared_ptr<Table> table_;  // shared with the pools, which remove themselves
};

}  // namespace tandem
