// A consumer's pools: who shares them, and how many threads they cost.

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "test/framework/fixture.h"

namespace tandem::test {
namespace {

using absl::StatusCode;

std::string ClientPool(const Exported& exported) { return "consumer:" + exported.url().Address(); }

// The same port number at another loopback address.
Exported ExportBeside(Peers& peers, const Exported& exported) {
  return Must(
      peers.server.Export(NewThreadReporter(), Cat("dubbo://127.0.0.2:", exported.url().port())));
}

// The name of the thread that runs a callback.
std::string CallbackThread(const EchoConsumer& echo) {
  const auto journal = std::make_shared<Journal>();
  echo.Say(Note(), [journal](const Outcome& outcome) {
    journal->Write(outcome.ok() ? ThisThreadName() : outcome.status().ToString());
  });
  return journal->Await(1).at(0);
}

struct ConnectionCounter final : ChannelHandler {
  void Connected(Channel& /*channel*/) override { ++count; }
  std::atomic<int> count = 0;
};

TEST_CASE("share.threadpool gives a pool to each client, to each port, or to all") {
  Peers peers;
  const PoolSpy pools(peers.client);
  const Exported first = peers.Export(NewThreadReporter());
  const Exported beside = ExportBeside(peers, first);
  const Exported other = peers.Export(NewThreadReporter());

  const std::string query =
      GENERATE("", "share.threadpool=false", "share.threadpool=port", "share.threadpool=true");
  Names expected = {ClientPool(first), ClientPool(beside), ClientPool(other)};
  if (query.ends_with("port")) {
    expected = {Cat("consumer:", first.url().port()), Cat("consumer:", other.url().port())};
  } else if (query.ends_with("true")) {
    expected = {"consumer:shared"};
  }
  std::vector<EchoConsumer> consumers;
  for (const Exported& exported : {first, beside, other, first}) {
    consumers.push_back(peers.Refer(exported, query));
    CHECK_THAT(CallbackThread(consumers.back()), Has("consumer-"));
  }
  std::ranges::sort(expected);
  CHECK(pools.Made() == expected);
  CHECK(pools.Shape(expected[0]) == "cached/200");
}

TEST_CASE("references that differ in pool or dispatcher share neither connection nor pool") {
  const std::string sharing = Cat("share.threadpool=", GENERATE("false", "port", "true"));
  const std::string other = GENERATE("threads=3", "threadpool=fixed", "dispatcher=message");
  CAPTURE(sharing, other);
  const auto connections = std::make_shared<ConnectionCounter>();
  Peers peers(connections);
  const PoolSpy pools(peers.client);
  const Exported exported = peers.Export(NewThreadReporter());

  const EchoConsumer first = peers.Refer(exported, sharing);
  const EchoConsumer alike = peers.Refer(exported, sharing + "&Say.timeout=99000");
  const EchoConsumer unlike = peers.Refer(exported, Cat(sharing, "&", other));
  for (const EchoConsumer& echo : {first, alike, unlike}) CHECK_OK(echo.Say(Note()));
  CHECK(connections->count == 2);
  CHECK(pools.Made().size() == 2);
}

TEST_CASE("a consumer does not inherit pool settings from a provider's URL") {
  Peers peers;
  const PoolSpy pools(peers.client);
  const Exported exported = peers.Export(NewThreadReporter());
  const EchoConsumer echo = peers.Refer(
      exported, "side=provider&threadpool=custom&threads=1200&threadname=x&share.threadpool=true");
  CHECK(pools.Made() == Names{ClientPool(exported)});
  CHECK(pools.Shape(ClientPool(exported)) == "cached/200");
  CHECK_THAT(CallbackThread(echo), Has("consumer-"));
}

TEST_CASE("a consumer's pool closes after its last reference and its last call") {
  const auto provider = std::make_shared<TestProvider>();
  Peers peers;
  const PoolSpy pools(peers.client);
  const Exported exported = peers.Export(provider);
  std::optional<EchoConsumer> first = peers.Refer(exported, "threadpool=fixed");
  std::optional<EchoConsumer> second = peers.Refer(exported, "threadpool=fixed");
  first.reset();
  Outcomes outcomes;
  second->Hold(Note(), outcomes.Callback());
  second.reset();
  CHECK(provider->barrier.AwaitArrivals(1));
  CHECK(pools.Open() == Names{ClientPool(exported)});

  provider->barrier.Open();
  CHECK(CountOf(outcomes.Await(1), StatusCode::kOk) == 1);
  CHECK(Eventually([&] { return pools.Open().empty() && ThreadsNamed("consumer").empty(); }));
}

TEST_CASE("a client that comes and goes leaves a shared pool to the others") {
  const std::string query =
      Cat("threadpool=fixed&threads=1&share.threadpool=", GENERATE("port", "true"));
  Peers peers;
  const PoolSpy pools(peers.client);
  const Exported staying = peers.Export(NewThreadReporter());
  const Exported leaving = ExportBeside(peers, staying);
  const EchoConsumer echo = peers.Refer(staying, query);
  for (int round = 0; round < 50; ++round) {
    REQUIRE(CallbackThread(peers.Refer(leaving, query)) == "consumer-1");
    REQUIRE(CallbackThread(echo) == "consumer-1");
  }
  CHECK(pools.Made().size() == 1);
  CHECK(pools.Open() == pools.Made());
}

TEST_CASE("calls that expire while the callback pool is full all complete, once") {
  constexpr int kCalls = 1000;
  const std::string query = Cat("threads=1&queues=0&threadpool=", GENERATE("cached", "fixed"));
  const auto holder = std::make_shared<HoldingProvider>();
  Barrier callback;
  Peers peers;
  const Exported exported = peers.Export(holder, "dispatcher=direct");
  const EchoConsumer echo = peers.Refer(exported, query);
  echo.Say(Note(), [&](const Outcome&) { callback.Hold(); });
  REQUIRE(callback.AwaitArrivals(1));

  const CallOptions briefly = CallOptions().SetTimeout(absl::Milliseconds(10));
  Outcomes outcomes;
  for (int i = 0; i < kCalls; ++i) echo.Hold(Note(), briefly, outcomes.Callback());
  // A blocking call needs no pool. It is the last to expire.
  CHECK(echo.Hold(Note(), briefly).status().code() == StatusCode::kDeadlineExceeded);
  CHECK(outcomes.Await(0).empty());

  // The late replies must complete nothing a second time.
  peers.AwaitQueued(exported, query);
  holder->AnswerAll();
  peers.AwaitQueued(exported, query);
  callback.Open();
  CHECK(CountOf(outcomes.Await(kCalls), StatusCode::kDeadlineExceeded) == kCalls);
  CHECK_OK(peers.client.Shutdown());
  CHECK(outcomes.Await(0).size() == kCalls);
}

TEST_CASE("callbacks that block get threads up to their pool's limit, and delay no other's") {
  constexpr int kLimit = 40;
  Barrier callbacks;
  Peers peers;
  const std::string query = Cat("threads=", kLimit);
  const EchoConsumer slow = peers.Refer(peers.Export(NewThreadReporter()), query);
  const EchoConsumer quick = peers.Refer(peers.Export(NewThreadReporter()), query);
  for (int i = 0; i < 2 * kLimit; ++i) slow.Say(Note(), [&](const Outcome&) { callbacks.Hold(); });
  CHECK(callbacks.AwaitArrivals(kLimit));

  for (int i = 0; i < 20; ++i) CHECK_THAT(CallbackThread(quick), Has("consumer-"));
  CHECK_OK(slow.Say(Note()));
  CHECK(callbacks.arrivals() == kLimit);
  callbacks.Open();
  CHECK(callbacks.AwaitArrivals(2 * kLimit));
}

void AllowOpenFiles(rlim_t count) {
  rlimit limit{};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  limit.rlim_cur = std::max(limit.rlim_cur, count);
  REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

// Has `providers` ports answer `calls` held calls at once, checks that each quick callback runs
// once, and returns the number of threads that the consumer then has on two cores.
size_t ThreadsAfterBurst(int providers, int calls) {
  AllowOpenFiles(3 * providers + 200);
  const CoreLimit two_cores(2);
  const auto holder = std::make_shared<HoldingProvider>();
  std::vector<std::atomic<int>> runs(calls);
  std::atomic<int> answered = 0;
  Peers peers;
  std::vector<EchoConsumer> consumers;
  for (int i = 0; i < providers; ++i) {
    consumers.push_back(peers.Refer(peers.Export(holder, "dispatcher=direct"), "check=false"));
  }
  for (int i = 0; i < calls; ++i) {
    consumers[i % providers].Hold(Note(), [&, i](const Outcome& outcome) {
      ++runs[i];
      if (outcome.ok()) ++answered;
    });
  }
  CHECK(holder->AwaitHeld(calls));
  holder->AnswerAll();
  CHECK(Eventually([&] { return answered >= calls; }));

  // None has retired, since `alive` is a minute.
  size_t threads = 0;
  for (const char* kind : {"consumer", "io-client", "reservoir", "spare"}) {
    threads += ThreadsNamed(kind).size();
  }
  CHECK_OK(peers.client.Shutdown());
  CHECK(std::count(runs.begin(), runs.end(), 1) == calls);
  return threads;
}

TEST_CASE("when 50 providers answer at once, each callback runs once") {
  ThreadsAfterBurst(50, 2000);
}

// The promise is for callbacks under 100 microseconds, which a sanitizer does not keep them.
TEST_CASE("a consumer with quick callbacks runs at most 32 threads", "[thread-bound]") {
  const int providers = GENERATE(50, 1000);
  CAPTURE(providers);
  CHECK(ThreadsAfterBurst(providers, 10'000) <= 32);
}

}  // namespace
}  // namespace tandem::test
