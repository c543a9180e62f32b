#include "remoting/transport/connection.h"

#include <sys/socket.h>

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <utility>
#include <vector>

#include "remoting/tls/tls.h"
#include "remoting/transport/read_lease.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

// Whoever brings the outbox to this size writes it, so that the peer works at the same time.
constexpr size_t kBatchBytes = 24 * 1024;
constexpr size_t kFewBytes = 1024;
// Large frames too share a system call, and a wake-up of the peer.
constexpr size_t kFramesInBatch = 4;
constexpr size_t kLargestBatchBytes = 256 * 1024;

// A read takes about this many messages, so that the first are answered while the rest are decoded.
// Otherwise all calls in flight move as one convoy, and each side idles while the other works.
constexpr size_t kMessagesInRead = 64;
constexpr size_t kSmallestRead = 2 * 1024;
// Below this, copying costs less than a read that cannot take the next messages too.
constexpr size_t kLeastReadInPlace = 96 * 1024;

// How long other threads' frames may wait to be batched.
constexpr absl::Duration kLongestGathering = absl::Milliseconds(1);

// Silence is counted in ticks and not read off the clock, so a stall of this process does not time
// out its peers.
constexpr int kTicksPerHeartbeat = 3;
// Well within a consumer's `silence.timeout`.
constexpr absl::Duration kHeldBackTick = absl::Seconds(2);
// No event says that the peer has acknowledged everything, so a closing connection polls.
constexpr absl::Duration kLingerCheck = absl::Milliseconds(5);
constexpr absl::Duration kLingerPatience = absl::Seconds(2);

absl::Duration HeartbeatTick(const ChannelSettings& settings) {
  return absl::Ceil(settings.heartbeat / kTicksPerHeartbeat, absl::Milliseconds(1));
}

}  // namespace

struct Connection::Lingering {
  explicit Lingering(Connection& owner) : timer(owner.loop(), [&owner] { owner.Linger(); }) {}

  Timer timer;
  size_t undelivered = 0;  // when Linger() last looked
  Deadline until;
};

Connection::Connection(std::shared_ptr<EventLoop> loop, Socket socket, std::unique_ptr<Codec> codec,
                       std::shared_ptr<ChannelContext> context, std::shared_ptr<Owner> owner)
    : loop_(std::move(loop)),
      context_(std::move(context)),
      local_address_(socket.LocalAddress().ToString()),
      remote_address_(socket.RemoteAddress().ToString()),
      tls_(settings().tls ? settings().tls->NewSession() : nullptr),
      lease_(!tls_ && codec->KnowsReplies() ? std::make_unique<ReadLease>(*this, socket.fd())
                                            : nullptr),
      outbox_(socket.fd(), tls_.get(), context_->connection_memory()),
      last_activity_(Clock::now()),
      back_pressure_(*this, context_->connection_memory()),
      socket_(std::move(socket)),
      codec_(std::move(codec)),
      owner_(std::move(owner)) {}

Connection::~Connection() { assert(!watch_); }

void Connection::Open() {
  loop_->Adopt(self());
  if (tls_) return PrepareHandshake();
  Announce();
  Watch();
}

void Connection::Announce() {
  announced_ = true;
  handler().Connected(*this);
  codec_->OnOpen(*this);
  if (settings().heartbeat > absl::ZeroDuration()) {
    loop_->SetAlarm(*this, After(HeartbeatTick(settings())));
  }
}

bool Connection::Watch() {
  absl::StatusOr<SocketWatch> watch =
      SocketWatch::Create(*loop_, socket_.fd(), [this](int events) { OnReady(events); });
  if (!watch.ok()) {
    Fail(watch.status());
    return false;
  }
  watch_ = *std::move(watch);
  UpdateWatch();
  return true;
}

void Connection::OnReady(int events) {
  if ((events & UV_DISCONNECT) != 0) {
    const int error = socket_.TakeError();
    while (Read(BackPressure::kAny, error)) continue;  // What arrived before a reset is still good.
    return Fail(absl::UnavailableError(ErrnoText(error != 0 ? error : ECONNRESET)));
  }
  if ((events & UV_READABLE) != 0) {
    const size_t allowance = ReadAllowance();
    out_of_room_ = allowance == 0;
    out_of_room_ ? UpdateWatch() : void(Read(allowance));
  }
  if ((events & UV_WRITABLE) != 0) {
    if (write_blocked_) HeardFromPeer();  // It has made room.
    Flush();
  }
}

size_t Connection::ReadAllowance() {
  if (side() == Side::kConsumer) {
    return !codec_->MayPauseReading() || owner_->MayReceive(*this) ? BackPressure::kAny : 0;
  }
  const size_t allowance = back_pressure_.ReadAllowance();
  // The end of the stream takes no memory.
  char next = 0;
  return allowance == 0 && recv(socket_.fd(), &next, 1, MSG_PEEK) <= 0 ? 1 : allowance;
}

