#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "remoting/loop/event_loop.h"
#include "remoting/transport/codec.h"
#include "remoting/transport/memory_budget.h"
#include "remoting/transport/settings.h"
#include "spi/base/gate.h"
#include "spi/log/logger.h"
#include "tandem/channel.h"
#include "tandem/executor.h"

namespace tandem {

class Connection;

// Turns all five events of a server's or a client's channels into ChannelEventRunnables, and
// submits each where the dispatcher's plan says: under `dispatcher=all`, to the pool. An event that
// nothing would observe or handle is not made at all.
// Owner: shared by the server or client and its connections.
// Threads: events are raised on the connection's loop, except where a method says otherwise.
class AllChannelHandler {
 public:
  struct Parts {
    ChannelSettings settings;
    std::shared_ptr<Executor> pool;
    std::shared_ptr<Executor> serial;  // null unless the plan uses it
    std::shared_ptr<ChannelHandler> observer;
    std::shared_ptr<Logger> log;
    Gate channels;  // counts each from `connected` until after `disconnected`
  };

  explicit AllChannelHandler(Parts parts);

  void Connected(Connection& connection);
  void Disconnected(Connection& connection);
  // Takes one read's messages. Neighbours that go to one executor are submitted as one batch.
  void Received(Connection& connection, std::span<MessagePtr> messages);
  void Sent(Connection& connection, std::span<const MessageInfo> messages);
  // Also from inside another event of the channel, on any thread.
  void Caught(Connection& connection, const absl::Status& error);

  // Runs a call that ended without a reply, by a timeout say, where its reply would have run. Any
  // thread, and never inside this call.
  void Complete(EventLoop& loop, MessagePtr call);

  // Runs more work of a call that is under way: on `executor`, or without one where the channel's
  // requests or replies run. Any thread, and never inside this call.
  void Resume(EventLoop& loop, const std::shared_ptr<Executor>& executor, Task task);

  // For ChannelEventRunnable, on any thread.
  void EventEnded(Connection& connection);
  void LifecycleEventEnded() { lifecycle_events_.fetch_sub(1, std::memory_order_relaxed); }
  void Warn(const Connection& connection, const absl::Status& error) const;

  // How many `connected` and `disconnected` events are still to run.
  int lifecycle_events() const { return lifecycle_events_.load(std::memory_order_relaxed); }

  const ChannelSettings& settings() const { return parts_.settings; }
  const std::shared_ptr<Executor>& pool() const { return parts_.pool; }
  ChannelHandler* observer() const { return parts_.observer.get(); }
  bool wants_sent() const { return wants_sent_; }
  Logger& log() const { return *parts_.log; }
  const Gate& channels() const { return parts_.channels; }

  // The halves of a port's `memory`, and null on a consumer. Calls end by themselves, so when
  // theirs is short, new ones are refused. Buffers stay as long as a peer likes, so when theirs is
  // exceeded, the server closes connections.
  MemoryBudget* call_budget() { return side_has_budgets() ? &call_budget_ : nullptr; }
  MemoryBudget* buffer_budget() { return side_has_budgets() ? &buffer_budget_ : nullptr; }

 private:
  bool side_has_budgets() const { return settings().side == Side::kProvider; }
  // Null stands for the I/O thread.
  const std::shared_ptr<Executor>& ExecutorFor(RunOn place) const;
  const std::shared_ptr<Executor>& ExecutorFor(const Message& message) const;
  void Dispatch(EventLoop& loop, RunOn place, Task task);
  void PostToLoop(EventLoop& loop, Task task);

  const Parts parts_;
  const bool wants_sent_;
  std::atomic<int> lifecycle_events_{0};
  MemoryBudget call_budget_{settings().memory / 2};
  MemoryBudget buffer_budget_{settings().memory / 2};
};

}  // namespace tandem
