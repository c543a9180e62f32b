#include "remoting/transport/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <limits>

#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

absl::StatusOr<std::vector<SocketAddress>> Lookup(const std::string& host, int port, int flags) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = flags;
  addrinfo* list = nullptr;
  errno = 0;
  if (const int code = getaddrinfo(host.c_str(), nullptr, &hints, &list); code != 0) {
    // Without a descriptor for its configuration, glibc says that the name is unknown.
    const bool system = code == EAI_SYSTEM || errno == EMFILE || errno == ENFILE;
    const std::string why = system ? ErrnoText(errno) : gai_strerror(code);
    return absl::UnavailableError(Cat("cannot resolve ", Quote(host), ": ", why));
  }
  std::vector<SocketAddress> addresses = SocketAddress::FromList(list, port);
  freeaddrinfo(list);
  return addresses;
}

}  // namespace

std::vector<SocketAddress> SocketAddress::FromList(const addrinfo* list, int port) {
  std::vector<SocketAddress> addresses;
  for (; list != nullptr; list = list->ai_next) {
    SocketAddress& address = addresses.emplace_back();
    std::memcpy(&address.storage_, list->ai_addr, list->ai_addrlen);
    address.size_ = list->ai_addrlen;
    address.set_port(port);
  }
  return addresses;
}

std::optional<SocketAddress> SocketAddress::FromLiteral(const std::string& host, int port) {
  const absl::StatusOr<std::vector<SocketAddress>> found = Lookup(host, port, AI_NUMERICHOST);
  if (!found.ok()) return std::nullopt;
  return found->front();
}

absl::StatusOr<std::vector<SocketAddress>> SocketAddress::Resolve(const std::string& host,
                                                                  int port) {
  return Lookup(host, port, 0);
}

// The port stands in the same place in both families.
static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));

int SocketAddress::port() const {
  in_port_t port = 0;
  std::memcpy(&port, reinterpret_cast<const char*>(&storage_) + offsetof(sockaddr_in, sin_port),
              sizeof(port));
  return ntohs(port);
}

void SocketAddress::set_port(int port) {
  const in_port_t wire = htons(port);
  std::memcpy(reinterpret_cast<char*>(&storage_) + offsetof(sockaddr_in, sin_port), &wire,
              sizeof(wire));
}

std::string SocketAddress::ToString() const {
  std::array<char, NI_MAXHOST> host{};
  if (getnameinfo(raw(), size_, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    return "unknown";
  }
  return storage_.ss_family == AF_INET6 ? Cat("[", host.data(), "]:", port())
                                        : Cat(host.data(), ":", port());
}

Socket::~Socket() {
  if (fd_ < 0) return;
  Shutdown();
  close(fd_);
}

bool RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_cur >= limit.rlim_max) return false;
  limit.rlim_cur = std::min((2 * limit.rlim_cur) + 1, limit.rlim_max);
  const int cause = errno;
  const bool raised = setrlimit(RLIMIT_NOFILE, &limit) == 0;
  errno = cause;
  return raised;
}

absl::StatusOr<Socket> Socket::Open(const SocketAddress& address) {
  Socket socket(
      ::socket(address.storage_.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket && errno == EMFILE && RaiseDescriptorLimit()) return Open(address);
  if (!socket) return absl::UnavailableError(ErrnoText(errno));
  socket.SetOption(IPPROTO_TCP, TCP_NODELAY, 1);  // Accepted sockets inherit it.
  return socket;
}

absl::StatusOr<Socket> Socket::Listen(const SocketAddress& address) {
  TANDEM_ASSIGN_OR_RETURN(Socket socket, Open(address));
  socket.SetOption(SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.storage_.ss_family == AF_INET6) socket.SetOption(IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // The kernel cuts the backlog to its own limit.
  if (bind(socket.fd_, address.raw(), address.size_) != 0 ||
      listen(socket.fd_, std::numeric_limits<int>::max()) != 0) {
    const int error = errno;
    return absl::Status(
        error == EADDRINUSE ? absl::StatusCode::kAlreadyExists : absl::StatusCode::kUnavailable,
        ErrnoText(error));
  }
  return socket;
}

absl::StatusOr<Socket> Socket::Connect(const SocketAddress& address) {
  TANDEM_ASSIGN_OR_RETURN(Socket socket, Open(address));
  if (connect(socket.fd_, address.raw(), address.size_) != 0 && errno != EINPROGRESS) {
    const int error = errno;
    return absl::UnavailableError(
        Cat(ErrnoText(error), error == EADDRNOTAVAIL ? "; the local ports may have run out" : ""));
  }
  return socket;
}

absl::StatusOr<Socket> Socket::Accept() const {
  while (true) {
    Socket accepted(accept4(fd_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (accepted || errno == EAGAIN) return accepted;
    if (errno == EMFILE && RaiseDescriptorLimit()) continue;
    if (errno != EINTR && errno != ECONNABORTED) return absl::UnavailableError(ErrnoText(errno));
  }
}

void Socket::Shutdown() const { shutdown(fd_, SHUT_RDWR); }

int Socket::TakeError() const {
  int error = 0;
  socklen_t size = sizeof(error);
  return getsockopt(fd_, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

size_t Socket::UndeliveredBytes() const {
  int bytes = 0;
  return ioctl(fd_, TIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

SocketAddress Socket::LocalAddress() const {
  SocketAddress address;
  getsockname(fd_, address.raw(), &address.size_);
  return address;
}

SocketAddress Socket::RemoteAddress() const {
  SocketAddress address;
  getpeername(fd_, address.raw(), &address.size_);
  return address;
}

void Socket::SetOption(int level, int option, int value) const {
  setsockopt(fd_, level, option, &value, sizeof(value));
}

}  // namespace tandem
