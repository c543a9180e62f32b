#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "remoting/dispatch/message.h"

namespace tandem {

class Connection;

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

  // Where the next bytes belong, if they continue a large message. Read there, they are not copied.
  virtual std::span<char> MessageRoom() { return {}; }

  // Whether Decode() would make of `bytes` the reply to the request `id`, and do nothing else. If
  // so, the thread that holds the connection's ReadLease may call it.
  virtual bool KnowsReplies() const { return false; }  // Without this there is no lease.
  virtual bool IsReply(std::string_view /*bytes*/, uint64_t /*id*/) const { return false; }

  // The peer has closed the connection. An error says that it did so in the middle of something.
  virtual absl::Status DecodeEnd() = 0;

  // Asks the peer for a sign of life.
  virtual void SendHeartbeat(Connection& connection) = 0;

  // The same, in a form that peers accept every few seconds.
  virtual void Probe(Connection& connection) { SendHeartbeat(connection); }

  // Tells the peer to send no new calls.
  virtual void SendGoodbye(Connection& connection) = 0;

  // While this is false, the peer may be silent for as long as it likes.
  virtual bool EnforcesHeartbeatTimeout() const { return true; }

  // False while what the connection holds can be freed only by reading on, as when a running call
  // waits for more of the peer's bytes. The codec then slows the peer by its own flow control.
  virtual bool MayPauseReading() const { return true; }

  // What it holds until the peer does its part: sends the rest of a message, or makes room for one.
  virtual size_t AwaitedBytes() const { return 0; }

  // There may be memory again for what it has held back.
  virtual void OnRoom() {}

  // The socket has taken some of what was waiting. See Connection::ReportWrites().
  virtual void OnWritten() {}

  // After everything else. The codec must let go of its handles on the loop.
  virtual void OnClosed() {}
};

}  // namespace tandem
