#include "framework/cli/files.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <system_error>

#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::cli {
namespace {

namespace fs = std::filesystem;

// These two return a value of errno, or 0.
int WriteAll(int fd, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(fd, text.data(), text.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) text.remove_prefix(written);
  }
  return 0;
}

int WriteFile(const fs::path& path, int flags, std::string_view text) {
  const int fd = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
  if (fd < 0) return errno;
  const int error = WriteAll(fd, text);
  return close(fd) != 0 && error == 0 ? errno : error;
}

int WriteAndRename(const fs::path& path, const fs::file_status& old, std::string_view text) {
  std::error_code error;
  const fs::path target = fs::exists(old) ? fs::canonical(path, error) : path;  // keeps a symlink
  if (error) return error.value();
  const fs::path draft = target.parent_path() / Cat(".tandem-", getpid(), ".tmp");
  error.assign(WriteFile(draft, O_CREAT | O_EXCL, text), std::generic_category());
  if (!error && fs::exists(old)) fs::permissions(draft, old.permissions(), error);
  if (!error) fs::rename(draft, target, error);
  if (error) unlink(draft.c_str());
  return error.value();
}

}  // namespace

absl::StatusOr<ScratchFolder> ScratchFolder::Create() {
  const char* given = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): there is one thread
  const fs::path parent = given != nullptr && *given != '\0' ? given : "/tmp";
  std::string path = fs::absolute(parent) / "tandem-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return FileError("cannot make a folder in", parent, errno);
  return ScratchFolder(path);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

absl::StatusOr<Input> Input::Open(std::string_view argument) {
  const bool is_stdin = argument == "-";
  if (!is_stdin && !argument.starts_with('@')) return Input("the text", -1, std::string(argument));
  const std::string name(is_stdin ? "standard input" : argument.substr(1));
  const int fd =
      is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(name.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return FileError("cannot read", name, errno);
  return Input(name, fd, "");
}

Input::Input(Input&& other) noexcept
    : name_(std::move(other.name_)),
      fd_(std::exchange(other.fd_, -1)),
      unread_(std::move(other.unread_)),
      at_start_(other.at_start_) {}

Input::~Input() {
  if (fd_ >= 0) close(fd_);
}

absl::Status Input::Fill() {
  if (unread_.size() > kMaxBytes) {
    return absl::InvalidArgumentError(
        Cat(Quote(name_), " has more than ", kMaxBytes >> 20, " MiB in one piece"));
  }
  constexpr int kWaitMs = 50;
  pollfd readable{.fd = fd_, .events = POLLIN, .revents = 0};
  if (poll(&readable, 1, kWaitMs) <= 0) return absl::OkStatus();
  std::array<char, 16384> buffer{};
  const ssize_t size = read(fd_, buffer.data(), buffer.size());
  if (size < 0 && errno != EINTR && errno != EAGAIN) return FileError("cannot read", name_, errno);
  if (size == 0) close(std::exchange(fd_, -1));
  if (size > 0) unread_.append(buffer.data(), size);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Input::Take(size_t size) {
  std::string text = unread_.substr(0, size);
  unread_.erase(0, size);
  if (!std::exchange(at_start_, false)) return text;
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return absl::InvalidArgumentError(Cat(Quote(name_), " is in UTF-16; save it as UTF-8"));
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

absl::StatusOr<std::string> Input::ReadAll() {
  while (fd_ >= 0) TANDEM_RETURN_IF_ERROR(Fill());
  return Take(unread_.size());
}

absl::StatusOr<std::optional<std::string>> Input::ReadLine(const std::stop_token& stop) {
  size_t end = unread_.find('\n');
  while (end == std::string::npos && fd_ >= 0 && !stop.stop_requested()) {
    const size_t searched = unread_.size();
    TANDEM_RETURN_IF_ERROR(Fill());
    end = unread_.find('\n', searched);
  }
  if (unread_.empty() || stop.stop_requested()) return std::nullopt;
  TANDEM_ASSIGN_OR_RETURN(std::string line, Take(std::min(end, unread_.size() - 1) + 1));
  while (line.ends_with('\n') || line.ends_with('\r')) line.pop_back();
  return line;
}

absl::StatusOr<std::string> ReadFile(const fs::path& path) {
  std::ifstream in(path, std::ios::binary);
  if (!in) return FileError("cannot read", path, errno);
  return std::string(std::istreambuf_iterator<char>(in), {});
}

absl::Status ReplaceFile(const fs::path& path, std::string_view text) {
  std::error_code ignored;
  const fs::file_status old = fs::status(path, ignored);
  // A rename would put a file in the place of a pipe or a device.
  const int error = fs::is_other(old) ? WriteFile(path, 0, text) : WriteAndRename(path, old, text);
  return error == 0 ? absl::OkStatus() : FileError("cannot write", path, error);
}

absl::Status WriteStandardOutput(std::string_view text) {
  const int error = WriteAll(STDOUT_FILENO, text);
  if (error == 0) return absl::OkStatus();
  return absl::UnavailableError(
      Cat("cannot write to standard output: ", std::generic_category().message(error)));
}

absl::Status FileError(std::string_view action, const fs::path& path, int error) {
  return absl::UnavailableError(
      Cat(action, " ", Quote(path.native()), ": ", std::generic_category().message(error)));
}

}  // namespace tandem::cli
