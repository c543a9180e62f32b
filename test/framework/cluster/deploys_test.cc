// Applications that find each other through a real ZooKeeper.

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <future>
#include <iterator>
#include <optional>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "framework/application/runtime.h"
#include "test/framework/cluster/fixture.h"
#include "test/support/zookeeper_server.h"

namespace tandem::test {
namespace {

constexpr std::string_view kInterface = "org.tandem.test.Echo";

ZooKeeperServer& SharedServer() {
  static ZooKeeperServer server;
  return server;
}

// A corner of the shared ZooKeeper, and a consumer's application that uses it.
struct Site {
  explicit Site(std::string_view query = "shutdown.lag=0")
      : root([] {
          static int made = 0;
          return Cat("site", ++made);
        }()),
        registry(Cat(SharedServer().url(), "?file-cache=false&timeout=60000&group=", root,
                     "&namespace=", root, "&", query)) {}

  std::unique_ptr<Node> Start(const std::string& name, const std::string& url = AnyPort()) const {
    auto node = std::make_unique<Node>(name, url, registry);
    REQUIRE_OK(node->app.Online());
    return node;
  }
  absl::StatusOr<EchoConsumer> Refer(std::string_view query = {}) {
    return client.Refer<EchoConsumer>(Cat("registry://?", kPatient, query));
  }

  std::string folder() const { return Cat("/", root, "/", kInterface, "/providers"); }
  std::vector<std::string> Listed() const { return zookeeper.Children(folder()); }
  // Lists a provider or a rule as Java would, at interface level only.
  void List(const std::string& url, std::string_view category = "providers") const {
    zookeeper.SetEphemeral(
        Cat("/", root, "/", kInterface, "/", category, "/",
            absl::StrReplaceAll(
                url, {{":", "%3A"}, {"/", "%2F"}, {"?", "%3F"}, {"=", "%3D"}, {"&", "%26"}})));
  }
  void SetRule(std::string_view name, const std::string& text) const {
    zookeeper.Set(RulePath(name), text);
  }
  std::string RulePath(std::string_view name) const {
    return Cat("/", root, "/config/dubbo/", name);
  }

  const std::string root;
  const std::string registry;
  const ZooKeeperClient zookeeper{SharedServer()};
  LogCapture log;
  Application client{log.Options("client", registry)};
};

std::string NodeProgram() {
  const char* path = secure_getenv("CLUSTER_NODE");
  REQUIRE(path != nullptr);
  return path;
}

TEST_CASE("an export is listed only while its application is online") {
  Site site;
  Node a("a", AnyPort(), site.registry);
  CHECK_OK(a.app.Export(a.provider, AnyPort("register=false")));
  CHECK_OK(a.app.Export(a.provider, "inproc://here"));
  CHECK(site.Listed().empty());
  CHECK_THAT(MessageOf(site.Refer()),
             Has("no provider of org.tandem.test.Echo") && Has("lists none"));
  const EchoConsumer early = Must(site.Refer("check=false"));
  CHECK(early.Say({}).status().code() == absl::StatusCode::kUnavailable);

  auto running = std::async(std::launch::async, [&] { return a.app.Run(); });
  CHECK(Reaches(early, "a"));
  CHECK(site.Listed().size() == 1);

  const auto b = site.Start("b", "tri://127.0.0.1:0");
  CHECK(Reaches(early, "ab"));
  CHECK_OK(a.app.Offline());
  CHECK(site.Listed().size() == 1);
  CHECK(Reaches(early, "b"));
  CHECK_OK(Must(site.client.Refer<EchoConsumer>(At(a.exported, kPatient))).Say({}));
  CHECK_OK(a.app.Online());
  CHECK(Reaches(early, "ab"));

  const Exported later = Must(a.app.Export(a.provider, AnyPort()));
  CHECK(Eventually([&] { return site.Listed().size() == 3; }));
  later.Unexport();
  CHECK(Eventually([&] { return site.Listed().size() == 2; }));
  CHECK_OK(a.app.Shutdown());
  CHECK_OK(running.get());
  CHECK(site.Listed().size() == 1);
  CHECK_THAT(MessageOf(a.app.Online()), Has("shut down"));
}

TEST_CASE("a consumer of several groups calls the one that Java would, while that is up") {
  Site site;
  // A HashMap has "p" before "a".
  const auto a = site.Start("a", AnyPort("group=a"));
  auto p = site.Start("p", AnyPort("group=p"));
  auto q = site.Start("q", AnyPort("group=p"));
  const EchoConsumer echo = Must(site.Refer("group=*&retries=0&merger=false"));
  CHECK(Reaches(echo, "pq"));
  site.SetRule(Cat(kInterface, "::*.condition-router"),
               "{force: true, conditions: ['attachments[to] = a => group = a']}");
  CallOptions to_a;
  to_a.Attach("to", "a");
  CHECK(Reaches(echo, "a", to_a));

  Load load(echo);
  p.reset();
  q.reset();
  CHECK(Reaches(echo, "a"));
  CHECK(load.Stop() == std::vector<std::string>());
  CHECK_THAT(MessageOf(site.Refer("group=a,p&say.merger=true")),
             Has("merger=true is not supported"));
}

TEST_CASE("calls follow a rule's weights, and the rules that are URLs") {
  Site site;
  const auto a = site.Start("a", AnyPort("zone=north"));
  const auto b = site.Start("b", AnyPort("zone=south"));
  const auto c = site.Start("c", AnyPort("zone=west"));
  const EchoConsumer echo = Must(site.Refer("loadbalance=roundrobin"));
  const std::string rule = Cat(kInterface, "::.condition-router");
  site.SetRule(rule, R"({configVersion: v3.1, conditions: [{to: [
      {match: zone=north, weight: 4}, {match: zone=south, weight: 1}, {match: zone=east}]}]})");
  CHECK(Reaches(echo, "ab"));
  Tally tally = Spread(echo, 1000);
  CHECK(std::abs(tally["a"] - 800) < 80);  // six standard deviations
  CHECK(tally["a"] + tally["b"] == 1000);
  site.SetRule(rule, "");

  const std::string tail = Cat("/", kInterface, "?dynamic=false&category=");
  site.List(
      Cat("route://0.0.0.0", tail, "routers&router=condition&rule=%253D%253E+zone+!%253D+north"),
      "routers");
  CHECK(Reaches(echo, "bc"));
  site.List(Cat("override://", b->address(), tail, "configurators&disabled=true"), "configurators");
  CHECK(Reaches(echo, "c"));
  CHECK(Eventually(
      [&] { return absl::StrContains(absl::StrJoin(site.Listed(), " "), "disabled%3Dtrue"); }));
}

