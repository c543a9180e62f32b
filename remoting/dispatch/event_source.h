#pragma once

#include <cstddef>
#include <memory>

#include "remoting/dispatch/event_order.h"
#include "remoting/dispatch/message.h"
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

  // False while its requests have to wait for memory.
  virtual bool MayStartRequest() const = 0;
  // Keeps such a request, and dispatches it again later. Only from inside another event.
  virtual void HoldRequest(MessagePtr request) = 0;

  EventOrder& event_order() { return event_order_; }

 protected:
  ~EventSource() = default;

 private:
  EventOrder event_order_;
};

}  // namespace tandem
