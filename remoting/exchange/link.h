#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "remoting/exchange/exchange.h"
#include "remoting/exchange/send_queue.h"
#include "remoting/transport/connection.h"
#include "remoting/transport/connector.h"

namespace tandem {

// An exchange over a connection to a provider, which it replaces whenever that is lost. If the
// provider limits a connection's calls, a full one gets a sibling.
//
// Calls made while there is no connection wait for the next attempt, and fail if it does. Attempts
// back off from kFirstRetry to kLastRetry, but a waiting call brings the next one forward to
// kFirstRetry after the last. All attempts are the loop's, so many callers cause one reconnect.
//
// A call also waits, within its deadline, while the outbox is full, and while earlier replies that
// wait for the consumer's pool have used up the link's share of `memory`.
//
// Owner and threads: as for Exchange.
class Link final : public Exchange, public Connection::Owner {
 public:
  using CodecFactory = std::function<std::unique_ptr<Codec>(Link&)>;

  static constexpr absl::Duration kFirstRetry = absl::Milliseconds(100);
  static constexpr absl::Duration kLastRetry = absl::Seconds(10);
  static constexpr size_t kMostConnections = 64;

  Link(const Url& url, int port, std::shared_ptr<EventLoop> loop,
       std::shared_ptr<ChannelContext> context, CodecFactory make_codec);

  // Connects now instead of at the first call.
  void Connect();

  // The call completes exactly once, and never inside this function. While memory is short, this
  // blocks until the call is sent or has ended, unless the thread is one of the framework's.
  void Call(PendingCallPtr call);

  // Charges for the reply of a call that has been taken, until its callback begins.
  void NoteReply(PendingCall& call) {
    if (!call.pooled || call.request_bytes + call.info.bytes < kLeastCharged) return;
    large_reply_bytes_.store(call.info.bytes, std::memory_order_relaxed);
    Charge(call, replies_, call.request_bytes + call.info.bytes);
  }
  // False while no more of such replies should come. Connection::Resume() then follows. The loop
  // only.
  bool MayReceive(Connection& connection) override;

  // The provider has said goodbye on `connection`, which gets no new call and closes after its last
  // reply. The loop only.
  // A provider that was serving well, and only wants a fresh connection, is redialled at once.
  void Retire(Connection& connection, bool redial_at_once = false);

  // The provider has said that it is stopping, which Java does long before it closes its port. The
  // link is not available() until a dial has failed, or kLastRetry has passed. The loop only.
  void ExpectStop() { stopping_until_.store(After(kLastRetry), std::memory_order_relaxed); }

  // Sends a call again that `connection` rejected without running it. The loop only.
  void Resend(uint64_t id, const Connection& connection);

  std::shared_ptr<Link> self() { return std::static_pointer_cast<Link>(shared_from_this()); }

  bool connected() const { return connected_.load(std::memory_order_relaxed); }
  // Whether a call is likely to reach the provider soon. A frozen one still accepts connections, so
  // after a silence it has to say something first.
  bool available() const;

 private:
  absl::Status Admit(const PendingCall& call) override;
  void OnRemoved(PendingCall& call) override;
  void OnOpen() override;
  void OnClose() override;
  void OnSecured(Connection& connection) override;
  void OnHeard() override;
  void OnClosed(Connection& connection, const absl::Status& why) override;

  bool NeedsConnection() const;
  void ScheduleConnect();
  void Dial();
  void OnDialed(absl::StatusOr<Socket> socket);
  void OnAttemptFailed(const absl::Status& cause);
  void Use(const std::shared_ptr<Connection>& connection);
  void Watch();
  void WatchSilence();

  // In link_sending.cc. Those that take the lock release it.
  void Charge(PendingCall& call, MemoryAccount& account, size_t bytes) {
    if (bytes >= kLeastCharged) call.charge = {shared_from_this(), MemoryCharge(account, bytes)};
  }
  bool WantsReplies() const;
  bool HasRoomForAnotherReply() const;
  void CountUnpooled(const PendingCall& call, int change);
  const std::shared_ptr<Connection>* FreeConnection() const;
  const std::shared_ptr<Connection>* ConnectionFor(const PendingCall& call) const;
  void Enqueue(PendingCall& call, Lock& lock);
  void SendWaiting(Lock& lock);
  bool PutOn(Connection& connection, PendingCall& call);
  void TakeOffConnection(PendingCall& call);
  void Poll();

  // Smaller calls are bounded by their number.
  static constexpr size_t kLeastCharged = 2 * 1024;

  const std::string host_;
  const int port_;
  const CodecFactory make_codec_;
  std::atomic<bool> connected_{false};
  std::atomic<bool> dials_on_demand_{true};  // so being unconnected says nothing of the provider
  std::atomic<bool> silent_{false};
  std::atomic<Deadline> stopping_until_{Deadline()};

  std::atomic<bool> send_blocked_{false};     // whether calls wait for the provider to read
  std::atomic<int> unpooled_calls_{0};        // written under mu_
  std::atomic<size_t> large_reply_bytes_{0};  // of the latest
  MemoryAccount requests_;                    // that wait to be sent
  MemoryAccount replies_;                     // that wait for the pool

  // Guarded by mu_.
  absl::InlinedVector<std::shared_ptr<Connection>, 1> connections_;  // that take new calls
  SendQueue waiting_;
  std::unique_ptr<std::condition_variable_any>
      left_queue_;  // made for the first caller that blocks
  size_t pooled_in_flight_ = 0;
  bool polling_ = false;
  bool watching_ = false;
  bool wanted_ = false;  // whether the next attempt is urgent

  // The loop's.
  std::optional<Timer> retry_timer_;
  std::optional<Timer> poll_timer_;
  std::optional<Timer> watch_timer_;
  std::vector<std::shared_ptr<Connection>> paused_;
  uint64_t id_when_watched_ = 0;
  int silent_ticks_ = 0;
  bool sibling_refused_ = false;
  std::optional<Connector> connector_;
  std::shared_ptr<Connection> handshaking_;  // the second half of an attempt with TLS
  std::optional<Deadline> last_attempt_;
  absl::Duration backoff_ = kFirstRetry;
  bool failing_ = false;
};

}  // namespace tandem
