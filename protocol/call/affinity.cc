#include "protocol/call/affinity.h"

#include <unistd.h>

#include <utility>

#include "protocol/call/thread_context.h"
#include "spi/base/recycler.h"
#include "spi/pool/caller_executor.h"
#include "spi/pool/early_replies.h"
#include "spi/pool/task.h"
#include "tandem/resumption.h"

namespace tandem::internal {
namespace {

constinit thread_local Affinity* current = nullptr;
constinit thread_local HandlerAffinity::FirstStretch* first_stretch = nullptr;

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
  if (current == nullptr && first_stretch != nullptr && first_stretch->place_ != nullptr) {
    *first_stretch->place_ = first_stretch->made_ = first_stretch->make_();
    first_stretch->place_ = nullptr;
    current = first_stretch->made_.get();
  }
  return current != nullptr && !current->ended_.load() ? current->shared_from_this() : nullptr;
}

bool Affinity::IsCurrent() const { return current == this; }

// One that answers its call is an early reply until it has left the pool.
class HandlerAffinity::Stretch final : public Resumption, public Recycled {
 public:
  Stretch(Task task, std::shared_ptr<HandlerAffinity> affinity)
      : Resumption(std::move(task)), affinity_(std::move(affinity)) {}
  ~Stretch() override {
    if (early_replies_ != nullptr) early_replies_->Remove();
  }

  static void NoteReply() {
    if (running_ == nullptr || running_->early_replies_ != nullptr) return;
    running_->early_replies_ = EarlyReplies::OfThisThread();
    if (running_->early_replies_ != nullptr) running_->early_replies_->Add();
  }

  void Run() noexcept override {
    thread_local const int kThisThread = gettid();
    const Scope scope(*affinity_);
    const TraceScope trace(affinity_->trace_);
    Stretch* const outer = std::exchange(running_, this);
    affinity_->NoteThread(0, kThisThread);
    task_.Run();
    affinity_->NoteThread(kThisThread, 0);
    running_ = outer;
  }

 private:
  static inline constinit thread_local Stretch* running_ = nullptr;

  const std::shared_ptr<HandlerAffinity> affinity_;
  std::shared_ptr<EarlyReplies> early_replies_;
};

HandlerAffinity::FirstStretch::FirstStretch(
    absl::FunctionRef<std::shared_ptr<HandlerAffinity>()> make)
    : make_(make),
      outer_affinity_(std::exchange(current, nullptr)),
      outer_(std::exchange(first_stretch, this)) {}

HandlerAffinity::FirstStretch::~FirstStretch() {
  current = outer_affinity_;
  first_stretch = outer_;
}

void HandlerAffinity::End() {
  ended_.store(true);
  Stretch::NoteReply();
  const std::lock_guard lock(mu_);
  thread_ = nullptr;
}

// The next stretch may begin before the last has returned, so that one clears only its own mark.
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
  for (Task& task : tasks) task = Task(std::make_unique<Stretch>(std::move(task), self));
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

std::shared_ptr<Affinity> CurrentAffinity() { return Affinity::Current(); }

void ResumeWith(const std::shared_ptr<Affinity>& affinity, std::coroutine_handle<> coroutine) {
  if (affinity->IsCurrent()) return coroutine.resume();
  Task task = MakeTask([coroutine] { coroutine.resume(); });
  if (!affinity->Resume(task)) task.Run();
}

void RunOnThisThread(absl::FunctionRef<void(Finished)> start) {
  const auto outer = std::dynamic_pointer_cast<WaitAffinity>(Affinity::Current());
  (outer != nullptr ? outer : std::make_shared<WaitAffinity>())->Run(start);
}

}  // namespace tandem::internal
