#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "tandem/coroutine.h"

namespace tandem {

class ManagedExecutor;

// A named pool for the steps of a coroutine that compute or block. Application::MakePool() makes
// one. Owner: copies share the pool, which closes with the last. Threads: any.
class Pool {
 public:
  // Runs `step` on the pool, as part of the same call, and then goes on where the coroutine
  // belongs. Yields its result as an absl::StatusOr, or for void an absl::Status; an exception
  // arrives as an error. So does a step that was not run: the pool was full, or the call was
  // cancelled or past its deadline by then. The wait always lasts until the step has ended, so a
  // lambda may capture by reference.
  //
  //   const absl::StatusOr<Row> row = co_await pool.Run([&] { return Parse(text); });
  template <class Step>
    requires std::invocable<std::decay_t<Step>&>
  auto Run(Step&& step) const {
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
    static_assert(std::is_reference_v<Step> || std::is_trivially_destructible_v<Step> ||
                      std::is_move_assignable_v<Step>,
                  "g++ 12 would destroy this lambda's captures twice: capture by reference, or "
                  "give the lambda a name and pass it or std::ref() of it");
#endif
    return RunStep<std::invoke_result_t<std::decay_t<Step>&>>(executor_, std::forward<Step>(step));
  }

 private:
  friend class Application;

  explicit Pool(std::shared_ptr<ManagedExecutor> executor) : executor_(std::move(executor)) {}

  static Coroutine<absl::Status> Submit(std::shared_ptr<ManagedExecutor> executor,
                                        absl::FunctionRef<void()> step);

  template <class T, class Step>
  static Coroutine<typename internal::Fallible<T>::type> RunStep(
      std::shared_ptr<ManagedExecutor> executor, Step step) {
    typename internal::Fallible<T>::type result;
    auto keep_result = [&] {
      if constexpr (std::is_void_v<T>) {
        step();
      } else {
        result = step();
      }
    };
    absl::Status ran = co_await Submit(std::move(executor), keep_result);
    if (!ran.ok()) co_return ran;
    co_return result;
  }

  std::shared_ptr<ManagedExecutor> executor_;
};

}  // namespace tandem
