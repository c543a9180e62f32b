#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tandem/attachments.h"
#include "tandem/url.h"

namespace tandem {

class Executor;

namespace internal {

// The work behind a Task. It sees exactly one of Run() and Refuse(), then Finish().
class Runnable {
 public:
  virtual ~Runnable() = default;

  virtual void Run() noexcept = 0;
  // Only a request is ever refused.
  virtual void Refuse(const absl::Status& /*why*/) noexcept {}
  // Publishes the outcome without blocking, and ends the task's ownership of this object.
  virtual void Finish() noexcept { delete this; }

  // False for connection events, replies and timeouts, which must run however full a pool is.
  virtual bool is_request() const noexcept { return false; }
  // Whether it continues a request that has begun. It takes turns with the new ones.
  virtual bool is_resumption() const noexcept { return false; }

  // Of a request. The last two may have to read it.
  virtual std::string_view RequestMethod() const noexcept { return {}; }
  virtual std::chrono::steady_clock::time_point RequestDeadline() noexcept {
    return std::chrono::steady_clock::time_point::max();
  }
  virtual Attachments RequestAttachments() noexcept { return {}; }
};

}  // namespace internal

// Owns one piece of work on its way through an executor. Move-only; one thread at a time.
class Task {
 public:
  using Clock = std::chrono::steady_clock;

  // A request that no caller has sent, with which to test a pool or a limiter alone.
  struct FakeRequest {
    std::string method = {};
    Clock::time_point deadline = Clock::time_point::max();
    Attachments attachments = {};
    absl::AnyInvocable<void()> run = nullptr;
    // Gets OK, or why it was refused, when the caller would have had its answer.
    absl::AnyInvocable<void(absl::Status)> answer = nullptr;
  };
  static Task ForTesting(FakeRequest request);
  // The same for work that is no request. If it is refused, it runs at once.
  static Task EventForTesting(absl::AnyInvocable<void()> run);

  Task() = default;
  explicit Task(std::unique_ptr<internal::Runnable> work) : work_(work.release()) {}
  Task(Task&& other) noexcept
      : work_(std::exchange(other.work_, nullptr)), spare_(other.spare_), ran_(other.ran_) {}
  Task& operator=(Task&& other) noexcept {
    Task taken(std::move(other));
    std::swap(work_, taken.work_);
    std::swap(spare_, taken.spare_);
    std::swap(ran_, taken.ran_);
    return *this;
  }
  ~Task() {
    if (work_ != nullptr) Finish();
  }

  explicit operator bool() const { return work_ != nullptr; }
  bool is_request() const { return work_->is_request(); }
  // Whether it continues a coroutine whose call has begun. It is no request.
  bool is_resumption() const { return work_->is_resumption(); }

  // A request's method, as "demo.Greeter.SayHello". Empty for other work.
  std::string_view method() const { return work_->RequestMethod(); }
  // When its caller gives up: Clock::time_point::max() if that is never, or not known.
  Clock::time_point deadline() const { return work_->RequestDeadline(); }
  // What its caller attached, not yet checked by any filter. Ask before Run().
  Attachments attachments() const { return work_->RequestAttachments(); }

  // Does the work. The reply is held back until Finish(), unless the handler is a deferred one.
  void Run() noexcept;

  // Answers a request with `why` and empties the task. Other work cannot be lost, so it moves to
  // the application's spare threads instead.
  void Refuse(const absl::Status& why) noexcept;

  // Publishes the reply and empties the task. A pool that counts busy threads frees the slot
  // between Run() and this. The destructor calls it, and a task that has not run is refused.
  void Finish() noexcept;

 private:
  friend class ManagedExecutor;

  internal::Runnable* work_ = nullptr;
  Executor* spare_ = nullptr;
  bool ran_ = false;
};

// An executor's own account of itself, for the metrics and the status page.
struct ExecutorStats {
  int threads = 0;  // busy or idle
  int max_threads = 0;
  int waiting = 0;
  int max_waiting = 0;  // negative is no limit
};

// Runs tasks on its threads.
// Owner: the application, which destroys it after its last user has left, never on an I/O thread
// or on one of the executor's own. The destructor may therefore join threads.
// Threads: any, I/O threads included, so Submit() must not block.
class Executor {
 public:
  virtual ~Executor() = default;

  // Takes the tasks out of `tasks`. Each gets one of Run() and Refuse(), now or later, on any
  // thread, and not under a lock that Submit() takes.
  virtual void Submit(std::span<Task> tasks) = 0;

  // Without it, the application counts the tasks that wait and run, and takes the limits from the
  // URL.
  virtual std::optional<ExecutorStats> Stats() const noexcept { return std::nullopt; }
};

// The extension point behind `threadpool=`. Threads: any.
class ThreadPool {
 public:
  static constexpr std::string_view kExtensionKey = "threadpool";

  virtual ~ThreadPool() = default;

  // Makes the executor for one pool, such as "provider:20880". In `url`, a method's own settings
  // have replaced the service's, and the pool parameters that were left out have their defaults.
  // If `queues` was among those, `queues.unset` is "true".
  virtual absl::StatusOr<std::unique_ptr<Executor>> CreateExecutor(std::string_view name,
                                                                   const Url& url) = 0;
};

}  // namespace tandem
