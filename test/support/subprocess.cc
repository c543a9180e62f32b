#include "test/support/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tandem::test {
namespace {

// The null-terminated array that exec takes.
std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

void InheritEnvironment(std::vector<std::string>& environment) {
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string_view entry = *inherited;
    const std::string_view name = entry.substr(0, entry.find('=') + 1);
    const auto overrides = [name](const std::string& given) { return given.starts_with(name); };
    if (std::ranges::none_of(environment, overrides)) environment.emplace_back(entry);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Subprocess>> Subprocess::Start(
    std::vector<std::string> arguments, std::vector<std::string> environment) {
  // The input is a socket, because writing to a dead child's pipe would raise SIGPIPE.
  std::array<int, 2> input{};
  std::array<int, 2> output{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input.data()) != 0 ||
      pipe2(output.data(), O_CLOEXEC) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a child's pipes");
  }

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
  InheritEnvironment(environment);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments.front().c_str(), &actions, nullptr,
                                 Pointers(arguments).data(), Pointers(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  close(input[0]);
  close(output[1]);
  if (error != 0) {
    close(input[1]);
    close(output[0]);
    return absl::ErrnoToStatus(error, absl::StrCat("cannot start ", arguments.front()));
  }
  return std::unique_ptr<Subprocess>(new Subprocess(pid, input[1], output[0]));
}

Subprocess::~Subprocess() {
  Signal(SIGKILL);
  Wait().IgnoreError();
  close(input_);
  close(output_);
}

absl::Status Subprocess::ReadMore(Clock::time_point deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  pollfd readable{.fd = output_, .events = POLLIN, .revents = 0};
  const int ready = left.count() > 0 ? poll(&readable, 1, static_cast<int>(left.count())) : 0;
  if (ready == 0) {
    return absl::DeadlineExceededError(absl::StrCat("the child hangs after writing: ", unread_));
  }
  std::array<char, 16384> buffer{};
  const ssize_t size = ready > 0 ? read(output_, buffer.data(), buffer.size()) : -1;
  if (size == 0) return absl::OutOfRangeError("the child has closed its output");
  if (size > 0) {
    unread_.append(buffer.data(), static_cast<size_t>(size));
  } else if (errno != EINTR) {
    return absl::ErrnoToStatus(errno, "cannot read from the child");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Subprocess::ReadLine(std::chrono::milliseconds timeout) {
  const Clock::time_point deadline = Clock::now() + timeout;
  size_t end = unread_.find('\n');
  while (end == std::string::npos) {
    const size_t searched = unread_.size();
    if (absl::Status status = ReadMore(deadline); !status.ok()) return status;
    end = unread_.find('\n', searched);
  }
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return line;
}

absl::StatusOr<std::string> Subprocess::ReadToEnd(std::chrono::milliseconds timeout) {
  const Clock::time_point deadline = Clock::now() + timeout;
  absl::Status status;
  while (status.ok()) status = ReadMore(deadline);
  if (!absl::IsOutOfRange(status)) return status;
  return std::exchange(unread_, {});
}

absl::Status Subprocess::WriteLine(std::string_view line) const {
  const std::string whole = std::string(line) + '\n';
  for (std::string_view rest = whole; !rest.empty();) {
    const ssize_t sent = send(input_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      rest.remove_prefix(static_cast<size_t>(sent));
    } else if (errno != EINTR) {
      return absl::ErrnoToStatus(errno, "cannot write to the child");
    }
  }
  return absl::OkStatus();
}

void Subprocess::CloseInput() const { shutdown(input_, SHUT_WR); }

void Subprocess::Signal(int signal) const {
  if (exit_code_ < 0) kill(pid_, signal);
}

absl::StatusOr<int> Subprocess::Wait(std::chrono::milliseconds timeout) {
  // POSIX has no waitpid with a timeout.
  const Clock::time_point deadline = Clock::now() + timeout;
  while (exit_code_ < 0) {
    int status = 0;
    const pid_t ended = waitpid(pid_, &status, WNOHANG);
    if (ended < 0) return absl::ErrnoToStatus(errno, "cannot wait for the child");
    if (ended == pid_) {
      exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    } else if (Clock::now() >= deadline) {
      return absl::DeadlineExceededError("the child does not exit");
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
  return exit_code_;
}

}  // namespace tandem::test
