#include "remoting/dispatch/builtin_dispatchers.h"

#include <memory>
#include <utility>

#include "spi/base/status_macros.h"
#include "tandem/dispatcher.h"

namespace tandem {
namespace {

class FixedPlan final : public Dispatcher {
 public:
  explicit FixedPlan(DispatchPlan plan) : plan_(plan) {}
  DispatchPlan Plan(const Url& /*url*/) const override { return plan_; }

 private:
  const DispatchPlan plan_;
};

}  // namespace

absl::Status RegisterBuiltinDispatchers(ExtensionRegistry& registry) {
  using enum RunOn;
  // clang-format off
  static constexpr std::pair<const char*, DispatchPlan> kPlans[] = {
      //              connection request    reply      sent       caught     mailbox
      {"all",        {kPool,     kPool,     kPool,     kPool,     kPool,     false}},
      {"direct",     {kIoThread, kIoThread, kIoThread, kIoThread, kIoThread, false}},
      {"message",    {kIoThread, kPool,     kPool,     kIoThread, kIoThread, false}},
      {"execution",  {kIoThread, kPool,     kIoThread, kIoThread, kIoThread, false}},
      {"connection", {kSerial,   kPool,     kPool,     kIoThread, kPool,     false}},
      {"mailbox",    {kPool,     kPool,     kPool,     kPool,     kPool,     true}},
  };
  // clang-format on
  for (const auto& [name, plan] : kPlans) {
    TANDEM_RETURN_IF_ERROR(registry.Register<Dispatcher>(name, std::make_shared<FixedPlan>(plan)));
  }
  return registry.SetDefault<Dispatcher>("all");
}

}  // namespace tandem
