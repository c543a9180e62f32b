#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "remoting/dispatch/channel_event_runnable.h"
#include "remoting/dispatch/event_source.h"
#include "remoting/dispatch/message.h"
#include "remoting/loop/event_loop.h"
#include "spi/base/gate.h"
#include "spi/log/logger.h"
#include "tandem/channel.h"
#include "tandem/dispatcher.h"
#include "tandem/executor.h"

namespace tandem {

// Turns all five events of a server's or a client's channels into ChannelEventRunnables, and
// submits each where the dispatcher's plan says: under `dispatcher=all`, to the pool. An event that
// nothing would observe or handle is not made at all.
// Owner: the ChannelContext that its channels share.
// Threads: events are raised on the connection's loop, except where a method says otherwise.
class AllChannelHandler {
 public:
  struct Parts {
    Side side;
    DispatchPlan plan;
    bool warns = true;  // whether a connection's failure is logged
    std::shared_ptr<Executor> pool;
    std::shared_ptr<Executor> serial;  // null unless the plan uses it
    std::shared_ptr<ChannelHandler> observer;
    std::shared_ptr<Logger> log;
    Gate channels;  // counts each from `connected` until after `disconnected`
  };

  explicit AllChannelHandler(Parts parts);

  void Connected(EventSource& channel);
  void Disconnected(EventSource& channel);
  // Takes one read's messages. Neighbours that go to one executor are submitted as one batch.
  void Received(EventSource& channel, std::span<MessagePtr> messages);
  void Sent(EventSource& channel, std::span<const MessageInfo> messages);
  // Also from inside another event of the channel, on any thread.
  void Caught(EventSource& channel, const absl::Status& error);

  // Runs a call that ended without a reply, by a timeout say, where its reply would have run. Any
  // thread, and never inside this call.
  void Complete(EventLoop& loop, MessagePtr call);

  // Runs more work of a call that is under way: on `executor`, or without one where the channel's
  // requests or replies run. Any thread, and never inside this call.
  void Resume(EventLoop& loop, const std::shared_ptr<Executor>& executor, Task task);

  // For ChannelEventRunnable, on any thread.
  void EventEnded(EventSource& channel);
  void LifecycleEventEnded() { lifecycle_events_.fetch_sub(1, std::memory_order_relaxed); }
  void Warn(const EventSource& channel, const absl::Status& error) const;

  // How many `connected` and `disconnected` events are still to run.
  int lifecycle_events() const { return lifecycle_events_.load(std::memory_order_relaxed); }

  const std::shared_ptr<Executor>& pool() const { return parts_.pool; }
  ChannelHandler* observer() const { return parts_.observer.get(); }
  bool wants_sent() const { return wants_sent_; }
  const Gate& channels() const { return parts_.channels; }

 private:
  const DispatchPlan& plan() const { return parts_.plan; }
  // Null stands for the I/O thread.
  const std::shared_ptr<Executor>& ExecutorFor(RunOn place) const;
  const std::shared_ptr<Executor>& ExecutorFor(const Message& message) const;
  Task MakeEvent(EventSource& channel, ChannelEventRunnable::Event event);
  void Raise(EventSource& channel, RunOn place, ChannelEventRunnable::Event event);
  void PostToLoop(EventLoop& loop, Task task);

  const Parts parts_;
  const bool wants_sent_;
  std::atomic<int> lifecycle_events_{0};
};

}  // namespace tandem
