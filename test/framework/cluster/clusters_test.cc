// Clusters and balancers, over lists of addresses.

#include <algorithm>
#include <future>
#include <set>
#include <stdexcept>

#include "absl/time/clock.h"
#include "spi/url/address_list.h"
#include "test/framework/cluster/fixture.h"
#include "test/support/tcp_proxy.h"

namespace tandem::test {
namespace {

using absl::StatusCode;

// The providers a, b and c, and a consumer's application, which stops first.
struct TestCluster {
  explicit TestCluster(std::string protocol = "dubbo", std::string_view query = {})
      : scheme(std::move(protocol)),
        a("a", Cat(scheme, "://127.0.0.1:0?", query)),
        b("b", Cat(scheme, "://127.0.0.1:0?", query)),
        c("c", Cat(scheme, "://127.0.0.1:0?", query)) {}
  ~TestCluster() {
    for (Node* node : {&a, &b, &c}) node->provider->barrier.Open();
  }

  std::string Url(std::string_view query) const {
    return Cat(scheme, "://", a.address(), ",", b.address(), ",", c.address(), "?", kPatient,
               query);
  }
  EchoConsumer Refer(std::string_view query = {}) { return Connected(Url(query)); }
  // With parameters for each.
  EchoConsumer Refer(std::string_view of_a, std::string_view of_b, std::string_view of_c) {
    return Connected(Cat(scheme, "://", a.address(), "?", of_a, ";", scheme, "://", b.address(),
                         "?", of_b, ";", scheme, "://", c.address(), "?", kPatient, of_c));
  }
  int calls() const { return a.calls + b.calls + c.calls; }

  const std::string scheme;
  Node a;
  Node b;
  Node c;
  LogCapture log;
  Application client{log.Options("client")};

 private:
  // Consumers share connections, so after these all three are up from the first call.
  EchoConsumer Connected(const std::string& url) {
    for (const Node* node : {&a, &b, &c}) {
      direct_.push_back(Must(client.Refer<EchoConsumer>(At(node->exported, kPatient))));
    }
    return Must(client.Refer<EchoConsumer>(url));
  }

