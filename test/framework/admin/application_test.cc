// The admin port of a real application.

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "test/framework/admin/client.h"
#include "test/framework/cluster/fixture.h"
#include "test/support/zookeeper_server.h"

namespace tandem::test {
namespace {

using Code = absl::StatusCode;

constexpr char kSay[] = R"(method="say")";
constexpr char kHold[] = R"(method="hold")";

// An application with an admin port.
struct Observed {
  explicit Observed(std::string_view name, std::string registry = "", std::string token = "")
      : app([&] {
          ApplicationOptions options = log.Options(name, std::move(registry));
          options.channel_handler = watch;
          options.admin_address = "127.0.0.1:0";
          options.admin_token = std::move(token);
          return options;
        }()),
        admin(app.admin_address()) {}
  ~Observed() { provider->barrier.Open(); }

  // Waits, since a call may be counted just after its reply has been seen.
  [[nodiscard]] bool Shows(double value, const std::string& name,
                           const std::string& part = "") const {
    return Eventually([&] { return Value(admin.Scrape(), name, {part}) == value; });
  }

  LogCapture log;
  const std::shared_ptr<ChannelWatch> watch = std::make_shared<ChannelWatch>();
  // Say() fails with the code that it is sent.
  const std::shared_ptr<TestProvider> provider = std::make_shared<TestProvider>(
      [](ServerCall& /*call*/, const Note& request, Note& /*reply*/) {
        return absl::Status(static_cast<Code>(request.number()), "told to fail");
      });
  Application app;
  const AdminClient admin;
};

ZooKeeperServer& SharedServer() {
  static ZooKeeperServer server;
  return server;
}

TEST_CASE("an application has an admin port only if it asks for one") {
  const Application app(Quiet());
  CHECK(app.admin_address().empty());
  CHECK(Eventually([] { return ThreadsNamed("admin-").empty(); }));
}

TEST_CASE("a successor takes the admin port once its predecessor has let go") {
  ApplicationOptions options = Quiet();
  options.admin_address = "127.0.0.1:0";
  Application predecessor(options);
  options.admin_address = predecessor.admin_address();
  const Application successor(options);
  CHECK(successor.admin_address().empty());
  CHECK_OK(predecessor.Shutdown());
  REQUIRE(Eventually([&] { return successor.admin_address() == options.admin_address; }));
  CHECK(AdminClient(options.admin_address).Get("/live").status == 200);
}

TEST_CASE("both sides count real calls, and a pool that is resized stops refusing") {
  const std::string scheme = BOTH_PROTOCOLS();
  Observed shop("shop");
  Observed buyer("buyer");
  const Exported exported =
      Must(shop.app.Export(shop.provider, scheme + "://127.0.0.1:0?threads=2&group=g&version=1"));
  const EchoConsumer echo = Must(
      buyer.app.Refer<EchoConsumer>(At(exported, Cat(kPatient, "group=g&version=1&retries=0"))));
  for (int i = 0; i < 5; ++i) CHECK_OK(echo.Say({}));
  CHECK(echo.Say(MakeNote("", static_cast<int>(Code::kNotFound))).status().code() ==
        Code::kNotFound);
  Outcomes held;
  for (int i = 0; i < 2; ++i) echo.Hold({}, held.Callback());
  REQUIRE(shop.provider->barrier.AwaitArrivals(2));
  CHECK(echo.Say({}).status().code() == Code::kResourceExhausted);

  for (const auto& [observed, side] :
       {std::pair(&shop, "provider"), std::pair(&buyer, "consumer")}) {
    INFO(scheme << " " << side);
    const std::string requests = Cat("dubbo_", side, "_requests_");
    CHECK(
        observed->Shows(7, requests + "total",
                        R"(interface="org.tandem.test.Echo",method="say",group="g",version="1")"));
    const std::string text = observed->admin.Scrape();
    CHECK(Value(text, requests + "succeed_total", {kSay}) == 5);
    CHECK(Value(text, requests + "business_failed_total", {kSay}) == 1);
    CHECK(Value(text, requests + "limit_total", {kSay}) == 1);
    CHECK(Value(text, requests + "processing", {kHold}) == 2);
    CHECK(Value(text, "tandem_calls_total", {"NOT_FOUND"}) == 1);
    CHECK(Value(text, Cat("tandem_", side, "_connections")) == 1);
    if (scheme == "dubbo") CheckWithPromtool(text);
  }
  const std::string pool = Cat("provider:", exported.url().port());
  CHECK(shop.Shows(6, "tandem_call_wait_seconds_count", kSay));
  CHECK(shop.Shows(2, "dubbo_thread_pool_active_size", pool));
  CHECK(shop.Shows(1, "tandem_pool_refused_total", pool));
  CHECK(buyer.Shows(1, "tandem_providers", R"(state="up")"));
  CHECK_THAT(shop.admin.Get("/api/status").body,
             Has(R"("running_total":2)") && Has(R"("holders":[{"method":"hold")"));

  const auto resize = [&](std::string_view name, std::string_view settings) {
    return shop.admin
        .Post("/api/pool", Cat(R"({"name":")", name, R"(","settings":")", settings, "\"}"))
        .status;
  };
  CHECK(resize("provider:0", "threads=3") == 404);
  CHECK(resize(pool, "threads=many") == 400);
  CHECK(resize(pool, "threads=3") == 200);
  CHECK_OK(echo.Say({}));
  CHECK(shop.Shows(3, "dubbo_thread_pool_max_size", pool));
  CHECK(shop.admin.Post("/api/refresh").status == 200);
  shop.provider->barrier.Open();
  CHECK(CountOf(held.Await(2), Code::kOk) == 2);
  CHECK(shop.Shows(0, "tandem_calls_in_progress"));
}

TEST_CASE("a reply that cannot be sent is not counted as a success") {
  const std::string scheme = BOTH_PROTOCOLS();
  Observed shop("shop");
  const auto wordy = std::make_shared<TestProvider>([](ServerCall&, const Note&, Note& reply) {
    reply.set_text(std::string(2000, 'x'));
    return absl::OkStatus();
  });
  const Exported exported = Must(shop.app.Export(wordy, scheme + "://127.0.0.1:0?payload=1000"));
  Application buyer(Quiet());
  CHECK(Must(buyer.Refer<EchoConsumer>(At(exported, kPatient))).Say({}).status().code() ==
        Code::kResourceExhausted);
  CHECK(shop.Shows(1, "tandem_calls_total", "RESOURCE_EXHAUSTED"));
  CHECK(shop.Shows(0, "dubbo_provider_requests_succeed_total", kSay));
  CHECK(shop.log.Await("payload=1000"));
}

TEST_CASE("a peer's names never become labels") {
  const std::string scheme = BOTH_PROTOCOLS();
  Observed shop("shop");
  const Exported exported = Must(shop.app.Export(shop.provider, scheme + "://127.0.0.1:0"));
  Application stranger(Quiet("invented"));
  const auto url = [&](std::string_view path, std::string_view query = {}) {
    return Cat(scheme, "://", exported.url().Address(), path, "?", kPatient, "check=false&", query);
  };
  CHECK_OK(Must(stranger.Refer<EchoConsumer>(url(""))).Say({}));
  CHECK_FALSE(Must(stranger.Refer<EchoConsumer>(url("/invented.Service"))).Say({}).ok());
  CHECK_FALSE(
      Must(stranger.Refer<EchoConsumer>(url("", "group=invented&version=invented"))).Say({}).ok());
  // It stands under Echo's name, but has no method Hold.
  struct Small final : OtherProvider {
    absl::Status Say(ServerCall& /*call*/, const Note& /*request*/, Note& /*reply*/) override {
      return absl::OkStatus();
    }
  };
  REQUIRE_OK(shop.app.Export(std::make_shared<Small>(),
                             Cat(scheme, "://", exported.url().Address(),
                                 scheme == "tri" ? "/" : "/org.", "tandem.test.Echo?group=small")));
  const EchoConsumer mistaken = Must(stranger.Refer<EchoConsumer>(url("", "group=small")));
  const Outcome missing = mistaken.Hold({});
  CHECK(missing.status().code() == Code::kUnimplemented);
  CHECK_THAT(MessageOf(missing), Has("method"));

  CHECK(shop.Shows(1, "dubbo_provider_requests_total", kSay));
  CHECK(shop.Shows(3, "dubbo_provider_requests_failed_service_unavailable_total", "(unknown)"));
  CHECK(shop.Shows(4, "dubbo_provider_requests_total"));
  CHECK_THAT(shop.admin.Scrape(), !Has("invented") && !Has(R"(method="hold",group="small")"));
  CHECK_THAT(shop.admin.Get("/api/status").body, !Has("invented"));
}

TEST_CASE("calls that expire behind a full callback pool all leave the gauge") {
  constexpr int kCalls = 1000;
  Barrier callback;
  Observed buyer("buyer");
  Observed shop("shop");
  const Exported exported = Must(shop.app.Export(shop.provider, AnyPort("threads=1&queues=-1")));
  const EchoConsumer echo = Must(
      buyer.app.Refer<EchoConsumer>(At(exported, Cat(kPatient, "threadpool=fixed&threads=1"))));
  echo.Say({}, [&](const Outcome& /*outcome*/) { callback.Hold(); });
  REQUIRE(callback.AwaitArrivals(1));
  Outcomes outcomes;
  echo.Hold({}, outcomes.Callback());
  REQUIRE(shop.provider->barrier.AwaitArrivals(1));

  const CallOptions briefly = CallOptions().SetTimeout(absl::Milliseconds(50));
  for (int i = 0; i < kCalls; ++i) echo.Hold({}, briefly, outcomes.Callback());
  CHECK(echo.Hold({}, briefly).status().code() == Code::kDeadlineExceeded);
  CHECK(Value(buyer.admin.Scrape(), "dubbo_consumer_requests_processing", {kHold}) >= 1);

  callback.Open();
  CHECK(CountOf(outcomes.Await(kCalls), Code::kDeadlineExceeded) == kCalls);
  shop.provider->barrier.Open();
  CHECK(outcomes.Await(kCalls + 1).size() == kCalls + 1);
  CHECK(buyer.Shows(0, "dubbo_consumer_requests_processing"));
  CHECK(buyer.Shows(kCalls + 1, "dubbo_consumer_requests_timeout_total"));
  CHECK(buyer.Shows(0, "dubbo_thread_pool_queue_size"));
  CHECK(shop.Shows(0, "dubbo_provider_requests_processing"));
}

TEST_CASE("with every worker stuck, connections, the registry and the admin port live on") {
  // Both a connection's and the session's timeouts are three of these.
  constexpr std::chrono::milliseconds kHeartbeat{1000};
  constexpr int kThreads = 4;
  const std::string heartbeat = Cat("heartbeat=", kHeartbeat.count());
  const ZooKeeperClient zookeeper(SharedServer());
  Observed buyer("buyer");
  Observed shop("shop", Cat(SharedServer().url(), "?file-cache=false&timeout=60000&shutdown.lag=0",
                            "&session=", 3 * kHeartbeat.count()));
  Outcomes held;
  std::vector<EchoConsumer> stuck;
  std::vector<EchoConsumer> spared;
  for (const char* scheme : {"dubbo", "tri"}) {
    const Exported shared = Must(shop.app.Export(
        shop.provider, Cat(scheme, "://127.0.0.1:0?threads=", kThreads, "&", heartbeat)));
    REQUIRE_OK(shop.app.Export(shop.provider, At(shared, "group=own&threads=1&" + heartbeat)));
    const std::string url = At(shared, Cat(kPatient, heartbeat));
    stuck.push_back(Must(buyer.app.Refer<EchoConsumer>(url)));
    spared.push_back(Must(buyer.app.Refer<EchoConsumer>(url + "&group=own")));
  }
  CHECK(shop.admin.Get("/ready").status == 503);
  REQUIRE(shop.admin.Post("/api/online").status == 200);
  const std::string folder = "/dubbo/org.tandem.test.Echo/providers";
  const std::vector<std::string> listed = zookeeper.Children(folder);
  REQUIRE(listed.size() == 4);
  const int64_t session = zookeeper.Owner(Cat(folder, "/", listed[0]));

  for (const EchoConsumer& echo : stuck) {
    for (int i = 0; i < kThreads; ++i) echo.Hold({}, held.Callback());
  }
  REQUIRE(shop.provider->barrier.AwaitArrivals(2 * kThreads));
  // No call may stand in for a heartbeat meanwhile.
  for (int period = 0; period < 5; ++period) {
    std::this_thread::sleep_for(kHeartbeat);
    CHECK(Value(shop.admin.Scrape(), "tandem_calls_in_progress", {kHold}) == 2 * kThreads);
    CHECK(shop.admin.Get("/ready").status == 200);
  }
  for (const EchoConsumer& echo : spared) CHECK_OK(echo.Say({}));
  CHECK(zookeeper.Owner(Cat(folder, "/", listed[0])) == session);
  CHECK(shop.Shows(1, "tandem_registry_connected"));
  CHECK(shop.Shows(4, "tandem_export_registered"));

  CHECK(shop.admin.Post("/api/offline").status == 200);
  CHECK(zookeeper.Children(folder).empty());
  CHECK(shop.admin.Get("/ready").status == 503);
  CHECK(shop.Shows(0, "tandem_online"));
  shop.provider->barrier.Open();
  CHECK(CountOf(held.Await(2 * kThreads), Code::kOk) == 2 * kThreads);
  CHECK(buyer.watch->disconnected == 0);
}

TEST_CASE("no secret shows on the admin port or in the log") {
  const std::string registry = Cat("zookeeper://me:hush1@", SharedServer().address(),
                                   "?file-cache=false&timeout=60000&shutdown.lag=0&group=locked");
  Observed shop("shop", registry, "hush2");
  const Exported exported = Must(shop.app.Export(
      shop.provider, "dubbo://me:hush3@127.0.0.1:0?password=hush4&secretKey=hush5&register=true"));
  REQUIRE(shop.admin.Post("/api/online", "", "Authorization: Bearer hush2\r\n").status == 200);
  const EchoConsumer direct = Must(shop.app.Refer<EchoConsumer>(
      Cat("dubbo://me:hush6@", exported.url().Address(), "?", kPatient, "password=hush7")));
  const EchoConsumer found = Must(shop.app.Refer<EchoConsumer>(
      Cat("zookeeper://me:hush1@", SharedServer().address(), "?", kPatient,
          "registry.group=locked&registry.file-cache=false&registry.password=hush1")));
  CHECK_OK(direct.Say({}));
  CHECK_OK(found.Say({}));
  CHECK(shop.admin.Post("/api/offline", "", "Authorization: Bearer hush8\r\n").status == 401);

  for (const char* path : {"/api/status", "/metrics"}) {
    CHECK_THAT(shop.admin.Get(path).body, Has(SharedServer().address()) && !Has("hush"));
  }
  CHECK(shop.log.Await("refused /api/offline"));
  CHECK_THAT(shop.log.text(), !Has("hush"));
}

}  // namespace
}  // namespace tandem::test