TEST_CASE("a consumer takes the providers of its group, version and protocol") {
  Site site;
  const auto a = site.Start("a");
  const auto b = site.Start("b", "tri://127.0.0.1:0?group=g&version=1&token=true");
  const auto c = site.Start("c", AnyPort("group=h&version=2&token=true"));
  site.List("rest://127.0.0.1:1/x?side=provider");
  site.List(Cat("inproc://here/", kInterface, "?side=provider"));
  CHECK(Reaches(Must(site.Refer()), "a"));
  CHECK(Reaches(Must(site.Refer("group=g&version=1")), "b"));
  CHECK(Reaches(Must(site.Refer("group=g,h&version=2")), "c"));
  CHECK(Reaches(Must(site.Refer("group=g,h&version=*&protocol=dubbo")), "c"));
  CHECK(Reaches(Must(site.Refer("group=*&version=*&migration.step=FORCE_APPLICATION")), "a"));
  CHECK_THAT(MessageOf(site.Refer("group=g")), Has("none with this group="));
  CHECK_THAT(MessageOf(site.Refer("group=x&check=false&threads=ten")), Has("threads=ten"));

  Application plain(Quiet());
  CHECK_THAT(MessageOf(plain.Refer<EchoConsumer>("registry://")), Has("DUBBO_REGISTRY_ADDRESS"));
  CHECK(Reaches(Must(plain.Refer<EchoConsumer>(
                    Cat("zookeeper://127.0.0.1:1,", SharedServer().address(), "?", kPatient,
                        "file-cache=false&registry.timeout=60000&registry.group=", site.root))),
                "a"));
}

