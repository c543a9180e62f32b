#include "spi/pool/task.h"

namespace tandem {
namespace {

thread_local int task_depth = 0;

}  // namespace

bool InsideTask() { return task_depth > 0; }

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
