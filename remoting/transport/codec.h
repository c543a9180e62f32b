#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "spi/base/recycler.h"
#include "tandem/channel.h"
#include "tandem/executor.h"

namespace tandem {

class Connection;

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

  MessageInfo info;
};

using MessagePtr = std::unique_ptr<Message, Message::Finisher>;

// Speaks one protocol on one connection. It answers heartbeats and other protocol events itself.
// Owner: the connection. Threads: the connection's loop.
class Codec {
 public:
  virtual ~Codec() = default;

  // Before anything else.
  virtual void OnOpen(Connection& /*connection*/) {}

  // Takes all of `bytes`, keeping what is not yet whole, and adds each whole message to `messages`.
  // An error closes the connection.
  virtual absl::Status Decode(Connection& connection, std::string_view bytes,
                              std::vector<MessagePtr>& messages) = 0;

  // Whether Decode() would make of `bytes` the reply to the request `id`, and do nothing else. If
  // so, the thread that holds the connection's ReadLease may call it.
  virtual bool IsReply(std::string_view /*bytes*/, uint64_t /*id*/) const { return false; }

  // The peer has closed the connection. An error says that it did so in the middle of something.
  virtual absl::Status DecodeEnd() = 0;

  // Asks the peer for a sign of life.
  virtual void SendHeartbeat(Connection& connection) = 0;

  // Tells the peer to send no new calls.
  virtual void SendGoodbye(Connection& connection) = 0;

  // While this is false, the peer may be silent for as long as it likes.
  virtual bool MindsSilence() const { return true; }

  // False while a running call waits for more of the peer's bytes. It may hold the very thread that
  // the backlog waits for, so the codec then has to bound the backlog itself.
  virtual bool MayPauseReading() const { return true; }

  // The socket has taken some of what was waiting.
  virtual void OnWritten() {}

  // After everything else. The codec must let go of its handles on the loop.
  virtual void OnClosed() {}
};

}  // namespace tandem
