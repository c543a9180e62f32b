#include "framework/cli/jdk.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string_view>

#include "framework/cli/files.h"
#include "spi/base/text.h"

namespace tandem::cli {
namespace {

// Java decodes its arguments and file names by the locale, and in "C" loses all but ASCII.
std::vector<std::string> Utf8Environment() {
  std::vector<std::string> variables = {"LC_ALL=C.UTF-8"};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("LC_ALL=")) variables.emplace_back(*variable);
  }
  return variables;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Returns a value of errno, or 0.
int Spawn(std::vector<std::string>& command, pid_t& child) {
  std::vector<std::string> environment = Utf8Environment();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  const int error = posix_spawnp(&child, command[0].c_str(), &actions, nullptr,
                                 Pointers(command).data(), Pointers(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

absl::StatusOr<int> Wait(pid_t child) {
  // Ctrl-C reaches the child too. Outliving it lets the caller remove its files.
  const auto on_interrupt = std::signal(SIGINT, SIG_IGN);
  int status = 0;
  const bool ended = waitpid(child, &status, 0) == child;
  (void)std::signal(SIGINT, on_interrupt);
  if (!ended) return absl::InternalError("cannot wait for java");
  // The JVM catches a signal that asks it to stop, and exits as a shell would report it.
  const int signal = WIFEXITED(status) ? WEXITSTATUS(status) - 128 : WTERMSIG(status);
  if (signal > 0) return absl::AbortedError(Cat("java was ended by signal ", signal));
  return WEXITSTATUS(status);
}

}  // namespace

absl::StatusOr<int> RunJava(std::vector<std::string> arguments) {
  const char* home = std::getenv("JAVA_HOME");  // NOLINT(concurrency-mt-unsafe): one thread
  const bool has_home = home != nullptr && *home != '\0';
  const std::string java = has_home ? Cat(home, "/bin/java") : "java";
  arguments.insert(arguments.begin(), java);
  pid_t child = 0;
  const int error = Spawn(arguments, child);
  if (error == 0) return Wait(child);
  if (has_home) return FileError("JAVA_HOME does not name a JDK: cannot run", java, error);
  if (error != ENOENT) return FileError("cannot run", java, error);
  return absl::NotFoundError(
      "there is no `java` on PATH; install a JDK, version 11 or later, or set JAVA_HOME");
}

}  // namespace tandem::cli
