#pragma once

// Marks the measured period in callgrind's output. Each mark ends one numbered file, so with a mark
// at each end the second file holds the period alone. Without valgrind a mark does nothing.

#include <sys/types.h>
#include <valgrind/callgrind.h>

#include <csignal>

namespace tandem::bench {

// For a server: lets its client mark it.
inline void AcceptCallgrindMarks() {
  std::signal(SIGUSR1, [](int /*signal*/) {
    CALLGRIND_DUMP_STATS;  // NOLINT(bugprone-signal-handler): inline assembly, with no call.
  });
}

// For a client: marks itself, and its server unless `server_pid` is 0.
inline void MarkCallgrind(pid_t server_pid) {
  if (server_pid > 0) kill(server_pid, SIGUSR1);
  CALLGRIND_DUMP_STATS;
}

}  // namespace tandem::bench
