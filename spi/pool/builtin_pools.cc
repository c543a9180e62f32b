#include "spi/pool/builtin_pools.h"

#include <optional>
#include <utility>

#include "spi/base/cpu.h"
#include "spi/base/status_macros.h"
#include "spi/pool/adaptive_limiter.h"
#include "spi/pool/pool_executor.h"
#include "spi/pool/priority_pool.h"

namespace tandem {

// These pools share one executor and differ in where its threads come from.
class BuiltinPools::Extension final : public ThreadPool {
 public:
  enum class Threads : uint8_t { kOwnForGood, kOwnUntilIdle, kBorrowed };

  Extension(std::shared_ptr<BuiltinPools> pools, Threads threads)
      : pools_(std::move(pools)), threads_(threads) {}

  absl::StatusOr<std::unique_ptr<Executor>> CreateExecutor(std::string_view name,
                                                           const Url& url) override {
    TANDEM_ASSIGN_OR_RETURN(PoolSettings settings, PoolSettings::Read(url, {}));
    if (threads_ == Threads::kOwnForGood) settings.alive = absl::InfiniteDuration();
    return std::make_unique<PoolExecutor>(
        std::string(name), std::move(settings),
        threads_ == Threads::kBorrowed ? pools_->shared_ : pools_->NewPrivateReservoir(),
        pools_->log_);
  }

 private:
  const std::shared_ptr<BuiltinPools> pools_;
  const Threads threads_;
};

BuiltinPools::BuiltinPools(ThreadSet threads, std::shared_ptr<Logger> log)
    : threads_(std::move(threads)),
      log_(std::move(log)),
      shared_(std::make_shared<Reservoir>(threads_, UsableCores())),
      spare_(std::make_shared<PoolExecutor>(
          "spare", PoolSettings{.type = "cached", .thread_name = "spare"}, shared_, log_)) {}

absl::Status BuiltinPools::RegisterIn(ExtensionRegistry& registry) {
  using enum Extension::Threads;
  for (const auto& [name, threads] :
       {std::pair{"fixed", kOwnForGood}, std::pair{"limited", kOwnForGood},
        std::pair{"eager", kOwnUntilIdle}, std::pair{"adaptive", kOwnUntilIdle},
        std::pair{"cached", kBorrowed}}) {
    TANDEM_RETURN_IF_ERROR(registry.Register<ThreadPool>(
        name, std::make_shared<Extension>(shared_from_this(), threads)));
  }
  TANDEM_RETURN_IF_ERROR(registry.Register<ThreadPool>("priority", MakePriorityPool()));
  TANDEM_RETURN_IF_ERROR(
      registry.Register<LimiterFactory>("adaptive", MakeAdaptiveLimiterFactory(UsableCores())));
  return registry.SetDefault<ThreadPool>("fixed");
}

std::shared_ptr<Executor> BuiltinPools::NewSerialExecutor() const {
  return std::make_shared<PoolExecutor>("serial",
                                        PoolSettings{.type = "cached",
                                                     .threads = 1,
                                                     .queues = PoolSettings::kUnboundedQueue,
                                                     .thread_name = "serial"},
                                        shared_, log_);
}

std::shared_ptr<Reservoir> BuiltinPools::NewPrivateReservoir() {
  auto reservoir = std::make_shared<Reservoir>(threads_, std::nullopt);
  const std::lock_guard lock(mu_);
  private_.Set(reservoir.get(), reservoir);
  return reservoir;
}

std::vector<std::shared_ptr<Reservoir>> BuiltinPools::Reservoirs() {
  const std::lock_guard lock(mu_);
  std::vector<std::shared_ptr<Reservoir>> all = private_.LiveValues();
  all.insert(all.begin(), shared_);
  return all;
}

void BuiltinPools::RetireIdleThreads() {
  for (const auto& reservoir : Reservoirs()) reservoir->RetireOne();
}

void BuiltinPools::RetryThreads() {
  for (const auto& reservoir : Reservoirs()) reservoir->Retry().IgnoreError();
}

void BuiltinPools::Close() {
  for (const auto& reservoir : Reservoirs()) reservoir->Close();
}

}  // namespace tandem
