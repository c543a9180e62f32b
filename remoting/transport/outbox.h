#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "spi/base/short_mutex.h"
#include "tandem/channel.h"

namespace tandem {

class TlsSession;

// The bytes that wait to be written to one socket. Any thread adds frames; the loop writes all
// that have gathered with one system call. It holds no memory while it is empty.
// Owner: the connection, which calls Close() before it closes the socket.
class Outbox {
 public:
  // With `tls`, Flush() encrypts what it writes, and nothing is written through.
  explicit Outbox(int fd, TlsSession* tls = nullptr) : fd_(fd), tls_(tls) {}

  // Any thread. Returns true when the caller must now have the loop call Flush(). With
  // `write_through`, a frame that finds the outbox idle is written on the spot. `report` is handed
  // back by the Flush() that writes the frame's last byte.
  bool Add(std::string frame, bool write_through, const std::optional<MessageInfo>& report);

  enum class Progress : uint8_t {
    kDone,     // idle again
    kMore,     // call Flush() again soon
    kBlocked,  // call Flush() again once the socket is writable
  };

  // The loop only.
  absl::StatusOr<Progress> Flush(std::vector<MessageInfo>& written);
  void Close();

  // Any thread.
  size_t bytes() const { return bytes_.load(std::memory_order_relaxed); }

 private:
  struct Chunk {
    std::string bytes;
    std::vector<MessageInfo> reports;
  };

  absl::Status EncryptMore();
  absl::StatusOr<bool> Write(std::vector<MessageInfo>& written);

  const int fd_;
  TlsSession* const tls_;
  std::atomic<size_t> bytes_{0};

  // The loop's.
  std::vector<Chunk> writing_;
  size_t chunks_ready_ = 0;  // for the wire
  size_t chunks_written_ = 0;
  size_t bytes_written_ = 0;  // of the next chunk

  ShortMutex mu_;  // guards the rest, and the socket while `flushing_` is false
  std::vector<Chunk> queued_;
  bool flushing_ = false;
  bool closed_ = false;
};

}  // namespace tandem
