#pragma once

#include <cstdlib>
#include <iostream>
#include <limits>

namespace tandem::bench {

// Tells the runner the port, then lets the server's threads work until standard input closes, so a
// server never outlives its runner. Stopping is not measured, so the process just ends.
[[noreturn]] inline void ServeUntilDismissed(int port) {
  std::cout << port << std::endl;
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace tandem::bench
