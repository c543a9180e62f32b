#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "spi/base/short_mutex.h"
#include "spi/log/logger.h"
#include "spi/meter/figures.h"
#include "spi/pool/pool_settings.h"
#include "tandem/executor.h"
#include "tandem/extension.h"
#include "tandem/limiter.h"

namespace tandem {

// A pool as its users hold it. Its size and even its type can change under them, and it makes any
// executor keep the promises of the built-in ones: work that may not be lost survives a refusal or
// a change, and the last user never waits for the destructor. It asks the pool's limiter, if there
// is one, before a request reaches the executor.
// Owner: shared by its users. Threads: any.
class ManagedExecutor final : public Executor {
 public:
  // `spare` takes the work that a user's executor turns down, and destroys closed executors.
  ManagedExecutor(std::string name, std::string thread_name, Side side,
                  std::shared_ptr<Executor> spare, std::shared_ptr<Logger> log,
                  std::function<void()> on_close);
  ~ManagedExecutor() override;

  // `url` has the pool's settings written out. The first call must succeed before the pool is used.
  absl::Status Configure(const Url& url, const ExtensionRegistry& extensions);
  // Keys that outrank those of Configure(). An empty value takes one back.
  absl::Status Override(const Url::Parameters& changes, const ExtensionRegistry& extensions);

  // What Override() has said of the batches that run here, which it takes once there are any.
  struct BatchOverride {
    std::optional<size_t> size;
    std::optional<absl::Duration> delay;
  };
  void NoteBatches() { has_batches_.store(true); }
  BatchOverride batch_override() const;

  void Submit(std::span<Task> tasks) override;

  const std::string& name() const { return name_; }
  PoolFigures Figures() const;
  // The same without any settings as text, and so much faster.
  PoolFigures Load() const;

 private:
  struct Counters;
  struct Backend;
  class CountedTask;
  class LimitedTask;

  absl::Status Change(Url base, Url::Parameters live, const ExtensionRegistry& extensions);
  std::span<Task> Limit(std::span<Task> tasks, const std::shared_ptr<Limiter>& limiter,
                        bool by_load);
  std::shared_ptr<Backend> backend() const;

  const std::string name_;
  const std::string thread_name_;
  const Side side_;
  const std::shared_ptr<Executor> spare_;
  const std::shared_ptr<Logger> log_;
  const std::function<void()> on_close_;
  const std::shared_ptr<Counters> counters_;

  std::atomic<bool> has_batches_{false};

  std::mutex changing_;  // lets one change run at a time

  mutable ShortMutex mu_;  // guards the rest; a change may read them without it
  std::shared_ptr<Backend> backend_;
  std::shared_ptr<Limiter> limiter_;
  Url base_;
  PoolSettings settings_;
  Url::Parameters live_;
  BatchOverride batch_override_;
};

}  // namespace tandem