  std::vector<EchoConsumer> direct_;
};

std::vector<std::string> Parsed(std::string_view text) {
  std::vector<std::string> urls;
  for (const Url& url : Must(ParseAddressList(text))) urls.push_back(url.ToString());
  return urls;
}

TEST_CASE("a list of addresses is read as people type it") {
  using Urls = std::vector<std::string>;
  CHECK(Parsed("dubbo://a:1, [::1]:2,/p?k=x,y") ==
        Urls{"dubbo://a:1/p?k=x,y", "dubbo://[::1]:2/p?k=x,y"});
  CHECK(Parsed("dubbo://a:1?weight=1; tri://b:2,dubbo://c:3?k=v") ==
        Urls{"dubbo://a:1?weight=1", "tri://b:2", "dubbo://c:3?k=v"});
  CHECK(Parsed("zookeeper://me:p,w@a:1,b:2") ==
        Urls{"zookeeper://me:p%2Cw@a:1", "zookeeper://me:p%2Cw@b:2"});
  CHECK(Parsed("dubbo://a:1?refer=tri://b:2") == Urls{"dubbo://a:1?refer=tri://b:2"});
  CHECK_THAT(MessageOf(ParseAddressList("dubbo://a:1,b:x")), Has("\"b:x\" has a bad port"));
  CHECK_THAT(MessageOf(ParseAddressList("dubbo://,")), Has("empty"));
  CHECK_THAT(MessageOf(ParseAddressList("a:1,b:2")), Has("scheme"));
}

TEST_CASE("a bad cluster setting fails Refer with what is allowed") {
  TestCluster cluster;
  const auto error = [&](std::string_view query) {
    return MessageOf(cluster.client.Refer<EchoConsumer>(cluster.Url(query)));
  };
  CHECK_THAT(error("cluster=failovr"), Has("failover"));
  CHECK_THAT(error("Say.loadbalance=best"), Has("roundrobin"));
  CHECK_THAT(error("retries=many"), Has("retries=many"));
  CHECK_THAT(error("threads=ten"), Has("threads=ten"));
  CHECK_THAT(error("router=mine"), Has("mine"));
  CHECK_THAT(error("loadbalance=consistenthash&hash.field=user"), Has("hash.field=user"));
  CHECK_THAT(error("loadbalance=consistenthash&hash.nodes=3"), Has("hash.nodes=3"));
  CHECK_THAT(error("loadbalance=consistenthash&hash.arguments=user"), Has("hash.arguments=user"));
  CHECK_THAT(error("group=none"), Has("check=false"));
  CHECK_THAT(error("idempotent=true;dubbo://127.0.0.1:1?idempotent=false"), Has("both true and"));
}

TEST_CASE("a stopped provider costs no call, even with retries=0") {
  TestCluster cluster(BOTH_PROTOCOLS());
  const std::string strategy = GENERATE(as<std::string>(), "failover", "failfast", "available");
  CAPTURE(cluster.scheme, strategy);
  Load load(cluster.Refer("retries=0&cluster=" + strategy));
  for (Node* node : {&cluster.a, &cluster.b}) {
    const int before = node->calls;
    REQUIRE(Eventually([&] { return node->calls > before + 20; }));
    CHECK_OK(node->app.Shutdown());
  }
  const int before = cluster.c.calls;
  REQUIRE(Eventually([&] { return cluster.c.calls > before + 20; }));
  CHECK(load.Stop() == std::vector<std::string>());
  CHECK_OK(cluster.client.Refer<EchoConsumer>(cluster.Url("")));
}

TEST_CASE("a call that may have run is sent again only if it is idempotent") {
  TestCluster cluster(BOTH_PROTOCOLS());
  for (Node* node : {&cluster.a, &cluster.b, &cluster.c})
    node->fails_with = StatusCode::kUnavailable;
  const auto runs = [&](std::string_view query) {
    const int before = cluster.calls();
    CHECK_THAT(MessageOf(cluster.Refer(query).Say({})), Has("told to fail"));
    return cluster.calls() - before;
  };
  CHECK(runs("idempotent=true") == 3);
  CHECK((cluster.a.calls == 1 && cluster.b.calls == 1));
  CHECK(runs("") == 1);
  CHECK(runs("Hold.idempotent=true") == 1);
  CHECK(runs("idempotent=true&retries=0") == 1);
  CHECK(runs("idempotent=true&retries=4") == 5);
  CHECK(runs("idempotent=true&cluster=failfast") == 1);
  for (Node* node : {&cluster.a, &cluster.b, &cluster.c}) node->fails_with = StatusCode::kNotFound;
  CHECK(runs("idempotent=true") == 1);
}

TEST_CASE("the proto's idempotency_level allows retries") {
  class Failing final : public OtherProvider {
   public:
    absl::Status Say(ServerCall& /*call*/, const Note& /*request*/, Note& /*reply*/) override {
      return ++calls < 3 ? absl::UnavailableError("not yet") : absl::OkStatus();
    }
    std::atomic<int> calls{0};
  };
  Sides sides;
  const auto provider = std::make_shared<Failing>();
  const Exported exported = sides.Export(provider);
  CHECK_OK(Must(sides.consumer().Refer<OtherConsumer>(Local(sides.port(), "retries=2"))).Say({}));
  CHECK(provider->calls == 3);
}

TEST_CASE("a call that times out runs once") {
  const std::string scheme = BOTH_PROTOCOLS();
  const std::string query = GENERATE("", "idempotent=true");
  // On a slow machine the deadline may pass before any handler starts.
  int runs = 0;
  for (int millis = 200; runs == 0 && millis < 30'000; millis *= 2) {
    TestCluster cluster(scheme);
    for (Node* node : {&cluster.a, &cluster.b, &cluster.c}) node->holds = true;
    const Outcome outcome =
        cluster.Refer(query).Say({}, CallOptions().SetTimeout(absl::Milliseconds(millis)));
    CHECK(outcome.status().code() == StatusCode::kDeadlineExceeded);
    CHECK_OK(cluster.client.Shutdown());
    runs = cluster.calls();
  }
  CHECK(runs == 1);
}

TEST_CASE("a refused call moves to another provider, if retries and the budget allow") {
  TestCluster cluster(BOTH_PROTOCOLS(), "threads=1");
  Outcomes held;
  const EchoConsumer only_a =
      Must(cluster.client.Refer<EchoConsumer>(At(cluster.a.exported, kPatient)));
  only_a.Hold({}, held.Callback());
  REQUIRE(cluster.a.provider->barrier.AwaitArrivals(1));

  Tally tally = Spread(cluster.Refer("loadbalance=roundrobin"), 30);
  CHECK(tally["b"] + tally["c"] == 30);
  CHECK(Spread(cluster.Refer("loadbalance=roundrobin&retries=0"), 30) ==
        Tally{{"RESOURCE_EXHAUSTED", 10}, {"b", 10}, {"c", 10}});

  // Every call goes to `a` first. Five retries are free, and each ten calls earn one more.
  const EchoConsumer limited =
      cluster.Refer("", "weight=0", "weight=0&retry.burst=5&retry.budget=10");
  tally = Spread(limited, 100);
  CHECK(tally["b"] + tally["c"] == 15);
  CHECK(tally["RESOURCE_EXHAUSTED"] == 85);
  CHECK(cluster.log.Await("retry.budget=10"));
}

TEST_CASE("an asynchronous call is retried after its request has gone, with each one's token") {
  Node a("a", AnyPort("token=of-a"));
  Node b("b", AnyPort());
  a.fails_with = StatusCode::kUnavailable;
  b.behaviour = [](ServerCall& call) {
    call.reply_attachments().Set("token seen", call.attachments().Get("token").value_or("none"));
    return absl::OkStatus();
  };
  Application client(Quiet());
  const EchoConsumer echo =
      Must(client.Refer<EchoConsumer>(Cat(At(a.exported, "token=of-a&lazy=true"), ";",
                                          At(b.exported, kPatient), "weight=0&idempotent=true")));
  Outcomes outcomes;
  Attachments kept;
  echo.Say(*std::make_unique<Note>(MakeNote("", 7)), CallOptions().KeepReplyAttachments(kept),
           outcomes.Callback());
  CHECK(Must(outcomes.Await(1).at(0)).number() == 7);
  CHECK(a.calls == 1);
  CHECK(kept.Get("token seen") == "none");
}

TEST_CASE("a provider that keeps failing is ejected and probed, unless it is the last") {
  TestCluster cluster;
  const EchoConsumer echo = cluster.Refer("loadbalance=roundrobin");
  cluster.a.fails_with = StatusCode::kInternal;
  const auto began = std::chrono::steady_clock::now();
  const int failed = Spread(echo, 150)["INTERNAL"];
  const int probes = (std::chrono::steady_clock::now() - began) / std::chrono::seconds(1);
  CHECK((failed >= 5 && failed <= 5 + probes));
  CHECK(cluster.log.Await(cluster.a.address() + " is ejected"));

  cluster.a.fails_with = StatusCode::kOk;
  CHECK(Reaches(echo, "abc"));

  for (Node* node : {&cluster.a, &cluster.b, &cluster.c}) node->fails_with = StatusCode::kInternal;
  CHECK(Spread(echo, 60) == Tally{{"INTERNAL", 60}});
}

TEST_CASE("a silent provider leaves the rotation, and returns with one reconnect") {
  TestCluster cluster(BOTH_PROTOCOLS());
  TcpProxy proxy(cluster.a.exported.url().port());
  const EchoConsumer echo = Must(cluster.client.Refer<EchoConsumer>(
      Cat(cluster.scheme, "://127.0.0.1:", proxy.port(), ",", cluster.b.address(), "?", kPatient,
          "heartbeat=100&heartbeat.timeout=2500&retries=0&loadbalance=roundrobin")));
  REQUIRE(Reaches(echo, "ab"));
  proxy.Discard(true);
  Tally tally = Spread(echo, 40);
  CHECK(tally == Tally{{"UNAVAILABLE", 1}, {"b", 39}});

  Load load(echo);
  const int before = cluster.a.calls;
  const int connections = proxy.connections();
  proxy.Discard(false);
  CHECK(Eventually([&] { return cluster.a.calls > before + 20; }));
  CHECK(load.Stop() == std::vector<std::string>());
  // One may have been begun in the silence, and have lost its first bytes.
  CHECK(proxy.connections() <= connections + 2);
}

TEST_CASE("a backup request answers for a slow provider, which is then told to stop") {
  TestCluster cluster("tri");
  std::promise<void> cancelled;
  cluster.a.behaviour = [&](ServerCall& call) {
    if (Eventually([&] { return call.cancellation().stop_requested(); })) cancelled.set_value();
    return absl::OkStatus();
  };
  cluster.b.behaviour = [&](ServerCall& /*call*/) {
    return Eventually([&] { return cluster.a.calls > 0; }) ? absl::OkStatus()
                                                           : absl::AbortedError("");
  };
  const EchoConsumer echo =
      cluster.Refer("", "weight=0", "disabled=true&idempotent=true&backup.delay=20");
  Outcomes outcomes;
  if (GENERATE(true, false)) {
    outcomes.Callback()(echo.Say(MakeNote("", 3)));
  } else {
    echo.Say(MakeNote("", 3), outcomes.Callback());
  }
  const Note reply = Must(outcomes.Await(1).at(0));
  CHECK((reply.text() == "b" && reply.number() == 3));
  CHECK(cancelled.get_future().wait_for(kHang) == std::future_status::ready);
}

TEST_CASE("no backup is sent for a quick answer, or for a method that is not idempotent") {
  TestCluster cluster;
  CHECK(Spread(cluster.Refer("idempotent=true&backup.delay=60000"), 20).size() <= 3);
  CHECK(cluster.calls() == 20);

  for (Node* node : {&cluster.a, &cluster.b, &cluster.c}) node->holds = true;
  std::stop_source stop;
  const CallOptions options = CallOptions().SetCancellation(stop.get_token());
  Outcomes outcomes;
  cluster.Refer("backup.delay=1").Say({}, options, outcomes.Callback());
  cluster.Refer("idempotent=true&backup.delay=1").Say({}, options, outcomes.Callback());
  CHECK(Eventually([&] { return cluster.calls() >= 23; }));
  std::this_thread::sleep_for(std::chrono::milliseconds(300));  // for a backup too many to show
  CHECK(cluster.calls() == 23);
  stop.request_stop();
  CHECK(CountOf(outcomes.Await(2), StatusCode::kCancelled) == 2);
}

TEST_CASE("failsafe hides an outage, but not a provider's own error") {
  TestCluster cluster;
  const EchoConsumer echo = cluster.Refer("cluster=failsafe");
  for (Node* node : {&cluster.a, &cluster.b, &cluster.c})
    node->fails_with = StatusCode::kUnavailable;
  CHECK(Spread(echo, 3) == Tally{{"", 3}});
  CHECK(cluster.log.Await("failsafe ignores"));
  for (Node* node : {&cluster.a, &cluster.b, &cluster.c}) node->fails_with = StatusCode::kNotFound;
  CHECK(Spread(echo, 3) == Tally{{"NOT_FOUND", 3}});
}

TEST_CASE("failback sends a call again in the background, if that is safe") {
  TestCluster cluster;
  for (Node* node : {&cluster.a, &cluster.b, &cluster.c})
    node->fails_with = StatusCode::kUnavailable;
  SECTION("three times by default") {
    CHECK_OK(cluster.Refer("cluster=failback&failback.period=1&idempotent=true").Say({}));
    CHECK(cluster.log.Await("failback gives up"));
    CHECK(cluster.calls() == 4);
  }
  SECTION("never if it may have run") {
    CHECK_OK(cluster.Refer("cluster=failback&failback.period=1").Say({}));
    CHECK(cluster.log.Await("failback gives up"));
    CHECK(cluster.calls() == 1);
  }
  SECTION("only so many at once") {
    const EchoConsumer echo =
        cluster.Refer("cluster=failback&failbacktasks=2&idempotent=true&failback.period=600000");
    CHECK(Spread(echo, 3) == Tally{{"", 3}});
    CHECK(cluster.log.Await("failbacktasks= are waiting"));
  }
  SECTION("until the service is there") {
    const EchoConsumer echo =
        cluster.Refer("cluster=failback&failback.period=200&retries=100&group=late&check=false");
    CHECK(Must(echo.Say(MakeNote("", 9))).number() == 0);
    std::promise<int64_t> arrived;
    const auto late = std::make_shared<TestProvider>([&](ServerCall&, const Note& request, Note&) {
      arrived.set_value(request.number());
      return absl::OkStatus();
    });
    CHECK_OK(cluster.b.app.Export(late, At(cluster.b.exported, "group=late")));
    std::future<int64_t> number = arrived.get_future();
    REQUIRE(number.wait_for(kHang) == std::future_status::ready);
    CHECK(number.get() == 9);
    CHECK_OK(cluster.b.app.Shutdown());
  }
}

TEST_CASE("forking takes the first answer, and fails only if all do") {
  TestCluster cluster(BOTH_PROTOCOLS());
  CHECK_OK(cluster.Refer("cluster=forking").Say({}));
  CHECK(Eventually([&] { return cluster.calls() == 2; }));

  const EchoConsumer echo = cluster.Refer("cluster=forking&forks=0");
  cluster.a.holds = true;
  cluster.b.fails_with = StatusCode::kUnavailable;
  CHECK(Must(echo.Say({})).text() == "c");
  CHECK(Eventually([&] { return cluster.calls() == 5; }));

  cluster.a.fails_with = cluster.c.fails_with = StatusCode::kUnavailable;
  cluster.a.provider->barrier.Open();
  CHECK(echo.Say({}).status().code() == StatusCode::kUnavailable);
  CHECK(cluster.calls() == 8);
}

TEST_CASE("broadcast reaches every provider, and fails if one does") {
  TestCluster cluster;
  const EchoConsumer echo = cluster.Refer("cluster=broadcast");
  CHECK(Must(echo.Say(MakeNote("", 4))).number() == 4);
  cluster.b.fails_with = StatusCode::kNotFound;
  CHECK(echo.Say({}).status().code() == StatusCode::kNotFound);
  CHECK((cluster.a.calls == 2 && cluster.b.calls == 2 && cluster.c.calls == 2));
}

TEST_CASE("available keeps to the first provider that is up") {
  TestCluster cluster;
  const EchoConsumer echo = cluster.Refer("cluster=available");
  CHECK(Spread(echo, 10) == Tally{{"a", 10}});
  CHECK_OK(cluster.a.app.Shutdown());
  CHECK(Spread(echo, 10) == Tally{{"b", 10}});
}

TEST_CASE("a stream finds the provider that speaks tri:// and is up") {
  class Counter final : public FlowProvider {
   public:
    absl::Status Upload(ServerCall& /*call*/, Reader<Note> requests, Note& reply) override {
      while (requests.Read()) reply.set_number(reply.number() + 1);
      return absl::OkStatus();
    }
  };
  Application server(Quiet());
  Application client(Quiet());
  const Exported on_dubbo = Must(server.Export(std::make_shared<Counter>(), AnyPort()));
  const Exported on_tri = Must(server.Export(std::make_shared<Counter>(), "tri://127.0.0.1:0"));
  const FlowConsumer flow =
      Must(client.Refer<FlowConsumer>(Cat(At(on_dubbo), ";tri://127.0.0.1:1;", At(on_tri, kPatient),
                                          "weight=0&lazy=true&cluster=forking")));
  for (int i = 0; i < 5; ++i) {
    auto upload = flow.Upload();
    CHECK((upload.Write({}) && upload.Write({})));
    CHECK(Must(upload.Finish()).number() == 2);
  }
}

TEST_CASE("weights set each provider's share") {
  TestCluster cluster;
  const EchoConsumer in_turn =
      cluster.Refer("weight=500", "weight=100", "weight=200&loadbalance=roundrobin");
  for (int round = 0; round < 3; ++round) {
    CHECK(Spread(in_turn, 8) == Tally{{"a", 5}, {"b", 1}, {"c", 2}});
  }

  const std::string balance = GENERATE(as<std::string>(), "random", "leastactive");
  CAPTURE(balance);
  const EchoConsumer echo = cluster.Refer("Say.weight=300", "", "weight=0&loadbalance=" + balance);
  Tally tally = Spread(echo, 1000);
  CHECK(std::abs(tally["a"] - 750) < 100);  // seven standard deviations
  CHECK(tally["a"] + tally["b"] == 1000);
}

TEST_CASE("a provider's weight grows while it warms up") {
  TestCluster cluster;
  const auto started = [](absl::Duration ago) {
    return Cat("timestamp=", absl::ToUnixMillis(absl::Now() - ago));
  };
  const EchoConsumer slowly = cluster.Refer(started(absl::Minutes(20.1)) + "&warmup=6000000",
                                            started(-absl::Hours(1)) + "&warmup=6000000",
                                            started(absl::Minutes(11)) + "&loadbalance=roundrobin");
  CHECK(Spread(slowly, 121) == Tally{{"a", 20}, {"b", 1}, {"c", 100}});

  const EchoConsumer quickly =
      cluster.Refer(started(absl::ZeroDuration()) + "&warmup=700", "", "loadbalance=roundrobin");
  CHECK(Eventually([&] { return Spread(quickly, 30) == Tally{{"a", 10}, {"b", 10}, {"c", 10}}; }));
}

TEST_CASE("the balancers that measure avoid a provider that does not answer") {
  TestCluster cluster;
  const std::string balance = GENERATE(as<std::string>(), "leastactive", "shortestresponse");
  const EchoConsumer echo = cluster.Refer("loadbalance=" + balance);
  cluster.a.holds = true;
  Outcomes outcomes;
  for (int sent = 1; sent <= 80; ++sent) {
    echo.Say({}, outcomes.Callback());
    REQUIRE(Eventually([&] { return cluster.calls() == sent; }));
    outcomes.Await(sent - cluster.a.calls);
  }
  CHECK(cluster.a.calls == 1);
}

TEST_CASE("the balancers that measure prefer the faster provider") {
  TestCluster cluster;
  const std::string balance = GENERATE(as<std::string>(), "shortestresponse", "adaptive");
  // So that `a` stays the slower one when the machine has held up a call to `b`.
  std::atomic<int64_t> longest_ms_of_b = 0;
  cluster.a.behaviour = [&](ServerCall& /*call*/) {
    absl::SleepFor(absl::Milliseconds(100 + longest_ms_of_b));
    return absl::OkStatus();
  };
  // Of two drawn from one slow provider and a fast one of nine times its weight, 1% are both slow.
  const EchoConsumer echo = cluster.Refer("", "weight=900", "weight=0&loadbalance=" + balance);
  for (int i = 0; i < 600; ++i) {
    const auto began = std::chrono::steady_clock::now();
    if (Must(echo.Say({})).text() == "a") continue;
    const int64_t took = (std::chrono::steady_clock::now() - began) / std::chrono::milliseconds(1);
    longest_ms_of_b = std::max<int64_t>(longest_ms_of_b, took);
  }
  CHECK(cluster.a.calls < 28);
}

TEST_CASE("shortestresponse does not take a provider that fails at once for a fast one") {
  TestCluster cluster;
  cluster.a.fails_with = StatusCode::kUnknown;
  CHECK(Spread(cluster.Refer("loadbalance=shortestresponse"), 300)["UNKNOWN"] < 60);
}

TEST_CASE("a request that is too large is no outage") {
  TestCluster cluster(BOTH_PROTOCOLS());
  CHECK_THAT(MessageOf(cluster.Refer("cluster=failsafe&payload=1000").Say(Bulky(2000))),
             Has("payload=1000"));
}

TEST_CASE("a provider reports its load to a caller that asks") {
  TestCluster cluster(BOTH_PROTOCOLS());
  Attachments kept;
  CHECK_OK(cluster.Refer().Say(
      {}, CallOptions().Attach("lb_adaptive", "mem,load").KeepReplyAttachments(kept)));
  CHECK_THAT(std::string(kept.Get("lb_adaptive").value_or("")), Has(",load:"));
  CHECK_OK(cluster.Refer().Say({}, CallOptions().KeepReplyAttachments(kept)));
  CHECK(!kept.Get("lb_adaptive"));
}

TEST_CASE("consistenthash keeps a key with its provider, and moves only a lost one's keys") {
  TestCluster cluster;
  const EchoConsumer echo = cluster.Refer("loadbalance=consistenthash&hash.field=number");
  const EchoConsumer other = cluster.Refer("loadbalance=consistenthash");
  std::vector<std::string> owners;
  for (int key = 0; key < 90; ++key) {
    owners.push_back(Must(echo.Say(MakeNote("one", key))).text());
    CHECK(Must(echo.Say(MakeNote("two", key))).text() == owners.back());
    CHECK(Must(other.Say({}, CallOptions().Attach("hash.key", Cat(key)))).text() == owners.back());
  }
  CHECK(std::set(owners.begin(), owners.end()).size() == 3);
  CHECK_OK(cluster.b.app.Shutdown());
  for (int key = 0; key < 90; ++key) {
    CHECK((Must(echo.Say(MakeNote("", key))).text() == owners[key]) == (owners[key] != "b"));
  }
}

TEST_CASE("a tagged provider gets only the calls with its tag") {
  TestCluster cluster;
  const EchoConsumer echo = cluster.Refer("dubbo.tag=gray", "", "loadbalance=roundrobin");
  CHECK(Spread(echo, 10) == Tally{{"b", 5}, {"c", 5}});
  CHECK(Spread(echo, 10, CallOptions().Attach("dubbo.tag", "gray")) == Tally{{"a", 10}});
  const CallOptions forced =
      CallOptions().Attach("dubbo.tag", "x").Attach("dubbo.force.tag", "true");
  CHECK_THAT(MessageOf(echo.Say({}, forced)), Has("leave none of the 3"));
}

// Keeps the members whose `zone` is the call's.
class ZoneRouter final : public Router {
 public:
  std::string Key(const Url& /*url*/, const ClientCall& call) const override {
    return std::string(call.attachments().Get("zone").value_or(""));
  }
  void Route(const Url& url, const ClientCall& call,
             std::vector<const Member*>& members) const override {
    ++routed;
    const std::string zone = Key(url, call);
    if (zone == "bad") throw std::runtime_error("no such zone");
    std::erase_if(members, [&](const Member* member) { return member->url().Get("zone") != zone; });
  }
  mutable std::atomic<int> routed{0};
};

class Last final : public LoadBalance, public Picker {
 public:
  explicit Last(std::span<const Member* const> members = {}) : members_(members) {}

