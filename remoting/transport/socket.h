#pragma once

#include <netdb.h>
#include <sys/socket.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tandem {

// An IPv4 or IPv6 address with a port. A value type.
class SocketAddress {
 public:
  // The stream addresses in getaddrinfo's answer, in its order of preference.
  static std::vector<SocketAddress> FromList(const addrinfo* list, int port);
  // Null unless `host` is an address rather than a name. Never blocks.
  static std::optional<SocketAddress> FromLiteral(const std::string& host, int port);
  // Blocks on the resolver.
  static absl::StatusOr<std::vector<SocketAddress>> Resolve(const std::string& host, int port);

  int port() const;
  void set_port(int port);
  // As "127.0.0.1:20880" or "[::1]:20880".
  std::string ToString() const;

 private:
  friend class Socket;

  sockaddr* raw() { return reinterpret_cast<sockaddr*>(&storage_); }
  const sockaddr* raw() const { return reinterpret_cast<const sockaddr*>(&storage_); }

  sockaddr_storage storage_{};
  socklen_t size_ = sizeof(sockaddr_storage);
};

// Doubles the process's soft limit on descriptors, up to the hard one. False if it cannot. Keeps
// errno. The limit is not raised ahead of need, since children inherit it and select() cannot go
// past 1,023.
bool RaiseDescriptorLimit();

// Owns a non-blocking TCP socket that no child process inherits across exec.
// libuv only watches these. Its own streams can be written from no thread but the loop's, and
// raise SIGPIPE.
class Socket {
 public:
  // kAlreadyExists means that the port is in use.
  static absl::StatusOr<Socket> Listen(const SocketAddress& address);
  // Begins to connect. Once the socket is writable, TakeError() has the outcome.
  static absl::StatusOr<Socket> Connect(const SocketAddress& address);

  Socket() = default;
  Socket(Socket&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Socket& operator=(Socket&& other) noexcept {
    Socket taken(std::move(other));
    std::swap(fd_, taken.fd_);
    return *this;
  }
  ~Socket();

  explicit operator bool() const { return fd_ >= 0; }
  int fd() const { return fd_; }

  // An empty socket when nobody is waiting.
  absl::StatusOr<Socket> Accept() const;
  // Ends the connection, or stops listening, even if a forked child still has the descriptor.
  void Shutdown() const;
  // The pending errno value, or 0.
  int TakeError() const;
  // How many of the bytes written the peer has not acknowledged.
  size_t UndeliveredBytes() const;

  SocketAddress LocalAddress() const;
  SocketAddress RemoteAddress() const;

 private:
  explicit Socket(int fd) : fd_(fd) {}

  static absl::StatusOr<Socket> Open(const SocketAddress& address);
  void SetOption(int level, int option, int value) const;

  int fd_ = -1;
};

}  // namespace tandem
