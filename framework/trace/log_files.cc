#include "framework/trace/log_files.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>
#include <utility>
#include <vector>

#include "remoting/transport/socket.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/log/output.h"

namespace tandem {
namespace {

constexpr absl::Duration kBetweenReports = absl::Seconds(10);
constexpr int kPollMilliseconds = 50;
constexpr std::chrono::milliseconds kGathering(1);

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

  int fd() const { return fd_; }
  bool inside_line() const { return inside_line_; }

 private:
  const int fd_;
  struct stat identity_ = {};
  bool inside_line_ = false;
};

absl::StatusOr<LogFiles::Lease> LogFiles::Open(const std::string& path) {
  const auto failure = [&](std::string_view reason) {
    return absl::InvalidArgumentError(Cat("accesslog=", Quote(path), " cannot be opened: ", reason,
                                          "; give true, false or the path of a file to write"));
  };
  if (path.find('\0') != std::string::npos) return failure("it holds a NUL");

  std::shared_ptr<Descriptor> descriptor;  // closed outside the lock
  {
    const std::lock_guard lock(mu_);
    if (const auto found = files_.find(path); found != files_.end()) {
      descriptor = found->second.descriptor;
    }
  }
  if (descriptor == nullptr || !descriptor->IsAt(path)) {
    // Without O_NONBLOCK, a named pipe would wait here for a reader.
    const int fd =
        open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0640);
    if (fd < 0) return failure(ErrnoText(errno));
    descriptor = std::make_shared<Descriptor>(fd);
  }

  const std::lock_guard lock(mu_);
  if (closed_) return absl::FailedPreconditionError("the application has shut down");
  if (!running_) {
    TANDEM_RETURN_IF_ERROR(thread_.Start([self = shared_from_this()] { self->Run(); }));
    running_ = true;
  }
  File& file = files_[path];
  file.descriptor.swap(descriptor);
  ++file.leases;
  return Lease(this, [self = shared_from_this(), path](void* /*files*/) { self->Release(path); });
}

void LogFiles::Release(const std::string& path) {
  const std::lock_guard lock(mu_);
  if (closed_ || --files_.at(path).leases > 0) return;
  has_work_ = true;
  wake_.notify_one();
}

void LogFiles::Append(std::string_view path, std::string_view line) {
  std::unique_lock lock(mu_);
  const auto found = files_.find(path);
  if (closed_ || found == files_.end()) return;
  File& file = found->second;
  if (file.waiting.size() + line.size() >= kMaxWaitingBytes) {
    ++file.overflowed;
    return;
  }
  file.waiting.append(line).push_back('\n');
  if (std::exchange(has_work_, true)) return;
  lock.unlock();
  wake_.notify_one();
}

void LogFiles::Close() {
  const std::lock_guard lock(mu_);
  closed_ = true;
  has_work_ = true;
  wake_.notify_one();
}

// The thread gives up on a full pipe by itself. But a write to a disk that hangs does not return.
void LogFiles::AwaitClosed() {
  const auto flushes = [&] {
    const std::lock_guard lock(mu_);
    return flushes_;
  };
  for (uint64_t before = flushes(); thread_.Join(After(kLogStallTimeout)) > 0;) {
    if (const uint64_t now = flushes(); std::exchange(before, now) == now) return;
  }
}

void LogFiles::Run() {
  NameThisThread("accesslog", 1);
  BlockSignalsOfWrites();
  std::vector<pollfd> full;
  std::unique_lock lock(mu_);
  while (!files_.empty()) {
    if (full.empty()) {
      wake_.wait(lock, [&] { return has_work_; });
      // The lines that follow share its write, and wake nobody.
      wake_.wait_for(lock, kGathering, [&] { return closed_; });
    } else {
      lock.unlock();
      poll(full.data(), full.size(), kPollMilliseconds);
      full.clear();
      lock.lock();
    }
    has_work_ = false;
    for (auto entry = files_.begin(); entry != files_.end();) {
      auto& [path, file] = *entry;
      if (file.unwritten.empty()) TakeBatch(file);
      const bool closing = closed_ || file.leases == 0 || file.batch_descriptor != file.descriptor;
      lock.unlock();
      Flush(path, file, closing);
      lock.lock();
      ++flushes_;
      const auto current = entry++;
      if (!file.unwritten.empty()) {
        full.push_back({.fd = file.batch_descriptor->fd(), .events = POLLOUT, .revents = 0});
      } else if (!file.waiting.empty()) {
        has_work_ = true;
      } else if (closed_ || file.leases == 0) {
        file.unreported += file.overflowed;
        ReportDropped(path, file);
        auto removed = files_.extract(current);
        lock.unlock();
        removed = {};  // closing can block
        lock.lock();
      }
    }
  }
  running_ = false;
}

void LogFiles::TakeBatch(File& file) {
  file.batch = std::exchange(file.waiting, {});
  file.unreported += std::exchange(file.overflowed, 0);
  file.unwritten = file.batch;
  file.batch_descriptor = file.descriptor;
  file.must_end_line = file.descriptor->inside_line();
}

void LogFiles::Flush(const std::string& path, File& file, bool closing) {
  Descriptor& descriptor = *file.batch_descriptor;
  const size_t before = file.unwritten.size();
  int error = 0;
  while (!file.unwritten.empty() && (error == 0 || error == EINTR)) {
    std::string_view line_end = "\n";
    error = descriptor.WriteSome(file.must_end_line ? line_end : file.unwritten);
    if (error == 0) file.must_end_line = false;
  }
  if (error == EAGAIN) {
    const int unread = UnreadBytes(descriptor.fd());
    const bool moved =
        std::exchange(file.unread, unread) != unread || file.unwritten.size() < before;
    if (moved || !closing) file.give_up = kNever;
    if (closing) file.give_up = std::min(file.give_up, After(kLogStallTimeout));
    if (Clock::now() < file.give_up) return;
  }

  if (before > 0) {
    if (error != 0 && !file.failing) {
      log_->Log(LogLevel::kError, "accesslog=", Quote(path),
                " cannot be written: ", ErrnoText(error), "; its lines are dropped until it can");
    }
    file.failing = error != 0;
  }
  file.unreported += std::ranges::count(std::exchange(file.unwritten, {}), '\n');
  std::string().swap(file.batch);
  file.batch_descriptor.reset();
  if (!file.failing && Clock::now() >= file.next_report) ReportDropped(path, file);
}

void LogFiles::ReportDropped(const std::string& path, File& file) {
  if (file.unreported == 0) return;
  log_->Log(LogLevel::kWarning, "accesslog=", Quote(path), " has dropped ",
            std::exchange(file.unreported, 0), " lines");
  file.next_report = After(kBetweenReports);
}

}  // namespace tandem
