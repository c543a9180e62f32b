#include "spi/pool/executor_repository.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <utility>

#include "absl/strings/str_join.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/base/weak_map.h"

namespace tandem {

struct ExecutorRepository::Table {
  using Key = std::pair<PoolKey, std::string>;  // with the settings' fingerprint

  static Key KeyOf(const PoolSpec& spec) { return {spec.key, spec.settings.Fingerprint()}; }

  PoolName ClaimName(const std::vector<PoolName>& candidates, const Key& key) {
    for (const PoolName& candidate : candidates) {
      if (names.emplace(candidate.name, key).second) return candidate;
    }
    for (int number = 2;; ++number) {
      PoolName numbered = candidates.back();
      numbered.name += Cat("#", number);
      if (names.emplace(numbered.name, key).second) return numbered;
    }
  }

  void Remove(const std::string& name) {
    const std::lock_guard lock(mu);
    pools.erase(names.extract(name).mapped());
    changed.notify_all();
  }

  std::mutex mu;  // guards the rest
  std::condition_variable changed;
  // An entry that has expired belongs to a pool that is being made or closed.
  std::map<Key, std::weak_ptr<ManagedExecutor>> pools;
  std::map<std::string, Key, std::less<>> names;
  WeakMap<std::string, Inbox> inboxes;
};

ExecutorRepository::ExecutorRepository(const ExtensionRegistry& extensions,
                                       std::shared_ptr<Executor> spare, std::shared_ptr<Logger> log)
    : extensions_(extensions),
      spare_(std::move(spare)),
      log_(std::move(log)),
      table_(std::make_shared<Table>()) {}

absl::StatusOr<std::shared_ptr<ManagedExecutor>> ExecutorRepository::Acquire(const PoolSpec& spec) {
  const Table::Key key = Table::KeyOf(spec);
  std::unique_lock lock(table_->mu);
  while (true) {
    const auto [entry, ours] = table_->pools.try_emplace(key);
    if (ours) break;
    if (std::shared_ptr<ManagedExecutor> pool = entry->second.lock()) return pool;
    table_->changed.wait(lock);
  }
  const PoolName name = table_->ClaimName(spec.names, key);
  lock.unlock();

  auto pool = std::make_shared<ManagedExecutor>(
      name.name, name.thread_name, spec.key.side, spare_, log_,
      [table = table_, closed = name.name] { table->Remove(closed); });
  TANDEM_RETURN_IF_ERROR(pool->Configure(spec.settings.Apply(spec.url), extensions_));
  lock.lock();
  table_->pools[key] = pool;
  table_->changed.notify_all();
  return pool;
}

std::shared_ptr<ManagedExecutor> ExecutorRepository::Find(const PoolSpec& spec) const {
  const Table::Key key = Table::KeyOf(spec);
  const std::lock_guard lock(table_->mu);
  const auto found = table_->pools.find(key);
  return found != table_->pools.end() ? found->second.lock() : nullptr;
}

absl::Status ExecutorRepository::Retune(const PoolSpec& from, const PoolSpec& to) {
  const std::shared_ptr<ManagedExecutor> pool = Find(from);
  if (pool == nullptr) return absl::OkStatus();
  const Table::Key key = Table::KeyOf(to);
  std::unique_lock lock(table_->mu);
  if (!table_->pools.try_emplace(key).second) return absl::OkStatus();
  lock.unlock();
  absl::Status configured = pool->Configure(to.settings.Apply(to.url), extensions_);
  lock.lock();
  if (configured.ok()) table_->pools[key] = pool;
  table_->pools.erase(configured.ok() ? std::exchange(table_->names.at(pool->name()), key) : key);
  table_->changed.notify_all();
  return configured;
}

absl::Status ExecutorRepository::Override(std::string_view name, const Url::Parameters& changes) {
  constexpr size_t kMostListed = 20;
  std::vector<std::string> others;
  for (const auto& pool : Open()) {
    if (pool->name() == name) return pool->Override(changes, extensions_);
    if (others.size() < kMostListed) others.push_back(pool->name());
  }
  for (const auto& inbox : Inboxes()) {
    if (inbox->name() == name) return inbox->Override(changes);
    if (others.size() < kMostListed) others.push_back(inbox->name());
  }
  return absl::NotFoundError(
      Cat("there is no pool ", Quote(name),
          others.empty() ? "" : "; there are: ", absl::StrJoin(others, ", ")));
}

std::shared_ptr<Inbox> ExecutorRepository::MakeInbox(std::string_view service, int capacity,
                                                     std::shared_ptr<Executor> pool,
                                                     std::weak_ptr<void> owner) {
  const std::lock_guard lock(table_->mu);
  std::string name = Cat("mailbox:", service);
  for (int number = 2; table_->inboxes.Contains(name); ++number) {
    name = Cat("mailbox:", service, "#", number);
  }
  auto inbox = std::make_shared<Inbox>(name, capacity, std::move(pool), std::move(owner), log_);
  table_->inboxes.Set(name, inbox);
  return inbox;
}

std::vector<PoolFigures> ExecutorRepository::Figures() const {
  std::vector<PoolFigures> all;
  for (const auto& pool : Open()) all.push_back(pool->Figures());
  for (const auto& inbox : Inboxes()) all.push_back(inbox->Figures());
  return all;
}

std::vector<PoolFigures> ExecutorRepository::Loads() const {
  constexpr size_t kMostOfConsumers = 32;
  std::vector<PoolFigures> all;
  for (const auto& pool : Open(kMostOfConsumers)) all.push_back(pool->Load());
  for (const auto& inbox : Inboxes()) all.push_back(inbox->Figures());
  return all;
}

std::vector<std::shared_ptr<ManagedExecutor>> ExecutorRepository::Open(
    size_t most_of_consumers) const {
  std::vector<std::shared_ptr<ManagedExecutor>> open;
  size_t of_consumers = 0;
  const std::lock_guard lock(table_->mu);
  for (const auto& [name, key] : table_->names) {
    if (key.first.side == Side::kConsumer && ++of_consumers > most_of_consumers) continue;
    if (auto pool = table_->pools.at(key).lock()) open.push_back(std::move(pool));
  }
  return open;
}

std::vector<std::shared_ptr<Inbox>> ExecutorRepository::Inboxes() const {
  const std::lock_guard lock(table_->mu);
  return table_->inboxes.LiveValues();
}

}  // namespace tandem
