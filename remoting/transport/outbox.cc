#include "remoting/transport/outbox.h"

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "remoting/tls/tls.h"
#include "remoting/transport/socket.h"
#include "spi/base/status_macros.h"

namespace tandem {
namespace {

// Small frames are copied together into chunks; a large one is a chunk by itself.
constexpr size_t kLargestCopy = 4 * 1024;
constexpr size_t kChunkSize = 32 * 1024;
constexpr size_t kChunksPerWrite = 64;
// Encrypting keeps only this far ahead of the socket, so a long queue does not hold up the loop.
constexpr size_t kEncryptAhead = 256 * 1024;

}  // namespace

bool Outbox::Add(std::string frame, bool write_through, const std::optional<MessageInfo>& report) {
  const std::lock_guard lock(mu_);
  if (closed_) return false;
  if (write_through && !flushing_ && !report && tls_ == nullptr) {
    // An error is left for the loop to meet again.
    const ssize_t sent = send(fd_, frame.data(), frame.size(), MSG_NOSIGNAL);
    if (std::cmp_equal(sent, frame.size())) return false;
    if (sent > 0) frame.erase(0, sent);
  }
  bytes_.fetch_add(frame.size(), std::memory_order_relaxed);
  if (queued_.empty() || frame.size() > kLargestCopy ||
      queued_.back().bytes.size() + frame.size() > kChunkSize) {
    queued_.push_back({std::move(frame), {}});
  } else {
    queued_.back().bytes += frame;
  }
  if (report) queued_.back().reports.push_back(*report);
  return !std::exchange(flushing_, true);
}

absl::StatusOr<Outbox::Progress> Outbox::Flush(std::vector<MessageInfo>& written) {
  if (writing_.empty()) {
    const std::lock_guard lock(mu_);
    writing_.swap(queued_);
    chunks_ready_ = tls_ == nullptr ? writing_.size() : 0;
  }
  while (chunks_written_ < writing_.size()) {
    if (chunks_written_ == chunks_ready_) TANDEM_RETURN_IF_ERROR(EncryptMore());
    const absl::StatusOr<bool> took_all = Write(written);
    if (!took_all.ok()) return took_all.status();
    if (!*took_all) return Progress::kBlocked;
  }
  writing_ = std::vector<Chunk>();
  chunks_written_ = 0;
  const std::lock_guard lock(mu_);
  flushing_ = !queued_.empty();
  return flushing_ ? Progress::kMore : Progress::kDone;
}

absl::Status Outbox::EncryptMore() {
  for (size_t done = 0; done < kEncryptAhead && chunks_ready_ < writing_.size(); ++chunks_ready_) {
    std::string& bytes = writing_[chunks_ready_].bytes;
    const size_t plain = bytes.size();
    // What is ready may be the alert that explains the failure, which will be met again.
    if (absl::Status encrypted = tls_->Encrypt(bytes); !encrypted.ok()) {
      return done > 0 ? absl::OkStatus() : encrypted;
    }
    bytes_.fetch_add(bytes.size() - plain, std::memory_order_relaxed);
    done += bytes.size();
  }
  return absl::OkStatus();
}

// Returns whether the socket took all that it was offered.
absl::StatusOr<bool> Outbox::Write(std::vector<MessageInfo>& written) {
  std::array<iovec, kChunksPerWrite> parts;
  const size_t count = std::min(parts.size(), chunks_ready_ - chunks_written_);
  for (size_t i = 0; i < count; ++i) {
    std::string& bytes = writing_[chunks_written_ + i].bytes;
    const size_t skip = i == 0 ? bytes_written_ : 0;
    parts[i] = {bytes.data() + skip, bytes.size() - skip};
  }
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = count;
  const ssize_t sent = sendmsg(fd_, &message, MSG_NOSIGNAL);
  if (sent < 0) {
    if (errno == EAGAIN || errno == EINTR) return false;
    return absl::UnavailableError(ErrnoText(errno));
  }
  bytes_.fetch_sub(sent, std::memory_order_relaxed);
  bytes_written_ += sent;
  for (size_t i = 0; i < count; ++i) {
    if (bytes_written_ < writing_[chunks_written_].bytes.size()) return false;
    const Chunk done = std::move(writing_[chunks_written_++]);
    bytes_written_ -= done.bytes.size();
    written.insert(written.end(), done.reports.begin(), done.reports.end());
  }
  return true;
}

void Outbox::Close() {
  writing_ = std::vector<Chunk>();
  const std::lock_guard lock(mu_);
  closed_ = true;
  queued_ = std::vector<Chunk>();
  bytes_.store(0, std::memory_order_relaxed);
}

}  // namespace tandem
