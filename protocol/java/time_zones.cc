#include "protocol/java/time_zones.h"

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/time/civil_time.h"
#include "absl/time/time.h"

namespace tandem::java {
namespace {

absl::CivilSecond CivilOf(const JdkFields& local) {
  return absl::CivilSecond(local.year, local.month, local.day, local.hour, local.minute,
                           local.second);
}

// abseil takes a name for a path, and remembers each that it is asked for.
bool IsZone(const std::string& name) {
  std::error_code error;
  return !name.empty() && name.front() != '/' && name.find('.') == std::string::npos &&
         name.find("//") == std::string::npos && name.find('\0') == std::string::npos &&
         std::filesystem::is_regular_file("/usr/share/zoneinfo/" + name, error);
}

}  // namespace

std::optional<int64_t> OffsetOf(const JdkFields& zoned) {
  std::string_view offset = zoned.text;
  for (const std::string_view prefix : {"UTC", "GMT", "UT"}) {
    if (offset == prefix) return 0;
    if (offset.starts_with(prefix)) offset.remove_prefix(prefix.size());
  }
  if (const std::optional<JdkFields> fixed = Parse("o", offset)) return fixed->seconds;
  absl::TimeZone zone;
  if (!IsZone(zoned.text) || !absl::LoadTimeZone(zoned.text, &zone)) return std::nullopt;
  return zone.At(zone.At(CivilOf(zoned)).pre).offset;
}

JdkFields InLocalZone(const JdkFields& instant) {
  const absl::CivilSecond at =
      absl::ToCivilSecond(absl::FromUnixSeconds(instant.seconds), absl::LocalTimeZone());
  JdkFields local;
  local.year = at.year();
  local.month = at.month();
  local.day = at.day();
  local.hour = at.hour();
  local.minute = at.minute();
  local.second = at.second();
  local.nano = instant.nanos;
  return local;
}

JdkFields FromLocalZone(const JdkFields& local) {
  JdkFields instant;
  instant.seconds = absl::ToUnixSeconds(absl::FromCivil(CivilOf(local), absl::LocalTimeZone()));
  instant.nanos = local.nano;
  return instant;
}

}  // namespace tandem::java
