// Real trouble, as the admin port and the log tell it.

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include "nlohmann/json.hpp"
#include "spi/timer/clock_watch.h"
#include "test/framework/admin/client.h"
#include "test/framework/cluster/fixture.h"
#include "test/support/zookeeper_server.h"

namespace tandem::test {
namespace {

using Json = nlohmann::json;

constexpr const char* kEcho = "org.tandem.test.Echo";

#define ON_BOTH_PROTOCOLS() std::string(GENERATE("dubbo", "tri"))

// An application with an admin port, and another that calls it. Say() does as its text says.
struct Shop {
  explicit Shop(const std::string& registry = "") : app(Options(registry)) {}
  ~Shop() {
    provider->barrier.Open();
    second.Open();
  }

  ApplicationOptions Options(const std::string& registry) const {
    ApplicationOptions options = log.Options("shop", registry);
    options.admin_address = "127.0.0.1:0";
    return options;
  }

  EchoConsumer Export(const std::string& query, const std::string& scheme = "dubbo") {
    const Exported exported = Must(app.Export(provider, Cat(scheme, "://127.0.0.1:0?", query)));
    pool = Cat("provider:", exported.url().port());
    return Must(client.Refer<EchoConsumer>(At(exported, "timeout=3600000")));
  }

  // Returns once that many more calls of Hold() are running.
  void Hold(const EchoConsumer& echo, int calls, const CallOptions& options = {}) {
    const int before = provider->barrier.arrivals();
    for (int i = 0; i < calls; ++i) echo.Hold({}, options, held.Callback());
    REQUIRE(provider->barrier.AwaitArrivals(before + calls));
  }

  Json Get(const std::string& path = "/api/status") const {
    return Json::parse(admin.Get(path).body);
  }
  // Moves the clock on in the monitor's steps, each of which it sees.
  void Pass(absl::Duration time) const {
    for (; time > absl::ZeroDuration(); time -= absl::Milliseconds(200)) {
      Get();
      AdvanceClock(absl::Milliseconds(200));
    }
  }
  // The only incident, once there is one.
  Json Incident() const {
    Json incidents;
    REQUIRE(Eventually([&] { return !(incidents = Get()["incidents"]).empty(); }));
    CAPTURE(incidents.dump());
    REQUIRE(incidents.size() == 1);
    return incidents[0];
  }
  std::string Level() const { return Get()["health"]["level"]; }

