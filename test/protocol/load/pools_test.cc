// How a provider's pools share their threads among bursts, streams and unary calls.

#include <atomic>
#include <chrono>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "test/protocol/load/fixture.h"

namespace tandem::test {
namespace {

using absl::StatusCode;

TEST_CASE("without queues, the calls beyond a pool of stuck threads are still refused") {
  Outcomes outcomes;
  const auto provider = std::make_shared<TestProvider>();
  Peers peers(EACH_PROTOCOL());
  peers.Export(provider, "threads=4");
  const EchoConsumer echo = peers.Refer();
  for (int i = 0; i < 6; ++i) echo.Hold({}, outcomes.Callback());
  CHECK(CountOf(outcomes.Await(2), StatusCode::kResourceExhausted) == 2);
  provider->barrier.Open();
  CHECK(CountOf(outcomes.Await(6), StatusCode::kOk) == 4);
}

// The handler has the second call sent and queued before it returns. A stalled machine may outlast
// the brief wait, so that is asked to succeed only once.
TEST_CASE("a call waits for a thread that is about to come free, unless queues=0 is written out") {
  const bool written_out = GENERATE(false, true);
  std::optional<EchoConsumer> echo;
  std::promise<Outcome> second;
  Peers peers("dubbo");
  const auto provider = std::make_shared<TestProvider>([&](ServerCall&, const Note&, Note&) {
    echo->Hold({}, CallOptions().SetTimeout(absl::FromChrono(kHang)),
               [&](Outcome outcome) { second.set_value(std::move(outcome)); });
    return absl::OkStatus();
  });
  provider->barrier.Open();
  Must(peers.server.Export(provider,
                           Cat("inproc://here?threads=1", written_out ? "&queues=0" : "")));
  echo = Must(peers.server.Refer<EchoConsumer>(Cat("inproc://here?", kPatient)));
  const StatusCode wanted = written_out ? StatusCode::kResourceExhausted : StatusCode::kOk;
  CHECK(Eventually([&] {
    second = {};
    std::future<Outcome> outcome = second.get_future();
    return echo->Say({}).ok() && CodeOf(outcome.get()) == wanted;
  }));
}

TEST_CASE("a unary call takes its turn among streams that never rest") {
  constexpr int kStreams = 40;
  std::atomic<bool> answered = false;
  Tally tally;
  const auto provider = std::make_shared<CoroutineFlow>();
  provider->each = [] { std::this_thread::sleep_for(std::chrono::milliseconds(2)); };
  Peers peers("tri");
  peers.Export(provider, "threads=2&queues=-1");
  const auto flow = peers.Refer<FlowConsumer>();
  std::atomic<int> chatting = 0;
  const auto chatter = [&]() -> Coroutine<absl::Status> {
    const auto chat = flow.Chat();
    const Note note;
    for (int i = 0; !answered; ++i) {
      const bool sent = co_await chat.Write(kAwait, note);
      const std::optional<Note> echo = co_await chat.Read(kAwait);
      if (!sent || !echo) break;
      if (i == 0) ++chatting;
    }
    co_return co_await chat.Finish(kAwait);
  };
  for (int i = 0; i < kStreams; ++i) Spawn(chatter(), tally.Callback());
  CHECK(Eventually([&] { return chatting == kStreams; }));
  CHECK_OK(flow.Say({}));
  answered = true;
  CHECK_OK(tally.Await(kStreams));
}

TEST_CASE("idle blocking streams leave the unary calls their threads") {
  Peers peers("tri");
  peers.Export(std::make_shared<ScriptedFlow>(), "threads=3&queues=0");
  const auto flow = peers.Refer<FlowConsumer>();
  std::vector<DuplexStream<Note, Note>> idle;
  for (int i = 0; i < 3; ++i) {
    idle.push_back(flow.Chat());
    REQUIRE((idle.back().Write({}) && idle.back().Read()));
  }
  CHECK_OK(flow.Say({}));
  CHECK_THAT(MessageOf(flow.Chat().Finish()), Has(Cat("provider:", peers.port, "/streams")));
}

TEST_CASE("a connection that is full of streams gets a sibling, which goes when it is idle") {
  Peers peers("tri");
  peers.Export(std::make_shared<CoroutineFlow>(), "queues=-1");
  const auto flow = peers.Refer<FlowConsumer>("silence.timeout=600");
  std::vector<DuplexStream<Note, Note>> idle;
  for (int i = 0; i < 1024; ++i) idle.push_back(flow.Chat());
  CHECK_OK(flow.Say({}));
  CHECK(peers.on_server->connected >= 2);
  CHECK(
      Eventually([&] { return peers.on_server->disconnected == peers.on_server->connected - 1; }));
  CHECK((idle.front().Write({}) && idle.front().Read()));
}

TEST_CASE("an adaptive pool gives blocked calls their threads") {
  constexpr int kCalls = 100;
  Tally tally;
  const auto provider = std::make_shared<TestProvider>();
  Peers peers("dubbo");
  peers.Export(provider, "threadpool=adaptive&limiter=none");
  const EchoConsumer echo = peers.Refer();
  for (int i = 0; i < kCalls; ++i) echo.Hold({}, tally.Callback());
  CHECK(provider->barrier.AwaitArrivals(kCalls));
  provider->barrier.Open();
  CHECK_OK(tally.Await(kCalls));
}

// Admits the calls of one tenant, and notes what it is told.
class TenantLimiter final : public LimiterFactory {
 public:
  absl::StatusOr<std::unique_ptr<Limiter>> CreateLimiter(std::string_view /*pool*/,
                                                         const Url& url) override {
    return std::make_unique<OfPool>(*this, std::string(url.Get("tenant.name").value_or("")));
  }

