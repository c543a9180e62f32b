#pragma once

#include <atomic>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "remoting/dispatch/event_source.h"
#include "remoting/loop/event_loop.h"
#include "remoting/loop/handles.h"
#include "remoting/transport/back_pressure.h"
#include "remoting/transport/channel_context.h"
#include "remoting/transport/codec.h"
#include "remoting/transport/outbox.h"
#include "remoting/transport/progress.h"
#include "remoting/transport/settings.h"
#include "remoting/transport/socket.h"
#include "spi/base/clock.h"

namespace tandem {

class ReadLease;
class TlsSession;

// One TCP connection: reads into its codec, writes from its outbox, and watches for silence.
//
// A provider's connection stops reading while too many of its requests wait for a thread, while the
// peer leaves its replies unread, and as its BackPressure says. A consumer's stops only for its
// owner, never for what it has yet to write, or two such peers could wait for each other.
//
// With TLS, the codec and the channel's events begin after the handshake. If that fails, only the
// owner and the log hear of the connection.
//
// Owner: its loop while it is open, and each event and call that refers to it.
// Threads: any, except where a method says otherwise.
class Connection final : public EventSource,
                         public EventLoop::HandleOwner,
                         private EventLoop::Alarm {
 public:
  // The server or client that the connection belongs to.
  class Owner {
   public:
    // On the connection's loop, when a TLS handshake has succeeded.
    virtual void OnSecured(Connection& /*connection*/) {}
    // On the connection's loop, whenever the peer has sent bytes or made room for ours.
    virtual void OnHeard() {}
    // On the connection's loop. The owner calls Resume() when it may go on, which for a consumer is
    // after it has said false.
    virtual void OnAwaitsMemory(Connection& /*connection*/) {}
    virtual bool MayReceive(Connection& /*connection*/) { return true; }
    // On the connection's loop, once.
    virtual void OnClosed(Connection& connection, const absl::Status& why) = 0;

   protected:
    ~Owner() = default;
  };

  // Reading pauses above this backlog, in which a message weighs its size plus kTaskWeight.
  static constexpr size_t kBacklogLimit = 32 << 20;

  Connection(std::shared_ptr<EventLoop> loop, Socket socket, std::unique_ptr<Codec> codec,
             std::shared_ptr<ChannelContext> context, std::shared_ptr<Owner> owner);
  ~Connection();

  // Starts reading. The loop only.
  void Open();

  std::shared_ptr<Connection> self() {
    return std::static_pointer_cast<Connection>(shared_from_this());
  }

  Side side() const override { return settings().side; }
  const std::string& local_address() const override { return local_address_; }
  const std::string& remote_address() const override { return remote_address_; }

  // The names in the peer's verified certificate.
  std::span<const std::string> peer_identities() const;
  // Whether the peer refused the connection for its TLS, or lack of it, before reading any call.
  // The loop only.
  bool handshake_rejected() const { return handshake_rejected_; }

  // Whether it was closed for the peer's silence. The loop only.
  bool fell_silent() const { return fell_silent_; }

  // Adds a frame to the outbox, or drops it if the connection has closed. A message has `info`; a
  // protocol event has none. It takes no other lock, and WriteQueued() must follow.
  void Queue(std::string&& frame, const std::optional<MessageInfo>& info);

  // Frames share a system call. While more of this connection's messages wait for a thread, each
  // likely to add one, nothing is written. Whoever takes the last of those, completes a batch or
  // has the only call writes the socket itself, which saves waking the loop.
  void WriteQueued();

  void Send(std::string&& frame, const std::optional<MessageInfo>& info) {
    Queue(std::move(frame), info);
    WriteQueued();
  }

  // For a codec that needs OnWritten(): from now on only the loop writes.
  void ReportWrites() { reports_writes_.store(true); }

  // A consumer calls this after it has sent the request `id`; see ReadLease::NoteCall().
  void ExpectReply(uint64_t id, bool waits);
  // Like Send(), but always leaves the writing to the loop's next turn.
  void Enqueue(std::string frame, const std::optional<MessageInfo>& info);

  // Each takes effect on the loop, never inside the call.
  void Close() override;
  void Close(absl::Status why);
  void CloseWhenFlushed();
  void SayGoodbye();
  void ProbeLiveness();
  void AwaitMemory();
  void FailSoon(absl::Status why);

  // The loop only. Resume() goes on with whatever was held back for lack of memory.
  void Dispatch(std::span<MessagePtr> messages);
  void Resume();
  void ReviewProgress(uint32_t round);

  const Progress& progress() const { return progress_; }
  bool closed() const { return closed_.load(); }
  // Fires on the loop when it closes.
  std::stop_token closing() const { return closing_signal_.get_token(); }

  // Logs that one of its calls could not be read, or answered.
  void NoteFailedCall(const absl::Status& why, bool one_way = false) const;
  // Counts one that no method's meter has, since it failed before its method was known.
  void NoteUnroutedCall(const absl::Status& why, std::string_view application = {}) const;

  // Raises `caught` and closes. The loop only, and not from inside Codec::Decode().
  void Fail(const absl::Status& why);

  // Brackets each call in flight. EndCall() returns how many remain.
  void BeginCall() { calls_.fetch_add(1); }
  int EndCall() { return calls_.fetch_sub(1, std::memory_order_acq_rel) - 1; }
  int calls() const { return calls_.load(); }

  // How many calls the peer takes at once.
  int max_calls() const { return max_calls_.load(std::memory_order_relaxed); }
  void set_max_calls(int calls) { max_calls_.store(calls, std::memory_order_relaxed); }

  BackPressure& back_pressure() { return back_pressure_; }
  bool MayStartRequest() const override { return back_pressure_.MayStartRequest(); }
  void HoldRequest(MessagePtr request) override { back_pressure_.HoldRequest(std::move(request)); }
  // Logs and returns why a call fails that could not wait for memory.
  absl::Status NoteNoRoom() const;

  void AddBacklog(size_t weight) override { backlog_.fetch_add(weight, std::memory_order_relaxed); }
  void RemoveBacklog(size_t weight) override;
  bool has_backlog() const { return backlog_.load(std::memory_order_relaxed) > 0; }
  bool backlogged() const { return backlog_.load(std::memory_order_relaxed) > kBacklogLimit; }

  size_t unsent_bytes() const { return outbox_.unsent().bytes(); }
  // The same, plus what the codec holds back until the peer allows it, as told by Hold().
  size_t owed_bytes() const { return unsent_bytes() + held_bytes_.load(std::memory_order_relaxed); }
  void Hold(ssize_t change) { held_bytes_.fetch_add(change, std::memory_order_relaxed); }
  // Whether so much is unsent that a provider has stopped reading.
  bool congested() const { return unsent_bytes() > settings().outbox / 16; }

  // When the peer last sent bytes or made room for ours, or the goodbye went.
  Deadline last_activity() const { return last_activity_.load(std::memory_order_relaxed); }
  bool said_goodbye() const { return said_goodbye_.load(std::memory_order_acquire); }

  const ChannelSettings& settings() const { return context_->settings(); }
  EventLoop& loop() const override { return *loop_; }
  AllChannelHandler& handler() const { return context_->handler(); }
  const std::shared_ptr<EventLoop>& shared_loop() const { return loop_; }
  const std::shared_ptr<ChannelContext>& context() const { return context_; }
  // The loop only.
  Codec& codec() const { return *codec_; }
  std::unique_ptr<Codec> ReplaceCodec(std::unique_ptr<Codec> codec) {
    return std::exchange(codec_, std::move(codec));
  }

 private:
  friend class ReadLease;

  struct Lingering;

  void CloseHandles() override;
  void OnAlarm() override;

  void Announce();
  bool Watch();
  void OnReady(int events);
  size_t ReadAllowance();
  bool Read(size_t most = BackPressure::kAny, int error = 0);
  void Decode(std::string_view bytes);
  bool ReceiveOwnReply(std::string_view bytes, uint64_t id);
  void ResumeReading();
  void OnEnd(int error);
  void HeardFromPeer();
  bool HasBatch() const;
  bool ExpectsMoreFrames() const;
  bool MayWriteOffLoop() const;
  bool FlushHere();
  void BeginGathering();
  void ScheduleOwedFlush();
  void ScheduleFlush();
  void Flush();
  void Linger();
  bool HeldBack() const;
  void UpdateWatch();
  void CloseNow(const absl::Status& why);

  // In connection_tls.cc.
  void PrepareHandshake();
  void StartHandshake();
  void SendTlsOutput();
  void Decrypt(std::string_view bytes);
  void RefuseTls();
  void CloseTls();

  const std::shared_ptr<EventLoop> loop_;
  const std::shared_ptr<ChannelContext> context_;
  const std::string local_address_;
  const std::string remote_address_;
  const std::unique_ptr<TlsSession> tls_;   // null for plaintext
  const std::unique_ptr<ReadLease> lease_;  // null unless the codec can use one

  Outbox outbox_;
  std::atomic<size_t> backlog_{0};
  std::atomic<size_t> held_bytes_{0};
  std::atomic<Deadline> last_activity_;
  BackPressure back_pressure_;
  Progress progress_;
  std::stop_source closing_signal_;
  std::atomic<bool> closed_{false};
  std::atomic<int> max_calls_{std::numeric_limits<int>::max()};
  std::atomic<int> calls_{0};
  std::atomic<uint32_t> frame_size_{0};  // of the latest
  std::atomic<bool> said_goodbye_{false};
  std::atomic<bool> reports_writes_{false};
  std::atomic<bool> gathering_{false};   // whether `timer_` times one
  std::atomic<bool> flush_owed_{false};  // the outbox wants a flush that nobody has scheduled

  // The loop's. Only the codec outlasts the socket, for the calls that it has decoded.
  Socket socket_;
  std::unique_ptr<Codec> codec_;
  std::shared_ptr<Owner> owner_;
  std::optional<SocketWatch> watch_;
  std::unique_ptr<Timer> timer_;  // of the handshake, and after it of a gathering
  std::unique_ptr<Lingering> lingering_;
  uint64_t total_read_ = 0;
  uint32_t read_size_ = 64 * 1024;
  int silent_ticks_ = 0;
  bool write_blocked_ = false;
  bool out_of_room_ = false;  // whether reading waits for Resume()
  bool held_back_ = false;    // as UpdateWatch() last found
  bool closing_ = false;
  bool announced_ = false;  // to the codec and the handler
  bool heard_ = false;
  bool handshake_rejected_ = false;
  bool fell_silent_ = false;
};

}  // namespace tandem
