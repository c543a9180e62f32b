#include "tandem/pool.h"

#include "framework/coroutine/event.h"
#include "protocol/call/call_context.h"
#include "protocol/call/guard.h"
#include "spi/base/text.h"
#include "spi/pool/managed_executor.h"
#include "spi/pool/task.h"

namespace tandem {
namespace {

using internal::CallContext;

// To its pool it is a request, which may be refused, limited or given a priority.
class StepRunnable final : public internal::Runnable {
 public:
  StepRunnable(std::string_view pool, absl::FunctionRef<void()> step,
               std::shared_ptr<internal::Event> ended)
      : pool_(pool), step_(step), ended_(std::move(ended)) {}

  void Run() noexcept override {
    outcome_ = CheckWanted();
    if (!outcome_.ok()) return;
    const internal::ContextScope scope(context_);
    outcome_ = CatchAsStatus([&] {
      step_();
      return absl::OkStatus();
    });
  }
  void Refuse(const absl::Status& why) noexcept override { outcome_ = why; }
  void Finish() noexcept override {
    ended_->Set(std::move(outcome_));
    delete this;
  }

  bool is_request() const noexcept override { return true; }
  std::string_view RequestMethod() const noexcept override { return pool_; }
  Deadline RequestDeadline() noexcept override {
    return context_.scope != nullptr ? context_.scope->deadline() : kNever;
  }
  Attachments RequestAttachments() noexcept override { return context_.attachments; }

 private:
  absl::Status CheckWanted() {
    if (context_.scope != nullptr && context_.scope->cancellation().stop_requested()) {
      return absl::CancelledError(Cat("a step was cancelled while it waited for pool ", pool_));
    }
    if (Clock::now() < RequestDeadline()) return absl::OkStatus();
    return absl::DeadlineExceededError(
        Cat("the call's deadline passed while a step waited for pool ", pool_));
  }

  const std::string_view pool_;
  const absl::FunctionRef<void()> step_;
  const std::shared_ptr<internal::Event> ended_;
  const CallContext context_ = CallContext::Current();
  absl::Status outcome_;
};

}  // namespace

Coroutine<absl::Status> Pool::Submit(std::shared_ptr<ManagedExecutor> executor,
                                     absl::FunctionRef<void()> step) {
  const auto ended = std::make_shared<internal::Event>();
  SubmitOne(*executor, Task(std::make_unique<StepRunnable>(executor->name(), step, ended)));
  absl::Status outcome = co_await *ended;
  co_return outcome;
}

}  // namespace tandem
