#include "framework/trace/log_files.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <utility>

#include "remoting/transport/socket.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

constexpr absl::Duration kBetweenReports = absl::Seconds(10);
// How long a pipe that nobody reads may hold up the stop.
constexpr absl::Duration kPatience = absl::Milliseconds(250);
constexpr int kPollMilliseconds = 50;

// A pipe without a reader, or a file at its size limit, must fail the write and not the process.
void BlockSignalsOfWrites() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  sigaddset(&signals, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

class LogFiles::Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) { fstat(fd_, &identity_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(fd_); }

  bool IsAt(const std::string& path) const {
    struct stat now = {};
    return stat(path.c_str(), &now) == 0 && now.st_dev == identity_.st_dev &&
           now.st_ino == identity_.st_ino;
  }

  // One write, which it takes off `lines`. Returns 0 or an errno.
  int WriteSome(std::string_view& lines) {
    std::string_view some = lines;
    // A pipe keeps only short writes apart from those of its other writers.
    if (!S_ISREG(identity_.st_mode)) {
      const size_t end = lines.rfind('\n', PIPE_BUF - 1);
      if (end != std::string_view::npos) some = lines.substr(0, end + 1);
    }
    const ssize_t written = write(fd_, some.data(), some.size());
    if (written <= 0) return written < 0 ? errno : EIO;
    inside_line_ = some[written - 1] != '\n';
    lines.remove_prefix(written);
    return 0;
  }

  void AwaitRoom() const {
    pollfd wanted = {.fd = fd_, .events = POLLOUT, .revents = 0};
    poll(&wanted, 1, kPollMilliseconds);
  }

  bool inside_line() const { return inside_line_; }

 private:
  const int fd_;
  struct stat identity_ = {};
  bool inside_line_ = false;
};

LogFiles::LogFiles(ThreadSet threads, std::shared_ptr<Logger> log)
    : threads_(std::move(threads)), log_(std::move(log)) {}

absl::Status LogFiles::Open(const std::string& path) {
  const auto failure = [&](std::string_view reason) {
    return absl::InvalidArgumentError(Cat("accesslog=", Quote(path), " cannot be opened: ", reason,
                                          "; give true, false or the path of a file to write"));
  };
  if (path.find('\0') != std::string::npos) return failure("it holds a NUL");

  std::shared_ptr<Descriptor> former;  // closed outside the lock
  {
    const std::lock_guard lock(mu_);
    if (const auto found = files_.find(path); found != files_.end()) {
      former = found->second.descriptor;
    }
  }
  if (former != nullptr && former->IsAt(path)) return absl::OkStatus();

  // Without O_NONBLOCK, a named pipe would wait here for a reader.
  const int fd =
      open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0640);
  if (fd < 0) return failure(ErrnoText(errno));
  auto descriptor = std::make_shared<Descriptor>(fd);

  const std::lock_guard lock(mu_);
  if (closed_) return absl::FailedPreconditionError("the application has shut down");
  if (files_.empty()) {
    TANDEM_RETURN_IF_ERROR(threads_.Start([self = shared_from_this()] { self->Run(); }));
  }
  files_[path].descriptor.swap(descriptor);
  return absl::OkStatus();
}

void LogFiles::Append(std::string_view path, std::string_view line) {
  std::unique_lock lock(mu_);
  const auto found = files_.find(path);
  if (closed_ || found == files_.end()) return;
  File& file = found->second;
  if (file.waiting.size() + line.size() >= kMaxWaitingBytes) {
    ++file.turned_away;
    return;
  }
  file.waiting.append(line).push_back('\n');
  if (std::exchange(has_news_, true)) return;
  lock.unlock();
  wake_.notify_one();
}

void LogFiles::Close() {
  const std::lock_guard lock(mu_);
  if (std::exchange(closed_, true)) return;
  give_up_ = After(kPatience);
  wake_.notify_one();
}

void LogFiles::Run() {
  NameThisThread("accesslog", 1);
  BlockSignalsOfWrites();
  std::unique_lock lock(mu_);
  for (bool last = false; !last;) {
    wake_.wait(lock, [&] { return has_news_ || closed_; });
    has_news_ = false;
    last = closed_;
    for (auto& [path, file] : files_) {
      lock.unlock();
      Flush(path, file, last);
      lock.lock();
    }
  }
  const auto closing = std::exchange(files_, {});
  lock.unlock();
}

void LogFiles::Flush(const std::string& path, File& file, bool last) {
  std::unique_lock lock(mu_);
  const std::shared_ptr<Descriptor> descriptor = file.descriptor;
  const std::string batch = std::exchange(file.waiting, {});
  file.unreported += std::exchange(file.turned_away, 0);
  lock.unlock();

  if (std::string_view lines = batch; !lines.empty()) {
    // A line that a full disk has cut short must not spoil the next.
    std::string_view line_end = descriptor->inside_line() ? "\n" : "";
    int error = Write(*descriptor, line_end);
    if (error == 0) error = Write(*descriptor, lines);
    file.unreported += std::ranges::count(lines, '\n');
    if (error != 0 && !file.failing) {
      log_->Log(LogLevel::kError, "accesslog=", Quote(path),
                " cannot be written: ", ErrnoText(error), "; its lines are dropped until it can");
    }
    file.failing = error != 0;
  }

  if (file.unreported > 0 && (last || (!file.failing && Clock::now() >= file.next_report))) {
    log_->Log(LogLevel::kWarning, "accesslog=", Quote(path), " has dropped ",
              std::exchange(file.unreported, 0), " lines");
    file.next_report = After(kBetweenReports);
  }
}

int LogFiles::Write(Descriptor& descriptor, std::string_view& lines) {
  while (!lines.empty()) {
    const int error = descriptor.WriteSome(lines);
    if (error == EAGAIN && !OutOfPatience()) {
      descriptor.AwaitRoom();
    } else if (error != 0 && error != EINTR) {
      return error;
    }
  }
  return 0;
}

bool LogFiles::OutOfPatience() {
  const std::lock_guard lock(mu_);
  return Clock::now() >= give_up_;
}

}  // namespace tandem
