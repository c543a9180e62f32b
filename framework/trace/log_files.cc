#include "framework/trace/log_files.h"

#include <fcntl.h>
#include <poll.h>
#include <spdlog/async_logger.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/sinks/base_sink.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>
#include <system_error>
#include <thread>
#include <utility>

#include "remoting/transport/socket.h"
#include "spi/base/clock.h"
#include "spi/base/text.h"
#include "spi/log/output.h"

namespace tandem {
namespace {

constexpr absl::Duration kBetweenReports = absl::Seconds(10);
constexpr int kPollMilliseconds = 50;
constexpr std::chrono::milliseconds kGathering(1);
// A file has one message in spdlog's queue at a time, and then the one that ends its thread.
constexpr size_t kQueuedMessages = 2;

// Writes lines in batches. The first of each comes through spdlog's queue, and those that follow
// gather here: a message for each would cost a busy provider a third of its calls. spdlog's own
// file sinks make missing folders, wait for a pipe's reader without limit, and cut lines where
// stdio's buffer ends. Owner: a Writer. Threads: its thread for the private part, and any for the
// rest.
class FileSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  FileSink(int fd, const std::string& path, Logger& log, std::atomic<uint64_t>& writes)
      : fd_(fd), name_(Cat("accesslog=", Quote(path))), log_(log), writes_(writes) {
    fstat(fd_, &identity_);
  }
  ~FileSink() override {
    ReportDropped();
    close(fd_);
  }

  bool Is(const struct stat& file) const {
    return file.st_dev == identity_.st_dev && file.st_ino == identity_.st_ino;
  }

  // Adds a line to the batch that is gathering, or drops it. False if there is none, so that this
  // line must begin one.
  bool Join(std::string_view line) {
    const std::lock_guard lock(mu_);
    if (!std::exchange(gathering_, true)) return false;
    if (gathered_.size() + line.size() < LogFiles::kMaxWaitingBytes) {
      gathered_.append(line).push_back('\n');
    } else {
      ++dropped_;
    }
    return true;
  }

  // From now on it gives up on a reader that takes nothing.
  void BeginClose() { closing_.store(true); }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    std::this_thread::sleep_for(kGathering);
    std::string batch = Cat(std::string_view(message.payload.data(), message.payload.size()), "\n");
    {
      const std::lock_guard lock(mu_);
      batch += std::exchange(gathered_, {});
      gathering_ = false;
    }
    WriteBatch(batch);
  }

  void flush_() override {}  // No line is left between batches.

  void WriteBatch(std::string_view lines) {
    std::string_view line_end = inside_line_ ? "\n" : "";
    int error = Write(line_end);
    if (error == 0) error = Write(lines);
    dropped_ += std::ranges::count(lines, '\n');
    if (error != 0 && !failing_) {
      log_.Log(LogLevel::kError, name_, " cannot be written: ", ErrnoText(error),
               "; its lines are dropped until it can");
    }
    failing_ = error != 0;
    if (!failing_ && Clock::now() >= next_report_) ReportDropped();
  }

  // Takes what it writes off `lines`. Returns 0 or an errno.
  int Write(std::string_view& lines) {
    while (!lines.empty()) {
      // A pipe keeps only short writes apart from those of its other writers.
      const size_t last = lines.rfind('\n', S_ISREG(identity_.st_mode) ? SIZE_MAX : PIPE_BUF - 1);
      const ssize_t written = write(fd_, lines.data(), std::min(last, lines.size() - 1) + 1);
      const int error = written < 0 ? errno : EIO;
      ++writes_;
      if (written > 0) {
        inside_line_ = lines[written - 1] != '\n';
        lines.remove_prefix(written);
        give_up_ = kNever;
      } else if (error == EAGAIN ? !AwaitRoom() : error != EINTR) {
        return error;
      }
    }
    return 0;
  }

  // Returns whether to try again.
  bool AwaitRoom() {
    const int unread = UnreadBytes(fd_);
    if (std::exchange(unread_, unread) != unread) give_up_ = kNever;
    if (closing_.load()) give_up_ = std::min(give_up_, After(kLogStallTimeout));
    if (Clock::now() >= give_up_) return false;
    pollfd room = {.fd = fd_, .events = POLLOUT, .revents = 0};
    poll(&room, 1, kPollMilliseconds);
    return true;
  }

  void ReportDropped() {
    if (const size_t dropped = dropped_.exchange(0); dropped > 0) {
      log_.Log(LogLevel::kWarning, name_, " has dropped ", dropped, " lines");
      next_report_ = After(kBetweenReports);
    }
  }

