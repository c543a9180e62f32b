#pragma once

// Blocking loopback sockets that share no code with the product. What should never happen, a hang
// included, throws std::runtime_error, which fails the test.

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

namespace tandem::test {

// One end of a TCP connection. Its receive buffer is small, so not reading soon stalls the peer.
// Threads: one reader and one writer at a time; Shutdown() from any.
class RawSocket {
 public:
  // Connects to 127.0.0.1.
  static RawSocket Connect(int port);

  explicit RawSocket(int fd = -1) : fd_(fd) {}
  RawSocket(RawSocket&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  RawSocket& operator=(RawSocket&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~RawSocket() { Close(); }

  int fd() const { return fd_; }

  void Write(std::string_view bytes) const;
  // Returns how much the peer took before it left, or took nothing for `patience`.
  size_t Offer(std::string_view bytes, std::chrono::milliseconds patience) const;

  std::string Read(size_t size) const;
  // Waits without limit. Empty once the connection has ended.
  std::string ReadSome() const;
  // Waits for the peer to close, and returns what it sent until then.
  std::string ReadToEnd() const;

  // Ends the connection and wakes the threads that wait on it.
  void Shutdown() const;
  void Close();
  // Closes with a reset, as the kernel does for a process that dies with unread input.
  void Reset();

 private:
  int fd_;
};

// A port on 127.0.0.1 that stays the test's own for as long as this lives.
// Threads: one at a time; Shutdown() from any.
class RawListener {
 public:
  // With `listening` false, connections are refused until Listen().
  explicit RawListener(bool listening = true);

  int port() const { return port_; }

  void Listen() const;
  RawSocket Accept() const;
  // Whether a connection is waiting to be accepted.
  bool HasCaller() const;
  // Makes Accept() throw.
  void Shutdown() const { socket_.Shutdown(); }

 private:
  RawSocket socket_;
  int port_ = 0;
};

}  // namespace tandem::test
