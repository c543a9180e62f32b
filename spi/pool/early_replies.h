#pragma once

#include <atomic>
#include <memory>
#include <utility>

namespace tandem {

// Counts an executor's running requests that have replied already. As many more may wait there, or
// a caller could find the executor full of its own finished call.
// Owner: shared by the executor and such requests, which may outlive it. Threads: any.
class EarlyReplies : public std::enable_shared_from_this<EarlyReplies> {
 public:
  // The executor puts one around each task that it runs.
  class Scope {
   public:
    explicit Scope(EarlyReplies& replies) : outer_(std::exchange(current_, &replies)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { current_ = outer_; }

   private:
    EarlyReplies* const outer_;
  };

  // Counts the task that this thread is running. The task keeps it until it is destroyed.
  class Mark {
   public:
    Mark() : replies_(OfThisThread()) {
      if (replies_ != nullptr) replies_->Add();
    }
    Mark(const Mark&) = delete;
    Mark& operator=(const Mark&) = delete;
    ~Mark() {
      if (replies_ != nullptr) replies_->Remove();
    }

   private:
    const std::shared_ptr<EarlyReplies> replies_;
  };

  // Null outside a task, and in a user's executor.
  static std::shared_ptr<EarlyReplies> OfThisThread() {
    return current_ != nullptr ? current_->shared_from_this() : nullptr;
  }

  // From before the reply is sent until after the request has left the executor.
  void Add() { count_.fetch_add(1); }
  void Remove() { count_.fetch_sub(1); }
  int count() const { return count_.load(); }

 private:
  static inline constinit thread_local EarlyReplies* current_ = nullptr;

  std::atomic<int> count_{0};
};

}  // namespace tandem