TEST_CASE("pools and secrets do not pass through the registry") {
  Site site;
  const auto a = site.Start("a", AnyPort("threads=7&Say.queues=3&db.password=hunter2&zone=east"));
  const EchoConsumer echo = Must(site.Refer("api.secret=hunter2&token=hunter2&threads=2"));
  const std::string listed = site.Listed().at(0);
  CHECK_THAT(listed, Has("zone%3Deast") && !Has("threads") && !Has("queues") && !Has("hunter2"));
  const std::string consumers = Cat("/", site.root, "/", kInterface, "/consumers");
  CHECK_THAT(site.zookeeper.Children(consumers).at(0), Has("client") && !Has("hunter2"));

  Node b("b", AnyPort("group=java"));
  site.List(Cat("dubbo://", b.address(), "/", kInterface,
                "?group=java&threads=1200&threadpool=custom&threadname=theirs&dispatcher=custom"
                "&reference.filter=custom&loadbalance=custom&weight=heavy&side=provider"));
  std::promise<std::string> thread;
  Must(site.Refer("group=java")).Say({}, [&](const Outcome& outcome) {
    thread.set_value(outcome.ok() ? ThisThreadName() : outcome.status().ToString());
  });
  CHECK_THAT(thread.get_future().get(), Has("consumer"));
}

TEST_CASE("a provider's timeout holds for consumers that have none") {
  Site site;
  const auto a = site.Start("a", AnyPort("timeout=70000"));
  std::atomic<int64_t> seconds_left = 0;
  a->behaviour = [&](ServerCall& call) {
    seconds_left = absl::ToInt64Seconds(call.TimeLeft());
    return absl::OkStatus();
  };
  CHECK_OK(Must(site.client.Refer<EchoConsumer>("registry://")).Say({}));
  CHECK(seconds_left > 60);
  CHECK_OK(Must(site.Refer("timeout=50000")).Say({}));
  CHECK(seconds_left <= 50);
}

TEST_CASE("rolling restarts under load fail no call") {
  const std::string url = BOTH_PROTOCOLS() + "://127.0.0.1:";
  // With no lag the stop outruns the registry, and only the goodbye protects the calls.
  Site site(GENERATE(as<std::string>(), "shutdown.lag=0", "shutdown.lag=60000"));
  CAPTURE(url, site.registry);
  std::unique_ptr<Node> nodes[] = {site.Start("a", url + "0"), site.Start("b", url + "0")};
  Load load(Must(site.Refer("retries=0")));
  for (int restart = 0; restart < (site.registry.ends_with("=0") ? 20 : 4); ++restart) {
    std::unique_ptr<Node>& node = nodes[restart % 2];
    const int port = restart % 4 < 2 ? node->exported.url().port() : 0;
    CHECK_OK(node->app.Shutdown());
    node = site.Start(node->name, Cat(url, port));
    // On the same port, calls may come by the old entry. This waits for the consumer's new list.
    REQUIRE_OK(site.Refer("check=false"));
    REQUIRE(Eventually([&] { return node->calls > 10; }));
  }
  CHECK(load.Stop() == std::vector<std::string>());
  CHECK_OK(site.client.Shutdown());
}

TEST_CASE("a long call finishes after its provider has left the registry") {
  Site site("shutdown.lag=60000");
  const auto a = site.Start("a", BOTH_PROTOCOLS() + "://127.0.0.1:0");
  const EchoConsumer echo = Must(site.Refer("retries=0"));
  Outcomes outcomes;
  echo.Hold(MakeNote("long"), outcomes.Callback());
  REQUIRE(a->provider->barrier.AwaitArrivals(1));
  const auto b = site.Start("b");
  auto stopped = std::async(std::launch::async, [&] { return a->app.Shutdown(); });
  CHECK(Reaches(echo, "b"));
  a->provider->barrier.Open();
  CHECK(Must(outcomes.Await(1).at(0)).text() == "long");
  CHECK_OK(stopped.get());
  CHECK_OK(site.client.Shutdown());
}

TEST_CASE("a stopping provider serves a consumer that has not heard yet") {
  Site site("shutdown.lag=60000");
  const auto a = site.Start("a");
  std::optional<EchoConsumer> deaf =
      Must(site.client.Refer<EchoConsumer>(At(a->exported, kPatient)));
  auto stopped = std::async(std::launch::async, [&] { return a->app.Shutdown(); });
  CHECK(Eventually([&] { return site.Listed().empty(); }));
  CHECK(stopped.wait_for(std::chrono::seconds(1)) == std::future_status::timeout);
  CHECK(Spread(*deaf, 5) == Tally{{"a", 5}});
  CHECK_OK(a->app.Refer<EchoConsumer>("dubbo://127.0.0.1:1?lazy=true"));  // as a handler might
  deaf.reset();
  CHECK(stopped.wait_for(kHang / 2) == std::future_status::ready);
}

