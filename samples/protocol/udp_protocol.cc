// A protocol that brings only its wire. Its host runs the calls.

#include "udp_protocol.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

namespace {

sockaddr* Raw(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }

// Shared, since a reply may come after the export has ended.
struct UdpSocket {
  UdpSocket() = default;
  UdpSocket(const UdpSocket&) = delete;
  UdpSocket& operator=(const UdpSocket&) = delete;
  ~UdpSocket() { close(fd); }

  void Send(sockaddr_in to, std::string_view bytes) const {
    sendto(fd, bytes.data(), bytes.size(), MSG_DONTWAIT, Raw(to), sizeof(to));
  }

  const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  sockaddr_in address{};
};

class UdpExporter final : public tandem::Exporter {
 public:
  UdpExporter(tandem::Url url, std::shared_ptr<UdpSocket> udp,
              std::shared_ptr<tandem::ServiceHost> host)
      : url_(std::move(url)), udp_(std::move(udp)), host_(std::move(host)) {}
  ~UdpExporter() override {
    reader_.request_stop();
    udp_->Send(udp_->address, "");  // wakes the reader
  }

  const tandem::Url& url() const override { return url_; }

 private:
  void Read(const std::stop_token& stop) const {
    std::string buffer(65'536, '\0');
    while (!stop.stop_requested()) {
      sockaddr_in peer{};
      socklen_t length = sizeof(peer);
      const ssize_t size = recvfrom(udp_->fd, buffer.data(), buffer.size(), 0, Raw(peer), &length);
      if (size > 0) Serve(std::string_view(buffer).substr(0, size), peer);
    }
  }

  void Serve(std::string_view datagram, sockaddr_in peer) const {
    const size_t space = datagram.find(' ');
    if (space == std::string_view::npos) return;
    host_->Call({.method = std::string(datagram.substr(0, space)),
                 .body = std::string(datagram.substr(space + 1)),
                 .peer = "127.0.0.1:" + std::to_string(ntohs(peer.sin_port))},
                [udp = udp_, peer](const tandem::ServiceHost::Reply& reply) {
                  std::string bytes(1, static_cast<char>(reply.status.code()));
                  bytes += reply.status.ok() ? reply.body : std::string(reply.status.message());
                  udp->Send(peer, bytes);
                });
  }

  const tandem::Url url_;
  const std::shared_ptr<UdpSocket> udp_;
  const std::shared_ptr<tandem::ServiceHost> host_;
  std::jthread reader_{[this](const std::stop_token& stop) { Read(stop); }};
};

class UdpProtocol final : public tandem::Protocol {
 public:
  absl::StatusOr<std::unique_ptr<tandem::Exporter>> Export(
      const tandem::Url& url, std::shared_ptr<tandem::Service> service) override {
    if (url.host() != "127.0.0.1") return absl::InvalidArgumentError("udp:// takes only 127.0.0.1");
    auto udp = std::make_shared<UdpSocket>();
    udp->address.sin_family = AF_INET;
    udp->address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    udp->address.sin_port = htons(url.has_port() ? url.port() : 0);
    socklen_t length = sizeof(udp->address);
    if (udp->fd < 0 || bind(udp->fd, Raw(udp->address), length) != 0 ||
        getsockname(udp->fd, Raw(udp->address), &length) != 0) {
      return absl::ErrnoToStatus(errno, "cannot bind " + url.Address());
    }
    const tandem::Url bound = tandem::Url(url).SetPort(ntohs(udp->address.sin_port));
    absl::StatusOr<std::shared_ptr<tandem::ServiceHost>> host = service->Host(bound);
    if (!host.ok()) return host.status();
    return std::make_unique<UdpExporter>(bound, std::move(udp), *std::move(host));
  }

  absl::StatusOr<std::shared_ptr<tandem::Invoker>> Refer(
      const tandem::Url& /*url*/, const google::protobuf::ServiceDescriptor& /*service*/) override {
    return absl::UnimplementedError("udp:// only exports");
  }
};

}  // namespace

std::shared_ptr<tandem::Protocol> MakeUdpProtocol() { return std::make_shared<UdpProtocol>(); }
