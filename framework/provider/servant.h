#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "protocol/service/filtered_service.h"
#include "spi/base/gate.h"
#include "spi/log/logger.h"
#include "spi/pool/inbox.h"
#include "tandem/protocol.h"
#include "tandem/provider.h"

namespace tandem {

// A provider object from OnStart() to OnStop(), however many URLs it is exported on.
// Owner: shared by its exports, its running calls, and the callbacks that are due in its inbox.
// When the last lets go, OnStop() is run on another thread. Threads: any.
class Servant final : public std::enable_shared_from_this<Servant> {
 public:
  // With `inbox_capacity` the provider gets a mailbox. `until_stopped` is held until OnStop() has
  // returned, and `stopping` is entered from when that is due.
  Servant(std::shared_ptr<Provider> provider, std::optional<int> inbox_capacity,
          std::shared_ptr<Executor> spare, std::shared_ptr<Logger> log, Gate::Pass until_stopped,
          Gate stopping);
  ~Servant();

  // The end of an export's chain of filters.
  absl::StatusOr<std::shared_ptr<Invoker>> InvokerFor(const Url& url);
  // This servant as one export serves it, through such a chain.
  std::shared_ptr<FilteredService> ServiceOf(FilteredService::Parts parts);

  const google::protobuf::ServiceDescriptor& descriptor() const { return DescriptorOf(*provider_); }
  HandlerTraits traits() const { return {provider_->TandemBlocks(), provider_->TandemBatches()}; }
  bool serves(const Provider& provider) const { return provider_.get() == &provider; }
  std::optional<int> inbox_capacity() const { return inbox_capacity_; }

  static const google::protobuf::ServiceDescriptor& DescriptorOf(const Provider& provider) {
    return provider.TandemService();
  }

 private:
  class ExportedService;
  class ExportInvoker;

  absl::StatusOr<std::shared_ptr<Executor>> Start(std::shared_ptr<Executor> pool,
                                                  ExecutorRepository& executors);
  void RunOnStart();
  // `batcher` is null unless the call's method takes batches.
  void Invoke(ServerCall& call, Completion done, Batcher* batcher);
  void RunHandler(ServerCall& call, Completion done);
  void RunBatch(std::span<internal::BatchedCall> calls);

  std::shared_ptr<Provider> provider_;
  const std::optional<int> inbox_capacity_;
  const std::shared_ptr<Executor> spare_;
  const std::shared_ptr<Logger> log_;
  Gate::Pass until_stopped_;
  const Gate stopping_;

  // Written before the first call, and only read from then on.
  std::once_flag start_once_;
  std::shared_ptr<Inbox> inbox_;
  absl::Status started_ = absl::UnavailableError("the provider has not been started");
};

}  // namespace tandem
