#pragma once

// What OpenTelemetry's variables and Dubbo's tracing keys ask for.

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "framework/config/config.h"
#include "protocol/call/span_data.h"
#include "tandem/url.h"

namespace tandem {

// Which generations of the RPC semantic conventions name a span's attributes.
struct RpcConventions {
  bool old = true;  // as Java Dubbo 3.3 has them
  bool stable = false;
};

// Where spans go, and how.
struct OtlpSettings {
  bool tls() const { return collector.scheme() == "https"; }

  Url collector;  // only "http" or "https", a host and a port, so it may be shown
  bool grpc = false;
  std::string path;                            // of an HTTP request, with any query
  std::map<std::string, std::string> headers;  // secrets; each is safe to send as one line
  bool gzip = false;
  absl::Duration timeout = absl::Seconds(10);  // of one request

  // PEM files, or empty.
  std::string ca;
  std::string cert;
  std::string key;

  absl::Duration delay = absl::Seconds(5);           // for a batch to fill
  absl::Duration batch_timeout = absl::Seconds(30);  // of a request and its retries
  size_t max_queue = 2048;
  size_t max_batch = 512;

  std::map<std::string, std::string> resource;  // always with service.name
  RpcConventions conventions;
};

struct TraceSettings {
  TracePolicy policy;
  std::optional<OtlpSettings> otlp;  // only if export was asked for
};

// A variable's value, or null, as from getenv().
using Environment = std::function<const char*(const char* name)>;

// Variables outrank `keys`, which are Config::ForTracing()'s. A value that cannot be read adds a
// warning and is ignored, unless spans might then travel without TLS, which is an error.
absl::StatusOr<TraceSettings> ReadTraceSettings(const Environment& environment,
                                                const Settings& keys, std::string_view application,
                                                std::vector<std::string>& warnings);

}  // namespace tandem
