#include "framework/trace/access_log.h"

#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

constexpr std::string_view kKey = "accesslog";

enum class Destination : uint8_t { kNowhere, kLogger, kFile };

Destination DestinationOf(std::string_view value) {
  const std::string word = absl::AsciiStrToLower(AbslView(value));
  if (word == "true" || word == "default") return Destination::kLogger;
  // The values that do not activate a filter.
  const bool off =
      word.empty() || word == "false" || word == "0" || word == "null" || word == "n/a";
  return off ? Destination::kNowhere : Destination::kFile;
}

}  // namespace

absl::StatusOr<LogFiles::Lease> OpenAccessLogs(const Url& url, LogFiles& files) {
  auto leases = std::make_shared<std::vector<LogFiles::Lease>>();
  for (const auto& [key, value] : url.parameters()) {
    const std::string_view last_part = std::string_view(key).substr(key.rfind('.') + 1);
    if (last_part == kKey && DestinationOf(value) == Destination::kFile) {
      TANDEM_ASSIGN_OR_RETURN(leases->emplace_back(), files.Open(value));
    }
  }
  return leases;
}

std::function<void(std::string_view)> AccessLogOf(const Url& url, std::string_view method,
                                                  LogFiles& files, const LogFiles::Lease& lease,
                                                  const std::shared_ptr<Logger>& log) {
  const std::string_view value = url.Get(kKey, method).value_or("");
  if (DestinationOf(value) == Destination::kNowhere) return nullptr;
  if (DestinationOf(value) == Destination::kLogger) {
    return [log](std::string_view line) { log->Write(LogLevel::kInfo, line); };
  }
  return [kept = files.shared_from_this(), lease,
          path = std::string(value)](std::string_view line) { kept->Append(path, line); };
}

}  // namespace tandem