  std::string method;
  Task::Clock::time_point deadline;
  std::atomic<int> started = 0;
  std::atomic<int> ended = 0;

 private:
  struct OfPool final : Limiter {
    OfPool(TenantLimiter& owner, std::string name) : notes(owner), tenant(std::move(name)) {}

    absl::Status Admit(const Task& request) override {
      if (request.attachments().Get("tenant") != tenant)
        return absl::ResourceExhaustedError("not you");
      notes.method = request.method();
      notes.deadline = request.deadline();
      return absl::OkStatus();
    }
    void Started(const Task& /*request*/, absl::Duration /*waited*/) noexcept override {
      ++notes.started;
    }
    void Ended(const Task& /*request*/, std::optional<absl::Duration> ran) noexcept override {
      notes.ended += ran ? 1 : 0;
    }

    TenantLimiter& notes;
    const std::string tenant;
  };
};

TEST_CASE("a limiter is asked before the queue, and sees the method, deadline and attachments") {
  const auto limiter = std::make_shared<TenantLimiter>();
  Peers peers(EACH_PROTOCOL());
  REQUIRE_OK(peers.server.extensions().Register<LimiterFactory>("tenant", limiter));
  CHECK_THAT(MessageOf(peers.server.Export(std::make_shared<TestProvider>(), AnyPort("limiter=x"))),
             Has("adaptive, tenant"));
  peers.Export(std::make_shared<TestProvider>([](ServerCall& call, const Note&, Note& reply) {
                 reply.set_text(std::string(call.attachments().Get("tenant").value_or("")));
                 return absl::OkStatus();
               }),
               Cat("limiter=tenant&tenant.name=ada&threadpool=", GENERATE("fixed", "priority")));
  const EchoConsumer echo = peers.Refer();

  bool never_ran = false;
  CHECK(MessageOf(echo.Say({}, CallOptions().KeepNeverRan(never_ran))) == "not you");
  CHECK(never_ran);
  const auto before = Task::Clock::now();
  CHECK(Must(echo.Say({}, CallOptions().Attach("tenant", "ada"))).text() == "ada");
  CHECK((limiter->started == 1 && limiter->ended == 1));
  CHECK(limiter->method == "tandem.test.Echo.Say");
  CHECK(limiter->deadline > before + std::chrono::seconds(30));
  CHECK(limiter->deadline < before + std::chrono::seconds(120));
}

TEST_CASE("a priority pool serves by the caller's attachment") {
  std::string order;
  Outcomes outcomes;
  const auto provider = std::make_shared<TestProvider>([&](ServerCall&, const Note& note, Note&) {
    order += note.text();
    return absl::OkStatus();
  });
  Peers peers(EACH_PROTOCOL());
  peers.Export(provider, "threadpool=priority&threads=1&queues=2&priority.wait=60000");
  const EchoConsumer echo = peers.Refer();
  echo.Hold({}, outcomes.Callback());
  REQUIRE(provider->barrier.AwaitArrivals(1));
  for (const char* priority : {"2", "1", "3"}) {
    echo.Say(MakeNote(priority), CallOptions().Attach("priority", priority), outcomes.Callback());
  }
  CHECK_THAT(MessageOf(outcomes.Await(1).at(0)), Has("shed a call of priority 1"));
  provider->barrier.Open();
  CHECK(CountOf(outcomes.Await(4), StatusCode::kOk) == 3);
  CHECK(order == "32");
}

}  // namespace
}  // namespace tandem::test
