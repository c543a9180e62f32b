#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "framework/cluster/snapshot.h"
#include "spi/base/short_mutex.h"
#include "spi/log/logger.h"
#include "spi/timer/scheduler.h"
#include "tandem/executor.h"
#include "tandem/extension.h"

namespace tandem {

class Directory;

// What the application lends its consumers.
struct ConsumerTools {
  const ExtensionRegistry& extensions;
  std::shared_ptr<Scheduler> scheduler;
  std::shared_ptr<Executor> spare;
  std::shared_ptr<Logger> log;
  std::shared_ptr<Ejections> ejections = nullptr;
};

// What one consumer's calls share: its present snapshot, and the counts that outlast a snapshot.
// Owner: shared by the consumer and its directories. Threads: any.
class ClusterContext {
 public:
  explicit ClusterContext(ConsumerTools tools) : tools_(std::move(tools)) {}

  const ConsumerTools& tools() const { return tools_; }
  RetryBudget& budget() { return budget_; }
  std::atomic<int>& failback_tasks() { return failback_tasks_; }

  std::shared_ptr<const Snapshot> snapshot() const {
    const std::lock_guard lock(mu_);
    return snapshot_;
  }

  // A refresh makes a new directory. From when that `takes_over`, the old one is not heard.
  void Publish(const Directory& from, std::shared_ptr<const Snapshot> snapshot, bool takes_over) {
    const std::lock_guard lock(mu_);
    if (takes_over) directory_ = &from;
    if (directory_ == &from) snapshot_.swap(snapshot);
  }

 private:
  const ConsumerTools tools_;
  RetryBudget budget_;
  std::atomic<int> failback_tasks_{0};

  mutable ShortMutex mu_;  // guards the rest
  std::shared_ptr<const Snapshot> snapshot_;
  const Directory* directory_ = nullptr;  // only compared
};

}  // namespace tandem
