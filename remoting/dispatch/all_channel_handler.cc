#include "remoting/dispatch/all_channel_handler.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "remoting/dispatch/channel_event_runnable.h"
#include "remoting/transport/connection.h"
#include "spi/pool/task.h"

namespace tandem {
namespace {

Task MakeEvent(Connection& connection, ChannelEventRunnable::Event event) {
  return Task(std::make_unique<ChannelEventRunnable>(connection, std::move(event)));
}

}  // namespace

AllChannelHandler::AllChannelHandler(Parts parts)
    : parts_(std::move(parts)), wants_sent_(parts_.observer && parts_.observer->WantsSent()) {}

void AllChannelHandler::Connected(Connection& connection) {
  connection.event_order().pass = parts_.channels.Enter();
  if (!parts_.observer) return;
  lifecycle_events_.fetch_add(1, std::memory_order_relaxed);
  Dispatch(connection.loop(), settings().plan.connection,
           MakeEvent(connection, ChannelEventRunnable::Connected{}));
}

void AllChannelHandler::Disconnected(Connection& connection) {
  if (!parts_.observer) return connection.event_order().pass.reset();
  lifecycle_events_.fetch_add(1, std::memory_order_relaxed);
  EventEnded(connection);
}

void AllChannelHandler::EventEnded(Connection& connection) {
  if (!parts_.observer || !connection.event_order().Release()) return;
  Dispatch(connection.loop(), settings().plan.connection,
           MakeEvent(connection,
                     ChannelEventRunnable::Disconnected{std::move(connection.event_order().pass)}));
}

void AllChannelHandler::Received(Connection& connection, std::span<MessagePtr> messages) {
  absl::InlinedVector<Task, 64> batch;
  std::shared_ptr<Executor> executor;  // A message may end, and let go of it, inside Submit().
  const auto submit = [&] {
    if (!batch.empty()) executor->Submit({batch.data(), batch.size()});
    batch.clear();
  };
  bool crowded = true;
  for (MessagePtr& message : messages) {
    // All of them are counted already, so once there is room, there is for the rest.
    if (crowded = crowded && !connection.HasRoomForCalls(); crowded) [[unlikely]] {
      std::exchange(message, nullptr)->Refuse(connection.NoteNoRoom());
      continue;
    }
    if (const std::shared_ptr<Executor>& next = ExecutorFor(*message); next != executor) {
      submit();
      executor = next;
    }
    Task task = MakeEvent(connection, std::move(message));
    if (executor) {
      batch.push_back(std::move(task));
    } else {
      task.Run();
    }
  }
  submit();
}

void AllChannelHandler::Sent(Connection& connection, std::span<const MessageInfo> messages) {
  for (const MessageInfo& message : messages) {
    Dispatch(connection.loop(), settings().plan.sent, MakeEvent(connection, message));
  }
}

void AllChannelHandler::Caught(Connection& connection, const absl::Status& error) {
  Warn(connection, error);
  if (!parts_.observer) return;
  Dispatch(connection.loop(), settings().plan.caught, MakeEvent(connection, error));
}

void AllChannelHandler::Warn(const Connection& connection, const absl::Status& error) const {
  parts_.log->WarnNoisy("connection ", connection.side() == Side::kProvider ? "from " : "to ",
                        connection.remote_address(), ": ", error.message());
}

void AllChannelHandler::Complete(EventLoop& loop, MessagePtr call) {
  const std::shared_ptr<Executor> executor = ExecutorFor(*call);
  Task task{std::unique_ptr<internal::Runnable>(call.release())};
  executor ? SubmitOne(*executor, std::move(task)) : PostToLoop(loop, std::move(task));
}

void AllChannelHandler::Resume(EventLoop& loop, const std::shared_ptr<Executor>& executor,
                               Task task) {
  const DispatchPlan& plan = settings().plan;
  const std::shared_ptr<Executor> chosen =
      executor ? executor
               : ExecutorFor(settings().side == Side::kProvider ? plan.request : plan.reply);
  chosen ? SubmitOne(*chosen, std::move(task)) : PostToLoop(loop, std::move(task));
}

const std::shared_ptr<Executor>& AllChannelHandler::ExecutorFor(RunOn place) const {
  static constinit const std::shared_ptr<Executor> kIoThread;
  return place == RunOn::kPool ? parts_.pool : place == RunOn::kSerial ? parts_.serial : kIoThread;
}

const std::shared_ptr<Executor>& AllChannelHandler::ExecutorFor(const Message& message) const {
  if (const std::shared_ptr<Executor>& own = message.executor()) return own;
  return ExecutorFor(message.is_request() ? settings().plan.request : settings().plan.reply);
}

void AllChannelHandler::Dispatch(EventLoop& loop, RunOn place, Task task) {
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
