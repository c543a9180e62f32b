// A provider's pools: when they refuse, who shares them, and when they close.

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <latch>
#include <stdexcept>
#include <utility>

#include "test/framework/fixture.h"

namespace tandem::test {
namespace {

using absl::StatusCode;

std::string PortPool(const Exported& exported) { return Cat("provider:", exported.url().port()); }

TEST_CASE("a burst of 1,000 instant calls on the default pool is served whole") {
  Peers peers;
  const EchoConsumer echo = peers.Refer(peers.Export(std::make_shared<TestProvider>()));
  Outcomes outcomes;
  for (int i = 0; i < 1000; ++i) echo.Say(Note(), outcomes.Callback());
  CHECK(CountOf(outcomes.Await(1000), StatusCode::kOk) == 1000);
}

TEST_CASE("of 300 slow calls 200 run, and 100 are refused with the figures and the cure") {
  const std::string type = GENERATE("fixed", "cached");
  const auto provider = std::make_shared<TestProvider>();
  Peers peers;
  const Exported exported = peers.Export(provider, type == "fixed" ? "" : "threadpool=cached");
  const EchoConsumer echo = peers.Refer(exported);
  Outcomes outcomes;
  for (int i = 0; i < 300; ++i) echo.Hold(Note(), outcomes.Callback());
  CHECK(provider->barrier.AwaitArrivals(200));
  CHECK(CountOf(outcomes.Await(100), StatusCode::kResourceExhausted) == 100);
  CHECK_THAT(MessageOf(echo.Say(Note())),
             Has(Cat("Thread pool is EXHAUSTED! Pool ", PortPool(exported), " (threadpool=", type,
                     "): 200 of threads=200 busy, 0 waiting with no queues= set, 0 completed, "
                     "101 refused. "
                     "Raise threads= to run more calls at once, or queues= to let more wait.")));

  provider->barrier.Open();
  CHECK(CountOf(outcomes.Await(300), StatusCode::kOk) == 200);
  CHECK(provider->barrier.arrivals() == 200);
}

TEST_CASE("a full pool answers every further call while its handler is still held") {
  const std::string dispatcher = GENERATE("all", "message", "execution", "connection", "mailbox");
  CAPTURE(dispatcher);
  const auto provider = std::make_shared<TestProvider>();
  // The observer's events wait in the same pool, and must not hold the refusals back.
  Peers peers(std::make_shared<ChannelHandler>());
  const Exported exported =
      ExportOnEach(peers, provider, Cat("threads=1&queues=0&dispatcher=", dispatcher));
  const EchoConsumer echo = peers.Refer(exported);
  Outcomes held;
  echo.Hold(Note(), held.Callback());
  REQUIRE(provider->barrier.AwaitArrivals(1));

  const EchoConsumer newcomer = peers.Refer(exported, "connections=1");
  Outcomes outcomes;
  for (int i = 0; i < 20; ++i) (i % 2 == 0 ? echo : newcomer).Say(Note(), outcomes.Callback());
  CHECK(CountOf(outcomes.Await(20), StatusCode::kResourceExhausted) == 20);

  provider->barrier.Open();
  CHECK(CountOf(held.Await(1), StatusCode::kOk) == 1);
  CHECK_OK(echo.Say(Note()));
}

TEST_CASE("as many back-to-back callers as threads are never refused") {
  const int threads = GENERATE(1, 8);
  Peers peers;
  const EchoConsumer echo = peers.Refer(
      ExportOnEach(peers, std::make_shared<TestProvider>(), Cat("queues=0&threads=", threads)));
  std::vector<std::future<absl::Status>> callers;
  for (int i = 0; i < threads; ++i) {
    callers.push_back(std::async(std::launch::async, [&] {
      absl::Status status;
      for (int call = 0; call < 400 && status.ok(); ++call) status = echo.Say(Note()).status();
      return status;
    }));
  }
  for (auto& caller : callers) CHECK_OK(caller.get());
}

TEST_CASE("an eager pool runs 10, queues 5 and refuses 1, however many handlers have thrown") {
  std::array<Barrier, 20> rounds;
  Peers peers;
  const auto provider =
      std::make_shared<TestProvider>([&](ServerCall&, const Note& request, Note&) {
        rounds.at(request.number()).Hold();
        if (request.text() == "throw") throw std::runtime_error("on purpose");
        return absl::OkStatus();
      });
  const EchoConsumer echo = peers.Refer(
      peers.Export(provider, "threadpool=eager&corethreads=2&threads=10&queues=5&alive=1"));
  for (size_t round = 0; round < rounds.size(); ++round) {
    Outcomes outcomes;
    for (int i = 0; i < 16; ++i) {
      echo.Say(MakeNote(i < 4 ? "throw" : "", round), outcomes.Callback());
    }
    CHECK(rounds[round].AwaitArrivals(10));
    CHECK_THAT(MessageOf(outcomes.Await(1).at(0)),
               Has("10 of threads=10 busy, 5 of queues=5 waiting"));
    rounds[round].Open();
    const std::vector<Outcome> all = outcomes.Await(16);
    CHECK(CountOf(all, StatusCode::kUnknown) == 4);
    REQUIRE(CountOf(all, StatusCode::kOk) == 11);
  }
}

TEST_CASE("a deferred handler holds its thread only until it returns") {
  const auto holder = std::make_shared<HoldingProvider>();
  Peers peers;
  const EchoConsumer echo = peers.Refer(peers.Export(holder, "threads=1&queues=1"));
  Outcomes outcomes;
  for (int i = 1; i <= 10; ++i) {
    echo.Hold(Note(), outcomes.Callback());
    REQUIRE(holder->AwaitHeld(i));
  }
  holder->AnswerAll();
  CHECK(CountOf(outcomes.Await(10), StatusCode::kOk) == 10);
}

TEST_CASE("services on a port with equal settings share one pool") {
  const auto first = NewThreadReporter();
  Peers peers;
  const PoolSpy pools(peers.server);
  const Exported exported = peers.Export(first, "threads=1");
  Must(peers.server.Export(NewThreadReporter(), At(exported, "group=b&threads=1&alive=60000")));
  CHECK(pools.Made() == Names{PortPool(exported)});

  const EchoConsumer second = peers.Refer(exported, "group=b");
  CHECK(Must(second.Say(Note())).text() == PoolKind(exported));
  peers.Refer(exported).Hold(Note(), Outcomes().Callback());
  REQUIRE(first->barrier.AwaitArrivals(1));
  CHECK(second.Say(Note()).status().code() == StatusCode::kResourceExhausted);
  first->barrier.Open();
}

TEST_CASE("a service with other settings, or that will not share, gets one pool of its own") {
  const std::string own =
      GENERATE("threads=2", "threads=1&share.threadpool=false", "threads=2&share.threadpool=false");
  // Only the group tells the second from the first in one case, and only the version in the other.
  const auto [tag, key] = GENERATE(table<std::string, std::string>(
      {{"group=b", "b/org.tandem.test.Echo"}, {"version=2", "org.tandem.test.Echo:2"}}));
  CAPTURE(own, tag);
  const auto first = NewThreadReporter();
  Peers peers;
  const PoolSpy pools(peers.server);
  const Exported exported = peers.Export(first, "threads=1");
  Must(peers.server.Export(NewThreadReporter(), At(exported, Cat(tag, "&", own))));
  CHECK(pools.Made() == Names{PortPool(exported), Cat(PortPool(exported), "/", key)});

  peers.Refer(exported).Hold(Note(), Outcomes().Callback());
  REQUIRE(first->barrier.AwaitArrivals(1));
  CHECK(Must(peers.Refer(exported, tag).Say(Note())).text() == "Echo");
  first->barrier.Open();
}

TEST_CASE("a first service that will not share leaves the port's name to those that do") {
  Peers peers;
  const PoolSpy pools(peers.server);
  const Exported exported =
      peers.Export(NewThreadReporter(), "group=a&threads=4&share.threadpool=false");
  Must(peers.server.Export(NewThreadReporter(), At(exported)));
  CHECK(pools.Made() == Names{PortPool(exported), PortPool(exported) + "/a/org.tandem.test.Echo"});
  CHECK(Must(peers.Refer(exported).Say(Note())).text() == PoolKind(exported));
}

TEST_CASE("each service gets the pool it asked for, whichever is exported first") {
  Names queries = {"group=a&threadpool=fixed&threads=720", "group=b&threadpool=cached&threads=100"};
  Names shapes = {"fixed/720", "cached/100"};
  if (GENERATE(false, true)) {
    std::ranges::reverse(queries);
    std::ranges::reverse(shapes);
  }
  Peers peers;
  const PoolSpy pools(peers.server);
  const Exported exported = peers.Export(NewThreadReporter(), queries[0]);
  Must(peers.server.Export(NewThreadReporter(), At(exported, queries[1])));
  const Names made = pools.Made();
  REQUIRE(made.size() == 2);
  CHECK(Names{pools.Shape(made[0]), pools.Shape(made[1])} == shapes);
}

TEST_CASE("a method with a setting of its own gets its own pool") {
  const std::string method = GENERATE("Hold", "hold");
  const auto provider = NewThreadReporter();
  Peers peers;
  const PoolSpy pools(peers.server);
  const Exported exported = peers.Export(provider, Cat("threadpool=eager&", method, ".threads=1"));
  const std::string name = PortPool(exported) + "/org.tandem.test.Echo/Hold";
  CHECK(pools.Made() == Names{PortPool(exported), name});
  CHECK(pools.Shape(name) == "eager/1");

  const EchoConsumer echo = peers.Refer(exported);
  echo.Hold(Note(), Outcomes().Callback());
  REQUIRE(provider->barrier.AwaitArrivals(1));
  CHECK(ThreadsNamed("Hold") == Names{"Hold-1"});
  CHECK_THAT(MessageOf(echo.Hold(Note())), Has(Cat("Pool ", name, " (")));
  CHECK(Must(echo.Say(Note())).text() == PoolKind(exported));
  provider->barrier.Open();
}

TEST_CASE("threadname names a pool's threads, and is cut to keep the number") {
  Peers peers;
  const Exported exported = peers.Export(NewThreadReporter(), "threadname=abcdefghijklmnopqrstuv");
  CHECK(Must(peers.Refer(exported).Say(Note())).text() == "abcdefghijklm");
}

TEST_CASE("Export names a conflict over a setting of the port, and leaves the port as it was") {
  const auto [first, second] = GENERATE(table<std::string, std::string>({
      {"dispatcher=all", "dispatcher=direct"},
      {"iothreads=1", "iothreads=3"},
      {"accepts=5", "accepts=6"},
  }));
  Peers peers;
  const PoolSpy pools(peers.server);
  const Exported exported = peers.Export(NewThreadReporter(), first);
  const auto refused =
      peers.server.Export(NewThreadReporter(), At(exported, "group=b&threads=3&" + second));
  CHECK(refused.status().code() == StatusCode::kInvalidArgument);
  CHECK_THAT(MessageOf(refused), Has(first) && Has(second) && Has(exported.url().Address()));
  CHECK(pools.Made() == Names{PortPool(exported)});
  CHECK_OK(peers.Refer(exported).Say(Note()));
}

TEST_CASE("a misspelt pool or dispatcher fails with the names that exist") {
  Peers peers;
  const Exported exported = peers.Export(NewThreadReporter());
  const auto [query, known] = GENERATE(table<std::string, std::string>(
      {{"threadpool=fixd", "limited"}, {"dispatcher=fixd", "execution"}}));
  CHECK_THAT(MessageOf(peers.server.Export(NewThreadReporter(), AnyPort(query))),
             Has("fixd") && Has(known));
  CHECK_THAT(MessageOf(peers.client.Refer<EchoConsumer>(At(exported, query))),
             Has("fixd") && Has(known));
}

TEST_CASE("a provider's pool closes when its last service leaves") {
  Peers peers;
  const PoolSpy pools(peers.server);
  const Exported first = peers.Export(NewThreadReporter());
  const Exported second = Must(peers.server.Export(NewThreadReporter(), At(first, "group=b")));
  const Exported own =
      Must(peers.server.Export(NewThreadReporter(), At(first, "group=c&threads=2")));
  CHECK_OK(peers.Refer(first, "group=c").Say(Note()));

  own.Unexport();
  first.Unexport();
  CHECK(Eventually([&] { return pools.Open() == Names{PortPool(first)}; }));
  CHECK(Eventually([] { return ThreadsNamed("Echo-").empty(); }));
  CHECK(Must(peers.Refer(first, "group=b").Say(Note())).text() == PoolKind(first));

  second.Unexport();
  CHECK(Eventually([&] { return pools.Open().empty() && ThreadsNamed("pool").empty(); }));
  CHECK(pools.Made().size() == 2);
}

TEST_CASE("64 threads exporting and referring at once make one server and pool for each port") {
  constexpr int kThreads = 64;
  struct Counter final : ChannelHandler {
    void Connected(Channel&) override { ++connections; }
    std::atomic<size_t> connections = 0;
  };
  const std::array<ReservedPort, 4> ports;
  const auto counter = std::make_shared<Counter>();
  Peers peers(counter);
  const PoolSpy provider_pools(peers.server);
  const PoolSpy consumer_pools(peers.client);

  std::latch start(kThreads);
  std::vector<std::future<absl::StatusOr<EchoConsumer>>> threads;
  for (int i = 0; i < kThreads; ++i) {
    threads.push_back(std::async(std::launch::async, [&, i]() -> absl::StatusOr<EchoConsumer> {
      const std::string group = Cat("group=g", i);
      const int port = ports[i % ports.size()].number();
      start.arrive_and_wait();
      // A second server on the port could not listen, and would fail here.
      const auto exported =
          peers.server.Export(NewThreadReporter(), Cat("dubbo://127.0.0.1:", port, "?", group));
      if (!exported.ok()) return exported.status();
      return peers.client.Refer<EchoConsumer>(Patient(*exported, group));
    }));
  }
  std::vector<EchoConsumer> consumers;
  for (auto& thread : threads) consumers.push_back(Must(thread.get()));
  for (int i = 0; i < kThreads; ++i) {
    CHECK(Must(consumers[i].Say(Note())).text() == Cat("pool", ports[i % ports.size()].number()));
  }
  CHECK(provider_pools.Made().size() == ports.size());
  CHECK(consumer_pools.Made().size() == ports.size());
  CHECK(counter->connections == ports.size());
}

// A user's pool that runs nothing, in the way that `idle.way` chooses.
class IdlePool final : public ThreadPool {
 public:
  absl::StatusOr<std::unique_ptr<Executor>> CreateExecutor(std::string_view /*name*/,
                                                           const Url& url) override {
    return std::make_unique<Idler>(url.Get("idle.way").value_or(""));
  }

