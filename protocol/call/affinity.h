#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "absl/functional/function_ref.h"
#include "spi/base/short_mutex.h"
#include "tandem/executor.h"

namespace tandem::internal {

// Where a coroutine, and those that it starts, go on after each co_await: a handler's in its
// method's pool, and one that was given to Wait() on the thread that waits. It is a thread's
// current one while they run there, and as an Executor it takes the replies that they await. Owner:
// shared by whoever started the coroutine and by what that awaits. Threads: any.
class Affinity : public Executor, public std::enable_shared_from_this<Affinity> {
 public:
  // Null if the thread has none, or its coroutine has ended.
  static std::shared_ptr<Affinity> Current();
  bool IsCurrent() const;
  // Whether the current one is that of a Wait().
  static bool InsideWait();

  // Runs `task` there, and never inside this call. False, with `task` left as it was, if the place
  // is gone.
  virtual bool Resume(Task& task) = 0;

  // Itself, as the executor of a call's reply. `spare` takes the reply if it cannot.
  virtual std::shared_ptr<Executor> ForReplies(const std::shared_ptr<Executor>& /*spare*/) {
    return shared_from_this();
  }

 protected:
  class Scope;

  std::atomic<bool> ended_{false};
};

// The affinity of a coroutine handler. Each time that it resumes, it is a task of `pool`.
class HandlerAffinity final : public Affinity {
 public:
  // `thread`, unless null, is told which thread it holds.
  HandlerAffinity(std::shared_ptr<Executor> pool, std::atomic<int>* thread)
      : pool_(std::move(pool)), thread_(thread) {}

  // Stands on the stack until a handler first suspends. It makes the affinity when that is first
  // asked for, so a handler that never suspends costs nothing.
  class StartScope {
   public:
    explicit StartScope(absl::FunctionRef<std::shared_ptr<HandlerAffinity>()> make);
    StartScope(const StartScope&) = delete;
    StartScope& operator=(const StartScope&) = delete;
    ~StartScope();

    // Where the handler wants it, or null once that has ended.
    void KeepIn(std::shared_ptr<HandlerAffinity>* place) { place_ = place; }

   private:
    friend class Affinity;

    const absl::FunctionRef<std::shared_ptr<HandlerAffinity>()> make_;
    Affinity* const outer_affinity_;
    StartScope* const outer_;
    std::shared_ptr<HandlerAffinity>* place_ = nullptr;
    std::shared_ptr<HandlerAffinity> made_;
  };

  // Before the call is answered.
  void End();

  bool Resume(Task& task) override;
  void Submit(std::span<Task> tasks) override;

 private:
  class ResumeTask;

  void NoteThread(int from, int to);

  const std::shared_ptr<Executor> pool_;
  ShortMutex mu_;
  std::atomic<int>* thread_;  // guarded by mu_; null after End()
};

// Where a coroutine that is suspending on this thread goes on, for an awaitable that must not
// resume it on the thread that ends the wait.
class ResumeTarget {
 public:
  ResumeTarget();

  // False, with `task` left as it was, if the coroutine belongs nowhere.
  bool Submit(Task& task) const;

 private:
  std::shared_ptr<Affinity> affinity_;
  std::shared_ptr<Executor> inbox_;  // of the provider whose coroutine it is
};

}  // namespace tandem::internal