TEST_CASE("after kill -9, idempotent calls all succeed and others never run twice") {
  const std::string scheme = BOTH_PROTOCOLS();
  const std::string url = scheme + "://127.0.0.1:0";
  const bool idempotent = GENERATE(true, false);
  CAPTURE(url, idempotent);
  Site site;
  const std::string journal = SharedServer().folder() / site.root;
  std::vector<std::unique_ptr<Subprocess>> nodes;
  std::vector<std::string> addresses;
  for (int i = 0; i < 2; ++i) {
    nodes.push_back(Must(Subprocess::Start({NodeProgram(), url, Cat(journal, i)},
                                           {"DUBBO_REGISTRY_ADDRESS=" + site.registry})));
    addresses.push_back(Must(nodes.back()->ReadLine()));
  }
  const auto ran = [&](int node) {
    std::ifstream file(Cat(journal, node));
    return std::vector<int64_t>(std::istream_iterator<int64_t>(file), {});
  };
  const EchoConsumer echo =
      Must(site.Refer(Cat("iothreads=1", idempotent ? "&idempotent=true" : "")));
  const EchoConsumer survivor = Must(site.client.Refer<EchoConsumer>(
      Cat(scheme, "://", addresses[1], "?", kPatient, "iothreads=1")));
  Load load(echo);
  REQUIRE(Eventually([&] { return ran(0).size() > 100; }));
  // While it is frozen, the calls that reach it stay in flight.
  nodes[0]->Signal(SIGSTOP);
  REQUIRE(waitpid(nodes[0]->pid(), nullptr, WUNTRACED) == nodes[0]->pid());
  Outcomes caught;
  for (int i = 1; i <= 40; ++i) echo.Say(MakeNote("", -i), caught.Callback());
  // A call that the one I/O thread has not written yet would move to the other node.
  CHECK_OK(survivor.Say(MakeNote("", -41)));
  nodes[0]->Signal(SIGKILL);
  const int answered = CountOf(caught.Await(40), absl::StatusCode::kOk);
  const size_t before = ran(1).size();
  REQUIRE(Eventually([&] { return ran(1).size() > before + 100; }));
  const std::vector<std::string> failures = load.Stop();

  if (idempotent) {
    CHECK(failures == std::vector<std::string>());
    CHECK(answered == 40);
  } else {
    std::multiset<int64_t> numbers;
    for (const int node : {0, 1})
      std::ranges::copy(ran(node), std::inserter(numbers, numbers.end()));
    CHECK(std::ranges::adjacent_find(numbers) == numbers.end());
    CHECK(answered < 40);
    // The load has ten in flight, and the dying node's listener may outlast its connection.
    CHECK(failures.size() <= 20);
  }
}

TEST_CASE("providers that vanish from the registry are kept while they answer") {
  Site site;
  Node a("a", AnyPort());
  site.List(Cat("dubbo://", a.address(), "/", kInterface, "?side=provider"));
  const std::shared_ptr<Runtime> client = Runtime::Create(site.log.Options("own", site.registry));
  const absl::Cleanup stop = [&] {
    client->BeginStop();
    client->AwaitStop().IgnoreError();
  };
  const EchoConsumer kept(internal::Stub(Must(client->Refer(
      EchoConsumer::TandemService(),
      Cat("registry://?", kPatient, "enable-empty-protection=true&stale.timeout=500")))));
  const EchoConsumer trusting = Must(site.Refer());
  CHECK_FALSE(client->Describe().consumers.at(0).stale);

  site.zookeeper.Delete(site.folder());
  CHECK(site.log.Await("stale"));
  CHECK(Eventually([&] { return client->Describe().consumers.at(0).stale; }));
  CHECK(Eventually([&] { return !trusting.Say({}).ok(); }));
  for (int i = 0; i < 12; ++i) {
    CHECK_OK(kept.Say({}));
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }

  SECTION("until others are listed") {
    const auto b = site.Start("b");
    CHECK(Reaches(kept, "b"));
    CHECK(Eventually([&] { return a.watch->connected == a.watch->disconnected; }));
  }
  SECTION("and dropped when they stop") {
    // The link that would redial keeps its pool open for as long as it lives.
    const auto has_link = [&] {
      return std::ranges::count(client->Describe().pools, "consumer:" + a.address(),
                                &PoolFigures::name) > 0;
    };
    CHECK(has_link());
    CHECK_OK(a.app.Shutdown());
    CHECK(Eventually([&] { return MessageOf(kept.Say({})).starts_with("no provider of"); }));
    CHECK(Eventually([&] { return !has_link(); }));
  }
}

