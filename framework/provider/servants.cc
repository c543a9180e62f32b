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
    std::shared_ptr<Lifetime> lifetime = lifetimes_.Find(provider.get());
    if (lifetime == nullptr) {
      lifetime = std::make_shared<Lifetime>(Lifetime{.counted = all_.Enter()});
      auto servant =
          std::make_shared<Servant>(provider, inbox_capacity, spare_, log_, lifetime, stopping_);
      lifetime->servant = servant;
      lifetimes_.Set(provider.get(), lifetime);
      return servant;
    }
    lock.unlock();
    if (std::shared_ptr<Servant> servant = lifetime->servant.lock()) {
      if (servant->inbox_capacity() == inbox_capacity) return servant;
      return absl::InvalidArgumentError(Cat(
          "the provider cannot be exported ", Describe(inbox_capacity), " while it is exported ",
          Describe(servant->inbox_capacity()), ": one object has one inbox, or none"));
    }
    const Gate over = std::exchange(lifetime, nullptr)->over;
    if (over.AwaitEmpty(deadline) > 0) {
      return absl::FailedPreconditionError("the provider is still inside OnStop()");
    }
  }
}

}  // namespace tandem
