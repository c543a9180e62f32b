#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "spi/url/keys.h"

namespace tandem::config {

// The part of a key after "dubbo.", as bits. Of two that set the same thing, the higher wins.
enum Section : uint16_t {
  kFallback = 1U << 0U,  // spring.application.name and dubbo.service.shutdown.wait
  kApplication = 1U << 1U,
  kRegistry = 1U << 2U,
  kSsl = 1U << 3U,
  kProvider = 1U << 4U,
  kProtocol = 1U << 5U,
  kService = 1U << 6U,
  kConsumer = 1U << 7U,
  kReference = 1U << 8U,
  kConfigCenter = 1U << 9U,
  kMetadataReport = 1U << 10U,
  kTracing = 1U << 11U,
};

// What a setting goes to, as bits.
enum Recipient : uint8_t {
  kOwn = 1U << 0U,
  kRegistryUrl = 1U << 1U,
  kExports = 1U << 2U,
  kRefers = 1U << 3U,
  kConfigCenterUrl = 1U << 4U,
  kMetadataReportUrl = 1U << 5U,
  kTracer = 1U << 6U,
};

// A key that may stand in the given sections.
struct Key {
  std::string_view name;
  unsigned sections = 0;
  KeyValues values = {};
  std::string_view parameter = {};  // what it sets, if that is not `name`
  unsigned recipients = 0;          // if not those of its section
};

// The key of `section` whose name folds to `folded`, or null.
const Key* FindKey(Section section, std::string_view folded);

// The names of its keys, Java's included.
std::vector<std::string_view> KeyNames(Section section);

// The parts after "dubbo." that only Java reads, such as "metrics", or reads in full.
std::vector<std::string_view> JavaSections();

// `addresses`, each with `scheme` if they have none.
std::string WithScheme(std::string_view addresses, std::string_view scheme);

// `value` as a URL spells it. An error is what the value must be, and never quotes a secret.
absl::StatusOr<std::string> CheckValue(const Key& key, const std::string& value);

}  // namespace tandem::config
