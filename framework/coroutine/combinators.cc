#include "tandem/combinators.h"

#include <atomic>
#include <exception>
#include <memory>

#include "protocol/call/call_context.h"

namespace tandem::internal {
namespace {

// Starts coroutines, and can then be awaited until all have ended.
class Join {
 public:
  void Start(Coroutine<>& child) {
    running_.fetch_add(1, std::memory_order_relaxed);
    RunAndSignal(Runner(child), [this] {
      if (running_.fetch_sub(1, std::memory_order_acq_rel) == 1) waiter_.resume();
    });
  }

  static bool await_ready() noexcept { return false; }
  bool await_suspend(std::coroutine_handle<> waiter) {
    waiter_ = waiter;
    return running_.fetch_sub(1, std::memory_order_acq_rel) > 1;
  }
  void await_resume() noexcept {}

 private:
  std::atomic<size_t> running_{1};  // with the waiter
  std::coroutine_handle<> waiter_;
};

// Each branch runs in a scope of its own, inside the caller's.
class RaceState {
 public:
  explicit RaceState(size_t branches) : branches_(branches) {}

  void Start(size_t index, Coroutine<bool> body, Join& join) {
    Branch& branch = branches_[index];
    const auto scope = std::make_shared<CancelScope>(outer_.scope, branch.source);
    const ContextScope inside(CallContext{outer_.attachments, scope, outer_.traced});
    join.Start(branch.coroutine.emplace(Run(index, std::move(body), scope)));
  }

  std::optional<size_t> Winner() const {
    if (thrown_) std::rethrow_exception(thrown_);
    return winner_;
  }

 private:
  struct Branch {
    std::stop_source source;
    std::optional<Coroutine<>> coroutine;
  };

  Coroutine<> Run(size_t index, Coroutine<bool> body, std::shared_ptr<CancelScope> scope) {
    bool wins = true;
    std::exception_ptr thrown;
    try {
      wins = co_await std::move(body);
    } catch (...) {
      thrown = std::current_exception();
    }
    scope->Close();
    if (!wins || decided_.exchange(true)) co_return;
    winner_ = index;
    thrown_ = thrown;
    for (Branch& other : branches_) {
      if (&other != &branches_[index]) other.source.request_stop();
    }
  }

  const CallContext outer_ = CallContext::Current();
  std::vector<Branch> branches_;
  std::atomic<bool> decided_{false};
  std::optional<size_t> winner_;
  std::exception_ptr thrown_;
};

}  // namespace

Coroutine<> JoinAll(std::vector<Coroutine<>> children) {
  Join join;
  for (Coroutine<>& child : children) join.Start(child);
  co_await join;
  for (Coroutine<>& child : children) Runner(child).Take();
}

Coroutine<std::optional<size_t>> Race(std::vector<Coroutine<bool>> branches) {
  RaceState race(branches.size());
  Join join;
  for (size_t i = 0; i < branches.size(); ++i) race.Start(i, std::move(branches[i]), join);
  co_await join;
  co_return race.Winner();
}

}  // namespace tandem::internal
