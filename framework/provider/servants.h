#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "framework/provider/servant.h"
#include "spi/base/gate.h"
#include "spi/base/weak_map.h"

namespace tandem {

// Gives each provider object of an application one Servant at a time.
// Owner: the application. Threads: any.
class Servants {
 public:
  Servants(std::shared_ptr<Executor> spare, std::shared_ptr<Logger> log)
      : spare_(std::move(spare)), log_(std::move(log)) {}

  // If the object is just stopping, waits for that until `deadline`. Fails if it is being served
  // with another kind of mailbox.
  absl::StatusOr<std::shared_ptr<Servant>> For(const std::shared_ptr<Provider>& provider,
                                               std::optional<int> inbox_capacity,
                                               Deadline deadline);

  // Returns how many providers had not finished OnStop() at the deadline.
  size_t AwaitStopped(Deadline deadline) const { return all_.AwaitEmpty(deadline); }
  // The same, of those alone whose last call has ended.
  size_t AwaitOnStop(Deadline deadline) const { return stopping_.AwaitEmpty(deadline); }

 private:
  // Outlasts its servant, until OnStop() has returned.
  struct Lifetime {
    Gate::Pass counted;
    Gate over = {};
    Gate::Pass lasting = over.Enter();
    std::weak_ptr<Servant> servant = {};
  };

  const std::shared_ptr<Executor> spare_;
  const std::shared_ptr<Logger> log_;
  const Gate all_;
  const Gate stopping_;

  std::mutex mu_;
  WeakMap<const Provider*, Lifetime> lifetimes_;  // guarded by mu_
};

}  // namespace tandem
