#include "protocol/call/affinity.h"

#include <unistd.h>

#include <optional>
#include <utility>

#include "protocol/call/call_context.h"
#include "spi/base/recycler.h"
#include "spi/pool/caller_executor.h"
#include "spi/pool/early_replies.h"
#include "spi/pool/inbox.h"
#include "spi/pool/task.h"
#include "tandem/resumption.h"

namespace tandem::internal {
namespace {

constinit thread_local Affinity* current = nullptr;
constinit thread_local HandlerAffinity::StartScope* start_scope = nullptr;

}  // namespace

class Affinity::Scope {
 public:
  explicit Scope(Affinity& affinity) : outer_(std::exchange(current, &affinity)) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { current = outer_; }

 private:
  Affinity* const outer_;
};

std::shared_ptr<Affinity> Affinity::Current() {
  if (current == nullptr && start_scope != nullptr && start_scope->place_ != nullptr) {
    *start_scope->place_ = start_scope->made_ = start_scope->make_();
    start_scope->place_ = nullptr;
    current = start_scope->made_.get();
  }
  return current != nullptr && !current->ended_.load() ? current->shared_from_this() : nullptr;
}

bool Affinity::IsCurrent() const { return current == this; }

// One that answers its call is an early reply until it has left the pool.
class HandlerAffinity::ResumeTask final : public Resumption, public Recycled {
 public:
  ResumeTask(Task task, std::shared_ptr<HandlerAffinity> affinity)
      : Resumption(std::move(task)), affinity_(std::move(affinity)) {}

  static void NoteReply() {
    if (running_ != nullptr && !running_->replied_) running_->replied_.emplace();
  }

  void Run() noexcept override {
    thread_local const int kThisThread = gettid();
    const Scope scope(*affinity_);
    ResumeTask* const outer = std::exchange(running_, this);
    affinity_->NoteThread(0, kThisThread);
    task_.Run();
    affinity_->NoteThread(kThisThread, 0);
    running_ = outer;
  }

 private:
  static inline constinit thread_local ResumeTask* running_ = nullptr;

  const std::shared_ptr<HandlerAffinity> affinity_;
  std::optional<EarlyReplies::Mark> replied_;
};

HandlerAffinity::StartScope::StartScope(absl::FunctionRef<std::shared_ptr<HandlerAffinity>()> make)
    : make_(make),
      outer_affinity_(std::exchange(current, nullptr)),
      outer_(std::exchange(start_scope, this)) {}

HandlerAffinity::StartScope::~StartScope() {
  current = outer_affinity_;
  start_scope = outer_;
}

void HandlerAffinity::End() {
  ended_.store(true);
  ResumeTask::NoteReply();
  const std::lock_guard lock(mu_);
  thread_ = nullptr;
}

// The next task may begin before the last has returned, so that one clears only its own mark.
void HandlerAffinity::NoteThread(int from, int to) {
  const std::lock_guard lock(mu_);
  if (thread_ != nullptr && (from == 0 || thread_->load(std::memory_order_relaxed) == from)) {
    thread_->store(to, std::memory_order_relaxed);
  }
}

bool HandlerAffinity::Resume(Task& task) {
  Submit({&task, 1});
  return true;
}

void HandlerAffinity::Submit(std::span<Task> tasks) {
  const auto self = std::static_pointer_cast<HandlerAffinity>(shared_from_this());
  for (Task& task : tasks) task = Task(std::make_unique<ResumeTask>(std::move(task), self));
  pool_->Submit(tasks);
}

namespace {

// The affinity of a coroutine that a thread waits for. It needs no pool, so none can hold it up.
// Replies that come while the thread is busy go to the spare threads, since it may be waiting for
// the room that they take up.
class WaitAffinity final : public Affinity {
 public:
  // A Wait() inside another serves the outer one's tasks too, one of which it may be waiting for.
  void Run(absl::FunctionRef<void(Finished)> start) {
    const Scope scope(*this);
    const bool outermost = depth_++ == 0;
    bool done = false;
    start([self = shared_from_this(), this, outermost, &done] {
      const std::lock_guard lock(mu_);
      if (outermost) ended_.store(true);
      SubmitOne(waiter_, MakeTask([&done] { done = true; }));
    });
    if (outermost) busy_.store(false);
    waiter_.RunUntil(done);
    --depth_;
  }

  bool Resume(Task& task) override {
    const std::lock_guard lock(mu_);
    if (ended_.load()) return false;
    SubmitOne(waiter_, MakeTask([this, task = std::move(task)]() mutable {
                const bool was_busy = busy_.exchange(true);
                task.Run();
                busy_.store(was_busy);
              }));
    return true;
  }

  std::shared_ptr<Executor> ForReplies(const std::shared_ptr<Executor>& spare) override {
    const std::lock_guard lock(mu_);
    spare_ = spare;
    return shared_from_this();
  }

  void Submit(std::span<Task> tasks) override {
    for (Task& task : tasks) {
      if (busy_.load() || !Resume(task)) SubmitOne(*spare(), std::move(task));
    }
  }

 private:
  std::shared_ptr<Executor> spare() {
    const std::lock_guard lock(mu_);
    return spare_;
  }

  CallerExecutor waiter_;
  std::atomic<bool> busy_{true};
  int depth_ = 0;  // the waiting thread's

  std::mutex mu_;  // also orders the tasks with the end
  std::shared_ptr<Executor> spare_;
};

}  // namespace

bool Affinity::InsideWait() { return dynamic_cast<const WaitAffinity*>(current) != nullptr; }

ResumeTarget::ResumeTarget()
    : affinity_(Affinity::Current()),
      inbox_(Inbox::Current() != nullptr ? Inbox::Current()->Pin() : nullptr) {}

// The task keeps the mailbox's provider from stopping before it has run.
bool ResumeTarget::Submit(Task& task) const {
  if (inbox_ != nullptr) {
    task = MakeTask([inner = std::move(task), pin = inbox_]() mutable { inner.Run(); });
  }
  if (affinity_ != nullptr && affinity_->Resume(task)) return true;
  if (inbox_ != nullptr) SubmitOne(*inbox_, std::move(task));
  return inbox_ != nullptr;
}

Continuation Continuation::Of(std::coroutine_handle<> coroutine) {
  return {coroutine, Affinity::Current(), CallContext::Current()};
}

void Continuation::Resume() && {
  auto resume = [coroutine = coroutine, context = std::move(context)]() mutable {
    const ContextScope scope(std::move(context));
    coroutine.resume();
  };
  if (affinity == nullptr || affinity->IsCurrent()) return resume();
  Task task = MakeTask(std::move(resume));
  if (!affinity->Resume(task)) task.Run();
}

std::stop_token Continuation::RaceLost() const {
  const bool in_race = context.scope != nullptr && context.scope->is_branch();
  return in_race ? context.scope->cancellation() : std::stop_token();
}

void RunDetached(absl::FunctionRef<void()> start) {
  CallContext context = CallContext::Current();
  context.scope.reset();
  const ContextScope scope(std::move(context));
  start();
}

void RunOnThisThread(absl::FunctionRef<void(Finished)> start) {
  const auto outer = std::dynamic_pointer_cast<WaitAffinity>(Affinity::Current());
  (outer != nullptr ? outer : std::make_shared<WaitAffinity>())->Run(start);
}

}  // namespace tandem::internal
