#pragma once

#include <coroutine>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/status/status.h"
#include "protocol/call/affinity.h"

namespace tandem::internal {

// An outcome that one coroutine awaits. The first to set it wins. The coroutine resumes where it
// belongs, or else on the process's own executor, and never on the thread that sets it.
// Owner: shared by the coroutine and whoever may set it. Threads: any.
class Event : public std::enable_shared_from_this<Event> {
 public:
  class Awaiter {
   public:
    explicit Awaiter(Event& event) : event_(event) {}
    Awaiter(const Awaiter&) = delete;
    Awaiter& operator=(const Awaiter&) = delete;
    ~Awaiter() { event_.TakeWaiter(); }

    static bool await_ready() noexcept { return false; }
    bool await_suspend(std::coroutine_handle<> waiter);
    absl::Status await_resume() const { return *event_.outcome_; }

   private:
    Event& event_;
  };

  // Heeds no deadline and no cancellation.
  Awaiter operator co_await() { return Awaiter(*this); }

  void Set(absl::Status outcome);

 private:
  std::coroutine_handle<> TakeWaiter();

  std::mutex mu_;  // guards the rest
  std::optional<absl::Status> outcome_;
  std::coroutine_handle<> waiter_;  // null once it has resumed, or been destroyed
  std::optional<ResumeTarget> target_;
};

}  // namespace tandem::internal
