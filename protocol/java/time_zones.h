#pragma once

#include <cstdint>
#include <optional>

#include "protocol/java/jdk_text.h"

namespace tandem::java {

// The seconds by which a zone is ahead of UTC, at a local date and time. The zone's name is in
// `zoned.text`. Null if this host has no such zone.
std::optional<int64_t> OffsetOf(const JdkFields& zoned);

// Between an instant and the date and time that a JVM on this host would have for it.
JdkFields InLocalZone(const JdkFields& instant);
JdkFields FromLocalZone(const JdkFields& local);

}  // namespace tandem::java
