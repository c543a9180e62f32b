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

inline void SubmitOne(Executor& executor, Task task) { executor.Submit({&task, 1}); }

}  // namespace tandem
