#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "spi/base/thread_set.h"
#include "spi/log/logger.h"

namespace tandem {

// The files of an application's access logs. Each has an asynchronous logger of spdlog's, with a
// thread of its own, so a full pipe holds up no other file. Lines that cannot wait or cannot be
// written are dropped, and their number is logged.
// Owner: shared by its users and by the threads that close files. Threads: any.
class LogFiles : public std::enable_shared_from_this<LogFiles> {
 public:
  // When a file's last lease goes, what is waiting is written and the file is closed.
  using Lease = std::shared_ptr<void>;

  // For each file, besides what is being written.
  static constexpr size_t kMaxWaitingBytes = size_t{4} * 1024 * 1024;

  explicit LogFiles(std::shared_ptr<Logger> log);
  ~LogFiles();

  // Opens nothing if `path` still leads to the file that is open. After an error that one stays.
  absl::StatusOr<Lease> Open(const std::string& path);

  // Never waits for the file. `line` has no line end.
  void Append(std::string_view path, std::string_view line);

  // Returns at once. Every file is closed as if its leases had gone, and later lines are ignored.
  void Close();
  // After Close(), waits for as long as some file is taking lines.
  void AwaitClosed();

 private:
  class Writer;

  struct File {
    std::unique_ptr<Writer> writer;
    int leases = 0;
  };

  void Release(const std::string& path);
  void Retire(std::unique_ptr<Writer> writer);

  const std::shared_ptr<Logger> log_;
  const ThreadSet closers_;
  std::atomic<uint64_t> writes_{0};  // that have returned, to any file

  std::mutex mu_;  // guards the rest
  std::map<std::string, File, std::less<>> files_;
  int writers_made_ = 0;
  bool closed_ = false;
};

}  // namespace tandem
