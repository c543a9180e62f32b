#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "framework/discovery/local_metadata.h"
#include "protocol/service/filtered_service.h"
#include "remoting/transporter.h"
#include "spi/base/weak_map.h"

namespace tandem {

// Dubbo's MetadataService, on the ports of an application's listed exports. It answers only a
// caller that has a revision from the registry, since a document may hold tokens.
// Owner: the application. Threads: any.
class MetadataService {
 public:
  // It runs on `executor`, so a full pool does not keep consumers from finding the application.
  MetadataService(Transporter& transporter, std::shared_ptr<Executor> executor,
                  std::shared_ptr<const discovery::LocalMetadata> metadata);

  // Serves it on the port of the export at `bound`, while the result is held. Null if consumers
  // could not call it there: they use Dubbo's own protocols for that, and no TLS.
  std::shared_ptr<void> ServeBeside(const Url& bound, std::string_view application);

 private:
  class Version;
  using Exporters = std::vector<std::unique_ptr<Exporter>>;

  absl::StatusOr<Exporters> Export(Url url) const;

  const FilteredService::Parts parts_;
  const std::shared_ptr<Executor> executor_;

  std::mutex mu_;
  WeakMap<std::string, void> served_;  // by URL; guarded by mu_
};

}  // namespace tandem