  const int fd_;
  struct stat identity_ = {};
  const std::string name_;
  Logger& log_;
  std::atomic<uint64_t>& writes_;
  std::atomic<size_t> dropped_{0};  // since the last report
  std::atomic<bool> closing_{false};

  std::mutex mu_;  // guards these two
  std::string gathered_;
  bool gathering_ = false;

  bool inside_line_ = false;  // a full disk cut one short, which must not spoil the next
  bool failing_ = false;
  int unread_ = 0;  // what the reader had left, at the last look
  Deadline give_up_ = kNever;
  Deadline next_report_{};
};

}  // namespace

// Destroying it waits until its lines have been written or dropped.
class LogFiles::Writer {
 public:
  // Throws if the system has no thread to give.
  Writer(std::shared_ptr<FileSink> file, int number)
      : sink(std::move(file)),
        thread(std::make_shared<spdlog::details::thread_pool>(kQueuedMessages, 1,
                                                              [number] {
                                                                NameThisThread("accesslog", number);
                                                                BlockSignalsOfWrites();
                                                              })),
        logger(std::make_shared<spdlog::async_logger>("", sink, thread)) {}
  // The thread ends first, so that the file is closed here and not on it.
  ~Writer() { thread.reset(); }

  const std::shared_ptr<FileSink> sink;
  std::shared_ptr<spdlog::details::thread_pool> thread;
  const std::shared_ptr<spdlog::async_logger> logger;
};

LogFiles::LogFiles(std::shared_ptr<Logger> log) : log_(std::move(log)) {}

LogFiles::~LogFiles() = default;

absl::StatusOr<LogFiles::Lease> LogFiles::Open(const std::string& path) {
  const auto failure = [&](std::string_view reason) {
    return absl::InvalidArgumentError(Cat("accesslog=", Quote(path), " cannot be opened: ", reason,
                                          "; give true, false or the path of a file to write"));
  };
  if (path.find('\0') != std::string::npos) return failure("it holds a NUL");
  struct stat now = {};
  const bool exists = stat(path.c_str(), &now) == 0;

  std::unique_ptr<Writer> writer;
  std::unique_lock lock(mu_);
  const auto found = files_.find(path);
  if (!exists || found == files_.end() || !found->second.writer->sink->Is(now)) {
    const int number = ++writers_made_;
    lock.unlock();
    // Without O_NONBLOCK, a named pipe would wait here for a reader.
    const int fd =
        open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0640);
    if (fd < 0) return failure(ErrnoText(errno));
    try {
      writer =
          std::make_unique<Writer>(std::make_shared<FileSink>(fd, path, *log_, writes_), number);
    } catch (const std::system_error& error) {
      return absl::ResourceExhaustedError(Cat("cannot start a thread: ", error.what()));
    }
    lock.lock();
  }
  if (closed_) return absl::FailedPreconditionError("the application has shut down");
  File& file = files_[path];
  if (writer != nullptr) Retire(std::exchange(file.writer, std::move(writer)));
  ++file.leases;
  return Lease(this, [self = shared_from_this(), path](void* /*files*/) { self->Release(path); });
}

void LogFiles::Release(const std::string& path) {
  const std::lock_guard lock(mu_);
  if (closed_ || --files_.at(path).leases > 0) return;
  Retire(std::move(files_.extract(path).mapped().writer));
}

// spdlog joins its thread without a time limit, so another thread waits for that: this one only if
// the system has none to give.
void LogFiles::Retire(std::unique_ptr<Writer> writer) {
  if (writer == nullptr) return;
  writer->sink->BeginClose();
  closers_
      .Start([self = shared_from_this(), writer = std::move(writer)]() mutable {
        NameThisThread("accesslog", 0);
        writer.reset();
      })
      .IgnoreError();
}

void LogFiles::Append(std::string_view path, std::string_view line) {
  const std::lock_guard lock(mu_);
  const auto found = files_.find(path);
  if (found == files_.end() || found->second.writer->sink->Join(line)) return;
  // The line has its own time, so this saves reading the clock.
  found->second.writer->logger->log(spdlog::log_clock::time_point(), spdlog::source_loc(),
                                    spdlog::level::info,
                                    spdlog::string_view_t(line.data(), line.size()));
}

void LogFiles::Close() {
  const std::lock_guard lock(mu_);
  closed_ = true;
  for (auto& [path, file] : files_) Retire(std::move(file.writer));
  files_.clear();
}

// A sink gives up on a full pipe by itself. But a write to a disk that hangs does not return.
void LogFiles::AwaitClosed() {
  for (uint64_t before = writes_.load(); closers_.Join(After(kLogStallTimeout)) > 0;) {
    if (const uint64_t now = writes_.load(); std::exchange(before, now) == now) return;
  }
}

}  // namespace tandem
