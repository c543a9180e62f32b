#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "framework/trace/trace_settings.h"
#include "google/protobuf/descriptor.h"
#include "protocol/call/span_data.h"
#include "spi/log/logger.h"
#include "tandem/stub.h"

namespace tandem {

// Sends spans to an OpenTelemetry collector, in batches and on a thread of its own. A span that
// finds the queue full is dropped.
// Owner: the application, which closes it, and the calls. Threads: any.
class OtlpExporter : public SpanExporter {
 public:
  // Makes a consumer whose calls have no spans.
  using Refer = std::function<absl::StatusOr<internal::Stub>(
      const google::protobuf::ServiceDescriptor& service, std::string_view url)>;

  struct Counts {
    uint64_t exported = 0;  // that the collector has accepted
    uint64_t dropped = 0;
  };

  // Does not connect yet, but fails if the TLS files are unusable. In a build without tri:// it
  // warns, and returns null.
  static absl::StatusOr<std::shared_ptr<OtlpExporter>> Start(const OtlpSettings& settings,
                                                             const Refer& refer,
                                                             const std::shared_ptr<Logger>& log);

  // Sends what is queued, for under a second, and ends the thread. Later spans are dropped.
  virtual void Close() = 0;

  virtual Counts counts() const = 0;
};

}  // namespace tandem
