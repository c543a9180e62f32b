#include "remoting/transport/outbox.h"

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <mutex>
#include <utility>

#include "remoting/tls/tls.h"
#include "spi/base/recycler.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

// Small frames are copied together into chunks; a large one is a chunk by itself.
constexpr size_t kLargestCopy = 4 * 1024;
constexpr size_t kChunkSize = 28 * 1024;
constexpr size_t kChunksPerWrite = 64;
// Encrypting keeps only this far ahead of the socket, so a long queue does not hold up the loop.
constexpr size_t kEncryptAhead = 256 * 1024;

}  // namespace

bool Outbox::Add(std::string&& frame, const std::optional<MessageInfo>& report) {
  const std::lock_guard lock(mu_);
  if (closed_) return false;
  bytes_.Add(std::ssize(frame));
  if (queued_.empty() || frame.size() > kLargestCopy ||
      queued_.back().bytes.size() + frame.size() > kChunkSize) {
    // What waits here must not hold much more memory than it is counted for.
    const bool roomy = frame.capacity() > (2 * frame.size()) + kChunkSize;
    queued_.emplace_back().bytes = roomy ? std::string(frame) : std::exchange(frame, {});
  } else {
    std::string& chunk = queued_.back().bytes;
    if (chunk.size() + frame.size() > chunk.capacity()) chunk.reserve(kChunkSize);
    chunk += frame;
  }
  KeepAsSpareString(frame);
  if (report) queued_.back().reports.push_back(*report);
  return !std::exchange(flush_due_, true);
}

void Outbox::WriteEarly() {
  const std::unique_lock writer(writer_mu_, std::try_to_lock);
  std::vector<MessageInfo> none;
  if (writer && batch_.empty()) WriteBatch(none).IgnoreError();
}

// An error is left for the loop to meet again.
bool Outbox::TryFlush() {
  const std::unique_lock writer(writer_mu_, std::try_to_lock);
  std::vector<MessageInfo> none;
  return writer && FlushAsWriter(none).value_or(Progress::kBlocked) == Progress::kDone;
}

absl::StatusOr<Outbox::Progress> Outbox::Flush(std::vector<MessageInfo>& written) {
  const std::lock_guard writer(writer_mu_);
  return FlushAsWriter(written);
}

absl::StatusOr<Outbox::Progress> Outbox::FlushAsWriter(std::vector<MessageInfo>& written) {
  TANDEM_ASSIGN_OR_RETURN(const bool took_all, WriteBatch(written));
  if (!took_all) return Progress::kBlocked;
  const std::lock_guard lock(mu_);
  flush_due_ = !queued_.empty();
  return flush_due_ ? Progress::kMore : Progress::kDone;
}

// Finishes the batch, or makes one of what is queued. Returns whether the socket took all of it.
absl::StatusOr<bool> Outbox::WriteBatch(std::vector<MessageInfo>& written) {
  if (batch_.empty()) {
    const std::lock_guard lock(mu_);
    batch_.swap(queued_);
    chunks_ready_ = tls_ == nullptr ? batch_.size() : 0;
  }
  while (chunks_written_ < batch_.size()) {
    if (chunks_written_ == chunks_ready_) TANDEM_RETURN_IF_ERROR(EncryptMore());
    TANDEM_ASSIGN_OR_RETURN(const bool took_all, Write(written));
    if (!took_all) return false;
  }
  batch_ = std::vector<Chunk>();
  chunks_written_ = 0;
  return true;
}

absl::Status Outbox::EncryptMore() {
  for (size_t done = 0; done < kEncryptAhead && chunks_ready_ < batch_.size(); ++chunks_ready_) {
    std::string& bytes = batch_[chunks_ready_].bytes;
    const ptrdiff_t plain = std::ssize(bytes);
    // What is ready may be the alert that explains the failure, which will be met again.
    if (absl::Status encrypted = tls_->Encrypt(bytes); !encrypted.ok()) {
      return done > 0 ? absl::OkStatus() : encrypted;
    }
    bytes_.Add(std::ssize(bytes) - plain);
    done += bytes.size();
  }
  return absl::OkStatus();
}

// Returns whether the socket took all that it was offered.
absl::StatusOr<bool> Outbox::Write(std::vector<MessageInfo>& written) {
  std::array<iovec, kChunksPerWrite> parts;
  const size_t count = std::min<size_t>(parts.size(), chunks_ready_ - chunks_written_);
  for (size_t i = 0; i < count; ++i) {
    std::string& bytes = batch_[chunks_written_ + i].bytes;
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
  bytes_.Add(-sent);
  total_written_.store(total_written() + sent, std::memory_order_relaxed);
  bytes_written_ += sent;
  for (size_t i = 0; i < count; ++i) {
    if (std::string& bytes = batch_[chunks_written_].bytes; bytes_written_ < bytes.size()) {
      // What has gone is no longer counted, so it must not stay.
      if (bytes_written_ > kChunkSize + (bytes.size() / 2)) {
        bytes.substr(std::exchange(bytes_written_, 0)).swap(bytes);
      }
      return false;
    }
    Chunk done = std::move(batch_[chunks_written_++]);
    bytes_written_ -= done.bytes.size();
    KeepAsSpareString(done.bytes);
    written.insert(written.end(), done.reports.begin(), done.reports.end());
  }
  return true;
}

void Outbox::Close() {
  const std::lock_guard writer(writer_mu_);
  batch_ = std::vector<Chunk>();
  chunks_written_ = 0;
  const std::lock_guard lock(mu_);
  closed_ = true;
  queued_ = std::vector<Chunk>();
  bytes_.Close();
}

}  // namespace tandem
