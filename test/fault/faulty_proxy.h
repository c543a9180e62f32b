#pragma once

#include <poll.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "test/fault/dice.h"
#include "test/support/raw_socket.h"

namespace tandem::test {

// A bad network in front of one server on 127.0.0.1. It never alters or reorders bytes. Its own
// port stays the same while servers come and go, and at rest it holds two descriptors for each
// connection and no buffer.
// Owner: the test. Threads: any.
class FaultyProxy {
 public:
  enum class FaultKind : uint8_t {
    kNone,
    kCut,    // ends a connection after any byte, with a close or a reset
    kStall,  // holds bytes and closes back, and stops reading
    kSplit,  // passes bytes on in pieces, down to single ones
    kDelay,  // passes them on up to 30 ms late
  };

  struct FaultSpec {
    FaultKind kind = FaultKind::kNone;
    bool to_server = true;
    bool to_client = true;
    int one_in = 1;  // of the reads is split or delayed
  };

  explicit FaultyProxy(uint64_t seed);
  ~FaultyProxy();

  int port() const { return port_; }

  // Where new connections go. With 0, as at first, they are refused. Set that before the server
  // ends, since anybody may get its port next.
  void Route(int server_port);
  void Set(FaultSpec spec);
  // Ends the present connections, even silent ones.
  void CutAll();

  // How many faults it has injected since the last Set().
  int faults_injected();
  int connections();

 private:
  using Clock = std::chrono::steady_clock;

  // One direction of a connection. It reads again only when it has passed everything on.
  struct Flow {
    const RawSocket& from;
    const RawSocket& to;
    const bool to_server;
    std::string bytes = {};
    int splits = 0;  // still to be made in `bytes`
    Clock::time_point due = {};
    bool last = false;  // whether the connection ends after `bytes`
  };

  struct Tunnel {
    RawSocket client;
    RawSocket server;
    Flow up{.from = client, .to = server, .to_server = true};
    Flow down{.from = server, .to = client, .to_server = false};
  };

  void Run();
  void Wake() const;
  void Accept();
  FaultKind FaultFor(const Flow& flow) const;
  // What `flow` waits for. It brings `wake_at` forward if that is a time.
  pollfd Interest(const Flow& flow, Clock::time_point& wake_at);
  void Read(Flow& flow);
  // False once the connection is to end.
  bool Write(Flow& flow);

  const RawSocket reservation_;  // bound to the port, and never listens
  const int port_;
  const int wakeup_;

  std::mutex mu_;  // guards the rest
  Dice dice_;
  FaultSpec spec_;
  int faults_injected_ = 0;
  size_t until_cut_ = 0;  // bytes
  int server_port_ = 0;
  bool stopping_ = false;
  RawSocket listener_;
  std::list<Tunnel> tunnels_;

  std::thread thread_;
};

}  // namespace tandem::test
