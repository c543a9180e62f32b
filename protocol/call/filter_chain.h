#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "spi/log/logger.h"
#include "tandem/extension.h"
#include "tandem/invoker.h"

namespace tandem {

// What a URL's list of filters comes to.
struct Filters {
  std::vector<std::shared_ptr<Filter>> chain;  // configured, and outermost first
  bool access_log = false;
};

// These let a list of filters turn the CallObserver's access log and spans on and off by name.
absl::Status RegisterAccessLogName(ExtensionRegistry& registry);
absl::Status RegisterSpanNames(ExtensionRegistry& registry);

absl::StatusOr<Filters> ActivateFilters(const ExtensionRegistry& extensions, const Url& url,
                                        Side side);

// After RegisterSpanNames(): whether that side's list of filters leaves its spans on.
bool WantsSpans(const ExtensionRegistry& extensions, const Url& url, Side side);

// `last` behind `filters`. Without filters that is `last` itself, so they cost nothing.
std::shared_ptr<Invoker> ChainFilters(const Filters& filters, const Url& url,
                                      std::shared_ptr<Invoker> last,
                                      const std::shared_ptr<Logger>& log);

// Whether that side's list of filters has `name`, such as "audit" or "-default".
bool NamesFilter(const Url& url, Side side, std::string_view name);

}  // namespace tandem
