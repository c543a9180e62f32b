#pragma once

#include <filesystem>
#include <optional>

namespace tandem {

// How many cores this process can keep busy: the least of its CPU affinity and its cgroup quota,
// rounded up, and at least 1. Reads files, so keep it off the call path.
int UsableCores();

// Whether threads may poll: not on one core, and not under a quota of fewer than four that the
// process could exceed. Only the first call reads files.
bool HasCpuToSpare();

// The default of `iothreads`.
int DefaultIoThreads();

// The tightest CPU quota, in cores, on this process's cgroup (v1 or v2) or any above it.
// `root` is where /proc and /sys are found.
std::optional<double> CgroupCpuQuota(const std::filesystem::path& root = "/");

}  // namespace tandem
