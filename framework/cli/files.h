#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace tandem::cli {

// A private folder, which is removed with its contents. Owner: a local variable. Threads: one.
class ScratchFolder {
 public:
  // In $TMPDIR, or else in /tmp.
  static absl::StatusOr<ScratchFolder> Create();

  ScratchFolder(ScratchFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  ScratchFolder& operator=(ScratchFolder&&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  explicit ScratchFolder(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
};

// Text that a user gives, without its byte order mark. Owner: a local variable. Threads: one.
class Input {
 public:
  // For a line, or for all that is read at once.
  static constexpr size_t kMaxBytes = size_t{64} << 20;

  // "-" is standard input, "@name" a file, and anything else the text itself.
  static absl::StatusOr<Input> Open(std::string_view argument);

  Input(Input&& other) noexcept;
  Input& operator=(Input&&) = delete;
  ~Input();

  absl::StatusOr<std::string> ReadAll();
  // Without its line break. Null at the end, and once a stop is requested.
  absl::StatusOr<std::optional<std::string>> ReadLine(const std::stop_token& stop);

 private:
  Input(std::string name, int fd, std::string text)
      : name_(std::move(name)), fd_(fd), unread_(std::move(text)) {}

  // Waits a short while for more. Closes the file at its end.
  absl::Status Fill();
  absl::StatusOr<std::string> Take(size_t size);

  std::string name_;
  int fd_;  // -1 once there is no more than `unread_`
  std::string unread_;
  bool at_start_ = true;
};

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path);

// Afterwards a regular file has either all of `text` or what it had before.
absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view text);

absl::Status WriteStandardOutput(std::string_view text);

// "`action` `path`: " and the system's text for `error`, which is a value of errno.
absl::Status FileError(std::string_view action, const std::filesystem::path& path, int error);

}  // namespace tandem::cli
