#include "spi/timer/process_wide.h"

#include <atomic>
#include <memory>

#include "spi/base/cpu.h"
#include "spi/base/fork.h"
#include "spi/pool/pool_executor.h"

namespace tandem {
namespace {

// Takes no lock, which a fork could leave held.
template <class Make>
auto& OnePerProcess(Make make) {
  struct Instance {
    decltype(make()) object;
    ProcessMark process = {};
  };
  static constinit std::atomic<Instance*> current = nullptr;
  Instance* known = current.load();
  if (known != nullptr && !known->process.inherited()) return *known->object;
  std::unique_ptr<Instance> made(new Instance{make()});
  return *(current.compare_exchange_strong(known, made.get()) ? made.release() : known)->object;
}

}  // namespace

Scheduler& ProcessScheduler() {
  return OnePerProcess([] { return std::make_shared<Scheduler>(ThreadSet(), nullptr); });
}

// Its threads never retire, since nobody is there to join the last.
Executor& ProcessExecutor() {
  return OnePerProcess([] {
    return std::make_unique<PoolExecutor>(
        "coroutines",
        PoolSettings{
            .type = "cached", .alive = absl::InfiniteDuration(), .thread_name = "coroutine"},
        std::make_shared<Reservoir>(ThreadSet(), UsableCores()),
        std::make_shared<Logger>("tandem", LogLevel::kWarning));
  });
}

}  // namespace tandem
