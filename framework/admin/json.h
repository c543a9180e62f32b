#pragma once

// The bodies of the admin port's API. Text that is not UTF-8 is written with U+FFFD in its place.

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tandem {
struct Charts;
struct NotableCalls;
struct Report;
}  // namespace tandem

namespace tandem::admin {

std::string StatusJson(const Report& report, absl::Time now);
std::string HistoryJson(const Charts& charts);
std::string CallsJson(const std::vector<NotableCalls>& methods);
std::string ErrorJson(std::string_view text);

struct PoolChange {
  std::string name;
  std::string settings;
};
absl::StatusOr<PoolChange> ReadPoolChange(std::string_view body);

// For a change that takes no arguments.
absl::Status ReadNothing(std::string_view body);

}  // namespace tandem::admin
