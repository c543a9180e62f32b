#include "framework/provider/servants.h"

#include <string>

#include "spi/base/text.h"

namespace tandem {
namespace {

std::string Describe(std::optional<int> inbox_capacity) {
  return inbox_capacity ? Cat("with dispatcher=mailbox&queues=", *inbox_capacity)
                        : "without dispatcher=mailbox";
}

}  // namespace

absl::StatusOr<std::shared_ptr<Servant>> Servants::For(const std::shared_ptr<Provider>& provider,
                                                       std::optional<int> inbox_capacity,
                                                       Deadline deadline) {
  while (true) {
    std::unique_lock lock(mu_);
    std::shared_ptr<Tenure> tenure = tenures_.Find(provider.get());
    if (tenure == nullptr) {
      tenure = std::make_shared<Tenure>(Tenure{.counted = all_.Enter()});
      auto servant =
          std::make_shared<Servant>(provider, inbox_capacity, spare_, log_, tenure, stopping_);
      tenure->servant = servant;
      tenures_.Set(provider.get(), tenure);
      return servant;
    }
    lock.unlock();
    if (std::shared_ptr<Servant> servant = tenure->servant.lock()) {
      if (servant->inbox_capacity() == inbox_capacity) return servant;
      return absl::InvalidArgumentError(Cat(
          "the provider cannot be exported ", Describe(inbox_capacity), " while it is exported ",
          Describe(servant->inbox_capacity()), ": one object has one inbox, or none"));
    }
    const Gate over = std::exchange(tenure, nullptr)->over;
    if (over.AwaitEmpty(deadline) > 0) {
      return absl::FailedPreconditionError("the provider is still inside OnStop()");
    }
  }
}

}  // namespace tandem
