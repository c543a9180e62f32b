#pragma once

#include <filesystem>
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

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path);

// Afterwards a regular file has either all of `text` or what it had before.
absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view text);

absl::Status WriteStandardOutput(std::string_view text);

// "`action` `path`: " and the system's text for `error`, which is a value of errno.
absl::Status FileError(std::string_view action, const std::filesystem::path& path, int error);

}  // namespace tandem::cli
