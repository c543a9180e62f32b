#pragma once

// Plays a consumer or a provider of Echo one frame at a time, so that a test can break the rules
// and see exactly what the other side sends. Bodies are in hessian2.

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "tandem/attachments.h"
#include "test/support/echo.pb.h"
#include "test/support/raw_socket.h"

namespace tandem::test {

struct Frame {
  // Values of `flags`, each with hessian2's id.
  static constexpr int kCall = 0xC2;
  static constexpr int kOneWayCall = 0x82;
  static constexpr int kReply = 0x02;
  static constexpr int kHeartbeat = 0xE2;
  static constexpr int kHeartbeatReply = 0x22;
  static constexpr int kOneWayEvent = 0xA2;

  // The 16 bytes before the body, claiming any length.
  std::string Header(uint32_t length) const;
  std::string Bytes() const { return Header(body.size()) + body; }

  bool operator==(const Frame&) const = default;

  int flags = 0;
  int status = 0;
  uint64_t id = 0;
  std::string body = {};
};

// The body of a request. Its defaults make a good call of Echo.Say.
struct RawCall {
  std::string protocol_version = "2.0.2";
  std::string service = "org.tandem.test.Echo";
  std::string version = "0.0.0";
  std::string method = "say";
  std::string parameter_types = "Lorg/tandem/test/Note;";
  Note note = {};
  Attachments attachments = {};
};

Frame CallFrame(uint64_t id, const RawCall& call = {});
Frame ReplyFrame(uint64_t id, const Note& note = {});
Frame FailureFrame(uint64_t id, int status, std::string_view text);
Frame ReadOnlyFrame();

// Each throws if the frame holds something else.
RawCall CallIn(const Frame& request);
Note NoteIn(const Frame& reply);
std::string TextIn(const Frame& failure);

// Threads: one sender and one receiver at a time.
class DubboPeer : public RawSocket {
 public:
  // As a consumer of the provider on this port of 127.0.0.1.
  explicit DubboPeer(int port) : RawSocket(Connect(port)) {}
  // As the provider of the next consumer to connect.
  explicit DubboPeer(const RawListener& listener) : RawSocket(listener.Accept()) {}

  void Send(const Frame& frame) const { Write(frame.Bytes()); }
  Frame Receive() const;

  Frame Ask(const Frame& request) const {
    Send(request);
    return Receive();
  }
  // Answers a request with its own note.
  void Echo(const Frame& request) const { Send(ReplyFrame(request.id, CallIn(request).note)); }
  // Sends a heartbeat and awaits its reply, by when the other side has read all that went before.
  // Throws if another frame comes first.
  void Sync() const;
};

}  // namespace tandem::test
