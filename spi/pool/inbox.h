#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>

#include "absl/status/status.h"
#include "spi/log/logger.h"
#include "spi/meter/figures.h"
#include "spi/pool/early_replies.h"
#include "tandem/executor.h"

namespace tandem {

// The mailbox of one provider object: runs its tasks one at a time, in arrival order, on a pool.
// An inbox with mail is one task in that pool, and goes to the back of its queue after a
// millisecond's work, so a busy inbox lets the others run.
// Owner: shared with the task that is emptying it. Threads: any.
class Inbox final : public Executor, public std::enable_shared_from_this<Inbox> {
 public:
  static constexpr int kDefaultCapacity = 10'000;

  // Requests beyond `capacity` are refused, unless it is negative. Other tasks never are.
  // `owner` is the object that holds this inbox.
  Inbox(std::string name, int capacity, std::shared_ptr<Executor> pool, std::weak_ptr<void> owner,
        std::shared_ptr<Logger> log);

  void Submit(std::span<Task> tasks) override;

  const Executor& pool() const { return *pool_; }

  // To an operator it is a pool of one thread. These are as ManagedExecutor's.
  const std::string& name() const { return name_; }
  PoolFigures Figures();
  absl::Status Override(const Url::Parameters& changes);

  // The inbox whose task this thread is running, or null.
  static Inbox* Current();

  // This inbox, through a pointer that keeps its owner from stopping. Null once it is stopping.
  std::shared_ptr<Executor> Pin();

  // Bracket each export through which requests may still come.
  void AddExport() { exports_.fetch_add(1); }
  void RemoveExport();
  // Fails inside an inbox whose owner only pins keep from stopping. OnStop() waits for those, so a
  // loop of calls or sleeps must come to an end.
  static absl::Status CheckNotStopping();
  // Fires when that next begins to fail for this thread's inbox, if it is in one.
  static std::stop_token Stopping();

 private:
  void Schedule();
  void TakeTurn();

  const std::string name_;
  const uint64_t instance_ = NewPoolInstance();
  const int configured_capacity_;
  const std::shared_ptr<Executor> pool_;
  const std::weak_ptr<void> owner_;
  const std::shared_ptr<Logger> log_;
  const std::shared_ptr<EarlyReplies> early_replies_ = std::make_shared<EarlyReplies>();
  std::atomic<int> exports_{0};

  std::mutex mu_;  // guards the rest
  std::deque<Task> mail_;
  int requests_ = 0;  // in mail_, or running
  std::optional<int> live_capacity_;
  uint64_t completed_ = 0;
  uint64_t refused_ = 0;
  bool busy_ = false;
  bool scheduled_ = false;
  std::stop_source stopping_;
};

}  // namespace tandem
