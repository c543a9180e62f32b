#include "framework/cluster/active_limit.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

// Owner: shared by its user and the calls that hold a place. Threads: any.
class ActiveLimit final : public Invoker, public std::enable_shared_from_this<ActiveLimit> {
 public:
  ActiveLimit(std::vector<int> limits, std::shared_ptr<Invoker> provider,
              std::shared_ptr<Scheduler> scheduler)
      : limits_(std::move(limits)),
        provider_(std::move(provider)),
        scheduler_(std::move(scheduler)),
        methods_(limits_.size()) {}

  void Invoke(Invocation& call, Completion done) override {
    const int index = call.method().index();
    if (limits_[index] == 0) return provider_->Invoke(call, std::move(done));
    std::unique_lock lock(mu_);
    Method& method = methods_[index];
    if (method.active < limits_[index]) {
      ++method.active;
      lock.unlock();
      return Send(call, std::move(done));
    }
    const uint64_t ticket = ++tickets_;
    const auto give_up_after = [self = weak_from_this(), scheduler = scheduler_, index,
                                ticket](absl::Duration delay) {
      scheduler->RunAfter(delay, [self, index, ticket] {
        if (const auto limit = self.lock()) limit->GiveUp(index, ticket);
      });
    };
    if (call.deadline() != kNever) give_up_after(call.TimeLeft());
    method.waiting.emplace(ticket,
                           Waiter{static_cast<ClientCall*>(&call), std::move(done),
                                  std::make_unique<OnCancel>(call.cancellation(), [give_up_after] {
                                    give_up_after(absl::ZeroDuration());
                                  })});
  }

  bool available() const override { return provider_->available(); }

 private:
  using OnCancel = std::stop_callback<std::function<void()>>;

  struct Waiter {
    ClientCall* call;
    Completion done;
    std::unique_ptr<OnCancel> on_cancel;
  };
  struct Method {
    int active = 0;
    std::map<uint64_t, Waiter> waiting;  // by ticket
  };

  void Send(Invocation& call, Completion done) {
    provider_->Invoke(call, [self = shared_from_this(), index = call.method().index(),
                             done = std::move(done)](absl::Status status) mutable {
      self->PassOnPlace(index);
      done(std::move(status));
    });
  }

  void PassOnPlace(int index) {
    std::unique_lock lock(mu_);
    Method& method = methods_[index];
    if (method.waiting.empty()) {
      --method.active;
      return;
    }
    auto next = method.waiting.extract(method.waiting.begin());
    lock.unlock();
    Send(*next.mapped().call, std::move(next.mapped().done));
  }

  void GiveUp(int index, uint64_t ticket) {
    std::unique_lock lock(mu_);
    auto entry = methods_[index].waiting.extract(ticket);
    lock.unlock();
    if (entry.empty()) return;
    ClientCall& call = *entry.mapped().call;
    call.SetNeverRan(true);
    entry.mapped().done(
        call.cancellation().stop_requested()
            ? absl::CancelledError("the call was cancelled")
            : absl::DeadlineExceededError(Cat(call.method().full_name(),
                                              " could not be sent in time: it waited for actives=",
                                              limits_[index], " earlier calls")));
  }

  const std::vector<int> limits_;  // by method index
  const std::shared_ptr<Invoker> provider_;
  const std::shared_ptr<Scheduler> scheduler_;

  std::mutex mu_;  // guards the rest
  std::vector<Method> methods_;
  uint64_t tickets_ = 0;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Invoker>> LimitActives(
    const Url& url, const google::protobuf::ServiceDescriptor& service,
    std::shared_ptr<Invoker> provider, std::shared_ptr<Scheduler> scheduler) {
  std::vector<int> limits;
  for (int i = 0; i < service.method_count(); ++i) {
    ParameterReader reader(url, service.method(i)->name());
    limits.push_back(static_cast<int>(reader.Int("actives")));
    TANDEM_RETURN_IF_ERROR(reader.status());
  }
  if (std::ranges::all_of(limits, std::logical_not())) return provider;
  return std::make_shared<ActiveLimit>(std::move(limits), std::move(provider),
                                       std::move(scheduler));
}

}  // namespace tandem
