#pragma once

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tandem::test {

// A child process that a test talks to through its standard input and output. Its standard error
// is the test's own. The timeouts only catch a hang.
// Owner: the test. Destroying it kills the child.
// Threads: one at a time.
class Subprocess {
 public:
  static constexpr std::chrono::seconds kHang{60};

  // `arguments[0]` is the program, looked up in PATH unless it has a slash. `environment` holds
  // "NAME=value" entries that take precedence over the test's own.
  static absl::StatusOr<std::unique_ptr<Subprocess>> Start(
      std::vector<std::string> arguments, std::vector<std::string> environment = {});

  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  // The next line without its line break. kOutOfRange once the child has closed its output.
  absl::StatusOr<std::string> ReadLine(std::chrono::milliseconds timeout = kHang);
  // Everything that has not been read, up to the end of the output.
  absl::StatusOr<std::string> ReadToEnd(std::chrono::milliseconds timeout = kHang);

  absl::Status WriteLine(std::string_view line) const;
  void CloseInput() const;

  // Does nothing once Wait() has seen the child end.
  void Signal(int signal) const;
  // The exit code, or 128 plus the signal that ended the child.
  absl::StatusOr<int> Wait(std::chrono::milliseconds timeout = kHang);

  pid_t pid() const { return pid_; }

 private:
  using Clock = std::chrono::steady_clock;

  Subprocess(pid_t pid, int input, int output) : pid_(pid), input_(input), output_(output) {}

  // Adds to `unread_`, or returns kOutOfRange at the end of the output.
  absl::Status ReadMore(Clock::time_point deadline);

  pid_t pid_;
  int input_;
  int output_;
  std::string unread_;
  int exit_code_ = -1;  // until the child has been reaped
};

}  // namespace tandem::test
