#pragma once

#include "google/protobuf/descriptor.h"
#include "spi/log/logger.h"
#include "tandem/url.h"

namespace tandem {

// Logs a warning for each key that looks like a slip for one that Tandem reads.
void WarnOfMisspelledKeys(const Url& url, const google::protobuf::ServiceDescriptor& service,
                          Logger& log);

// A URL with `side=provider` is one that a provider published, and its pool settings are not meant
// for a consumer.
Url WithoutProviderPool(const Url& url);

}  // namespace tandem
