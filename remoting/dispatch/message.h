#pragma once

#include <memory>

#include "spi/base/recycler.h"
#include "tandem/channel.h"
#include "tandem/executor.h"

namespace tandem {

// A request or a reply that a codec has framed but not parsed. Run() does the rest, on the thread
// that the dispatcher chose.
class Message : public internal::Runnable, public Recycled {
 public:
  struct Finisher {
    void operator()(Message* message) const { message->Finish(); }
  };

  bool is_request() const noexcept final { return info.is_request; }

  // Where it has to run, such as its service's pool. Null leaves that to the channel's plan.
  virtual const std::shared_ptr<Executor>& executor() const = 0;

  // As Refuse(), where it is not a pool that has no room.
  virtual void RefuseForMemory(const absl::Status& why) noexcept { Refuse(why); }

  MessageInfo info;
  // Run() sets it if a request has to wait for memory. The channel then has it run again.
  bool postponed = false;
  bool announced = false;  // to the application's ChannelHandler
};

using MessagePtr = std::unique_ptr<Message, Message::Finisher>;

}  // namespace tandem
