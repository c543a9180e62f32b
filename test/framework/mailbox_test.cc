// dispatcher=mailbox: one inbox for each provider object.

#include <chrono>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>

#include "test/framework/fixture.h"

namespace tandem::test {
namespace {

using absl::StatusCode;

constexpr std::string_view kMailbox = "dispatcher=mailbox&threads=4";

// Writes down all that happens to it. Say() with the text "callback" or "await" calls `downstream`.
class Diarist final : public EchoCoProvider {
 public:
  void OnStart() override {
    start.Hold();
    journal.Write("start");
  }
  void OnStop() override { journal.Write("stop"); }

  Coroutine<absl::Status> Say(ServerCall& /*call*/, const Note& request, Note& /*reply*/) override {
    journal.Write(request.text());
    if (request.text() == "callback") {
      downstream->Hold(request, [this](const Outcome&) { journal.Write("resumed"); });
    } else if (request.text() == "await") {
      const Outcome outcome = co_await downstream->Hold(kAwait, request);
      journal.Write("resumed");
      co_return outcome.status();
    }
    co_return absl::OkStatus();
  }

  Coroutine<absl::Status> Hold(ServerCall& /*call*/, const Note& /*request*/,
                               Note& /*reply*/) override {
    hold.Hold();
    journal.Write("held");
    co_return absl::OkStatus();
  }

