// Built without optimization, where a compiler makes no tail calls.

#include <coroutine>
#include <future>
#include <latch>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "echo.tandem.h"
#include "test/framework/codegen/fixture.h"

namespace tandem::test {
namespace {

using forms::EchoConsumer;
using forms::Text;
using Result = absl::StatusOr<Text>;

// Suspends a coroutine and leaves it for the test to resume.
class Park : public std::suspend_always {
 public:
  explicit Park(std::coroutine_handle<>& slot) : slot_(&slot) {}
  void await_suspend(std::coroutine_handle<> self) const { *slot_ = self; }

 private:
  std::coroutine_handle<>* slot_;
};

// Resumes a coroutine on a new thread, which races with the one that suspended it.
struct Hop : std::suspend_always {
  static void await_suspend(std::coroutine_handle<> self) { std::thread(self).detach(); }
};

Coroutine<int> Value(int value) { co_return value; }

Coroutine<> Increment(std::shared_ptr<int> count) {
  ++*count;
  co_return;
}

Coroutine<int> Throw() {
  co_await Value(0);
  throw std::runtime_error("out of cheese");
}

TEST_CASE("a coroutine does nothing until it is started, and frees its frame either way") {
  const auto count = std::make_shared<int>(0);
  Coroutine<> coroutine = Increment(count);
  coroutine = Increment(count);
  CHECK(*count == 0);
  CHECK(count.use_count() == 2);
  Wait(std::move(coroutine));
  CHECK(*count == 1);
  CHECK(count.use_count() == 1);
}

TEST_CASE("a million awaits that end at once do not grow the stack") {
  const auto sum = []() -> Coroutine<int> {
    int total = 0;
    for (int i = 0; i < 1'000'000; ++i) total += co_await Value(1);
    co_return total;
  };
  CHECK(Wait(sum()) == 1'000'000);
}

TEST_CASE("a coroutine that ends on another thread resumes its awaiter once") {
  const auto hop = [](int value) -> Coroutine<std::unique_ptr<int>> {
    co_await Hop();
    co_return std::make_unique<int>(value);
  };
  const auto sum = [&]() -> Coroutine<int> {
    int total = 0;
    for (int i = 0; i < 2000; ++i) total += *co_await hop(1);
    co_return total;
  };
  CHECK(Wait(sum()) == 2000);
}

TEST_CASE("an exception reaches co_await and Wait as itself, and Spawn as a status") {
  const auto rescue = []() -> Coroutine<std::string> {
    try {
      co_return std::to_string(co_await Throw());
    } catch (const std::runtime_error& error) {
      co_return error.what();
    }
  };
  CHECK(Wait(rescue()) == "out of cheese");
  CHECK_THROWS_AS(Wait(Throw()), std::runtime_error);

  absl::StatusOr<int> outcome = 0;
  Spawn(Throw(), [&](absl::StatusOr<int> result) { outcome = std::move(result); });
  CHECK_THAT(MessageOf(outcome), Has("out of cheese"));
}

TEST_CASE("Spawn returns at the first suspension, and calls back after the frame is gone") {
  std::coroutine_handle<> parked;
  const auto park = [&](std::shared_ptr<int> /*held*/) -> Coroutine<> { co_await Park(parked); };
  const auto held = std::make_shared<int>();
  std::optional<absl::Status> outcome;
  Spawn(park(held), [&](absl::Status status) {
    CHECK(held.use_count() == 1);
    outcome = std::move(status);
  });
  CHECK_FALSE(outcome.has_value());
  CHECK(held.use_count() == 2);
  parked.resume();
  CHECK(outcome == absl::OkStatus());
}

// Answers no call until the test says so.
class Holder final : public forms::EchoDeferredProvider {
 public:
  explicit Holder(int calls) : arrived_(calls) {}

  // Waits for all the calls, then echoes them, last first.
  void Release() {
    arrived_.wait();
    for (; !held_.empty(); held_.pop_back()) held_.back().second.Send(held_.back().first);
  }