// Returns whether it got any bytes. `error` has been taken from the socket, after which the end of
// the stream looks like an orderly close. With EPIPE it was one, and our next write met the reset.
bool Connection::Read(size_t most, int error) {
  ResumeReading();
  if (!socket_) return false;
  std::span<char> buffer = tls_ ? std::span<char>() : codec_->MessageRoom();
  if (buffer.size() < kLeastReadInPlace) buffer = loop_->read_buffer().first(read_size_);
  const ssize_t size = recv(socket_.fd(), buffer.data(), std::min(buffer.size(), most), 0);
  if (size < 0) {
    if (errno != EAGAIN && errno != EINTR) Fail(absl::UnavailableError(ErrnoText(errno)));
    return false;
  }
  if (size == 0) {
    OnEnd(error);
    return false;
  }
  const std::string_view bytes(buffer.data(), size);
  const bool first = !std::exchange(heard_, true);
  total_read_ += size;
  if (tls_) {
    Decrypt(bytes);
  } else if (first && LooksLikeTls(bytes)) {
    RefuseTls();
  } else {
    Decode(bytes);
  }
  return true;
}

void Connection::Decode(std::string_view bytes) {
  thread_local std::vector<MessagePtr> messages;
  const Deadline before = last_activity();
  HeardFromPeer();
  const absl::Status decoded = codec_->Decode(*this, bytes, messages);
  if (lease_ && decoded.ok()) lease_->NoteRead(bytes.size(), last_activity() - before);
  const size_t wanted =
      messages.empty() ? 2 * size_t{read_size_} : bytes.size() * kMessagesInRead / messages.size();
  read_size_ = std::clamp(wanted, kSmallestRead, loop_->read_buffer().size());
  if (messages.size() > 1) BeginGathering();
  Dispatch(messages);
  messages.clear();
  decoded.ok() ? UpdateWatch() : Fail(decoded);
}

void Connection::Dispatch(std::span<MessagePtr> messages) {
  const MemoryBudget* const budget = context_->connection_memory();
  if (budget != nullptr && budget->full_of_orphans()) {
    for (MessagePtr& request : messages)
      std::exchange(request, nullptr)->RefuseForMemory(NoteNoRoom());
  } else if (!back_pressure_.HoldBehindEarlier(messages)) {
    handler().Received(*this, messages);
  }
}

void Connection::AwaitMemory() {
  loop_->Post([self = self()] {
    if (self->socket_) self->owner_->OnAwaitsMemory(*self);
  });
}

void Connection::Resume() {
  if (!socket_) return;
  out_of_room_ = false;
  back_pressure_.Resume();
  if (announced_) codec_->OnRoom();
  UpdateWatch();
}

// A peer does not count as stalled while we are not reading from it.
void Connection::ReviewProgress(uint32_t round) {
  if (!socket_) return;
  const size_t awaited = (write_blocked_ ? unsent_bytes() : 0) +
                         (HeldBack() && !write_blocked_ ? 0 : codec_->AwaitedBytes());
  // Another thread may be writing, and have yet to count it.
  const uint64_t written = outbox_.total_written();
  const uint64_t delivered = written - std::min<uint64_t>(written, socket_.UndeliveredBytes());
  progress_.Review(round, awaited, total_read_ + delivered, context_->memory().exhausted());
}

// On the thread that holds the lease.
bool Connection::ReceiveOwnReply(std::string_view bytes, uint64_t id) {
  if (!codec_->IsReply(bytes, id)) return false;
  std::vector<MessagePtr> reply;
  codec_->Decode(*this, bytes, reply).IgnoreError();
  handler().Received(*this, reply);
  return true;
}

void Connection::ResumeReading() {
  if (!lease_ || !lease_->out()) return;
  const std::string unread = lease_->End();
  unread.empty() ? UpdateWatch() : Decode(unread);
}

void Connection::ExpectReply(uint64_t id, bool waits) {
  if (lease_) lease_->NoteCall(id, waits);
}

void Connection::OnEnd(int error) {
  if (!announced_) {
    // A health check that connects and leaves is not worth a warning.
    const absl::Status why = absl::UnavailableError(
        heard_ ? "closed by the peer during the TLS handshake"
               : "closed by the peer before the TLS handshake; it may not speak TLS");
    return heard_ ? Fail(why) : CloseNow(why);
  }
  const absl::Status end =
      error == 0 || error == EPIPE ? codec_->DecodeEnd() : absl::UnavailableError(ErrnoText(error));
  end.ok() ? CloseNow(absl::UnavailableError("closed by the peer")) : Fail(end);
}

void Connection::HeardFromPeer() {
  silent_ticks_ = 0;
  if (owner_ != nullptr) owner_->OnHeard();
  last_activity_.store(Clock::now(), std::memory_order_relaxed);
}