  Barrier start;
  Barrier hold;
  Journal journal;
  std::optional<EchoConsumer> downstream;
};

std::shared_ptr<Diarist> NewDiarist() {
  auto diarist = std::make_shared<Diarist>();
  diarist->start.Open();
  return diarist;
}

TEST_CASE("a mailbox runs OnStart, then its calls in arrival order across URLs, then OnStop") {
  const auto diarist = std::make_shared<Diarist>();
  Peers peers;
  const std::vector<Exported> urls = {peers.Export(diarist, kMailbox),
                                      peers.Export(diarist, kMailbox)};
  const std::vector<EchoConsumer> consumers = {peers.Refer(urls[0]), peers.Refer(urls[1])};
  REQUIRE(diarist->start.AwaitArrivals(1));

  Names expected = {"start"};
  Outcomes outcomes;
  for (int i = 0; i < 30; ++i) {
    const int url = i % 3 % 2;
    expected.push_back(Cat(i));
    consumers[url].Say(MakeNote(expected.back()), outcomes.Callback());
    peers.AwaitQueued(urls[url]);
  }
  for (const Exported& url : urls) url.Unexport();
  expected.push_back("stop");
  CHECK(diarist->journal.Await(0).empty());

  diarist->start.Open();
  CHECK(CountOf(outcomes.Await(30), StatusCode::kOk) == 30);
  CHECK(diarist->journal.Await(expected.size()) == expected);
}

TEST_CASE("a mailbox provider needs no lock, whichever URLs its calls come by") {
  constexpr int kEach = 300;
  int64_t count = 0;
  const auto counter = std::make_shared<TestProvider>([&](ServerCall&, const Note&, Note&) {
    const int64_t before = count;
    if (before % 50 == 0) std::this_thread::yield();
    count = before + 1;
    return absl::OkStatus();
  });
  Peers peers;
  const Exported local = Must(peers.server.Export(counter, Cat("inproc://counter?", kMailbox)));
  const std::vector<EchoConsumer> consumers = {
      peers.Refer(peers.Export(counter, kMailbox)),
      peers.Refer(peers.Export(counter, "dispatcher=mailbox&threadpool=cached")),
      Must(peers.server.Refer<EchoConsumer>(Patient(local)))};
  Outcomes outcomes;
  for (int i = 0; i < 3 * kEach; ++i) consumers[i % 3].Say(Note(), outcomes.Callback());
  CHECK(CountOf(outcomes.Await(3 * kEach), StatusCode::kOk) == 3 * kEach);
  CHECK_OK(peers.server.Shutdown());
  CHECK(count == 3 * kEach);
}

TEST_CASE("an inbox holds `queues` calls across its URLs, 10,000 by default") {
  const int capacity = GENERATE(3, 10'000);
  const std::string query = Cat(kMailbox, capacity == 3 ? "&queues=3" : "");
  const auto provider = std::make_shared<TestProvider>();
  Peers peers;
  const std::vector<EchoConsumer> consumers = {peers.Refer(peers.Export(provider, query)),
                                               peers.Refer(peers.Export(provider, query))};
  Outcomes outcomes;
  consumers[0].Hold(Note(), outcomes.Callback());
  REQUIRE(provider->barrier.AwaitArrivals(1));
  for (int i = 0; i < capacity + 2; ++i) consumers[i % 2].Say(Note(), outcomes.Callback());
  const std::vector<Outcome> refused = outcomes.Await(2);
  CHECK(CountOf(refused, StatusCode::kResourceExhausted) == 2);
  CHECK_THAT(MessageOf(refused.at(0)), Has("EXHAUSTED") && Has(Cat("queues=", capacity, " ")));

  provider->barrier.Open();
  CHECK(CountOf(outcomes.Await(capacity + 3), StatusCode::kOk) == capacity + 1);
  CHECK_OK(consumers[1].Say(Note()));
}

TEST_CASE("callbacks and coroutines resume through the inbox, even a full one") {
  const std::string form = GENERATE("callback", "await");
  const std::string replies = Cat("dispatcher=", GENERATE("all", "direct"));
  CAPTURE(form, replies);
  const auto holder = std::make_shared<HoldingProvider>();
  const auto diarist = NewDiarist();
  Peers peers;
  const Exported kept = peers.Export(holder, "dispatcher=direct");
  diarist->downstream = peers.Refer(kept, replies);
  const Exported exported = peers.Export(diarist, Cat(kMailbox, "&queues=1"));
  const EchoConsumer echo = peers.Refer(exported);

  Outcomes outcomes;
  echo.Say(MakeNote(form), outcomes.Callback());
  REQUIRE(holder->AwaitHeld(1));
  // Other messages run while the first is suspended.
  echo.Hold(Note(), outcomes.Callback());
  REQUIRE(diarist->hold.AwaitArrivals(1));
  echo.Say(MakeNote("queued"), outcomes.Callback());
  CHECK(echo.Say(Note()).status().code() == StatusCode::kResourceExhausted);
  holder->AnswerAll();
  peers.AwaitQueued(kept, replies);

  diarist->hold.Open();
  CHECK(diarist->journal.Await(5) == Names{"start", form, "held", "queued", "resumed"});
  CHECK(CountOf(outcomes.Await(3), StatusCode::kOk) == 3);
}

TEST_CASE("OnStop waits for the calls that a mailbox provider has made") {
  const std::string form = GENERATE("callback", "await");
  const auto holder = std::make_shared<HoldingProvider>();
  const auto diarist = NewDiarist();
  Peers peers;
  diarist->downstream = peers.Refer(peers.Export(holder));
  // Another service keeps the port open.
  const Exported port = peers.Export(NewThreadReporter(), Cat(kMailbox, "&group=other"));
  const Exported exported = Must(peers.server.Export(diarist, At(port, kMailbox)));
  const EchoConsumer echo = peers.Refer(exported);
  echo.Say(MakeNote(form), Outcomes().Callback());
  REQUIRE(holder->AwaitHeld(1));

  exported.Unexport();
  CHECK(echo.Say(MakeNote("late")).status().code() == StatusCode::kUnimplemented);
  holder->AnswerAll();
  CHECK(diarist->journal.Await(4) == Names{"start", form, "resumed", "stop"});
}

TEST_CASE("a busy inbox lets another have the only thread") {
  constexpr int kBacklog = 10;
  Journal journal;
  const TestProvider::Handler work = [&](ServerCall&, const Note& request, Note&) {
    journal.Write(request.text());
    std::this_thread::sleep_for(std::chrono::milliseconds(1));  // a whole turn
    return absl::OkStatus();
  };
  const auto busy = std::make_shared<TestProvider>(work);
  Peers peers;
  const Exported exported = peers.Export(busy, "dispatcher=mailbox&threads=1");
  Must(peers.server.Export(std::make_shared<TestProvider>(work),
                           At(exported, "dispatcher=mailbox&threads=1&group=b")));
  const EchoConsumer to_busy = peers.Refer(exported);
  Outcomes outcomes;
  to_busy.Hold(Note(), outcomes.Callback());
  REQUIRE(busy->barrier.AwaitArrivals(1));
  for (int i = 0; i < kBacklog; ++i) to_busy.Say(MakeNote("busy"), outcomes.Callback());
  peers.Refer(exported, "group=b").Say(MakeNote("other"), outcomes.Callback());
  peers.AwaitQueued(exported);

  busy->barrier.Open();
  const Names order = journal.Await(kBacklog + 1);
  CAPTURE(order);
  CHECK((order.at(0) == "other" || order.at(1) == "other"));
}

TEST_CASE("a blocked inbox holds up no other") {
  const auto blocked = std::make_shared<TestProvider>();
  Peers peers;
  const Exported exported = peers.Export(blocked, "dispatcher=mailbox");
  Must(peers.server.Export(NewThreadReporter(), At(exported, "dispatcher=mailbox&group=b")));
  const EchoConsumer echo = peers.Refer(exported);
  for (int i = 0; i < 10; ++i) echo.Hold(Note(), Outcomes().Callback());
  REQUIRE(blocked->barrier.AwaitArrivals(1));
  CHECK(Must(peers.Refer(exported, "group=b").Say(Note())).text() == PoolKind(exported));
  CHECK(blocked->barrier.arrivals() == 1);
  blocked->barrier.Open();
}

TEST_CASE("a provider that is exported again starts again, after it has stopped") {
  const auto diarist = NewDiarist();
  Peers peers;
  Names expected;
  for (int round = 0; round < 10; ++round) {
    const Exported exported = peers.Export(diarist, kMailbox);
    CHECK_OK(peers.Refer(exported).Say(MakeNote("call")));
    exported.Unexport();
    expected.insert(expected.end(), {"start", "call", "stop"});
    CHECK(diarist->journal.Await(expected.size()) == expected);
  }
}

TEST_CASE("when OnStart throws in the inbox, calls fail with its text and OnStop does not run") {
  struct Broken final : EchoProvider {
    void OnStart() override { throw std::runtime_error("no database"); }
    void OnStop() override { stopped = true; }
    bool stopped = false;
  };
  const auto broken = std::make_shared<Broken>();
  Peers peers;
  CHECK_THAT(MessageOf(peers.Refer(peers.Export(broken, kMailbox)).Say(Note())),
             Has("OnStart()") && Has("no database"));
  CHECK_OK(peers.server.Shutdown());
  CHECK_FALSE(broken->stopped);
}

TEST_CASE("Export refuses whatever would get round an object's one inbox") {
  const auto provider = std::make_shared<TestProvider>();
  Peers peers;
  peers.Export(provider, kMailbox);
  const auto refusal = [&](std::string_view query) {
    return MessageOf(peers.server.Export(provider, AnyPort(query)));
  };
  CHECK_THAT(refusal(""), Has("without dispatcher=mailbox"));
  CHECK_THAT(refusal("dispatcher=mailbox&queues=5"), Has("queues=5") && Has("queues=10000"));
  CHECK_THAT(refusal("dispatcher=mailbox&Say.threads=2"), Has("Say cannot have pool settings"));
}

}  // namespace
}  // namespace tandem::test