 private:
  void Say(ServerCall& /*call*/, const Text& request, Responder<Text> responder) override {
    const std::scoped_lock lock(mu_);
    held_.emplace_back(request, std::move(responder));
    arrived_.count_down();
  }

  std::latch arrived_;
  std::mutex mu_;
  std::vector<std::pair<Text, Responder<Text>>> held_;  // guarded by mu_ until all have arrived
};

Coroutine<Result> Await(PendingReply<Text>& pending) { co_return co_await pending; }

TEST_CASE("awaitable calls start at once, outlive their requests and yield one result each") {
  Application app("coroutines");
  const auto holder = std::make_shared<Holder>(3);
  const auto echo = Connect<EchoConsumer>(app, holder, GENERATE(kLoopbackUrl, kInprocUrl));

  std::vector<PendingReply<Text>> calls;
  for (const char* text : {"a", "b", "c"}) calls.push_back(echo.Say(kAwait, With<Text>(text)));
  holder->Release();

  const auto join = [&]() -> Coroutine<std::string> {
    std::string joined;
    for (size_t i = 0; i < calls.size(); ++i) joined += (co_await calls[i]).value().value();
    co_return joined;
  };
  CHECK(Wait(join()) == "abc");
  CHECK(absl::IsFailedPrecondition(Wait(Await(calls[0])).status()));
}

// A user's own coroutine type: it starts at once, and its owner may destroy it while it waits.
struct Foreign {
  struct promise_type {
    Foreign get_return_object() {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
  std::coroutine_handle<> handle;
};

Foreign NoteThread(EchoConsumer echo, std::promise<std::thread::id> resumed_on) {
  (co_await echo.Say(kAwait, {})).value();
  resumed_on.set_value(std::this_thread::get_id());
}

TEST_CASE("a coroutine of any type resumes on the thread that runs callbacks") {
  Application app("coroutines");
  const auto holder = std::make_shared<Holder>(2);
  const Url url = Must(app.Export(holder, kLoopbackUrl)).url();
  const auto echo = Must(app.Refer<EchoConsumer>("dubbo://" + url.Address() +
                                                 "?timeout=30000&threadpool=fixed&threads=1"));

  std::promise<std::thread::id> resumed_on;
  std::future<std::thread::id> resumed = resumed_on.get_future();
  NoteThread(echo, std::move(resumed_on));
  std::promise<std::thread::id> called_on;
  std::future<std::thread::id> called = called_on.get_future();
  echo.Say({}, [called_on = std::move(called_on)](const Result& /*result*/) mutable {
    called_on.set_value(std::this_thread::get_id());
  });
  holder->Release();
  CHECK(resumed.get() == called.get());
}

TEST_CASE("a call runs to its end when its awaitable is dropped or its awaiter destroyed") {
  Application app("coroutines");
  const auto holder = std::make_shared<Holder>(2);
  const auto echo = Connect<EchoConsumer>(app, holder, GENERATE(kLoopbackUrl, kInprocUrl));

  echo.Say(kAwait, {});
  std::promise<std::thread::id> resumed_on;
  std::future<std::thread::id> resumed = resumed_on.get_future();
  NoteThread(echo, std::move(resumed_on)).handle.destroy();

  holder->Release();
  CHECK_OK(app.Shutdown());
  CHECK_THROWS_AS(resumed.get(), std::future_error);
}

TEST_CASE("a coroutine resumes with an error when its call is cancelled or cannot be made") {
  auto app = std::make_unique<Application>("coroutines");
  const auto echo = Connect<EchoConsumer>(*app, std::make_shared<forms::EchoProvider>());

  std::stop_source stop;
  stop.request_stop();
  PendingReply<Text> cancelled =
      echo.Say(kAwait, {}, CallOptions().SetCancellation(stop.get_token()));
  CHECK(absl::IsCancelled(Wait(Await(cancelled)).status()));

  app.reset();
  PendingReply<Text> orphan = echo.Say(kAwait, {});
  const absl::Status status = Wait(Await(orphan)).status();
  CHECK_FALSE(status.ok());
  CHECK_FALSE(absl::IsUnimplemented(status));
}

}  // namespace
}  // namespace tandem::test