 private:
  class Idler final : public Executor {
   public:
    explicit Idler(std::string_view way) : way_(way) {}

    void Submit(std::span<Task> tasks) override {
      if (way_ == "throw") throw std::runtime_error("out of order");
      for (Task& task : tasks) {
        if (way_ == "refuse") task.Refuse(absl::ResourceExhaustedError("closed for lunch"));
        if (way_ == "drop") task = Task();
      }
    }

   private:
    const std::string way_;
  };
};

TEST_CASE("a user's pool that runs nothing fails requests, and loses no reply or event") {
  struct Lifecycle final : ChannelHandler {
    void Connected(Channel&) override { events.Write("connected"); }
    void Disconnected(Channel&) override { events.Write("disconnected"); }
    Journal events;
  };
  const auto [way, text] = GENERATE(table<std::string, std::string>({
      {"refuse", "closed for lunch"},
      {"drop", "dropped the call"},
      {"ignore", "dropped the call"},
      {"throw", "out of order"},
  }));
  CAPTURE(way);
  const auto on_server = std::make_shared<Lifecycle>();
  const auto on_client = std::make_shared<Lifecycle>();
  Peers peers(on_server, on_client);
  REQUIRE_OK(peers.server.extensions().Register<ThreadPool>("idle", std::make_shared<IdlePool>()));
  REQUIRE_OK(peers.client.extensions().Register<ThreadPool>("idle", std::make_shared<IdlePool>()));
  const std::string query = Cat("threadpool=idle&idle.way=", way);
  const Exported exported = peers.Export(NewThreadReporter(), query);

  Outcomes outcomes;
  {
    const EchoConsumer echo = peers.Refer(exported, query);
    for (int i = 0; i < 10; ++i) echo.Say(Note(), outcomes.Callback());
  }
  for (const Outcome& outcome : outcomes.Await(10)) CHECK_THAT(MessageOf(outcome), Has(text));
  CHECK(on_server->events.Await(2) == Names{"connected", "disconnected"});
  CHECK(on_client->events.Await(2) == Names{"connected", "disconnected"});
  CHECK_OK(peers.client.Shutdown());
  CHECK(outcomes.Await(0).size() == 10);
}

TEST_CASE("a reply does not wait for requests that are stuck behind a full pool") {
  Application app(Quiet());
  const auto provider = std::make_shared<TestProvider>();
  const Exported exported = Must(app.Export(provider, AnyPort("threads=1&queues=100")));
  const auto echo = Must(app.Refer<EchoConsumer>(At(exported, "lazy=true&timeout=600000")));
  Outcomes outcomes;
  echo.Say(Note(), outcomes.Callback());
  for (int i = 0; i < 10; ++i) echo.Hold(Note(), outcomes.Callback());
  CHECK(CountOf(outcomes.Await(1), absl::StatusCode::kOk) == 1);
  provider->barrier.Open();
  CHECK(CountOf(outcomes.Await(11), absl::StatusCode::kOk) == 11);
}

}  // namespace
}  // namespace tandem::test
