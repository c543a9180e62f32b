#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "framework/trace/log_files.h"
#include "tandem/url.h"

namespace tandem {

// Opens the files that a provider's `accesslog=` names, or opens them anew if they have been moved
// away. They stay open for as long as the result lives.
absl::StatusOr<LogFiles::Lease> OpenAccessLogs(const Url& url, LogFiles& files);

// Where the lines of `method` go, or null. It keeps `lease`, for the calls that outlast an export.
std::function<void(std::string_view)> AccessLogOf(const Url& url, std::string_view method,
                                                  LogFiles& files, const LogFiles::Lease& lease,
                                                  const std::shared_ptr<Logger>& log);

}  // namespace tandem
