#pragma once

#include <cstddef>
#include <memory>

#include "absl/status/status.h"
#include "remoting/dispatch/event_order.h"
#include "remoting/loop/event_loop.h"
#include "tandem/channel.h"

namespace tandem {

// A channel, as its events need it.
// Owner: shared by whoever made it and its events. Threads: any.
class EventSource : public Channel, public std::enable_shared_from_this<EventSource> {
 public:
  // What an event weighs while it waits for a thread, besides the size of its message.
  static constexpr size_t kTaskWeight = 2 << 10;

  virtual EventLoop& loop() const = 0;

  // Bracket that wait.
  virtual void AddBacklog(size_t weight) = 0;
  virtual void RemoveBacklog(size_t weight) = 0;

  // Fails if the peer is owed so much that no more of its requests should start.
  virtual absl::Status CheckRoomForReply() const = 0;

  EventOrder& event_order() { return event_order_; }

 protected:
  ~EventSource() = default;

 private:
  EventOrder event_order_;
};

}  // namespace tandem