  LogCapture log;
  Barrier second;
  Outcomes held;
  const std::shared_ptr<TestProvider> provider =
      std::make_shared<TestProvider>([this](ServerCall&, const Note& request, Note&) {
        if (request.text() == "hold") second.Hold();
        return request.text() == "fail" ? absl::InternalError("card 4111") : absl::OkStatus();
      });
  Application app;
  Application client{Quiet("till")};
  const AdminClient admin{app.admin_address()};
  std::string pool;
};

TEST_CASE("a pool's incident blames by thread time over the whole spell, not by its last look") {
  Shop shop;
  const EchoConsumer echo = shop.Export("threads=4&queues=0", ON_BOTH_PROTOCOLS());
  const auto refuse_for = [&](int seconds) {
    for (int i = 0; i < 5 * seconds; ++i) {
      REQUIRE(absl::IsResourceExhausted(echo.Say({}).status()));
      shop.Pass(absl::Milliseconds(200));
    }
  };
  CHECK(shop.Level() == "idle");
  shop.Hold(echo, 4);
  refuse_for(20);
  CHECK(shop.Get()["health"]["findings"][0]["title"] == shop.pool + " is exhausted");
  CHECK(shop.Level() == "critical");

  shop.provider->barrier.Open();
  shop.held.Await(4);
  for (int i = 0; i < 4; ++i) echo.Say(MakeNote("hold"), shop.held.Callback());
  REQUIRE(shop.second.AwaitArrivals(4));
  refuse_for(1);
  shop.second.Open();
  shop.held.Await(8);
  shop.Pass(absl::Seconds(6));

  const Json incident = shop.Incident();
  CHECK((incident["kind"] == "pool" && incident["ongoing"] == false));
  CHECK(incident["counts"]["refused"] == 105);
  CHECK(incident["end_ms"].get<int64_t>() - incident["start_ms"].get<int64_t>() >= 20'000);
  CHECK((incident["blame"][0]["method"] == "hold" && incident["blame"][0]["share"] > 0.75));
  CHECK((incident["blame"][0]["most_threads"] == 4 && incident["blame"][1]["method"] == "say"));
  CHECK(shop.Level() == "ok");
  CHECK(shop.log.Await("incident 1 began"));
  CHECK(shop.log.Await(
      Cat(shop.pool, " was exhausted. ", incident["summary"].get<std::string>(), "\n")));
}

TEST_CASE("an overload behind a queue is an incident, with the calls that expired in it") {
  Shop shop;
  const EchoConsumer echo = shop.Export("threads=1&queues=100");
  shop.Hold(echo, 1);
  for (int i = 0; i < 3; ++i) echo.Say({}, shop.held.Callback());
  echo.Say({}, CallOptions().SetTimeout(absl::Seconds(30)), shop.held.Callback());
  REQUIRE(Eventually([&] { return shop.Get()["pools"][0]["waiting"] == 4; }));
  CHECK(shop.Incident()["title"] == shop.pool + " is full");
  CHECK(shop.Level() == "warning");
  shop.Pass(absl::Seconds(31));
  shop.provider->barrier.Open();
  shop.held.Await(5);
  CHECK(Eventually([&] {
    return shop.Incident()["counts"] ==
           Json{{"refused", 0}, {"expired", 1}, {"delayed", 3}, {"failed", 0}, {"timed_out", 0}};
  }));
  CHECK(shop.Incident()["blame"][0]["method"] == "hold");
}

TEST_CASE("the method with the most threads is named, though others' calls are older") {
  Shop shop;
  const EchoConsumer echo = shop.Export("threads=250&queues=0");
  for (int i = 0; i < 110; ++i) echo.Say(MakeNote("hold"), shop.held.Callback());
  REQUIRE(shop.second.AwaitArrivals(110));
  shop.Hold(echo, 140);
  shop.Pass(absl::Seconds(1));
  CHECK(absl::IsResourceExhausted(echo.Say({}).status()));
  const Json holders = shop.Get()["holders"];
  CHECK((holders[0]["method"] == "hold" && holders[0]["threads"] == 140));
  CHECK(shop.Incident()["blame"][0]["method"] == "hold");
}

TEST_CASE("refusals by executes are a limit's incident, and not the pool's") {
  Shop shop;
  const EchoConsumer echo = shop.Export("hold.executes=2", ON_BOTH_PROTOCOLS());
  shop.Hold(echo, 2);
  for (int i = 0; i < 48; ++i) REQUIRE(absl::IsResourceExhausted(echo.Hold({}).status()));
  const Json incident = shop.Incident();
  CHECK((incident["kind"] == "limit" && incident["counts"]["refused"] == 48));
  CHECK_THAT(incident["cause"].get<std::string>(), Has("executes=2"));
  CHECK((incident["blame"][0]["method"] == "hold" && shop.Level() == "critical"));
  const Json refused = shop.Get("/api/calls?method=hold")["methods"][0]["failed"][0];
  CHECK((refused["note"] == "over a limit" && refused["application"] == "till"));
}

TEST_CASE("slow calls that fill the memory are reported as that") {
  Shop shop;
  const EchoConsumer echo = shop.Export("memory=8388608&payload=1048576");
  for (int i = 0; i < 12; ++i) echo.Hold(MakeNote(std::string(900'000, 'x')), shop.held.Callback());
  const Json incident = shop.Incident();
  CHECK((incident["kind"] == "memory" && incident["blame"][0]["method"] == "hold"));
  CHECK_THAT(incident["advice"].get<std::string>(), Has("memory") && !Has("threads"));
  CHECK(shop.Get()["health"]["findings"][0]["pool"] == "");
}

TEST_CASE("failing calls turn the top red, and are kept without their content") {
  Shop shop;
  const EchoConsumer echo = shop.Export("", ON_BOTH_PROTOCOLS());
  const std::string trace(32, 'a');
  const CallOptions options =
      CallOptions().Attach("traceparent", Cat("00-", trace, "-1111111111111111-01"));
  CHECK_FALSE(echo.Say(MakeNote("fail"), options).ok());
  CHECK(shop.Get()["health"]["findings"][0]["title"] == "The last call of say failed");
  for (int i = 0; i < 9; ++i) CHECK_FALSE(echo.Say(MakeNote("fail"), options).ok());
  CHECK((shop.Level() == "critical" && shop.Incident()["counts"]["failed"] == 10));

  const Json methods =
      shop.Get(Cat("/api/calls?side=provider&method=say&service=", kEcho))["methods"];
  REQUIRE(methods.size() == 1);
  for (const char* list : {"failed", "slowest"}) {
    REQUIRE(methods[0][list].size() == 10);
    const Json& call = methods[0][list][0];
    CHECK((call["status"] == "INTERNAL" && call["trace_id"] == trace));
    CHECK((call["application"] == "till" && call["run_ms"] > 0));
    CHECK_THAT(call["peer"].get<std::string>(), Has("127.0.0.1:"));
  }
  CHECK_THAT(methods.dump() + shop.Get().dump() + shop.log.text(), !Has("card 4111"));

  shop.Pass(absl::Seconds(2));
  const Json failed = shop.Get("/api/history?seconds=300")["provider"]["failed"];
  double sum = 0;
  for (const Json& second : failed) sum += second.is_null() ? 0 : second.get<double>();
  CHECK(sum == 10);
}

TEST_CASE("calls for what is not exported are one incident, whatever they name") {
  Shop shop;
  const std::string scheme = ON_BOTH_PROTOCOLS();
  const std::string key = GENERATE("version", "group", "interface");
  CAPTURE(scheme, key);
  const Exported exported = Must(shop.app.Export(shop.provider, Cat(scheme, "://127.0.0.1:0")));
  CHECK_THAT(shop.Get()["methods"].dump(), Has("say") && !Has("(unknown)"));
  for (int i = 0; i < 10; ++i) {
    const auto echo =
        Must(shop.client.Refer<EchoConsumer>(At(exported, Cat("check=false&", key, "=stray", i))));
    REQUIRE(absl::IsUnimplemented(echo.Say({}).status()));
  }
  const Json incident = shop.Incident();
  CHECK(incident["title"] == "Calls of unknown methods are failing");
  CHECK((incident["counts"]["failed"] == 10 && shop.Level() == "critical"));
  const Json failed = shop.Get("/api/calls?method=(unknown)")["methods"][0]["failed"][0];
  CHECK(failed["note"] == "not exported");
  CHECK_THAT(failed["peer"].get<std::string>(), Has("127.0.0.1:"));
  CHECK_THAT(shop.admin.Get("/metrics").body, Has("(unknown)") && !Has("stray"));
}

TEST_CASE("a request too large to be read counts, and a probe by GET does not") {
  Shop shop;
  const Exported http = Must(shop.app.Export(shop.provider, "tri://127.0.0.1:0"));
  CHECK(AdminClient(http.url().Address()).Get("/healthz").status == 404);
  CHECK_THAT(shop.Get()["methods"].dump(), !Has("(unknown)"));
  const EchoConsumer echo = shop.Export("payload=1024");
  for (int i = 0; i < 10; ++i) {
    REQUIRE(absl::IsResourceExhausted(echo.Say(MakeNote(std::string(2000, 'x'))).status()));
  }
  CHECK(shop.Incident()["counts"]["failed"] == 10);
}

TEST_CASE("handlers that outlast their callers are timeouts, before they end and unasked") {
  Shop shop;
  const EchoConsumer echo = shop.Export("", ON_BOTH_PROTOCOLS());
  shop.Hold(echo, 6, CallOptions().SetTimeout(absl::Minutes(1)));
  AdvanceClock(absl::Seconds(61));
  CHECK(shop.log.Await(Cat("Calls of ", kEcho, " are timing out. 6 calls timed out.")));
  shop.provider->barrier.Open();
  REQUIRE(Eventually([&] { return shop.Get()["running_total"] == 0; }));
  CHECK(shop.Incident()["counts"]["timed_out"] == 6);
  CHECK(Value(shop.admin.Scrape(), "tandem_calls_late_total") == 6);
  CHECK(Value(shop.admin.Scrape(), "tandem_incidents_total", {"timeouts"}) == 1);
}

TEST_CASE("a consumer's incidents name the provider that fails, and its ejection") {
  Shop shop;
  std::atomic<bool> broken = true;
  Application downstream(Quiet());
  Application other(Quiet());
  const auto flaky = std::make_shared<TestProvider>([&](ServerCall&, const Note&, Note&) {
    return broken ? absl::UnavailableError("no database") : absl::OkStatus();
  });
  const std::string bad = Must(downstream.Export(flaky, AnyPort())).url().Address();
  const std::string good =
      Must(other.Export(std::make_shared<TestProvider>(), AnyPort())).url().Address();
  const auto echo = Must(shop.app.Refer<EchoConsumer>(
      Cat("dubbo://", bad, ",", good, "?timeout=60000&cluster=failfast&loadbalance=roundrobin")));
  for (int failures = 0; failures < 5;) failures += echo.Say({}).ok() ? 0 : 1;

  const auto of_kind = [&](const char* kind) {
    const Json incidents = shop.Get()["incidents"];
    const auto found =
        std::ranges::find(incidents, kind, [](const Json& one) { return one["kind"]; });
    REQUIRE(found != incidents.end());
    return *found;
  };
  CHECK(of_kind("errors")["title"] == Cat("Calls to ", kEcho, " are failing"));
  for (const char* kind : {"errors", "ejected"}) {
    CHECK((of_kind(kind)["blame"].size() == 1 && of_kind(kind)["blame"][0]["provider"] == bad));
  }
  AdvanceClock(absl::Seconds(40));
  CHECK(of_kind("ejected")["ongoing"] == true);
  CHECK_THAT(shop.Get()["consumers"].dump(), Has("set aside"));
  SECTION("until it answers") {
    broken = false;
    for (int i = 0; i < 4; ++i) CHECK_OK(echo.Say({}));
  }
  SECTION("or no call has needed it for a minute") { AdvanceClock(absl::Seconds(25)); }
  shop.Pass(absl::Seconds(6));
  CHECK_THAT(shop.Get()["consumers"].dump(), !Has("set aside"));
  const Json ejection = of_kind("ejected");
  CHECK(ejection["ongoing"] == false);
  CHECK(ejection["end_ms"].get<int64_t>() - ejection["start_ms"].get<int64_t>() >= 40'000);
}

TEST_CASE("a provider that dies is an incident, though no call fails") {
  Shop shop;
  Application other(Quiet());
  auto doomed = std::make_unique<Application>(Quiet());
  const auto address_in = [](Application& app) {
    return Must(app.Export(std::make_shared<TestProvider>(), AnyPort())).url().Address();
  };
  const std::string dead = address_in(*doomed);
  const auto echo = Must(shop.app.Refer<EchoConsumer>(
      Cat("dubbo://", dead, ",", address_in(other), "?timeout=60000&loadbalance=roundrobin")));
  doomed.reset();
  REQUIRE(
      Eventually([&] { return shop.Get()["consumers"].dump().find("down") != std::string::npos; }));
  AdvanceClock(absl::Seconds(2));
  for (int i = 0; i < 4; ++i) CHECK_OK(echo.Say({}));
  const Json incident = shop.Incident();
  CHECK((incident["kind"] == "ejected" && incident["blame"][0]["provider"] == dead));
  CHECK_THAT(incident["cause"].get<std::string>(), Has("unreachable"));
  CHECK(shop.Level() == "warning");
}

TEST_CASE("a pool's incident names the downstream provider that its threads waited for") {
  Shop shop;
  Application downstream(Quiet());
  const auto slow = std::make_shared<TestProvider>();
  std::vector<EchoConsumer> stocks;
  std::string address;
  for (int i = 0; i < 2; ++i) {
    const Exported exported = Must(downstream.Export(slow, AnyPort("group=stock")));
    stocks.push_back(
        Must(shop.app.Refer<EchoConsumer>(At(exported, "group=stock&timeout=3600000"))));
    if (i == 0) address = exported.url().Address();
  }
  const bool alone = GENERATE(true, false);
  std::atomic<int> turn = 0;
  const auto front = std::make_shared<TestProvider>([&](ServerCall&, const Note&, Note&) {
    return stocks[alone ? 0 : turn++ % 2].Hold({}).status();
  });
  const auto echo = Must(shop.client.Refer<EchoConsumer>(
      At(Must(shop.app.Export(front, AnyPort("threads=4&queues=0"))), "timeout=3600000")));
  Outcomes outcomes;
  for (int i = 0; i < 4; ++i) echo.Say({}, outcomes.Callback());
  CHECK(slow->barrier.AwaitArrivals(4));
  CHECK(absl::IsResourceExhausted(echo.Say({}).status()));
  shop.Pass(absl::Seconds(1));
  slow->barrier.Open();
  outcomes.Await(4);
  shop.Pass(absl::Seconds(6));

  const Json incident = shop.Incident();
  CHECK((incident["ongoing"] == false && incident["blame"][0]["method"] == "say"));
  CHECK(incident["downstream"]["provider"] == (alone ? address : ""));
  CHECK_THAT(incident["summary"].get<std::string>(), Has("Waiting for hold of stock/"));
  CHECK_THAT(incident["advice"].get<std::string>(), Has("downstream") && !Has("raise threads"));
}

TEST_CASE("a mailbox is a pool with its own figures, of which only the queue can change") {
  Shop shop;
  const EchoConsumer echo = shop.Export("dispatcher=mailbox&queues=2");
  const std::string name = "mailbox:tandem.test.Echo";
  shop.Hold(echo, 1);
  for (int i = 0; i < 2; ++i) echo.Say({}, shop.held.Callback());
  CHECK_THAT(MessageOf(echo.Say({})), Has(name) && Has("2 of queues=2"));
  const Json mailbox = shop.Get()["pools"].back();
  CHECK((mailbox["name"] == name && mailbox["waiting"] == 2 && mailbox["refused"] == 1));
  CHECK((mailbox["busy"] == 1 && mailbox["changeable"] == Json{"queues"}));
  const Json incident = shop.Incident();
  CHECK((incident["subject"] == name && incident["blame"][0]["method"] == "hold"));
  CHECK_THAT(incident["advice"].get<std::string>(), !Has("threads"));

  CHECK_THAT(std::string(shop.app.SetPool(name, "threads=8").message()), Has("only queues"));
  CHECK_OK(shop.app.SetPool(name, "queues=3"));
  echo.Say({}, shop.held.Callback());
  CHECK_THAT(MessageOf(echo.Say({})), Has("3 of queues=3"));
  CHECK(shop.Get()["pools"].back()["configured"] == Json{{"queues", "2"}});
  CHECK_OK(shop.app.Refresh());
  CHECK(shop.log.Await("has the live change queues=3, which outranks the configuration"));
  shop.provider->barrier.Open();
  CHECK(CountOf(shop.held.Await(4), absl::StatusCode::kOk) == 4);
  CHECK_OK(shop.app.Shutdown());
  CHECK_THAT(shop.log.text(), Has("has the live change queues=3, which ends with this stop"));
}

TEST_CASE("a mailbox that gets no thread blames the method that holds its pool") {
  Shop shop;
  const std::string settings = "dispatcher=mailbox&threads=1";
  const Exported blocking = Must(shop.app.Export(shop.provider, AnyPort(settings)));
  const std::string url = Cat("dubbo://", blocking.url().Address(), "?timeout=3600000");
  Must(shop.app.Export(std::make_shared<TestProvider>(), url + "&group=actor&" + settings));
  const auto actor = Must(shop.client.Refer<EchoConsumer>(url + "&group=actor"));
  CHECK_OK(actor.Say({}));
  shop.Hold(Must(shop.client.Refer<EchoConsumer>(url)), 1);
  actor.Say({}, shop.held.Callback());
  Json incidents;
  REQUIRE(Eventually([&] { return (incidents = shop.Get()["incidents"]).size() == 2; }));
  for (const Json& incident : incidents) CHECK(incident["blame"][0]["method"] == "hold");
  CHECK_THAT(incidents.dump(), Has("had no thread for the mailbox"));
}

// A user's pool that heeds `queues` and ignores `threads`.
class InlinePool final : public ThreadPool {
 public:
  absl::StatusOr<std::unique_ptr<Executor>> CreateExecutor(std::string_view /*name*/,
                                                           const Url& url) override {
    auto made = std::make_unique<Inline>();
    made->queues = std::stoi(std::string(*url.Get("queues")));
    return made;
  }

 private:
  struct Inline final : Executor {
    void Submit(std::span<Task> tasks) override {
      for (Task& task : tasks) Task(std::move(task)).Run();
    }
    std::optional<ExecutorStats> Stats() const noexcept override {
      return ExecutorStats{.max_threads = 1, .max_waiting = queues};
    }
    int queues = 0;
  };
};

TEST_CASE("a change that a user's pool would ignore is refused") {
  Shop shop;
  REQUIRE_OK(shop.app.extensions().Register<ThreadPool>("inline", std::make_shared<InlinePool>()));
  shop.Export("threadpool=inline");
  CHECK(shop.app.SetPool(shop.pool, "threads=8").message() ==
        "threadpool=inline does not take threads=8: it would have 1");
  CHECK(shop.Get()["pools"][0]["live"].empty());
  CHECK_OK(shop.app.SetPool(shop.pool, "queues=9"));
  CHECK(shop.Get()["pools"][0]["settings"]["queues"] == "9");
}

TEST_CASE("a registry's absence is recorded, and going offline meanwhile is not yet withdrawn") {
  ZooKeeperServer zookeeper;
  Shop shop(Cat(zookeeper.url(),
                "?timeout=3000&shutdown.lag=0&file=", (zookeeper.folder() / "cache").string()));
  shop.Export("");
  REQUIRE(Eventually([&] { return shop.app.Online().ok(); }));
  const auto listing = [&] { return shop.Get()["exports"][0]["listing"]; };
  CHECK(listing() == "listed");
  zookeeper.Stop();
  CHECK(shop.log.Await(" is unavailable. Cause: "));
  CHECK_FALSE(shop.app.Offline().ok());
  CHECK((listing() == "not yet withdrawn" && shop.Get()["exports"][0]["registered"] == true));
  CHECK(shop.Get()["health"]["findings"][0]["title"] == "Offline, not yet withdrawn");
  CHECK((shop.Incident()["kind"] == "registry" && shop.Incident()["ongoing"] == true));
  zookeeper.Start();
  CHECK(Eventually([&] { return listing() == "not listed"; }));
  shop.Pass(absl::Seconds(6));
  CHECK(shop.Incident()["ongoing"] == false);
}

// How often each application's monitor has gone to sleep.
std::string MonitorActivity() {
  std::string activity;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream status(thread.path() / "status");
    std::string line;
    if (!std::getline(status, line) || line != "Name:\tmonitor-1") continue;
    while (std::getline(status, line)) {
      if (line.starts_with("voluntary_ctxt")) activity += line;
    }
  }
  return activity;
}

TEST_CASE("the monitor has no timer once the calls have stopped") {
  Shop shop;
  const EchoConsumer echo = shop.Export("");
  CHECK_OK(echo.Say({}));
  REQUIRE(Eventually([] { return !MonitorActivity().empty(); }));
  // Even its slowest pace would wake it in this time.
  CHECK(Eventually([] {
    const std::string before = MonitorActivity();
    absl::SleepFor(absl::Milliseconds(1500));
    return MonitorActivity() == before;
  }));
}

}  // namespace
}  // namespace tandem::test
