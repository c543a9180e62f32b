#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "spi/base/clock.h"
#include "spi/base/thread_set.h"
#include "spi/log/logger.h"

namespace tandem {

// The files of an application's access logs, and the one thread that writes to them. Lines that
// cannot wait or cannot be written are dropped, and their number is logged.
// Owner: shared by its users and by the thread, which runs from the first Open() until Close().
// Threads: any.
class LogFiles : public std::enable_shared_from_this<LogFiles> {
 public:
  // For each file, besides what is being written.
  static constexpr size_t kMaxWaitingBytes = size_t{4} * 1024 * 1024;

  LogFiles(ThreadSet threads, std::shared_ptr<Logger> log);

  // Does nothing if `path` still leads to the file that is open. After an error that one stays.
  absl::Status Open(const std::string& path);

  // Never waits for the file. `line` has no line end.
  void Append(std::string_view path, std::string_view line);

  // Returns at once. The thread writes what is waiting and ends, and later lines are ignored.
  void Close();

 private:
  class Descriptor;

  struct File {
    // Guarded by mu_.
    std::shared_ptr<Descriptor> descriptor;  // the thread shares it while it writes
    std::string waiting;
    size_t turned_away = 0;

    // The thread's own.
    bool failing = false;
    size_t unreported = 0;
    Deadline next_report{};
  };

  void Run();
  void Flush(const std::string& path, File& file, bool last);
  // Takes what it has written off `lines`, and returns 0 or an errno.
  int Write(Descriptor& descriptor, std::string_view& lines);
  bool OutOfPatience();

  const ThreadSet threads_;
  const std::shared_ptr<Logger> log_;

  std::mutex mu_;
  std::condition_variable wake_;
  std::map<std::string, File, std::less<>> files_;  // guarded by mu_; only the thread removes any
  bool has_news_ = false;                           // guarded by mu_
  bool closed_ = false;                             // guarded by mu_
  Deadline give_up_ = kNever;                       // guarded by mu_
};

}  // namespace tandem
