#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "spi/base/clock.h"
#include "tandem/call.h"

namespace tandem::internal {

// Passes a stop request on to `source` for as long as it lives.
class StopForwarder {
 public:
  StopForwarder(const std::stop_token& from, const std::stop_source& source)
      : callback_(from, Forward{source}) {}

 private:
  struct Forward {
    // What the request ends may destroy this.
    void operator()() const { std::stop_source(source).request_stop(); }
    std::stop_source source;
  };

  std::stop_callback<Forward> callback_;
};

// The deadline and the cancellation of a call that is being served, or of one branch of a race.
// They bind the work that begins while it is open, so a chain of calls may outlast its cause.
// Owner: shared by the contexts of that work. Threads: any.
class CancelScope {
 public:
  CancelScope(Deadline deadline, std::stop_token cancellation)
      : deadline_(deadline), cancellation_(std::move(cancellation)) {}
  // A branch, which `lost` cancels and so does `outer`, if there is one.
  CancelScope(std::shared_ptr<CancelScope> outer, const std::stop_source& lost)
      : deadline_(outer != nullptr ? outer->deadline() : kNever),
        cancellation_(lost.get_token()),
        outer_(std::move(outer)),
        link_(std::in_place, outer_ != nullptr ? outer_->cancellation() : std::stop_token(), lost) {
  }

  Deadline deadline() const { return deadline_; }
  const std::stop_token& cancellation() const { return cancellation_; }
  bool is_branch() const { return link_.has_value(); }

  bool open() const { return open_.load(); }
  void Close() { open_.store(false); }

 private:
  const Deadline deadline_;
  const std::stop_token cancellation_;
  const std::shared_ptr<CancelScope> outer_;
  const std::optional<StopForwarder> link_;
  std::atomic<bool> open_{true};
};

// Sets this thread's CallContext::Current() while it lives. One stands around each handler, each
// callback and each resumed coroutine, so nothing passes from one call to another that merely
// shares its thread.
class ContextScope {
 public:
  explicit ContextScope(CallContext context) : context_(std::move(context)) {}
  // `call` must outlive it. Its context is made when it is asked for, since most handlers call
  // nobody, and follows what the handler does to the attachments.
  explicit ContextScope(const ServerCall& call) : call_(&call) {}
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() { current = outer_; }

  // The same for an empty context.
  class None {
   public:
    None() = default;
    None(const None&) = delete;
    None& operator=(const None&) = delete;
    ~None() { current = outer_; }

   private:
    ContextScope* const outer_ = std::exchange(current, nullptr);
  };

 private:
  friend CallContext;

  static inline constinit thread_local ContextScope* current = nullptr;

  ContextScope* const outer_ = std::exchange(current, this);
  const ServerCall* const call_ = nullptr;
  std::optional<Attachments> made_from_;  // the call's, when `context_` was made
  CallContext context_;
};

}  // namespace tandem::internal
