#pragma once

#include <memory>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "remoting/dispatch/event_source.h"
#include "remoting/dispatch/message.h"
#include "spi/base/gate.h"
#include "tandem/channel.h"
#include "tandem/executor.h"

namespace tandem {

class AllChannelHandler;

// One of a channel's five events on its way to a thread. There it tells the application's
// ChannelHandler, if there is one, and a received message goes on to be parsed and handled.
// Owner: its Task.
class ChannelEventRunnable final : public internal::Runnable, public Recycled {
 public:
  struct Connected {};
  struct Disconnected {
    Gate::Pass pass;  // A stop waits for this event.
  };
  using Received = MessagePtr;
  using Sent = MessageInfo;
  using Caught = absl::Status;
  using Event = std::variant<Connected, Disconnected, Received, Sent, Caught>;

  // The channel keeps `handler` alive.
  ChannelEventRunnable(AllChannelHandler& handler, EventSource& channel, Event event);

  void Run() noexcept override;
  void Refuse(const absl::Status& why) noexcept override;
  void Finish() noexcept override;
  bool is_request() const noexcept override { return is_request_; }
  std::string_view RequestMethod() const noexcept override;
  Deadline RequestDeadline() noexcept override;
  Attachments RequestAttachments() noexcept override;

 private:
  void Handle(Connected& event);
  void Handle(Disconnected& event);
  void Handle(Received& message);
  void Handle(Sent& message);
  void Handle(Caught& error);

  void EnsureConnected(bool wait);
  void Notify(absl::FunctionRef<void(ChannelHandler&)> notify, bool may_raise_caught);

  AllChannelHandler& handler_;
  const std::shared_ptr<EventSource> channel_;
  Event event_;
  size_t weight_ = EventSource::kTaskWeight;
  bool is_request_ = false;
  bool waits_for_memory_ = false;
};

}  // namespace tandem
