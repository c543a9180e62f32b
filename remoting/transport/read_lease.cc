#include "remoting/transport/read_lease.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <mutex>
#include <utility>

#include "remoting/transport/connection.h"
#include "spi/pool/caller_executor.h"
#include "spi/pool/task.h"

namespace tandem {
namespace {

constexpr int kStreak = 8;
constexpr size_t kLargestReply = 8 * 1024;
// A caller in poll() hears of no timeout or cancellation, so it does not stay there long.
constexpr std::chrono::milliseconds kPatience(1);
constinit std::atomic<std::chrono::milliseconds> reply_patience{kPatience};
constexpr absl::Duration kReview = absl::Milliseconds(10);

}  // namespace

void ReadLease::SetPatienceForTesting(std::chrono::milliseconds patience) {
  reply_patience = patience;
}

void ReadLease::NoteCall(uint64_t id, bool waits) {
  const int streak = streak_.load(std::memory_order_relaxed);
  const bool alone = waits && connection_.calls() == 1;
  if (alone ? streak < kStreak : streak > 0) {
    streak_.store(alone ? streak + 1 : 0, std::memory_order_relaxed);
  }
  if (!out()) return;
  if (!alone) {
    const std::lock_guard lock(mu_);
    return Recall();
  }
  SubmitOne(*CallerExecutor::OfThisThread(),
            MakeTask([this, id, owner = connection_.weak_from_this()] {
              if (const auto alive = owner.lock()) Await(id);
            }));
}

// A call is counted before it looks at `out_`, so either it sees the lease or the loop sees it.
void ReadLease::NoteRead(size_t bytes, Clock::duration pause) {
  if (streak_.load(std::memory_order_relaxed) < kStreak) return;
  const std::lock_guard lock(mu_);
  if (bytes <= kLargestReply && pause < reply_patience.load(std::memory_order_relaxed)) {
    out_.store(true);
    if (connection_.calls() > 0) out_.store(false);
  }
  streak_.store(0, std::memory_order_relaxed);
  if (!out()) return;
  used_ = recalled_ = false;
  timer_ = std::make_unique<Timer>(connection_.loop(), [this] { Review(); });
  timer_->Repeat(kReview);
}

void ReadLease::Await(uint64_t id) {
  std::unique_lock lock(mu_);
  if (!out() || recalled_ || waiting_ || connection_.calls() != 1) return Recall();
  waiting_ = true;
  lock.unlock();
  pollfd watch{.fd = fd_, .events = POLLIN, .revents = 0};
  if (!poll_.Until([&] { return poll(&watch, 1, 0) != 0; })) {
    poll(&watch, 1, reply_patience.load(std::memory_order_relaxed).count());
  }
  lock.lock();
  waiting_ = false;
  if (!out()) return;

  std::array<char, kLargestReply> buffer;
  const ssize_t size = watch.revents == POLLIN ? recv(fd_, buffer.data(), buffer.size(), 0) : 0;
  const std::string_view bytes(buffer.data(), size > 0 ? size : 0);
  const bool mine = connection_.ReceiveOwnReply(bytes, id);
  used_ = used_ || mine;
  if (!mine) unread_ = bytes;
  if (std::exchange(recalled_, false) || !mine) Recall();
}

// Under the lock. A caller that is waiting sees all that arrives, and calls this again when it has.
void ReadLease::Recall() {
  if (!out() || std::exchange(recalled_, true) || waiting_) return;
  connection_.loop().Post([owner = connection_.self()] { owner->ResumeReading(); });
}

void ReadLease::Review() {
  const std::lock_guard lock(mu_);
  std::exchange(used_, false) ? connection_.HeardFromPeer() : Recall();
}

std::string ReadLease::End() {
  timer_.reset();
  const std::lock_guard lock(mu_);
  out_.store(false);
  streak_.store(0, std::memory_order_relaxed);
  return std::exchange(unread_, {});
}

}  // namespace tandem
