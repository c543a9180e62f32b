// Waiting for several things, for a time, for another thread and for a pool.

#include <stdexcept>
#include <thread>

#include "test/framework/handlers/fixture.h"
#include "test/support/coroutine_flow.h"

namespace tandem::test {
namespace {

using testing::ManualClock;
using testing::Serve;

Coroutine<int> ValueAfter(int millis, int value) {
  const absl::Status slept = co_await Sleep(Milliseconds(millis));
  if (value < 0) throw std::runtime_error("out of cheese");
  co_return slept.ok() ? value : 0;
}

Coroutine<> Nothing() { co_return; }

struct Backend {
  PendingReply<Note> Say(std::string_view text, int after_millis) const {
    return echo.Say(kAwait, MakeNote(text, after_millis));
  }

  const std::shared_ptr<Sleeper> sleeper = std::make_shared<Sleeper>();
  Application app{Quiet()};
  const EchoConsumer echo = Connect(app, sleeper, "tri");
};

TEST_CASE_METHOD(Backend, "WhenAll yields every result in the order given, failures too") {
  const auto [slow, failed, number, nothing] =
      Wait(WhenAll(Say("slow", 5), Say("fail", 0), ValueAfter(1, 7), Nothing()));
  CHECK(Must(slow).text() == "slow");
  CHECK(CodeOf(failed) == StatusCode::kNotFound);
  CHECK(number == 7);

  std::vector<Coroutine<int>> many;
  for (int i = 0; i < 500; ++i) many.push_back(ValueAfter(i % 3, i));
  const std::vector<int> values = Wait(WhenAll(std::move(many)));
  for (int i = 0; i < 500; ++i) REQUIRE(values.at(i) == i);
  CHECK(Wait(WhenAll(std::vector<PendingReply<Note>>())).empty());
  CHECK_THROWS_AS(Wait(WhenAll(ValueAfter(0, -1), Say("", 5))), std::runtime_error);
}

TEST_CASE_METHOD(Backend, "WhenAny yields the first, and the providers of the others are told") {
  const auto nested = [&]() -> Coroutine<Outcome> { co_return co_await Say("nested", kAnHour); };
  const auto all_have_begun = [&]() -> Coroutine<int> {
    while (sleeper->begun < 2) (co_await Sleep(Milliseconds(1))).IgnoreError();
    co_return 7;
  };
  const Promise<int> never;
  const auto first = Wait(WhenAny(Say("begun before", kAnHour), nested(), all_have_begun(),
                                  Sleep(absl::InfiniteDuration()), never.future()));
  CHECK(std::get<2>(first) == 7);
  CHECK(Eventually([&] { return sleeper->cancelled == 2; }));
  CHECK_THROWS_AS(Wait(WhenAny(Say("", kAnHour), ValueAfter(1, -1))), std::runtime_error);
}

TEST_CASE_METHOD(Backend, "a read that loses a race cancels its stream") {
  const auto chat = Connect<FlowConsumer>(app, std::make_shared<CoroutineFlow>(), "tri").Chat();
  CHECK(Wait(WhenAny(chat.Read(kAwait), Sleep(Milliseconds(1)))).index() == 1);
  CHECK(CodeOf(chat.Finish()) == StatusCode::kCancelled);
}

TEST_CASE_METHOD(Backend, "FirstOk passes over failures, and yields the first given if all fail") {
  CHECK(Must(Wait(FirstOk(Say("fail", 0), Say("never", kAnHour), Say("ok", 5)))).text() == "ok");
  std::vector<PendingReply<Note>> calls;
  for (const int millis : {5, 0}) calls.push_back(Say("fail", millis));
  const Outcome failed = Wait(FirstOk(std::move(calls)));
  CHECK(failed.status() == absl::NotFoundError("at 5"));
  CHECK(CodeOf(Wait(FirstOk(std::vector<PendingReply<Note>>()))) == StatusCode::kInvalidArgument);
}

TEST_CASE_METHOD(Backend, "a loser can still roll back, with a detached call") {
  absl::Status rolled_back = absl::UnknownError("not tried");
  const auto transact = [&]() -> Coroutine<> {
    (co_await Sleep(absl::Hours(1))).IgnoreError();
    const Note rollback = MakeNote("", 5);
    rolled_back = (co_await echo.Say(kAwait, rollback, CallOptions().Detach())).status();
  };
  Wait(WhenAny(transact(), Nothing()));
  CHECK_OK(rolled_back);
}

TEST_CASE_METHOD(Backend, "what the winner of a race has begun is still cancelled with its call") {
  const auto begin = [&]() -> Coroutine<PendingReply<Note>> { co_return Say("", kAnHour); };
  const auto handler = [&](ServerCall&, const Note&, Note&) -> Coroutine<absl::Status> {
    auto won = co_await WhenAny(begin());
    co_return (co_await std::get<0>(won)).status();
  };
  const auto outer =
      Serve<EchoConsumer>(app, std::make_shared<ScriptedCoroutine>(handler)).Say(kAwait, {});
  REQUIRE(Eventually([&] { return sleeper->begun == 1; }));
  outer.Cancel();
  CHECK(Eventually([&] { return sleeper->cancelled == 1; }));
  CHECK_OK(app.Shutdown());
}

TEST_CASE_METHOD(Backend, "a handler can Wait() for its calls though it holds the only thread") {
  const auto handler = [&](ServerCall&, const Note& request, Note&) -> Coroutine<absl::Status> {
    PendingReply<Note> early = Say("", 0);
    std::this_thread::sleep_for(std::chrono::milliseconds(request.number()));
    co_return std::get<0>(Wait(WhenAll(std::move(early), Say("", 1)))).status();
  };
  const auto outer = Serve<EchoConsumer>(app, std::make_shared<ScriptedCoroutine>(handler),
                                         GENERATE("threads=1", "dispatcher=mailbox"));
  for (const int millis : {0, 20}) CHECK_OK(outer.Say(MakeNote("", millis)));
}

TEST_CASE("races inside handlers, with ties, end exactly once") {
  constexpr int kCalls = 300;
  Outcomes outcomes;
  Application app(Quiet());
  const auto next = Serve<EchoConsumer>(app, std::make_shared<Sleeper>(), "queues=-1");
  const auto race = [&](ServerCall&, const Note& request, Note&) -> Coroutine<absl::Status> {
    const auto first = co_await WhenAny(
        FirstOk(next.Say(kAwait, request), next.Say(kAwait, request)), ValueAfter(1, 1));
    co_return first.index() == 0 ? std::get<0>(first).status() : absl::OkStatus();
  };
  const auto echo =
      Serve<EchoConsumer>(app, std::make_shared<ScriptedCoroutine>(race), "threads=4&queues=-1");
  for (int i = 0; i < kCalls; ++i) echo.Say(MakeNote("", i % 2), outcomes.Callback());
  CHECK(CountOf(outcomes.Await(kCalls), StatusCode::kOk) == kCalls);
}

TEST_CASE("a future yields what another thread sets, once, and never runs inside Set()") {
  const Promise<std::unique_ptr<int>> promise;
  const auto take = [&]() -> Coroutine<std::pair<int, std::thread::id>> {
    const auto value = co_await promise.future();
    co_return std::pair(*value.value(), std::this_thread::get_id());
  };
  const Promise<std::pair<int, std::thread::id>> taken;
  Spawn(take(), [taken](auto outcome) { taken.Set(std::move(outcome)); });
  promise.Set(std::make_unique<int>(7));
  promise.Set(std::make_unique<int>(8));
  const auto [value, thread] = Must(Wait(taken.future()));
  CHECK(value == 7);
  CHECK(thread != std::this_thread::get_id());
  CHECK(CodeOf(Wait(promise.future())) == StatusCode::kFailedPrecondition);

  const Promise<int> late;
  CHECK(Wait(WhenAny(late.future(), Nothing())).index() == 1);
  late.Set(9);
  CHECK(Must(Wait(late.future())) == 9);

  const Promise<> signal;
  signal.Set();
  CHECK_OK(Wait(signal.future()));

  Promise<> dropped;
  const Future<> orphan = dropped.future();
  const std::jthread dropper([last = std::move(dropped)]() mutable { Promise<>(std::move(last)); });
  CHECK(CodeOf(Wait(orphan)) == StatusCode::kInternal);
}

TEST_CASE("a sleep and a future end at their call's deadline, in its pool") {
  const bool sleeps = GENERATE(false, true);
  const Promise<> never;
  const Promise<std::string> woke;
  Application app(Quiet());
  const auto handler = [&](ServerCall&, const Note&, Note&) -> Coroutine<absl::Status> {
    absl::Status status;
    if (sleeps) {
      status = co_await Sleep(absl::Hours(1));
    } else {
      status = co_await never.future();
    }
    woke.Set(Cat(absl::StatusCodeToString(status.code()), " on ", ThisThreadName()));
    co_return status;
  };
  const auto echo = Serve<EchoConsumer>(app, std::make_shared<ScriptedCoroutine>(handler),
                                        "threads=1&threadname=mine");
  ManualClock clock;
  PendingReply<Note> reply = echo.Say(kAwait, {}, CallOptions().SetTimeout(absl::Seconds(5)));
  clock.Advance(absl::Seconds(5));
  CHECK(Must(Wait(woke.future())) == "DEADLINE_EXCEEDED on mine-1");
  CHECK(CodeOf(Wait(reply)) == StatusCode::kDeadlineExceeded);
}

TEST_CASE("a mailbox's own loop of sleeps resumes in it, and ends when it stops") {
  class Poller final : public EchoProvider {
   public:
    void OnStart() override {
      Spawn(Poll(), [this](const absl::Status& /*ended*/) { events += " ended"; });
    }
    void OnStop() override { events += " stopped"; }
    std::string events = "started";
    std::atomic<int> polls{0};

   private:
    Coroutine<> Poll() {
      for (absl::Status slept; slept.ok(); ++polls)
        slept = co_await Sleep(Milliseconds(polls < 3 ? 1 : kAnHour));
    }
  };
  const auto poller = std::make_shared<Poller>();
  Application app(Quiet());
  Serve<EchoConsumer>(app, poller, "dispatcher=mailbox");
  REQUIRE(Eventually([&] { return poller->polls == 3; }));
  CHECK_OK(app.Shutdown());
  CHECK(poller->events == "started ended stopped");
}

TEST_CASE("a step runs on its named pool as part of the call, and the handler then goes back") {
  Application app(Quiet());
  const Pool pool = Must(app.MakePool("model", "threads=1"));
  const auto tenants = testing::Fake<EchoConsumer>(app, [](ServerCall& call, const Note&) {
    return MakeNote(call.attachments().Get("tenant").value_or(""));
  });
  const auto handler = [&](ServerCall&, const Note&, Note& reply) -> Coroutine<absl::Status> {
    const absl::StatusOr<std::string> seen = co_await pool.Run(
        [&] { return Cat(ThisThreadName(), " ", tenants.Say({}).value().text(), " "); });
    reply.set_text(seen.value() + ThisThreadName());
    co_return absl::OkStatus();
  };
  const auto echo = Serve<EchoConsumer>(app, std::make_shared<ScriptedCoroutine>(handler),
                                        "threads=1&threadname=mine");
  CHECK(Must(echo.Say({}, CallOptions().Attach("tenant", "acme"))).text() == "model-1 acme mine-1");
  CHECK(Wait(pool.Run([] { return absl::NotFoundError("no"); })) == absl::NotFoundError("no"));
  CHECK_THAT(MessageOf(Wait(pool.Run([] { throw std::runtime_error("cheese"); }))), Has("cheese"));

  const auto slow = [] { std::this_thread::sleep_for(std::chrono::milliseconds(60)); };
  CHECK_OK(std::get<2>(Wait(WhenAll(pool.Run(slow), pool.Run(slow), pool.Run([] {})))));

  CHECK_OK(app.MakePool("model", "threads=1"));
  CHECK(CodeOf(app.MakePool("model", "threads=2")) == StatusCode::kAlreadyExists);
  CHECK_THAT(MessageOf(app.MakePool("other", "thread=2")), Has("no setting of a pool"));
  CHECK_THAT(MessageOf(app.MakePool("other", "threadpool=none")), Has("none"));
  CHECK(CodeOf(app.MakePool("provider:20880", "")) == StatusCode::kInvalidArgument);
}

TEST_CASE("a named pool refuses a step when full, skips an unwanted one, and can be resized") {
  Barrier barrier;
  Outcomes held;
  bool ran = false;
  Application app(Quiet());
  const Pool pool = Must(app.MakePool("model", "threads=1&queues=0"));
  const auto hold = [&] {
    barrier.Hold();
    return Note();
  };
  Spawn(pool.Run(hold), held.Callback());
  REQUIRE(barrier.AwaitArrivals(1));
  CHECK_THAT(MessageOf(Wait(pool.Run([&] { ran = true; }))), Has("EXHAUSTED! Pool model"));

  REQUIRE_OK(app.SetPool("model", "queues=1"));
  const Promise<size_t> winner;
  Spawn(WhenAny(pool.Run([&] { ran = true; }), Nothing()),
        [&](const auto& first) { winner.Set(first->index()); });
  REQUIRE_OK(app.SetPool("model", "threads=2"));
  CHECK(Must(Wait(winner.future())) == 1);
  CHECK_FALSE(ran);
  barrier.Open();
  CHECK_OK(held.Await(1).at(0));
}

TEST_CASE("a reply fills what its options keep only when it is awaited") {
  const auto provider = std::make_shared<TestProvider>([](ServerCall& call, const Note&, Note&) {
    call.reply_attachments().Set("served", "yes");
    return absl::OkStatus();
  });
  Application app(Quiet());
  const EchoConsumer echo = Connect(app, provider, "dubbo");
  Attachments awaited;
  CHECK_OK(Wait(echo.Say(kAwait, {}, CallOptions().KeepReplyAttachments(awaited))));
  CHECK(awaited.Get("served") == "yes");

  Attachments dropped;
  bool never_ran = true;
  echo.Say(kAwait, {}, CallOptions().KeepReplyAttachments(dropped).KeepNeverRan(never_ran));
  CHECK_OK(app.Shutdown());
  CHECK(dropped.empty());
  CHECK(never_ran);
}

}  // namespace
}  // namespace tandem::test
