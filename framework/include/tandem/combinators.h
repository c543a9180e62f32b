#pragma once

// Waits for several things at once: calls, coroutines, or whatever else co_await takes. Each of
// these returns only when all of them have ended, so they may refer to the caller's variables.
// Coroutines among them start one after another, and after a co_await may run at the same time.

#include <concepts>
#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "tandem/coroutine.h"

namespace tandem {
namespace internal {

// Then rethrows the exception of the first in the list that had one.
Coroutine<> JoinAll(std::vector<Coroutine<>> children);
// The first branch to yield true or to throw wins, and the others are cancelled. Returns the index
// of the winner, if there is one, or throws what it did.
Coroutine<std::optional<size_t>> Race(std::vector<Coroutine<bool>> branches);

template <class T>
using ValueOf = std::conditional_t<std::is_void_v<AwaitResult<T>>, std::monostate, AwaitResult<T>>;

template <class T, std::same_as<T>... More>
std::vector<T> VectorOf(T first, More... more) {
  std::vector<T> all;
  all.reserve(1 + sizeof...(more));
  all.push_back(std::move(first));
  (all.push_back(std::move(more)), ...);
  return all;
}

// An awaitable, and then its result.
template <class T>
struct Slot {
  explicit Slot(T given) : awaitable(std::move(given)) {}

  Coroutine<> Fill() {
    if constexpr (std::is_void_v<AwaitResult<T>>) {
      co_await std::move(awaitable);
      value.emplace();
    } else {
      auto result = co_await std::move(awaitable);
      value.emplace(std::move(result));
    }
  }
  Coroutine<bool> FillToWin() {
    co_await Fill();
    co_return true;
  }
  Coroutine<bool> FillToWinIfOk() {
    try {
      co_await Fill();
    } catch (...) {
      value.emplace(CurrentExceptionStatus());
    }
    co_return value->ok();
  }

  T awaitable;
  std::optional<ValueOf<T>> value;
};

template <class T>
std::vector<Slot<T>> SlotsOf(std::vector<T> awaitables) {
  std::vector<Slot<T>> slots;
  slots.reserve(awaitables.size());
  for (T& awaitable : awaitables) slots.emplace_back(std::move(awaitable));
  return slots;
}

template <class... T>
Coroutine<std::tuple<ValueOf<T>...>> AllOf(Slot<T>... slots) {
  std::vector<Coroutine<>> children = internal::VectorOf(slots.Fill()...);
  co_await JoinAll(std::move(children));
  co_return std::tuple<ValueOf<T>...>(std::move(*slots.value)...);
}

template <size_t... kIndex, class... T>
Coroutine<std::variant<ValueOf<T>...>> AnyOf(std::index_sequence<kIndex...> /*indices*/,
                                             Slot<T>... slots) {
  std::vector<Coroutine<bool>> branches = internal::VectorOf(slots.FillToWin()...);
  const std::optional<size_t> winner = co_await Race(std::move(branches));
  std::optional<std::variant<ValueOf<T>...>> first;
  ((winner == kIndex ? void(first.emplace(std::in_place_index<kIndex>, std::move(*slots.value)))
                     : void()),
   ...);
  co_return std::move(*first);
}

template <class Result, class... T>
Coroutine<Result> FirstOkOf(Slot<T>... slots) {
  std::vector<Coroutine<bool>> branches = internal::VectorOf(slots.FillToWinIfOk()...);
  const std::optional<size_t> winner = co_await Race(std::move(branches));
  const std::vector<std::optional<Result>*> results = internal::VectorOf(&slots.value...);
  co_return std::move(**results[winner.value_or(0)]);
}

}  // namespace internal

// Yields every result, in the order given. One of type void is a std::monostate. A failure cancels
// nothing, and an exception is rethrown at the end.
//
//   auto [user, cart] = co_await WhenAll(users.Get(kAwait, id), carts.Get(kAwait, id));
template <internal::Awaitable First, internal::Awaitable... More>
auto WhenAll(First first, More... more) {
  return internal::AllOf(internal::Slot(std::move(first)), internal::Slot(std::move(more))...);
}

template <internal::Awaitable T>
Coroutine<std::vector<internal::ValueOf<T>>> WhenAll(std::vector<T> awaitables) {
  std::vector<internal::Slot<T>> slots = internal::SlotsOf(std::move(awaitables));
  std::vector<Coroutine<>> children;
  children.reserve(slots.size());
  for (internal::Slot<T>& slot : slots) children.push_back(slot.Fill());
  co_await internal::JoinAll(std::move(children));
  std::vector<internal::ValueOf<T>> results;
  results.reserve(slots.size());
  for (internal::Slot<T>& slot : slots) results.push_back(std::move(*slot.value));
  co_return results;
}

// Yields the result of the first to end, as a std::variant whose index() says which that was. The
// others are cancelled: their calls, streams, sleeps and futures end with kCancelled.
//
//   auto first = co_await WhenAny(users.Get(kAwait, id), Sleep(absl::Milliseconds(20)));
template <internal::Awaitable First, internal::Awaitable... More>
auto WhenAny(First first, More... more) {
  return internal::AnyOf(std::index_sequence_for<First, More...>(),
                         internal::Slot(std::move(first)), internal::Slot(std::move(more))...);
}

// Yields the first result that is OK, and cancels the others as WhenAny() does. If all fail, it
// yields the error of the first that was given. They must yield one kind of Status or StatusOr.
template <internal::Awaitable First, internal::Awaitable... More>
  requires(std::same_as<internal::AwaitResult<First>, internal::AwaitResult<More>> && ...)
auto FirstOk(First first, More... more) {
  return internal::FirstOkOf<internal::AwaitResult<First>>(internal::Slot(std::move(first)),
                                                           internal::Slot(std::move(more))...);
}

template <internal::Awaitable T>
Coroutine<internal::AwaitResult<T>> FirstOk(std::vector<T> awaitables) {
  if (awaitables.empty()) co_return absl::InvalidArgumentError("FirstOk() was given nothing");
  std::vector<internal::Slot<T>> slots = internal::SlotsOf(std::move(awaitables));
  std::vector<Coroutine<bool>> branches;
  branches.reserve(slots.size());
  for (internal::Slot<T>& slot : slots) branches.push_back(slot.FillToWinIfOk());
  const std::optional<size_t> winner = co_await internal::Race(std::move(branches));
  co_return std::move(*slots[winner.value_or(0)].value);
}

// A vector of calls or coroutines cannot be copied: pass it with std::move().
template <class T>
  requires(!std::copy_constructible<T>)
void WhenAll(std::vector<T>& pass_it_with_std_move) = delete;
template <class T>
  requires(!std::copy_constructible<T>)
void FirstOk(std::vector<T>& pass_it_with_std_move) = delete;

}  // namespace tandem
