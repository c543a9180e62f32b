#include "framework/trace/otlp_exporter.h"

namespace tandem {

absl::StatusOr<std::shared_ptr<OtlpExporter>> OtlpExporter::Start(
    const OtlpSettings& settings, const Refer& /*refer*/, const std::shared_ptr<Logger>& log) {
  log->Log(LogLevel::kWarning, "no spans are exported to ", settings.collector.Address(),
           ", since this build of Tandem lacks tri://; build with -Dtriple=enabled");
  return nullptr;
}

}  // namespace tandem
