#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "protocol/call/call_observer.h"
#include "protocol/service/pool_plan.h"
#include "remoting/transporter.h"
#include "tandem/protocol.h"

namespace tandem {

class TableExporter;

// The Service that an application gives to a protocol. An Endpoint takes its parts, and so observes
// each call with no allocation. Owner: as for Service. Threads: any, but Host() inside Export().
class FilteredService : public Service, public std::enable_shared_from_this<FilteredService> {
 public:
  struct Parts {
    Transporter& transporter;
    std::shared_ptr<Invoker> chain;
    std::vector<CallObserver> observers;  // by method index, and without meters
    HandlerTraits handlers = {};
    // Set for a service of the framework's own, which is kept out of the application's figures.
    // It gets no pool, so its Start() must bring an executor.
    std::shared_ptr<Meters> own_meters = nullptr;
  };

  explicit FilteredService(Parts parts) : parts_(std::move(parts)) {}

  absl::StatusOr<std::shared_ptr<ServiceHost>> Host(const Url& url) final;
  // For a protocol that has no Endpoint.
  void Invoke(Invocation& call, Completion done) final;

  const Parts& parts() const { return parts_; }
  // Null unless a protocol keeps what Host() gave it.
  std::shared_ptr<TableExporter> host() const { return host_.lock(); }

 private:
  const Parts parts_;
  std::weak_ptr<TableExporter> host_;
};

}  // namespace tandem
