#include "spi/base/cpu.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"

namespace tandem {
namespace {

namespace fs = std::filesystem;

enum class CgroupVersion : uint8_t { kV1, kV2 };

bool ListsCpu(const std::string& controllers) {
  return absl::c_linear_search(absl::StrSplit(controllers, ','), "cpu");
}

// This process's group, from lines of the form "id:controllers:path".
fs::path OwnGroup(const fs::path& root, CgroupVersion version) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (version == CgroupVersion::kV2 ? fields[1].empty() : ListsCpu(fields[1])) return fields[2];
  }
  return {};
}

// A group without a quota says "max" (v2) or -1 (v1), or lacks the files.
std::optional<double> QuotaOf(const fs::path& group, CgroupVersion version) {
  double quota = 0;
  double period = 0;
  if (version == CgroupVersion::kV2) {
    std::ifstream(group / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

// The directories from a mount point down to `group`. A container's mount shows only the part of
// the hierarchy below `mounted_group`.
std::vector<fs::path> GroupChain(const fs::path& mount_point, const fs::path& mounted_group,
                                 const fs::path& group) {
  std::vector<fs::path> chain = {mount_point};
  for (const fs::path& step : group.lexically_relative(mounted_group)) {
    if (step == "..") break;
    chain.push_back(chain.back() / step);
  }
  return chain;
}

int AllowedCores() {
  // One cpu_set_t holds 1,024 CPUs, and the kernel refuses a mask smaller than its own.
  std::array<cpu_set_t, 8> mask{};
  sched_getaffinity(0, sizeof(mask), mask.data());
  return CPU_COUNT_S(sizeof(mask), mask.data());
}

}  // namespace

std::optional<double> CgroupCpuQuota(const fs::path& root) {
  std::optional<double> tightest;
  std::ifstream mounts(root / "proc/self/mountinfo");
  // "id parent device mounted-group mount-point options [tags] - type source controllers"
  for (std::string line; std::getline(mounts, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 4) continue;
    const bool v2 = dash[1] == "cgroup2";
    const bool v1 = dash[1] == "cgroup" && ListsCpu(dash[3]);
    if (!v1 && !v2) continue;
    const CgroupVersion version = v2 ? CgroupVersion::kV2 : CgroupVersion::kV1;
    const fs::path mount_point = root / fs::path(fields[4]).relative_path();
    for (const fs::path& group : GroupChain(mount_point, fields[3], OwnGroup(root, version))) {
      const std::optional<double> quota = QuotaOf(group, version);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
    }
  }
  return tightest;
}

int UsableCores() {
  const double allowed = AllowedCores();
  const double cores = std::min(allowed, CgroupCpuQuota().value_or(allowed));
  return std::max(1, static_cast<int>(std::ceil(cores)));
}

bool HasCpuToSpare() {
  static const bool kHas = [] {
    const double allowed = AllowedCores();
    return allowed >= 2 && CgroupCpuQuota().value_or(allowed) >= std::min(allowed, 4.0);
  }();
  return kHas;
}

int DefaultIoThreads() { return std::min(UsableCores(), 32); }

}  // namespace tandem
