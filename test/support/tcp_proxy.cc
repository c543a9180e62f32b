#include "test/support/tcp_proxy.h"

#include <chrono>
#include <future>
#include <stdexcept>
#include <string>
#include <utility>

namespace tandem::test {

TcpProxy::TcpProxy(int server_port, Lag lag)
    : server_port_(server_port), lag_(std::move(lag)), acceptor_([this] { AcceptAll(); }) {}

TcpProxy::~TcpProxy() {
  stopping_ = true;
  listener_.Shutdown();
  acceptor_.join();
  Cut();
}

int TcpProxy::connections() {
  const std::lock_guard lock(mu_);
  return static_cast<int>(tunnels_.size());
}

void TcpProxy::Cut() {
  const std::lock_guard lock(mu_);
  for (const Tunnel& tunnel : tunnels_) {
    tunnel.client.Shutdown();
    tunnel.server.Shutdown();
  }
}

void TcpProxy::AcceptAll() {
  while (!stopping_) {
    try {
      RawSocket client = listener_.Accept();
      RawSocket server = RawSocket::Connect(server_port_);
      const std::lock_guard lock(mu_);
      Tunnel& tunnel = tunnels_.emplace_back();
      tunnel.client = std::move(client);
      tunnel.server = std::move(server);
      tunnel.up = std::jthread([this, &tunnel] { Carry(tunnel.client, tunnel.server, nullptr); });
      tunnel.down = std::jthread([this, &tunnel] { Carry(tunnel.server, tunnel.client, lag_); });
    } catch (const std::runtime_error&) {
      // Nobody came, the proxy is stopping, or the server is down and its client sees a close.
    }
  }
}

void TcpProxy::Carry(const RawSocket& from, const RawSocket& to, const Lag& lag) const {
  // Reading goes on while earlier bytes wait, so that their lags do not add up.
  std::future<void> latest;
  for (std::string bytes = from.ReadSome(); !bytes.empty(); bytes = from.ReadSome()) {
    const std::chrono::milliseconds delay = lag ? lag(bytes) : std::chrono::milliseconds(0);
    if (delay.count() > 0 || latest.valid()) {
      const auto due = std::chrono::steady_clock::now() + delay;
      latest =
          std::async(std::launch::async, [&, bytes, due, earlier = std::move(latest)]() mutable {
            if (earlier.valid()) earlier.get();
            std::this_thread::sleep_until(due);
            Deliver(bytes, to);
          });
    } else if (!Deliver(bytes, to)) {
      break;
    }
  }
  if (latest.valid()) latest.get();
  if (!discarding_) to.Shutdown();
}

bool TcpProxy::Deliver(std::string_view bytes, const RawSocket& to) const {
  return discarding_ || to.Offer(bytes, std::chrono::hours(1)) == bytes.size();
}

}  // namespace tandem::test
