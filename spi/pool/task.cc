#include "spi/pool/task.h"

namespace tandem {
namespace {

thread_local int task_depth = 0;

class FakeRequestRunnable final : public internal::Runnable {
 public:
  explicit FakeRequestRunnable(Task::FakeRequest request) : request_(std::move(request)) {}

  void Run() noexcept override {
    if (request_.run) request_.run();
  }
  void Refuse(const absl::Status& why) noexcept override { outcome_ = why; }
  void Finish() noexcept override {
    if (request_.answer) request_.answer(outcome_);
    delete this;
  }

  bool is_request() const noexcept override { return true; }
  std::string_view RequestMethod() const noexcept override { return request_.method; }
  Task::Clock::time_point RequestDeadline() noexcept override { return request_.deadline; }
  Attachments RequestAttachments() noexcept override { return request_.attachments; }

 private:
  Task::FakeRequest request_;
  absl::Status outcome_;
};

}  // namespace

bool InsideTask() { return task_depth > 0; }

Task Task::ForTesting(FakeRequest request) {
  return Task(std::make_unique<FakeRequestRunnable>(std::move(request)));
}

Task Task::EventForTesting(absl::AnyInvocable<void()> run) { return MakeTask(std::move(run)); }

void Task::Run() noexcept {
  if (work_ == nullptr || std::exchange(ran_, true)) return;
  ++task_depth;
  work_->Run();
  --task_depth;
}

void Task::Refuse(const absl::Status& why) noexcept {
  if (work_ == nullptr) return;
  if (!ran_ && work_->is_request()) {
    work_->Refuse(why.ok() ? absl::ResourceExhaustedError("the pool refused the call") : why);
  } else if (!ran_ && spare_ != nullptr) {
    std::exchange(spare_, nullptr)->Submit({this, 1});
    return;
  } else {
    Run();
  }
  std::exchange(work_, nullptr)->Finish();
}

void Task::Finish() noexcept {
  if (work_ == nullptr) return;
  if (ran_) {
    std::exchange(work_, nullptr)->Finish();
  } else {
    Refuse(absl::UnavailableError("the pool dropped the call without running it"));
  }
}

}  // namespace tandem
