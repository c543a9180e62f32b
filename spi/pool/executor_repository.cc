#include "spi/pool/executor_repository.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "spi/base/exception.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/pool/task.h"

namespace tandem {

struct ExecutorRepository::Table {
  using Key = std::pair<PoolKey, std::string>;  // with the settings' fingerprint

  PoolName ClaimName(const std::vector<PoolName>& candidates) {
    for (const PoolName& candidate : candidates) {
      if (names.insert(candidate.name).second) return candidate;
    }
    for (int number = 2;; ++number) {
      PoolName numbered = candidates.back();
      numbered.name += Cat("#", number);
      if (names.insert(numbered.name).second) return numbered;
    }
  }

  void Strike(const Key& key, const std::string& name) {
    const std::lock_guard lock(mu);
    pools.erase(key);
    names.erase(name);
    changed.notify_all();
  }

  std::mutex mu;  // guards the rest
  std::condition_variable changed;
  // An entry that has expired belongs to a pool that is being made or closed.
  std::map<Key, std::weak_ptr<Executor>> pools;
  std::set<std::string> names;
};

// A pool as its users hold it. It makes any executor keep the promises of the built-in ones: work
// that may not be lost survives a refusal, and the last user never waits for the destructor.
class ManagedExecutor final : public Executor {
 public:
  using Table = ExecutorRepository::Table;

  ManagedExecutor(std::shared_ptr<ThreadPool> maker, std::unique_ptr<Executor> inner,
                  std::shared_ptr<Executor> spare, std::shared_ptr<Table> table, Table::Key key,
                  std::string name)
      : maker_(std::move(maker)),
        inner_(std::move(inner)),
        spare_(std::move(spare)),
        table_(std::move(table)),
        key_(std::move(key)),
        name_(std::move(name)) {}

  ~ManagedExecutor() override {
    table_->Strike(key_, name_);
    // The task keeps what the executor may still use: its maker, and the spare for what it drops.
    SubmitOne(*spare_, MakeTask([inner = std::move(inner_), maker = maker_,
                                 spare = spare_]() mutable { inner.reset(); }));
  }

  void Submit(std::span<Task> tasks) override {
    for (Task& task : tasks) task.spare_ = spare_.get();
    try {
      inner_->Submit(tasks);
    } catch (...) {
      const absl::Status why =
          absl::UnavailableError(Cat("pool ", name_, " threw: ", DescribeCurrentException()));
      for (Task& task : tasks) task.Refuse(why);
    }
  }

 private:
  const std::shared_ptr<ThreadPool> maker_;
  std::unique_ptr<Executor> inner_;
  const std::shared_ptr<Executor> spare_;
  const std::shared_ptr<Table> table_;
  const Table::Key key_;
  const std::string name_;
};

namespace {

absl::StatusOr<std::unique_ptr<Executor>> Create(ThreadPool& maker, const PoolName& name,
                                                 PoolSettings settings, const Url& url) {
  if (settings.thread_name.empty()) settings.thread_name = name.thread_name;
  const std::string subject = Cat("threadpool=", settings.type);
  try {
    TANDEM_ASSIGN_OR_RETURN(std::unique_ptr<Executor> executor,
                            maker.CreateExecutor(name.name, settings.Apply(url)));
    if (executor == nullptr) return absl::InternalError(Cat(subject, " made no executor"));
    return executor;
  } catch (...) {
    return absl::InternalError(Cat(subject, " threw: ", DescribeCurrentException()));
  }
}

}  // namespace

ExecutorRepository::ExecutorRepository(const ExtensionRegistry& extensions,
                                       std::shared_ptr<Executor> spare)
    : extensions_(extensions), spare_(std::move(spare)), table_(std::make_shared<Table>()) {}

absl::StatusOr<std::shared_ptr<Executor>> ExecutorRepository::Acquire(
    const PoolKey& key, const PoolSettings& settings, const Url& url,
    const std::vector<PoolName>& names) {
  TANDEM_ASSIGN_OR_RETURN(std::shared_ptr<ThreadPool> maker,
                          extensions_.Get<ThreadPool>(settings.type));
  const Table::Key full_key(key, settings.Fingerprint());

  std::unique_lock lock(table_->mu);
  while (true) {
    const auto [entry, ours] = table_->pools.try_emplace(full_key);
    if (ours) break;
    if (std::shared_ptr<Executor> pool = entry->second.lock()) return pool;
    table_->changed.wait(lock);
  }
  const PoolName name = table_->ClaimName(names);
  lock.unlock();

  absl::StatusOr<std::unique_ptr<Executor>> inner = Create(*maker, name, settings, url);
  if (!inner.ok()) {
    table_->Strike(full_key, name.name);
    return inner.status();
  }
  auto pool = std::make_shared<ManagedExecutor>(std::move(maker), *std::move(inner), spare_, table_,
                                                full_key, name.name);
  lock.lock();
  table_->pools[full_key] = pool;
  table_->changed.notify_all();
  return pool;
}

std::vector<std::string> ExecutorRepository::Names() const {
  const std::lock_guard lock(table_->mu);
  return {table_->names.begin(), table_->names.end()};
}

}  // namespace tandem
