#include "test/support/raw_socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace tandem::test {
namespace {

constexpr std::chrono::milliseconds kHang{60'000};
constexpr std::chrono::milliseconds kForever{-1};
constexpr int kBufferSize = 128 * 1024;

int OrThrow(int result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::system_category(), what);
  return result;
}

bool Await(int fd, short events, std::chrono::milliseconds patience) {
  pollfd wanted{.fd = fd, .events = events, .revents = 0};
  int ready = 0;
  do {
    ready = poll(&wanted, 1, static_cast<int>(patience.count()));
  } while (ready < 0 && errno == EINTR);
  return ready > 0;
}

// Empty at the end of the connection, however it ended.
std::string Receive(int fd, size_t most, std::chrono::milliseconds patience) {
  if (!Await(fd, POLLIN, patience)) throw std::runtime_error("the peer neither writes nor closes");
  std::string bytes(most < kBufferSize ? most : kBufferSize, '\0');
  const ssize_t size = recv(fd, bytes.data(), bytes.size(), 0);
  bytes.resize(size > 0 ? size : 0);
  return bytes;
}

// Accepted sockets inherit both options.
RawSocket Open() {
  RawSocket opened(OrThrow(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  const int on = 1;
  setsockopt(opened.fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  setsockopt(opened.fd(), SOL_SOCKET, SO_RCVBUF, &kBufferSize, sizeof(kBufferSize));
  return opened;
}

sockaddr_in Loopback(int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  address.sin_port = htons(port);
  return address;
}

}  // namespace

RawSocket RawSocket::Connect(int port) {
  RawSocket opened = Open();
  const sockaddr_in address = Loopback(port);
  OrThrow(connect(opened.fd(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)),
          "connect");
  return opened;
}

void RawSocket::Write(std::string_view bytes) const {
  if (Offer(bytes, kHang) < bytes.size()) throw std::runtime_error("the peer takes no more bytes");
}

size_t RawSocket::Offer(std::string_view bytes, std::chrono::milliseconds patience) const {
  size_t taken = 0;
  while (taken < bytes.size() && Await(fd_, POLLOUT, patience)) {
    const ssize_t sent =
        send(fd_, bytes.data() + taken, bytes.size() - taken, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN) break;
    if (sent > 0) taken += sent;
  }
  return taken;
}

std::string RawSocket::Read(size_t size) const {
  std::string bytes;
  while (bytes.size() < size) {
    const std::string part = Receive(fd_, size - bytes.size(), kHang);
    if (part.empty()) throw std::runtime_error("the peer has closed the connection");
    bytes += part;
  }
  return bytes;
}

std::string RawSocket::ReadSome() const { return Receive(fd_, kBufferSize, kForever); }

std::string RawSocket::ReadToEnd() const {
  std::string bytes;
  while (true) {
    const std::string part = Receive(fd_, kBufferSize, kHang);
    if (part.empty()) return bytes;
    bytes += part;
  }
}

void RawSocket::Shutdown() const { shutdown(fd_, SHUT_RDWR); }

void RawSocket::Close() {
  if (fd_ >= 0) close(std::exchange(fd_, -1));
}

void RawSocket::Reset() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(fd_, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
  Close();
}

RawListener::RawListener(bool listening) : socket_(Open()) {
  sockaddr_in address = Loopback(0);
  socklen_t size = sizeof(address);
  OrThrow(bind(socket_.fd(), reinterpret_cast<sockaddr*>(&address), size), "bind");
  OrThrow(getsockname(socket_.fd(), reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  port_ = ntohs(address.sin_port);
  if (listening) Listen();
}

void RawListener::Listen() const { OrThrow(listen(socket_.fd(), SOMAXCONN), "listen"); }

RawSocket RawListener::Accept() const {
  if (!Await(socket_.fd(), POLLIN, kHang)) throw std::runtime_error("nobody connects");
  return RawSocket(OrThrow(accept4(socket_.fd(), nullptr, nullptr, SOCK_CLOEXEC), "accept"));
}

bool RawListener::HasCaller() const { return Await(socket_.fd(), POLLIN, {}); }

}  // namespace tandem::test
