#pragma once

// How the benchmark's programs talk to the runner, and end.

#include <cstdlib>
#include <iostream>
#include <limits>
#include <string_view>

namespace tandem::bench {

// Prints `why` and exits with a failure.
[[noreturn]] inline void Quit(std::string_view why) {
  std::cerr << why << "\n";
  std::_Exit(EXIT_FAILURE);
}

// Gives the runner a line: a server's port, or a client's figures. The other threads then go on
// until standard input closes, so the runner can look at the process, which never outlives it.
// Stopping is not measured, so the process just ends.
[[noreturn]] inline void AnswerAndLinger(std::string_view line) {
  std::cout << line << std::endl;
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace tandem::bench
