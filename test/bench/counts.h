#pragma once

// What a process with counts.cc preloaded tells whoever connects to it.

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <cstdio>

namespace tandem::bench {

// Totals over all threads since the process began. programs.py reads the same layout.
struct Counts {
  uint64_t allocations = 0;
  uint64_t system_calls = 0;
  uint64_t futex_calls = 0;  // These are among the system calls.
  uint64_t context_switches = 0;
  uint64_t page_faults = 0;
};

// A name in the abstract namespace, padded with zeros, which vanishes with its process.
inline sockaddr_un CountsAddress(int pid) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  std::snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "tandem-bench-counts-%d", pid);
  return address;
}

}  // namespace tandem::bench
