#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "remoting/transport/memory_budget.h"
#include "spi/base/short_mutex.h"
#include "tandem/channel.h"

namespace tandem {

class TlsSession;

// The bytes that wait to be written to one socket. Any thread adds frames, and all that have
// gathered go in one system call. It holds no memory while it is empty.
// Owner: the connection, which calls Close() before it closes the socket.
class Outbox {
 public:
  // With `tls`, what is written is encrypted first, and so only the loop may write.
  Outbox(int fd, TlsSession* tls, MemoryBudget* budget)
      : fd_(fd), tls_(tls), bytes_(budget, MemoryUse::kOutput) {}

  // Any thread. Returns true when a flush has become due, which the caller must see to. `report` is
  // handed back by the Flush() that writes the frame's last byte.
  bool Add(std::string&& frame, const std::optional<MessageInfo>& report);

  // Does that flush on any thread. False if the loop still has to. No frame may have a report.
  bool TryFlush();

  // Writes ahead of the Flush() that is due, unless another thread is writing or the socket is
  // full. An error is left for that Flush() to meet again. No frame may have a report.
  void WriteEarly();

  enum class Progress : uint8_t {
    kDone,     // idle again
    kMore,     // call Flush() again soon
    kBlocked,  // call Flush() again once the socket is writable
  };

  // The loop only.
  absl::StatusOr<Progress> Flush(std::vector<MessageInfo>& written);
  void Close();

  // Any thread.
  uint64_t total_written() const { return total_written_.load(std::memory_order_relaxed); }
  const MemoryAccount& unsent() const { return bytes_; }

 private:
  struct Chunk {
    std::string bytes;
    std::vector<MessageInfo> reports;
  };

  absl::StatusOr<bool> WriteBatch(std::vector<MessageInfo>& written);
  absl::StatusOr<Progress> FlushAsWriter(std::vector<MessageInfo>& written);
  absl::Status EncryptMore();
  absl::StatusOr<bool> Write(std::vector<MessageInfo>& written);

  const int fd_;
  ShortMutex writer_mu_;  // taken first; guards the batch that is being written
  TlsSession* const tls_;
  std::vector<Chunk> batch_;
  uint32_t chunks_ready_ = 0;  // for the wire
  uint32_t chunks_written_ = 0;
  size_t bytes_written_ = 0;  // of the next chunk

  std::atomic<uint64_t> total_written_{0};
  MemoryAccount bytes_;
  ShortMutex mu_;  // guards the rest
  bool flush_due_ = false;
  bool closed_ = false;
  std::vector<Chunk> queued_;
};

}  // namespace tandem
