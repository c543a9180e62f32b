#pragma once

#include <memory>
#include <stop_token>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "framework/trace/otlp.pb.h"
#include "framework/trace/otlp_exporter.h"

namespace tandem {

// Carries a request to the collector, by gRPC or by HTTP.
// Owner: the exporter. Threads: its own.
class OtlpTransport {
 public:
  struct Outcome {
    absl::Status status = {};
    bool retryable = false;
    absl::Duration retry_after = {};  // as the collector asks
    otlp::ExportResponse response = {};
  };

  static absl::StatusOr<std::unique_ptr<OtlpTransport>> Create(const OtlpSettings& settings,
                                                               const OtlpExporter::Refer& refer,
                                                               const std::shared_ptr<Logger>& log);

  virtual ~OtlpTransport() = default;

  // Blocks for one attempt.
  virtual Outcome Send(const otlp::ExportRequest& request, absl::Duration timeout,
                       const std::stop_token& cancellation) = 0;
};

}  // namespace tandem
