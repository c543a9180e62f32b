// Connections: how they are made, kept alive, replaced and slowed down.

#include <atomic>
#include <chrono>
#include <future>
#include <set>
#include <string>
#include <vector>

#include "test/support/dubbo_peer.h"
#include "test/support/sides.h"
#include "test/support/tcp_proxy.h"

namespace tandem::test {
namespace {

using absl::StatusCode;
using std::chrono::milliseconds;

constexpr size_t kKiB = 1 << 10;
constexpr size_t kMiB = 1 << 20;

// A peer that takes nothing for this long has stopped reading. If it was only slow, the test proves
// less but still passes.
constexpr milliseconds kStalled{250};

// Answers with the caller's address.
std::shared_ptr<TestProvider> PeerTeller() {
  return std::make_shared<TestProvider>([](ServerCall& call, const Note&, Note& reply) {
    reply.set_text(std::string(call.peer()));
    return absl::OkStatus();
  });
}

// The local addresses of the connections that `consumer` uses, once it has used `count`.
std::set<std::string> AddressesOf(const EchoConsumer& consumer, size_t count) {
  std::set<std::string> seen;
  const auto call = [&] { seen.insert(Must(consumer.Say({})).text()); };
  REQUIRE(Eventually([&] { return call(), seen.size() >= count; }));
  for (int i = 0; i < 12; ++i) call();
  return seen;
}

// Sends `frame` again and again, until the peer stalls or has taken `most` bytes.
size_t Flood(const DubboPeer& peer, const std::string& frame, size_t most) {
  size_t taken = 0;
  while (taken < most) {
    const size_t part = peer.Offer(frame, kStalled);
    taken += part;
    if (part < frame.size()) break;
  }
  return taken;
}

TEST_CASE("a provider is reached by IPv4, by IPv6 and by name") {
  const std::string host = GENERATE("127.0.0.1", "[::1]", "localhost");
  CAPTURE(host);
  Sides sides;
  const Exported exported =
      Must(sides.provider().Export(PeerTeller(), Cat("dubbo://", host, ":0")));
  const std::string url = Cat("dubbo://", host, ":", exported.url().port());
  CHECK(exported.url().ToString() == url);

  const auto echo = Must(sides.consumer().Refer<EchoConsumer>(Cat(url, "?", kPatient)));
  const std::string peer = Must(echo.Say({})).text();
  if (host == "localhost") {
    CHECK((peer.starts_with("127.0.0.1:") || peer.starts_with("[::1]:")));
  } else {
    CHECK(peer.starts_with(host + ":"));
  }
}

TEST_CASE("an IPv6 address works without brackets, as Java writes it") {
  Sides sides;
  const int port = Must(sides.provider().Export(PeerTeller(), "dubbo://[::1]:0")).url().port();
  const auto echo = Must(
      sides.consumer().Refer<EchoConsumer>(Cat("dubbo://0:0:0:0:0:0:0:1:", port, "?", kPatient)));
  CHECK(Must(echo.Say({})).text().starts_with("[::1]:"));
}

TEST_CASE("references share a connection unless they ask for their own") {
  Sides sides;
  const EchoConsumer first = sides.Join(PeerTeller());
  const std::set<std::string> shared = AddressesOf(first, 1);
  REQUIRE(shared.size() == 1);

  CHECK(AddressesOf(Must(sides.Refer("timeout=59000")), 1) == shared);
  CHECK(AddressesOf(Must(sides.Refer("heartbeat=59000")), 1) != shared);

  const std::set<std::string> own = AddressesOf(Must(sides.Refer("connections=3")), 3);
  CHECK(own.size() == 3);
  CHECK_FALSE(own.contains(*shared.begin()));

  const EchoConsumer pair = Must(sides.Refer("shareconnections=2"));
  const std::set<std::string> two = AddressesOf(pair, 2);
  CHECK(two.size() == 2);
  CHECK(AddressesOf(Must(sides.Refer("shareconnections=2")), 2) == two);
}

TEST_CASE("a connection closes with the last consumer that uses it") {
  const RawListener listener;
  Application app(Quiet());
  std::optional first = Must(app.Refer<EchoConsumer>(Local(listener.port(), "check=false")));
  std::optional second = Must(app.Refer<EchoConsumer>(Local(listener.port(), "check=false")));
  const DubboPeer provider(listener);

  first.reset();
  Outcomes outcomes;
  second->Say(MakeNote("last"), outcomes.Callback());
  second.reset();
  provider.Echo(provider.Receive());
  CHECK(Must(outcomes.Await(1).at(0)).text() == "last");
  CHECK(provider.ReadToEnd().empty());
}

TEST_CASE("a connection beyond `accepts` is closed, and one that leaves makes room") {
  const auto watch = std::make_shared<ChannelWatch>();
  Application app(Watched("provider", watch));
  const int port = Must(app.Export(PeerTeller(), AnyPort("accepts=2"))).url().port();
  DubboPeer first(port);
  const DubboPeer second(port);
  first.Sync();
  second.Sync();

  CHECK(DubboPeer(port).ReadToEnd().empty());
  CHECK(second.Ask(CallFrame(1)).status == 20);

  first.Close();
  REQUIRE(Eventually([&] { return watch->disconnected == 1; }));
  CHECK(DubboPeer(port).Ask(CallFrame(1)).status == 20);
}

TEST_CASE("a port that is taken fails Export, unless `port.retries` finds another") {
  const RawListener taken;
  Sides sides;
  const std::string url = Cat("dubbo://127.0.0.1:", taken.port());
  const auto refused = sides.provider().Export(PeerTeller(), url);
  CHECK(refused.status().code() == StatusCode::kUnavailable);
  CHECK_THAT(MessageOf(refused), Has(Cat("127.0.0.1:", taken.port())) && Has("port.retries="));

  const int port =
      Must(sides.provider().Export(PeerTeller(), url + "?port.retries=99")).url().port();
  CHECK(port > taken.port());
  CHECK(port <= taken.port() + 99);
  CHECK_OK(Must(sides.consumer().Refer<EchoConsumer>(Local(port))).Say({}));
}

TEST_CASE("services on one port must agree on the settings that belong to it") {
  Sides sides;
  sides.Export(PeerTeller(), "accepts=5");
  const auto second = sides.provider().Export(
      PeerTeller(), Cat("dubbo://127.0.0.1:", sides.port(), "?group=b&accepts=6"));
  CHECK(second.status().code() == StatusCode::kInvalidArgument);
  CHECK_THAT(MessageOf(second), Has("accepts=6") && Has("accepts=5"));
  CHECK_OK(Must(sides.Refer()).Say({}));
}

TEST_CASE("either side sends heartbeats into silence, and closes if nothing comes back") {
  const bool is_provider = GENERATE(true, false);
  const bool answered = GENERATE(true, false);
  CAPTURE(is_provider, answered);
  const std::string query =
      answered ? "heartbeat=10&heartbeat.timeout=60000" : "heartbeat=10&heartbeat.timeout=50";
  const RawListener listener;
  const auto watch = std::make_shared<ChannelWatch>();
  Application app(Watched("either", watch));
  std::optional<EchoConsumer> echo;
  if (!is_provider) {
    echo = Must(app.Refer<EchoConsumer>(Local(listener.port(), query + "&check=false")));
  }
  const DubboPeer peer =
      is_provider ? DubboPeer(Must(app.Export(PeerTeller(), AnyPort(query))).url().port())
                  : DubboPeer(listener);

  for (int beat = 0; beat < (answered ? 5 : 1); ++beat) {
    const Frame heartbeat = peer.Receive();
    CHECK(heartbeat.flags == Frame::kHeartbeat);
    CHECK(heartbeat.body == "N");
    if (answered) peer.Send({Frame::kHeartbeatReply, 20, heartbeat.id, "N"});
  }
  if (answered) {
    CHECK(watch->disconnected == 0);
  } else {
    peer.ReadToEnd();
    CHECK(watch->AwaitError("heartbeat.timeout=50"));
  }
}

TEST_CASE("heartbeats keep a connection open through a long call to a provider that sends none") {
  Sides sides;
  const auto provider = std::make_shared<TestProvider>();
  sides.Export(provider, "heartbeat=0&threads=1");
  const EchoConsumer echo = Must(sides.Refer("heartbeat=50&heartbeat.timeout=2500"));
  const CallOptions longer_than_that = CallOptions().SetTimeout(absl::Seconds(3));
  CHECK(echo.Hold({}, longer_than_that).status().code() == StatusCode::kDeadlineExceeded);
  provider->barrier.Open();
}

TEST_CASE("a dead network fails the calls on it, and many callers then cause one reconnect") {
  const auto watch = std::make_shared<ChannelWatch>();
  const std::string heartbeat = "heartbeat=50&heartbeat.timeout=2500";
  Application provider(Watched("provider", watch));
  TcpProxy network(Must(provider.Export(PeerTeller(), AnyPort(heartbeat))).url().port());
  Application consumer(Quiet());
  const auto echo =
      Must(consumer.Refer<EchoConsumer>(Local(network.port(), heartbeat + "&reconnect=false")));

  network.Discard(true);
  Outcomes outcomes;
  for (int i = 0; i < 5; ++i) echo.Say({}, outcomes.Callback());
  const std::vector<Outcome> lost = outcomes.Await(5);
  CHECK(CountOf(lost, StatusCode::kUnavailable) == 5);
  CHECK_THAT(MessageOf(lost.at(0)), Has("heartbeat.timeout=2500"));
  REQUIRE(Eventually([&] { return watch->disconnected == 1; }));

  network.Discard(false);
  std::vector<std::future<Outcome>> calls(8);
  for (auto& call : calls) call = std::async(std::launch::async, [&] { return echo.Say({}); });
  for (auto& call : calls) CHECK_OK(call.get());
  CHECK(network.connections() == 2);
}

TEST_CASE("a cut connection fails its calls, and is replaced in the background") {
  Sides sides;
  const auto provider = std::make_shared<TestProvider>();
  sides.Export(provider);
  TcpProxy network(sides.port());
  Application consumer(Quiet());
  const auto echo = Must(consumer.Refer<EchoConsumer>(Local(network.port())));
  Outcomes outcomes;
  echo.Hold({}, outcomes.Callback());
  REQUIRE(provider->barrier.AwaitArrivals(1));

  network.Cut();
  const Outcome lost = outcomes.Await(1).at(0);
  provider->barrier.Open();
  CHECK(lost.status().code() == StatusCode::kUnavailable);
  CHECK_THAT(MessageOf(lost), Has(Cat("127.0.0.1:", network.port())) && Has("Echo.Hold"));

  REQUIRE(Eventually([&] { return network.connections() == 2; }));
  CHECK_OK(echo.Say({}));
  CHECK(provider->barrier.arrivals() == 1);
}

TEST_CASE("a provider that closes every connection is dialled less and less often") {
  const RawListener listener;
  Application app(Quiet());
  const auto echo = Must(app.Refer<EchoConsumer>(Local(listener.port(), "check=false")));

  // Without back-off every pause would be about 100 ms. A slow machine only makes them longer.
  bool backed_off = false;
  for (int attempt = 0; attempt < 30 && !backed_off; ++attempt) {
    const auto before = std::chrono::steady_clock::now();
    listener.Accept();
    backed_off = std::chrono::steady_clock::now() - before > milliseconds(300);
  }
  CHECK(backed_off);
}

TEST_CASE("calls fail while nothing listens, and succeed as soon as something does") {
  const RawListener listener(/*listening=*/false);
  Application app(Quiet());
  const auto checked = app.Refer<EchoConsumer>(Local(listener.port()));
  CHECK(checked.status().code() == StatusCode::kUnavailable);
  CHECK_THAT(MessageOf(checked), Has("check=false"));

  const auto echo = Must(app.Refer<EchoConsumer>(Local(listener.port(), "check=false")));
  for (int i = 0; i < 2; ++i) {
    const Outcome refused = echo.Say({});
    CHECK(refused.status().code() == StatusCode::kUnavailable);
    CHECK_THAT(MessageOf(refused), Has(Cat("cannot connect to 127.0.0.1:", listener.port())));
  }

  listener.Listen();
  const DubboPeer provider(listener);
  Outcomes outcomes;
  echo.Say({}, outcomes.Callback());
  provider.Echo(provider.Receive());
  CHECK_OK(outcomes.Await(1).at(0));
}

TEST_CASE("a lazy consumer connects at its first call, and sends waiting calls in order") {
  const RawListener listener;
  Application app(Quiet());
  const auto echo = Must(app.Refer<EchoConsumer>(Local(listener.port(), "lazy=true")));
  // A whole round trip on the same I/O threads gives an eager consumer time to show itself.
  const Exported other = Must(app.Export(PeerTeller(), AnyPort()));
  REQUIRE_OK(app.Refer<EchoConsumer>(At(other, kPatient)));
  CHECK_FALSE(listener.HasCaller());

  Outcomes outcomes;
  for (int i = 0; i < 20; ++i) echo.Say(MakeNote("", i), outcomes.Callback());
  const DubboPeer provider(listener);
  for (int i = 0; i < 20; ++i) {
    const Frame request = provider.Receive();
    CHECK(CallIn(request).note.number() == i);
    provider.Echo(request);
  }
  CHECK(CountOf(outcomes.Await(20), StatusCode::kOk) == 20);
}

TEST_CASE("calls to a provider that does not read wait unsent once the outbox is full") {
  const RawListener listener;
  Application app(Quiet());
  const auto echo = Must(app.Refer<EchoConsumer>(
      Local(listener.port(), "check=false&outbox=1048576&silence.timeout=0")));
  const DubboPeer provider(listener);
  provider.Sync();

  constexpr int kCalls = 100;
  Outcomes outcomes;
  for (int i = 0; i < kCalls; ++i) echo.Say(Bulky(256 * kKiB, i), outcomes.Callback());
  bool never_ran = false;
  const CallOptions brief =
      CallOptions().SetTimeout(absl::Milliseconds(50)).KeepNeverRan(never_ran);
  CHECK_THAT(MessageOf(echo.Say({}, brief)), Has("could not be sent"));
  CHECK(never_ran);

  for (int i = 0; i < kCalls; ++i) {
    const Frame request = provider.Receive();
    REQUIRE(CallIn(request).note.number() == i);
    provider.Send(ReplyFrame(request.id));
  }
  CHECK(CountOf(outcomes.Await(kCalls), StatusCode::kOk) == kCalls);
}

TEST_CASE("a message larger than the whole outbox still goes when it is alone") {
  Sides sides;
  sides.Export(std::make_shared<TestProvider>(), "outbox=1000");
  CHECK(Must(Must(sides.Refer("outbox=1000")).Say(Bulky(6 * kMiB))).data().size() == 6 * kMiB);
}

TEST_CASE("a provider stops reading from a consumer that never reads, and serves the others") {
  Sides sides;
  sides.Export(std::make_shared<TestProvider>(), "outbox=16777216&threads=2&queues=-1");
  const DubboPeer deaf(sides.port());
  const std::string request = CallFrame(1, {.note = Bulky(64 * kKiB)}).Bytes();
  const size_t taken = Flood(deaf, request, 256 * kMiB);
  CHECK(taken < 128 * kMiB);
  CHECK_OK(Must(sides.Refer()).Say({}));

  // Reading again gets an answer to every request that went whole.
  size_t answers = 0;
  for (size_t i = 0; i < taken / request.size(); ++i) answers += deaf.Receive().id;
  CHECK(answers == taken / request.size());
}

TEST_CASE("requests that were read already wait while unread replies fill the outbox") {
  constexpr int kCalls = 100;
  std::atomic<int> runs = 0;
  Barrier all_sent;
  Sides sides;
  sides.Export(std::make_shared<TestProvider>([&](ServerCall&, const Note& request, Note& reply) {
                 all_sent.Hold();
                 runs += static_cast<int>(request.number());
                 reply = Bulky(request.number() * kMiB);
                 return absl::OkStatus();
               }),
               "outbox=1048576&threads=1&queues=-1");
  const DubboPeer deaf(sides.port());
  for (int i = 0; i < kCalls; ++i) deaf.Send(CallFrame(i, {.note = MakeNote("", 1)}));
  deaf.Sync();
  all_sent.Open();
  // This one stands behind them all in the pool's queue.
  CHECK_OK(Must(sides.Refer()).Say({}));
  CHECK(runs < kCalls / 2);

  for (int i = 0; i < kCalls; ++i) REQUIRE(deaf.Receive().status == 20);
}

TEST_CASE("a provider stops reading while too many requests wait for a thread, and loses none") {
  Barrier barrier;
  Sides sides;
  sides.Export(std::make_shared<TestProvider>([&](ServerCall&, const Note&, Note&) {
                 barrier.Hold();
                 return absl::OkStatus();
               }),
               "threads=1&queues=-1");
  const DubboPeer eager(sides.port());
  const std::string request = CallFrame(1, {.note = Bulky(kMiB)}).Bytes();
  const size_t taken = Flood(eager, request, 256 * kMiB);
  CHECK(taken < 128 * kMiB);
  DubboPeer(sides.port()).Sync();

  barrier.Open();
  eager.Write(std::string_view(request).substr(taken % request.size()));
  for (size_t i = 0; i <= taken / request.size(); ++i) CHECK(eager.Receive().status == 20);
}

TEST_CASE("large and small calls from many threads each get their own reply") {
  Sides sides;
  const EchoConsumer echo = sides.Join(std::make_shared<TestProvider>());
  std::vector<std::future<int>> callers;
  for (int caller = 0; caller < 6; ++caller) {
    callers.push_back(std::async(std::launch::async, [&echo, caller] {
      int wrong = 0;
      for (int i = 0; i < 100; ++i) {
        const Note note = Bulky(size_t{1} << ((i + caller) % 21), caller * 1000 + i);
        const Outcome reply = echo.Say(note);
        if (!reply.ok() || reply->number() != note.number() || reply->data() != note.data())
          ++wrong;
      }
      return wrong;
    }));
  }
  for (auto& caller : callers) CHECK(caller.get() == 0);
}

}  // namespace
}  // namespace tandem::test
