// Callers that want more memory than there is are slowed, and all of them finish. The limits are a
// 32nd of the defaults, and the loads are scaled to match.

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "test/protocol/load/fixture.h"
#include "test/support/dubbo_peer.h"

namespace tandem::test {
namespace {

constexpr std::string_view kSmall = "payload=1048576&outbox=2097152&memory=33554432&";
const std::string kSmallPort = Cat(kSmall, "queues=-1&");
constexpr size_t kLarge = 900'000;

// Say() replies with as many bytes as the request's number, once `together` calls have come.
std::shared_ptr<TestProvider> NewSource(int together = 0) {
  return std::make_shared<TestProvider>(
      [together, come = std::make_shared<Barrier>()](ServerCall&, const Note& ask, Note& reply) {
        if (come->arrivals() + 1 >= together) come->Open();
        come->Hold();
        reply = Bulky(ask.number());
        return absl::OkStatus();
      });
}

TEST_CASE("one consumer gets replies that come all at once and are many times the port's memory") {
  constexpr int kAtOnce = 60;
  Tally tally;
  Peers peers(EACH_PROTOCOL());
  peers.Export(NewSource(kAtOnce), Cat(kSmallPort, "threads=", kAtOnce));
  const EchoConsumer echo = peers.Refer(kSmall);
  for (int i = 0; i < 2 * kAtOnce; ++i) echo.Say(Bulky(0, kLarge), tally.Callback());
  CHECK_OK(tally.Await(2 * kAtOnce));
  CHECK(peers.on_server->disconnected == 0);
}

TEST_CASE("uploads that add up to many times the port's memory all complete") {
  constexpr int kCalls = 100;
  const int connections = GENERATE(1, 8, 100);
  Tally tally;
  Peers peers(EACH_PROTOCOL());
  CAPTURE(peers.scheme, connections);
  peers.Export(std::make_shared<TestProvider>([](ServerCall&, const Note& upload, Note&) {
                 std::this_thread::sleep_for(std::chrono::milliseconds(20));
                 return upload.data().size() == kLarge ? absl::OkStatus() : absl::DataLossError("");
               }),
               kSmallPort);
  const EchoConsumer echo = peers.Refer(Cat("connections=", connections));
  for (int i = 0; i < kCalls; ++i) echo.Say(Bulky(kLarge), tally.Callback());
  CHECK_OK(tally.Await(kCalls));
  CHECK(peers.on_server->disconnected == 0);
}

TEST_CASE("threads whose requests overflow the outbox wait their turn") {
  constexpr int kThreads = 16;
  Tally tally;
  Peers peers(EACH_PROTOCOL());
  peers.Export(std::make_shared<TestProvider>(), kSmallPort);
  const EchoConsumer echo = peers.Refer(kSmall);
  std::vector<std::jthread> callers;
  for (int i = 0; i < kThreads; ++i) {
    callers.emplace_back([&] {
      for (int call = 0; call < 3; ++call) tally.Note(echo.Say(Bulky(kLarge)).status());
    });
  }
  CHECK_OK(tally.Await(3 * kThreads));
}

Coroutine<absl::Status> Chatter(FlowConsumer flow, size_t bytes) {
  const auto chat = flow.Chat();
  const Note note = Bulky(bytes);
  for (int i = 0; i < 2; ++i) {
    const bool sent = co_await chat.Write(kAwait, note);
    const std::optional<Note> echo = co_await chat.Read(kAwait);
    if (!sent || !echo || echo->data().size() != bytes) break;
  }
  co_return co_await chat.Finish(kAwait);
}

TEST_CASE("streams of large messages that add up to more than the port's memory all complete") {
  constexpr int kStreams = 60;
  const int connections = GENERATE(1, 10);
  CAPTURE(connections);
  Tally tally;
  Peers peers("tri");
  peers.Export(std::make_shared<CoroutineFlow>(), kSmallPort);
  const auto flow = peers.Refer<FlowConsumer>(Cat("connections=", connections));
  for (int i = 0; i < kStreams; ++i) Spawn(Chatter(flow, kLarge), tally.Callback());
  CHECK_OK(tally.Await(kStreams));
  CHECK(peers.on_server->disconnected == 0);
}

TEST_CASE("a peer that reads slowly is not closed, and does not keep the port from others") {
  constexpr int kCalls = 50;
  Peers peers("dubbo");
  peers.Export(NewSource(kCalls), kSmallPort);
  const DubboPeer slow(peers.port);
  for (int id = 0; id < kCalls; ++id) slow.Send(CallFrame(id, {.note = Bulky(0, kLarge)}));
  const EchoConsumer other = peers.Refer();
  for (int i = 0; i < kCalls; ++i) {
    REQUIRE(slow.Receive().status == 20);
    REQUIRE_OK(other.Say(Bulky(kLarge, kLarge)));
    // For longer in all than the port waits for a peer that makes no progress.
    if (i < 10) std::this_thread::sleep_for(std::chrono::milliseconds(400));
  }
}

TEST_CASE("while replies wait for slow callbacks, new calls wait for room, but no blocking call") {
  constexpr int kCalls = 100;
  std::atomic<int> served = 0;
  Barrier callbacks;
  Tally tally;
  Peers peers(EACH_PROTOCOL());
  const auto provider =
      std::make_shared<TestProvider>([&](ServerCall&, const Note& ask, Note& reply) {
        ++served;
        reply = Bulky(ask.number());
        return absl::OkStatus();
      });
  provider->barrier.Open();
  peers.Export(provider, "threads=1&queues=-1");
  const EchoConsumer echo = peers.Refer(Cat(kSmall, "threads=2"));
  const std::jthread caller([&] {
    for (int i = 0; i < kCalls; ++i) {
      echo.Say(Bulky(0, kLarge), [&](const Outcome& outcome) {
        callbacks.Hold();
        tally.Note(outcome.status());
      });
      // A reply takes up no room until it has come, which it has by the second of these.
      for (int again = 0; again < 2; ++again) tally.Note(echo.Hold({}).status());
    }
  });
  CHECK(callbacks.AwaitArrivals(2));
  CHECK(Settled(served) < kCalls / 2);
  CHECK_OK(echo.Say(Bulky(0, kLarge)));
  callbacks.Open();
  CHECK_OK(tally.Await(3 * kCalls));
}

TEST_CASE("a consumer with slow callbacks leaves a burst of replies with its provider") {
  constexpr int kCalls = 100;
  Barrier callbacks;
  Tally tally;
  std::atomic<int> served = 0;
  Barrier all_sent;
  Peers peers(EACH_PROTOCOL());
  peers.Export(std::make_shared<TestProvider>([&](ServerCall&, const Note&, Note& reply) {
                 all_sent.Hold();
                 ++served;
                 reply = Bulky(kLarge);
                 return absl::OkStatus();
               }),
               "outbox=2097152&threads=1&queues=-1");
  const EchoConsumer echo = peers.Refer(Cat(kSmall, "threads=2"));
  for (int i = 0; i < kCalls; ++i) {
    echo.Say({}, [&](const Outcome& outcome) {
      callbacks.Hold();
      tally.Note(outcome.status());
    });
  }
  all_sent.Open();
  CHECK(callbacks.AwaitArrivals(2));
  CHECK(Settled(served) < kCalls * 2 / 3);
  callbacks.Open();
  CHECK_OK(tally.Await(kCalls));
}

TEST_CASE("callbacks that call the same provider get their replies from behind a burst of others") {
  constexpr int kCalls = 60;
  Tally tally;
  Peers peers(EACH_PROTOCOL());
  peers.Export(NewSource(), Cat(kSmallPort, "threads=2"));
  const EchoConsumer echo = peers.Refer(Cat(kSmall, "threads=2"));
  for (int i = 0; i < kCalls; ++i) {
    echo.Say(Bulky(64'000, kLarge), [&](const Outcome& first) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      tally.Note(first.ok() ? echo.Say(Bulky(64'000, kLarge)).status() : first.status());
    });
  }
  CHECK_OK(tally.Await(kCalls));
}

}  // namespace
}  // namespace tandem::test