bool Connection::HeldBack() const {
  return out_of_room_ || (side() == Side::kProvider && backlogged() && codec_->MayPauseReading());
}

absl::Status Connection::NoteNoRoom() const {
  const std::string why =
      Cat("request memory exhausted at ", local_address_, " for ", remote_address_, " (",
          context_->memory().spent(), " of memory=", settings().memory, " bytes); raise memory=");
  context_->log().WarnNoisy(why);
  context_->memory().NoteRefusal();
  return absl::ResourceExhaustedError(why);
}

void Connection::NoteFailedCall(const absl::Status& why, bool one_way) const {
  context_->log().WarnNoisy("a ", one_way ? "one-way " : "", "call from ", remote_address_,
                            " failed: ", why.message());
}

void Connection::NoteUnroutedCall(const absl::Status& why, std::string_view application) const {
  context_->meters()->NoteUnrouted(why.code(), remote_address_, application);
}

void Connection::UpdateWatch() {
  if (!watch_) return;
  const bool full = side() == Side::kProvider && congested();
  const bool was_held_back = std::exchange(held_back_, HeldBack());
  const bool paused = full || held_back_;
  if (held_back_ && !was_held_back && announced_ && settings().heartbeat > absl::ZeroDuration()) {
    loop_->SetAlarm(*this, After(std::min(kHeldBackTick, HeartbeatTick(settings()))));
  }
  // Only a flush on the loop ends that pause, and another thread may be writing what is owed.
  if (full && !write_blocked_) ScheduleFlush();
  const int input = lease_ && lease_->out() ? UV_DISCONNECT : UV_READABLE;
  watch_->Want((paused ? 0 : input) | (write_blocked_ ? UV_WRITABLE : 0));
}

void Connection::RemoveBacklog(size_t weight) {
  const size_t before = backlog_.fetch_sub(weight);
  if (before == weight) {
    // A few frames go with the one that this task is likely to add, if the loop is slow to wake.
    if (!loop_->IsCurrent() && unsent_bytes() >= kFewBytes) FlushHere();
    ScheduleOwedFlush();
  }
  if (before > kBacklogLimit && before - weight <= kBacklogLimit) {
    loop_->Post([self = self()] { self->UpdateWatch(); });
  }
}

void Connection::Queue(std::string&& frame, const std::optional<MessageInfo>& info) {
  frame_size_.store(frame.size(), std::memory_order_relaxed);
  if (outbox_.Add(std::move(frame), handler().wants_sent() ? info : std::nullopt)) {
    flush_owed_.store(true);
  }
}

void Connection::WriteQueued() {
  if (loop_->IsCurrent()) {
    if (HasBatch() && !handler().wants_sent()) outbox_.WriteEarly();
    ScheduleOwedFlush();
  } else if (HasBatch()) {
    if (!FlushHere() && MayWriteOffLoop()) outbox_.WriteEarly();
  } else if (!ExpectsMoreFrames()) {
    // A thread that starts call after call gives no sign of how many more will follow.
    if (calls() <= 1 || side() == Side::kProvider) FlushHere();
    ScheduleOwedFlush();
  }
}

// Only the loop raises `sent`, and encrypts.
bool Connection::MayWriteOffLoop() const {
  return !handler().wants_sent() && !tls_ && !reports_writes_.load();
}

// Sees to the flush that is owed, if one is. Not on the loop.
bool Connection::FlushHere() {
  if (!flush_owed_.load() || !flush_owed_.exchange(false)) return false;
  if (!MayWriteOffLoop() || !outbox_.TryFlush()) ScheduleFlush();
  return true;
}

void Connection::Enqueue(std::string frame, const std::optional<MessageInfo>& info) {
  Queue(std::move(frame), info);
  ScheduleOwedFlush();
}

bool Connection::HasBatch() const {
  const size_t frame = frame_size_.load(std::memory_order_relaxed);
  return unsent_bytes() >= std::clamp(kFramesInBatch * frame, kBatchBytes, kLargestBatchBytes);
}

bool Connection::ExpectsMoreFrames() const {
  return gathering_.load() && backlog_.load() > 0 && !HasBatch();
}

// The timer is for messages that get no thread soon, as behind a full pool.
void Connection::BeginGathering() {
  if (timer_ || !socket_) return;
  gathering_.store(true);
  timer_ = std::make_unique<Timer>(*loop_, [this] {
    gathering_.store(false);
    ScheduleOwedFlush();
    timer_.reset();
  });
  timer_->Start(kLongestGathering);
}

void Connection::ScheduleOwedFlush() {
  if (flush_owed_.load() && flush_owed_.exchange(false)) ScheduleFlush();
}

void Connection::ScheduleFlush() {
  loop_->Post([self = self()] { self->Flush(); });
}

