#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "remoting/exchange/exchange.h"
#include "remoting/transport/connection.h"
#include "remoting/transport/connector.h"

namespace tandem {

// An exchange over one connection to a provider, which it replaces whenever that is lost.
//
// Calls made while there is no connection wait for the next attempt, and fail if it does. Attempts
// back off from kFirstRetry to kLastRetry, but a waiting call brings the next one forward to
// kFirstRetry after the last. All attempts are the loop's, so many callers cause one reconnect.
//
// Owner and threads: as for Exchange.
class Link final : public Exchange, public Connection::Owner {
 public:
  using CodecFactory = std::function<std::unique_ptr<Codec>(Link&)>;

  static constexpr absl::Duration kFirstRetry = absl::Milliseconds(100);
  static constexpr absl::Duration kLastRetry = absl::Seconds(10);

  Link(const Url& url, int port, std::shared_ptr<EventLoop> loop,
       std::shared_ptr<ChannelContext> context, CodecFactory make_codec);

  // Connects now instead of at the first call.
  void Connect();

  // The call completes exactly once, and never inside this function.
  void Call(PendingCallPtr call);

  // The provider has said goodbye on `connection`, which gets no new call and closes after its last
  // reply. The loop only.
  // A provider that was serving well, and only wants a fresh connection, is redialled at once.
  void Retire(Connection& connection, bool redial_at_once = false);

  // The provider has said that it is stopping, which Java does long before it closes its port. The
  // link is not available() until a dial has failed, or kLastRetry has passed. The loop only.
  void ExpectStop() { stopping_until_.store(After(kLastRetry), std::memory_order_relaxed); }

  // Sends a call again that `connection` turned away unrun. The loop only.
  void Resend(uint64_t id, const Connection& connection);

  std::shared_ptr<Link> self() { return std::static_pointer_cast<Link>(shared_from_this()); }

  bool connected() const { return connected_.load(std::memory_order_relaxed); }
  // Whether a call is likely to reach the provider. A frozen one still accepts connections, so
  // after a silence it has to say something first.
  bool available() const;

 private:
  absl::Status Admit(const PendingCall& call) override;
  void OnRemoved(PendingCall& call) override;
  void OnOpen() override;
  void OnClose() override;
  void OnSecured(Connection& connection) override;
  void OnHeard() override { silent_.store(false, std::memory_order_relaxed); }
  void OnClosed(Connection& connection, const absl::Status& why) override;

  // Releases the lock.
  void Send(PendingCall& call, Lock& lock);
  bool PutOnConnection(PendingCall& call);
  void TakeOffConnection(PendingCall& call);
  void ScheduleConnect();
  void Dial();
  void OnDialed(absl::StatusOr<Socket> socket);
  void OnAttemptFailed(const absl::Status& cause);
  void Use(const std::shared_ptr<Connection>& connection);

  const std::string host_;
  const int port_;
  const CodecFactory make_codec_;
  std::atomic<bool> connected_{false};
  std::atomic<bool> dials_on_demand_{true};  // so being unconnected says nothing of the provider
  std::atomic<bool> silent_{false};
  std::atomic<Deadline> stopping_until_{Deadline()};

  // Guarded by mu_.
  std::shared_ptr<Connection> connection_;  // the one that takes new calls
  size_t unsent_bytes_ = 0;                 // of calls that wait for a connection
  bool wanted_ = false;                     // whether the next attempt is urgent

  // The loop's.
  std::optional<Timer> retry_timer_;
  std::optional<Connector> connector_;
  std::shared_ptr<Connection> handshaking_;  // the second half of an attempt with TLS
  std::optional<Deadline> last_attempt_;
  absl::Duration backoff_ = kFirstRetry;
  bool failing_ = false;
};

}  // namespace tandem
