#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "spi/base/clock.h"
#include "spi/base/thread_set.h"
#include "spi/log/logger.h"

namespace tandem {

// The files of an application's access logs, and the one thread that writes to them. A full pipe
// holds up no other file. Lines that cannot wait or cannot be written are dropped, and their number
// is logged.
// Owner: shared by its users and by the thread, which runs while a file is open. Threads: any.
class LogFiles : public std::enable_shared_from_this<LogFiles> {
 public:
  // When a file's last lease goes, what is waiting is written and the file is closed.
  using Lease = std::shared_ptr<void>;

  // For each file, besides what is being written.
  static constexpr size_t kMaxWaitingBytes = size_t{4} * 1024 * 1024;

  explicit LogFiles(std::shared_ptr<Logger> log) : log_(std::move(log)) {}

  // Opens nothing if `path` still leads to the file that is open. After an error that one stays.
  absl::StatusOr<Lease> Open(const std::string& path);

  // Never waits for the file. `line` has no line end.
  void Append(std::string_view path, std::string_view line);

  // Returns at once. Every file is closed as if its leases had gone, and later lines are ignored.
  void Close();
  // After Close(), waits for as long as some file is taking lines.
  void AwaitClosed();

 private:
  class Descriptor;

  struct File {
    // Guarded by mu_.
    std::shared_ptr<Descriptor> descriptor;  // the thread shares it while it writes
    int leases = 0;
    std::string waiting;
    size_t overflowed = 0;

    // The thread's own.
    std::string batch;
    std::string_view unwritten;  // the end of `batch`
    std::shared_ptr<Descriptor> batch_descriptor;
    bool must_end_line = false;  // so that one which a full disk cut short does not spoil the next
    int unread = 0;              // what its reader had left, at the last look
    Deadline give_up = kNever;   // while it is closing and its reader takes nothing
    bool failing = false;
    size_t unreported = 0;
    Deadline next_report{};
  };

  void Release(const std::string& path);
  void Run();
  static void TakeBatch(File& file);
  // Writes what the file takes without waiting. A batch that cannot be finished is dropped.
  void Flush(const std::string& path, File& file, bool closing);
  void ReportDropped(const std::string& path, File& file);

  const ThreadSet thread_;
  const std::shared_ptr<Logger> log_;

  std::mutex mu_;  // guards the rest
  std::condition_variable wake_;
  std::map<std::string, File, std::less<>> files_;  // only the thread removes any
  uint64_t flushes_ = 0;
  bool running_ = false;
  bool has_work_ = false;
  bool closed_ = false;
};

}  // namespace tandem