TEST_CASE("after its session expires a provider is listed again, unless it went offline") {
  Site site;
  const auto a = site.Start("a");
  const int64_t session = site.zookeeper.Owner(Cat(site.folder(), "/", site.Listed().at(0)));
  const bool offline = GENERATE(false, true);
  if (offline) CHECK_OK(a->app.Offline());
  SharedServer().Expire(session);
  if (!offline) {
    CHECK(Eventually([&] {
      const std::vector<std::string> listed = site.Listed();
      const int64_t owner =
          listed.empty() ? 0 : site.zookeeper.Owner(Cat(site.folder(), "/", listed[0]));
      return owner != 0 && owner != session;
    }));
    return;
  }
  // Its consumer's node shows when the new session has caught up.
  const EchoConsumer own = Must(a->app.Refer<EchoConsumer>("registry://?check=false"));
  const std::string consumers = Cat("/", site.root, "/", kInterface, "/consumers");
  CHECK(Eventually([&] {
    const std::vector<std::string> nodes = site.zookeeper.Children(consumers);
    const int64_t owner = nodes.empty() ? 0 : site.zookeeper.Owner(Cat(consumers, "/", nodes[0]));
    return owner != 0 && owner != session;
  }));
  CHECK(site.Listed().empty());
}

TEST_CASE("calls go on while the registry is down, and a new consumer starts from the cache") {
  Site site;
  // Applications that run side by side would overwrite each other's file.
  const std::string caching =
      Cat(site.registry, "&file-cache=true&file=", (SharedServer().folder() / "cache").string());
  const auto a = site.Start("a");
  const EchoConsumer echo = Must(site.Refer());
  {
    Application earlier(site.log.Options("client", caching));
    CHECK_OK(earlier.Refer<EchoConsumer>(Cat("registry://?", kPatient)));
  }
  SharedServer().Stop();
  CHECK(Spread(echo, 20) == Tally{{"a", 20}});
  {
    Application later(site.log.Options("client", caching + "&timeout=300"));
    const auto cached = later.Refer<EchoConsumer>(Cat("registry://?", kPatient));
    CHECK_OK(cached.ok() ? cached->Say({}).status() : cached.status());
  }
  Node b("b", AnyPort(), site.registry + "&timeout=300");
  CHECK(!b.app.Online().ok());
  SharedServer().Start();
  CHECK(Reaches(echo, "ab"));
}

TEST_CASE("rules in the registry steer calls at once, and leave connections alone") {
  Site site;
  const auto a = site.Start("a", AnyPort("zone=east&metadata-type=remote"));
  const auto b = site.Start("b", AnyPort("zone=west&metadata-type=remote"));
  const EchoConsumer echo = Must(site.Refer("loadbalance=roundrobin"));
  REQUIRE(Reaches(echo, "ab"));
  const std::string key = Cat(kInterface, "::");
  const auto configure = [&](std::string_view item) {
    site.SetRule(
        key + ".configurators",
        Cat("configVersion: v3.0\nscope: service\nkey: ", kInterface, "\nconfigs:\n- ", item));
  };

  SECTION("conditions") {
    site.SetRule(key + ".condition-router", "conditions: ['method = say => zone = west']");
    CHECK(Reaches(echo, "b"));
    site.SetRule(key + ".condition-router", "conditions: [");
    CHECK(site.log.Await("stays in force"));
    CHECK(Spread(echo, 10) == Tally{{"b", 10}});
    site.zookeeper.Delete(site.RulePath(key + ".condition-router"));
    CHECK(Reaches(echo, "ab"));
  }
  SECTION("tags, from the first call of a new consumer") {
    site.SetRule("shop.tag-router", Cat("tags: [{name: gray, addresses: ['", a->address(), "']}]"));
    CHECK(Reaches(echo, "b"));
    CHECK(Reaches(echo, "a", CallOptions().Attach("dubbo.tag", "gray")));
    CHECK(Spread(Must(site.Refer()), 20) == Tally{{"b", 20}});
  }
  SECTION("configurators of the consumer") {
    configure("{side: consumer, parameters: {timeout: 50}}");
    std::atomic<bool> hurried = false;
    a->behaviour = b->behaviour = [&](ServerCall& call) {
      hurried = call.TimeLeft() <= absl::Milliseconds(50);
      return absl::OkStatus();
    };
    // A call may time out on a busy machine, but one must get through with the short timeout.
    CHECK(Eventually([&] { return echo.Say({}).ok() && hurried; }));
    configure(Cat("{side: consumer, providerAddresses: ['", a->address(),
                  "'], parameters: {weight: 300}}"));
    CHECK(Eventually([&] { return Spread(echo, 40) == Tally{{"a", 30}, {"b", 10}}; }));
    configure("{side: consumer, parameters: {loadbalance: best}}");
    CHECK(site.log.Await("stay as they were"));
    // The round starts afresh just after that line. Refer() waits for the registry's thread.
    CHECK_OK(site.Refer());
    CHECK(Spread(echo, 40) == Tally{{"a", 30}, {"b", 10}});
    CHECK_OK(site.client.Shutdown());
    CHECK_OK(a->app.Shutdown());
    CHECK_OK(b->app.Shutdown());
  }
  SECTION("configurators of the provider") {
    configure(
        Cat("{side: provider, addresses: ['", a->address(), "'], parameters: {weight: 300}}"));
    CHECK(Eventually([&] { return Spread(echo, 40) == Tally{{"a", 30}, {"b", 10}}; }));
    CHECK(Eventually([&] { return site.Listed().size() == 2; }));
  }
  CHECK((a->watch->connected == 1 && b->watch->connected == 1));
}