void Connection::Flush() {
  if (!socket_) return;
  std::vector<MessageInfo> written;
  const absl::StatusOr<Outbox::Progress> progress = outbox_.Flush(written);
  write_blocked_ = progress.ok() && *progress == Outbox::Progress::kBlocked;
  handler().Sent(*this, written);
  if (!progress.ok()) {
    while (Read()) continue;  // The peer may have answered before it left.
    return Fail(progress.status());
  }
  if (*progress == Outbox::Progress::kMore) {
    flush_owed_.store(true);
    if (!ExpectsMoreFrames()) ScheduleOwedFlush();
  }
  if (announced_) codec_->OnWritten();
  if (closing_ && !write_blocked_) Linger();
  UpdateWatch();
}

// The kernel answers bytes for a closed socket with a reset, and drops what it has yet to deliver.
// So the socket stays open until the peer has it all, or has stopped taking it.
void Connection::Linger() {
  const size_t left = unsent_bytes() + socket_.UndeliveredBytes();
  if (!lingering_) {
    lingering_ = std::make_unique<Lingering>(*this);
    lingering_->timer.Repeat(kLingerCheck);
  }
  if (left != std::exchange(lingering_->undelivered, left))
    lingering_->until = After(kLingerPatience);
  if (left == 0 || (unsent_bytes() == 0 && Clock::now() >= lingering_->until)) {
    CloseNow(absl::UnavailableError("closed"));
  }
}

// Either side asks when it has heard nothing, so peers with different settings stay connected.
void Connection::OnAlarm() {
  const absl::Duration tick = HeartbeatTick(settings());
  loop_->SetAlarm(*this, After(HeldBack() ? std::min(kHeldBackTick, tick) : tick));
  if (HeldBack()) {
    // Not reading was our choice. The peer's heartbeats go unanswered, so it gets ours.
    silent_ticks_ = 0;
    if (!write_blocked_) codec_->SendHeartbeat(*this);
    return;
  }
  silent_ticks_ = codec_->EnforcesHeartbeatTimeout() ? silent_ticks_ + 1 : 0;
  if (silent_ticks_ == 0) return;
  if (silent_ticks_ * tick >= settings().heartbeat_timeout) {
    fell_silent_ = true;
    return Fail(absl::UnavailableError(Cat("nothing heard for heartbeat.timeout=",
                                           absl::ToInt64Milliseconds(settings().heartbeat_timeout),
                                           " ms")));
  }
  if (silent_ticks_ % kTicksPerHeartbeat == 0) codec_->SendHeartbeat(*this);
}

void Connection::SayGoodbye() {
  loop_->Post([self = self()] {
    if (!self->heard_) self->Read();  // The first bytes say which protocol to take leave in.
    if (!self->socket_) return;
    if (self->announced_) self->codec_->SendGoodbye(*self);
    self->last_activity_.store(Clock::now(), std::memory_order_relaxed);
    self->said_goodbye_.store(true, std::memory_order_release);
  });
}

void Connection::ProbeLiveness() {
  loop_->Post([self = self()] {
    if (self->socket_) self->codec_->Probe(*self);
  });
}

void Connection::Close() { Close(absl::UnavailableError("closed by the application")); }

void Connection::Close(absl::Status why) {
  loop_->Post([self = self(), why = std::move(why)] { self->CloseNow(why); });
}

void Connection::FailSoon(absl::Status why) {
  loop_->Post([self = self(), why = std::move(why)] { self->Fail(why); });
}

void Connection::CloseWhenFlushed() {
  loop_->Post([self = self()] {
    self->closing_ = true;
    self->Flush();
  });
}

void Connection::CloseHandles() {
  CloseNow(absl::UnavailableError("the application has shut down"));
}

void Connection::Fail(const absl::Status& why) {
  if (!socket_) return;
  std::vector<MessageInfo> unreported;
  outbox_.Flush(unreported).IgnoreError();  // The codec may have left the peer a reason.
  if (announced_) {
    handler().Caught(*this, why);
  } else if (side() == Side::kProvider) {
    handler().Warn(*this, why);  // A consumer's owner reports it as a failure to connect.
  }
  CloseNow(why);
}

void Connection::CloseNow(const absl::Status& why) {
  assert(loop_->IsCurrent());
  if (!socket_) return;
  Alarm::Cancel();
  timer_.reset();
  lingering_.reset();
  if (lease_) lease_->End();
  watch_.reset();
  if (tls_) CloseTls();
  outbox_.Close();
  socket_ = Socket();
  closed_.store(true);
  closing_signal_.request_stop();
  if (announced_) codec_->OnClosed();
  back_pressure_.Close();
  std::exchange(owner_, nullptr)->OnClosed(*this, why);
  if (announced_) handler().Disconnected(*this);
  loop_->Release(this);
}

}  // namespace tandem
