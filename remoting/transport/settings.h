#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tandem/dispatcher.h"
#include "tandem/extension.h"
#include "tandem/url.h"

namespace tandem {

class TlsContext;

// The URL parameters that belong to a port or a client rather than to one service, checked.
struct ChannelSettings {
  // With TLS it reads the certificate files, and so blocks.
  static absl::StatusOr<ChannelSettings> Read(const Url& url, Side side,
                                              const ExtensionRegistry& extensions);

  Side side = Side::kProvider;
  DispatchPlan plan;
  int io_threads = 1;
  size_t payload = 0;
  size_t outbox = 0;
  size_t memory = 0;
  absl::Duration heartbeat;  // zero turns heartbeats off
  absl::Duration heartbeat_timeout;
  std::shared_ptr<TlsContext> tls;  // null for plaintext

  // Providers only.
  size_t accepts = 0;  // zero is no limit

  // Consumers only.
  absl::Duration connect_timeout;
  absl::Duration silence_timeout;  // zero turns the watch off
  bool reconnect = true;

  // All of the above by URL key, with the defaults written out, for comparing two URLs.
  Url::Parameters effective;
};

}  // namespace tandem