TEST_CASE("a provider on [::1] is registered and found") {
  Site site;
  const auto a = site.Start("a", BOTH_PROTOCOLS() + "://[::1]:0");
  CHECK(Reaches(Must(site.Refer("migration.step=FORCE_INTERFACE")), "a"));
  CHECK(Reaches(Must(site.Refer("migration.step=FORCE_APPLICATION")), "a"));
}

// What a node prints in a network namespace whose first interface stands for Docker's bridge.
std::string Advertised(const std::string& url, std::vector<std::string> environment = {}) {
  environment.emplace_back("DUBBO_REGISTRY_ADDRESS=print://10.9.0.1:2181?shutdown.lag=0");
  const auto node = Must(Subprocess::Start({"unshare", "--map-root-user", "--net", "sh", "-ec", R"(
        PATH=$PATH:/sbin
        ip link set lo up
        ip link add docker0 type veth peer name eth0
        ip address add 172.17.0.1/16 dev docker0
        ip address add 10.9.0.5/24 dev eth0
        ip link set docker0 up
        ip link set eth0 up
        exec "$0" "$1")",
                                            NodeProgram(), url},
                                           std::move(environment)));
  return Must(node->ReadLine());
}

TEST_CASE("the advertised address routes to the registry, unless it is chosen") {
  const std::string any = "dubbo://0.0.0.0:20880";
  CHECK(Advertised(any) == "10.9.0.5:20880 listens on 0.0.0.0:20880");
  CHECK(Advertised("tri://[::]:20880") == "10.9.0.5:20880 listens on [::]:20880");
  CHECK_THAT(Advertised("dubbo://172.17.0.1:20880"), Has("172.17.0.1:20880 listens"));
  CHECK_THAT(Advertised(any + "?advertise.network=docker0"), Has("172.17.0.1:20880 listens on 0."));
  CHECK_THAT(Advertised(any + "?advertise.network=172.16.0.0/12"), Has("172.17.0.1:20880 listens"));
  CHECK_THAT(Advertised(any + "?advertise.host=fd00::5&advertise.port=1"),
             Has("[fd00::5]:1 listens"));
  CHECK(Advertised(any + "?advertise.host=other",
                   {"DUBBO_IP_TO_REGISTRY= 10.1.2.3 ", "DUBBO_PORT_TO_REGISTRY=31000"}) ==
        "10.1.2.3:31000 listens on 0.0.0.0:20880");
  CHECK_THAT(Advertised(any, {"DUBBO_PORT_TO_REGISTRY=1", "DUBBO_DUBBO_PORT_TO_REGISTRY=2"}),
             Has("10.9.0.5:2 listens"));

  CHECK_THAT(Advertised(any + "?advertise.network=wlan0"), Has("eth0 10.9.0.5"));
  CHECK_THAT(Advertised(any, {"DUBBO_IP_TO_REGISTRY=0.0.0.0"}),
             Has("DUBBO_IP_TO_REGISTRY=0.0.0.0"));
  CHECK_THAT(Advertised(any, {"DUBBO_PORT_TO_REGISTRY=x"}), Has("DUBBO_PORT_TO_REGISTRY=x"));
}

}  // namespace
}  // namespace tandem::test
