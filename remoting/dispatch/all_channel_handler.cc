#include "remoting/dispatch/all_channel_handler.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "spi/pool/task.h"

namespace tandem {

AllChannelHandler::AllChannelHandler(Parts parts)
    : parts_(std::move(parts)), wants_sent_(parts_.observer && parts_.observer->WantsSent()) {}

void AllChannelHandler::Connected(EventSource& channel) {
  channel.event_order().pass = parts_.channels.Enter();
  if (!parts_.observer) return;
  lifecycle_events_.fetch_add(1, std::memory_order_relaxed);
  Raise(channel, plan().connection, ChannelEventRunnable::Connected{});
}

void AllChannelHandler::Disconnected(EventSource& channel) {
  if (!parts_.observer) return channel.event_order().pass.reset();
  lifecycle_events_.fetch_add(1, std::memory_order_relaxed);
  EventEnded(channel);
}

void AllChannelHandler::EventEnded(EventSource& channel) {
  if (!parts_.observer || !channel.event_order().Release()) return;
  Raise(channel, plan().connection,
        ChannelEventRunnable::Disconnected{std::move(channel.event_order().pass)});
}

void AllChannelHandler::Received(EventSource& channel, std::span<MessagePtr> messages) {
  absl::InlinedVector<Task, 64> batch;
  std::shared_ptr<Executor> executor;  // A message may end, and let go of it, inside Submit().
  const auto submit = [&] {
    if (!batch.empty()) executor->Submit({batch.data(), batch.size()});
    batch.clear();
  };
  for (MessagePtr& message : messages) {
    if (const std::shared_ptr<Executor>& next = ExecutorFor(*message); next != executor) {
      submit();
      executor = next;
    }
    Task task = MakeEvent(channel, std::move(message));
    if (executor) {
      batch.push_back(std::move(task));
    } else {
      task.Run();
    }
  }
  submit();
}

void AllChannelHandler::Sent(EventSource& channel, std::span<const MessageInfo> messages) {
  for (const MessageInfo& message : messages) {
    Raise(channel, plan().sent, message);
  }
}

void AllChannelHandler::Caught(EventSource& channel, const absl::Status& error) {
  Warn(channel, error);
  if (!parts_.observer) return;
  Raise(channel, plan().caught, error);
}

void AllChannelHandler::Warn(const EventSource& channel, const absl::Status& error) const {
  if (!parts_.warns) return;
  parts_.log->WarnNoisy("connection ", channel.side() == Side::kProvider ? "from " : "to ",
                        channel.remote_address(), ": ", error.message());
}

void AllChannelHandler::Complete(EventLoop& loop, MessagePtr call) {
  const std::shared_ptr<Executor> executor = ExecutorFor(*call);
  Task task{std::unique_ptr<internal::Runnable>(call.release())};
  executor ? SubmitOne(*executor, std::move(task)) : PostToLoop(loop, std::move(task));
}

void AllChannelHandler::Resume(EventLoop& loop, const std::shared_ptr<Executor>& executor,
                               Task task) {
  const std::shared_ptr<Executor> chosen =
      executor ? executor
               : ExecutorFor(parts_.side == Side::kProvider ? plan().request : plan().reply);
  chosen ? SubmitOne(*chosen, std::move(task)) : PostToLoop(loop, std::move(task));
}

const std::shared_ptr<Executor>& AllChannelHandler::ExecutorFor(RunOn place) const {
  static constinit const std::shared_ptr<Executor> kIoThread;
  return place == RunOn::kPool ? parts_.pool : place == RunOn::kSerial ? parts_.serial : kIoThread;
}

const std::shared_ptr<Executor>& AllChannelHandler::ExecutorFor(const Message& message) const {
  if (const std::shared_ptr<Executor>& own = message.executor()) return own;
  return ExecutorFor(message.is_request() ? plan().request : plan().reply);
}

Task AllChannelHandler::MakeEvent(EventSource& channel, ChannelEventRunnable::Event event) {
  return Task(std::make_unique<ChannelEventRunnable>(*this, channel, std::move(event)));
}

void AllChannelHandler::Raise(EventSource& channel, RunOn place,
                              ChannelEventRunnable::Event event) {
  EventLoop& loop = channel.loop();
  Task task = MakeEvent(channel, std::move(event));
  if (const std::shared_ptr<Executor>& executor = ExecutorFor(place)) {
    SubmitOne(*executor, std::move(task));
  } else if (loop.IsCurrent()) {
    task.Run();
  } else {
    PostToLoop(loop, std::move(task));
  }
}

// The pool stands in for a loop that has stopped.
void AllChannelHandler::PostToLoop(EventLoop& loop, Task task) {
  EventLoop::Work work = [task = std::move(task)]() mutable { Task(std::move(task)).Run(); };
  if (!loop.Post(std::move(work))) {
    SubmitOne(*parts_.pool, MakeTask(std::move(work)));  // NOLINT(bugprone-use-after-move)
  }
}

}  // namespace tandem
