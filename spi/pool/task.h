#pragma once

#include <memory>
#include <utility>

#include "tandem/executor.h"

namespace tandem {

// Whether this thread is inside Task::Run(), and so must not wait for its own pool to drain.
bool InsideTask();

// A task that runs `function`, which must not throw, and that no pool may refuse.
template <class Function>
Task MakeTask(Function function) {
  class FunctionRunnable final : public internal::Runnable {
   public:
    explicit FunctionRunnable(Function function) : function_(std::move(function)) {}
    void Run() noexcept override { function_(); }

   private:
    Function function_;
  };
  return Task(std::make_unique<FunctionRunnable>(std::move(function)));
}

// A base for work that adds something to another task, and looks like that task to a pool.
class TaskWrapper : public internal::Runnable {
 public:
  void Refuse(const absl::Status& why) noexcept override { task_.Refuse(why); }
  // What a subclass holds lasts until the task has finished.
  void Finish() noexcept override {
    task_.Finish();
    delete this;
  }

  bool is_request() const noexcept final { return task_.is_request(); }
  bool is_resumption() const noexcept override { return task_.is_resumption(); }
  std::string_view RequestMethod() const noexcept final { return task_.method(); }
  Task::Clock::time_point RequestDeadline() noexcept final { return task_.deadline(); }
  Attachments RequestAttachments() noexcept final { return task_.attachments(); }

 protected:
  explicit TaskWrapper(Task task) : task_(std::move(task)) {}

  Task task_;
};

// Makes a task that continues a call take its turn with the requests, and count as one of them.
class Resumption : public TaskWrapper {
 public:
  explicit Resumption(Task task) : TaskWrapper(std::move(task)) {}

  void Run() noexcept override { task_.Run(); }
  bool is_resumption() const noexcept final { return true; }
};

inline void SubmitOne(Executor& executor, Task task) { executor.Submit({&task, 1}); }

}  // namespace tandem
