#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "absl/functional/function_ref.h"
#include "spi/base/short_mutex.h"
#include "tandem/attachments.h"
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

// The affinity of a coroutine handler. Each stretch of it is a task of `pool`.
class HandlerAffinity final : public Affinity {
 public:
  // `trace` is passed on to its calls. `thread`, unless null, is told which thread it holds.
  HandlerAffinity(std::shared_ptr<Executor> pool, Attachments trace, std::atomic<int>* thread)
      : pool_(std::move(pool)), trace_(std::move(trace)), thread_(thread) {}

  // Stands on the stack around a handler's first stretch. It makes the affinity when that is first
  // asked for, so a handler that never suspends costs nothing.
  class FirstStretch {
   public:
    explicit FirstStretch(absl::FunctionRef<std::shared_ptr<HandlerAffinity>()> make);
    FirstStretch(const FirstStretch&) = delete;
    FirstStretch& operator=(const FirstStretch&) = delete;
    ~FirstStretch();

    // Where the handler wants it, or null once that has ended.
    void KeepIn(std::shared_ptr<HandlerAffinity>* place) { place_ = place; }

   private:
    friend class Affinity;

    const absl::FunctionRef<std::shared_ptr<HandlerAffinity>()> make_;
    Affinity* const outer_affinity_;
    FirstStretch* const outer_;
    std::shared_ptr<HandlerAffinity>* place_ = nullptr;
    std::shared_ptr<HandlerAffinity> made_;
  };

  // Before the call is answered.
  void End();

  bool Resume(Task& task) override;
  void Submit(std::span<Task> tasks) override;

 private:
  class Stretch;

  void NoteThread(int from, int to);

  const std::shared_ptr<Executor> pool_;
  const Attachments trace_;
  ShortMutex mu_;
  std::atomic<int>* thread_;  // guarded by mu_; null after End()
};

}  // namespace tandem::internal
