#include "framework/cli/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <system_error>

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
