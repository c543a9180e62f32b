#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "tandem/url.h"

namespace tandem {

// One connection, as a ChannelHandler sees it. It is valid until Disconnected() returns.
// Threads: any.
class Channel {
 public:
  virtual Side side() const = 0;
  // As "127.0.0.1:20880" or "[::1]:20880".
  virtual const std::string& local_address() const = 0;
  virtual const std::string& remote_address() const = 0;

  // Drops the connection, which fails the calls on it.
  virtual void Close() = 0;

 protected:
  ~Channel() = default;
};

// Describes a request or a reply. Heartbeats and other protocol events are not messages.
struct MessageInfo {
  uint64_t id = 0;  // the same in a request and its reply
  size_t bytes = 0;
  bool is_request = false;
};

// Observes the five events of every connection of an application, on both sides.
// Threads: those that the connection's `dispatcher` chooses, several at once. On one channel,
// Connected() returns before any Received() starts, and Disconnected() comes last, once.
class ChannelHandler {
 public:
  virtual ~ChannelHandler() = default;

  virtual void Connected(Channel& /*channel*/) {}
  virtual void Disconnected(Channel& /*channel*/) {}
  // Runs just before the message is handled, on the same thread. A refused request is not seen.
  virtual void Received(Channel& /*channel*/, const MessageInfo& /*message*/) {}
  // The message has been written to the socket.
  virtual void Sent(Channel& /*channel*/, const MessageInfo& /*message*/) {}
  // The socket failed, the peer broke the protocol, or Connected() or Received() threw.
  virtual void Caught(Channel& /*channel*/, const absl::Status& /*error*/) {}

  // Return false to be spared Sent(), which costs a task for each message.
  virtual bool WantsSent() const { return true; }
};

}  // namespace tandem
