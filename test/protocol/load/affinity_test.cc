// Where a coroutine goes on after a co_await.

#include <atomic>
#include <coroutine>
#include <latch>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "test/protocol/load/fixture.h"

namespace tandem::test {
namespace {

// An awaitable that Tandem knows nothing of. It resumes its waiter on a new thread.
class Elsewhere {
 public:
  struct Hop : std::suspend_always {
    explicit Hop(Elsewhere& owner) : elsewhere(&owner) {}
    void await_suspend(std::coroutine_handle<> waiter) const {
      const std::lock_guard lock(elsewhere->mu_);
      elsewhere->threads_.emplace_back([waiter] { waiter.resume(); });
    }
    Elsewhere* elsewhere;
  };

  ~Elsewhere() { const std::lock_guard lock(mu_); }

 private:
  std::mutex mu_;
  std::vector<std::jthread> threads_;  // guarded by mu_
};

// After each kind of co_await, notes its thread and how many others are running.
class Relay final : public FlowCoProvider {
 public:
  Relay(EchoConsumer echo, FlowConsumer flow) : echo_(std::move(echo)), flow_(std::move(flow)) {}

  Coroutine<absl::Status> Say(ServerCall& /*call*/, const Note& request, Note& /*reply*/) override {
    absl::Status status = (co_await echo_.Say(kAwait, request)).status();
    Work();
    co_await Elsewhere::Hop(elsewhere_);
    Work();
    status.Update(co_await Chat(request));
    Work();
    co_return status;
  }

  std::set<std::string> threads;
  int most_at_once = 0;

 private:
  using FlowCoProvider::Chat;

  Coroutine<absl::Status> Chat(const Note& request) {
    const auto chat = flow_.Chat();
    const bool sent = co_await chat.Write(kAwait, request);
    const std::optional<Note> echo = co_await chat.Read(kAwait);
    Work();
    if (!sent || !echo) co_return absl::DataLossError("no echo");
    co_return co_await chat.Finish(kAwait);
  }

  void Work() {
    std::unique_lock lock(mu_);
    threads.insert(ThisThreadName());
    most_at_once = std::max(most_at_once, ++running_);
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    lock.lock();
    --running_;
  }

  const EchoConsumer echo_;
  const FlowConsumer flow_;
  std::mutex mu_;
  int running_ = 0;
  Elsewhere elsewhere_;
};

struct Backend {
  Backend() {
    peers.Export(echo, "queues=-1");
    peers.Export(std::make_shared<CoroutineFlow>(), "queues=-1");
  }

  const std::shared_ptr<TestProvider> echo = std::make_shared<TestProvider>();
  Peers peers{"tri"};
};

TEST_CASE("a coroutine handler goes on in its method's pool after every co_await") {
  constexpr int kCalls = 40;
  Backend backend;
  const auto relay =
      std::make_shared<Relay>(backend.peers.Refer(), backend.peers.Refer<FlowConsumer>());
  Tally tally;
  Peers peers(EACH_PROTOCOL());
  peers.Export(relay, "Say.threads=2&queues=-1");
  const auto flow = peers.Refer<FlowConsumer>();
  for (int i = 0; i < kCalls; ++i) flow.Say({}, tally.Callback());
  REQUIRE_OK(tally.Await(kCalls));
  CHECK(relay->most_at_once <= 2);
  relay->threads.erase("Say-2");
  CHECK(relay->threads == std::set<std::string>{"Say-1"});
}

TEST_CASE("a caller never finds the pool full of the coroutine that has answered it") {
  Backend backend;
  Peers peers("dubbo");
  peers.Export(std::make_shared<Relay>(backend.peers.Refer(), backend.peers.Refer<FlowConsumer>()),
               "threads=1&queues=0");
  const auto flow = peers.Refer<FlowConsumer>();
  for (int i = 0; i < 50; ++i) REQUIRE_OK(flow.Say({}));
}

Coroutine<Outcome> Ask(const EchoConsumer& echo, bool hold, absl::Duration timeout) {
  const Note note;
  const CallOptions options = CallOptions().SetTimeout(timeout);
  PendingReply<Note> reply =
      hold ? echo.Hold(kAwait, note, options) : echo.Say(kAwait, note, options);
  co_return co_await reply;
}

TEST_CASE(
    "Wait() returns, with a reply or at the deadline, while it blocks every callback thread") {
  constexpr int kThreads = 4;
  constexpr int kCalls = 2 * kThreads;
  const bool hold = GENERATE(false, true);
  Barrier all_busy;
  Outcomes outcomes;
  Backend backend;
  const EchoConsumer echo = backend.peers.Refer(Cat("threads=", kThreads));
  for (int i = 0; i < kCalls; ++i) {
    echo.Say({}, [&, done = outcomes.Callback()](const Outcome& /*first*/) {
      all_busy.Hold();
      done(Wait(Ask(echo, hold, hold ? absl::Milliseconds(20) : absl::FromChrono(kHang))));
    });
  }
  CHECK(all_busy.AwaitArrivals(kThreads));
  all_busy.Open();
  CHECK(CountOf(outcomes.Await(kCalls),
                hold ? absl::StatusCode::kDeadlineExceeded : absl::StatusCode::kOk) == kCalls);
  backend.echo->barrier.Open();
}

TEST_CASE("a coroutine stays on the thread of its Wait(), which may be inside another") {
  Elsewhere elsewhere;
  Backend backend;
  const EchoConsumer echo = backend.peers.Refer();
  const auto inner = [](PendingReply<Note> reply) -> Coroutine<Outcome> {
    Outcome outcome = co_await reply;
    co_return outcome;
  };
  const auto outer = [&]() -> Coroutine<bool> {
    const std::thread::id here = std::this_thread::get_id();
    const Note note;
    const Outcome first = co_await echo.Say(kAwait, note);
    co_await Elsewhere::Hop(elsewhere);
    const Outcome second = Wait(inner(echo.Say(kAwait, note)));
    co_return first.ok() && second.ok() && std::this_thread::get_id() == here;
  };
  CHECK(Wait(outer()));
}

TEST_CASE("a coroutine that outlives the Wait() which began it still gets its reply") {
  Tally tally;
  Backend backend;
  const EchoConsumer echo = backend.peers.Refer();
  const auto starter = [&]() -> Coroutine<> {
    Spawn(Ask(echo, /*hold=*/true, absl::FromChrono(kHang)), tally.Callback());
    co_return;
  };
  Wait(starter());
  backend.echo->barrier.Open();
  CHECK_OK(tally.Await(1));
}

}  // namespace
}  // namespace tandem::test