  absl::StatusOr<std::unique_ptr<Picker>> NewPicker(
      const Url& /*url*/, const google::protobuf::MethodDescriptor& /*method*/,
      std::span<const Member* const> members) override {
    return std::make_unique<Last>(members);
  }
  const Member* Pick(const ClientCall& /*call*/, Usable usable) override {
    const Member* last = nullptr;
    for (const Member* member : members_) last = usable(*member) ? member : last;
    return last;
  }

 private:
  const std::span<const Member* const> members_;
};

// Tries each provider until one has no error at all.
class Persistent final : public Cluster {
 public:
  void Invoke(std::shared_ptr<ClusterCall> call) override {
    const Member* member = call->Choose();
    if (member == nullptr) return;
    call->Send(*member, [this, call](const absl::Status& outcome) {
      outcome.ok() ? call->End(outcome) : Invoke(call);
    });
  }
};

TEST_CASE("a user's router, balancer and cluster are chosen by URL") {
  TestCluster cluster;
  const auto router = std::make_shared<ZoneRouter>();
  ExtensionRegistry& extensions = cluster.client.extensions();
  REQUIRE_OK(extensions.Register<Router>("zone", router));
  REQUIRE_OK(extensions.Register<LoadBalance>("last", std::make_shared<Last>()));
  REQUIRE_OK(extensions.Register<Cluster>("persistent", std::make_shared<Persistent>()));
  const EchoConsumer echo = cluster.Refer(
      "zone=east", "zone=east", "zone=west&router=zone&loadbalance=last&cluster=persistent");
  const auto in = [](std::string_view zone) { return CallOptions().Attach("zone", zone); };
  CHECK(Spread(echo, 5, in("east")) == Tally{{"b", 5}});
  CHECK(Spread(echo, 5, in("west")) == Tally{{"c", 5}});
  CHECK(router->routed == 2);

  cluster.b.fails_with = StatusCode::kNotFound;
  CHECK(Spread(echo, 5, in("east")) == Tally{{"a", 5}});
  CHECK_THAT(MessageOf(echo.Say({}, in("north"))), Has("dropped the call"));
  CHECK_THAT(MessageOf(echo.Say({}, in("bad"))), Has("no such zone"));
}

}  // namespace
}  // namespace tandem::test
