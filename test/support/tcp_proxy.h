#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <string_view>
#include <thread>

#include "test/support/raw_socket.h"

namespace tandem::test {

// Stands for the network between a client and a server on 127.0.0.1, whatever they speak.
// Owner: the test. Threads: any.
class TcpProxy {
 public:
  // How long to hold back these bytes from the server. What follows them waits its turn. It runs on
  // a thread for each connection.
  using Lag = std::function<std::chrono::milliseconds(std::string_view bytes)>;

  explicit TcpProxy(int server_port, Lag lag = nullptr);
  ~TcpProxy();

  int port() const { return listener_.port(); }
  // How many connections it has carried, closed ones included.
  int connections();

  // Closes both ends of every connection. New ones still work.
  void Cut();
  // While on, bytes and closes vanish in both directions, as if a machine had lost its power.
  void Discard(bool on) { discarding_ = on; }

 private:
  struct Tunnel {
    RawSocket client;
    RawSocket server;
    std::jthread up;
    std::jthread down;
  };

  void AcceptAll();
  void Carry(const RawSocket& from, const RawSocket& to, const Lag& lag) const;
  bool Deliver(std::string_view bytes, const RawSocket& to) const;

  const int server_port_;
  const Lag lag_;
  const RawListener listener_;
  std::atomic<bool> discarding_{false};
  std::atomic<bool> stopping_{false};

  std::mutex mu_;
  std::list<Tunnel> tunnels_;  // guarded by mu_

  std::thread acceptor_;
};

}  // namespace tandem::test
