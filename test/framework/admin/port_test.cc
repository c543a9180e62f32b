// The admin port in front of an application that the test plays.

#include <atomic>
#include <chrono>
#include <cmath>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "framework/admin/admin.h"
#include "framework/admin/http_server.h"
#include "framework/admin/metrics.h"
#include "nlohmann/json.hpp"
#include "test/framework/admin/client.h"
#include "test/framework/cluster/fixture.h"

namespace tandem::test {
namespace {

using Json = nlohmann::json;
using Code = absl::StatusCode;
using std::chrono::seconds;

constexpr std::string_view kToken = "Authorization: Bearer open-sesame\r\n";
constexpr std::string_view kNamed = "Host: shop.example:22222\r\n";
constexpr std::string_view kResize = R"({"name":"provider:1","settings":"threads=4"})";

class FakeControls final : public Controls {
 public:
  Report Describe() override {
    const std::lock_guard lock(mu_);
    return report_;
  }
  Charts DrawHistory(seconds length) override {
    return History(Clock::now()).Read(Clock::now(), length);
  }
  std::vector<NotableCalls> Notable() override { return {}; }
  bool ready() override { return is_ready; }
  absl::Status SetPool(std::string_view name, std::string_view settings) override {
    return Record(Cat(name, "?", settings));
  }
  absl::Status Online() override { return Record("online"); }
  absl::Status Offline() override { return Record("offline"); }
  absl::Status Refresh() override {
    if (holds) barrier.Hold();
    return Record("refresh");
  }

  void Show(Report report) {
    const std::lock_guard lock(mu_);
    report_ = std::move(report);
  }
  std::string changes() {
    const std::lock_guard lock(mu_);
    return changes_;
  }

  std::atomic<bool> is_ready{false};
  std::atomic<Code> fails_with{Code::kOk};
  std::atomic<bool> holds{false};
  Barrier barrier;

 private:
  absl::Status Record(std::string_view change) {
    const std::lock_guard lock(mu_);
    changes_ += Cat(change, ";");
    return {fails_with, "told to \"fail\" \xFF"};
  }

  std::mutex mu_;
  Report report_;        // guarded by mu_
  std::string changes_;  // guarded by mu_
};

struct Stage {
  explicit Stage(std::string token = "", std::string_view address = "127.0.0.1:0")
      : admin(Must(Start(address, std::move(token)))), client(admin->address()) {}
  ~Stage() { controls.barrier.Open(); }

  absl::StatusOr<std::unique_ptr<Admin>> Start(std::string_view address, std::string token = "") {
    return Admin::Start(address, std::move(token), controls,
                        std::make_shared<Logger>("", LogLevel::kInfo, log.Options("").log_sink));
  }

  LogCapture log;
  FakeControls controls;
  std::unique_ptr<Admin> admin;
  const AdminClient client;
};

// `runs` calls that succeeded, each after 4 ms.
MethodFigures Hello(std::string pool, int runs) {
  MethodFigures method;
  method.name = {Side::kProvider, "g/demo.Greeter:1", "g", "1", "sayHello", std::move(pool)};
  method.ended[0] = method.wait.counts[0] = method.run.counts[8] = runs;
  method.run.sum = runs * absl::Milliseconds(4);
  method.last_run = method.shortest_run = method.longest_run = absl::Milliseconds(4);
  return method;
}

// Something of everything, with `text` wherever text can stand.
Report Sample(const std::string& text) {
  const Settings settings = {{text, {text, text}}};
  Report report;
  report.application = text;
  report.started = absl::Now() - absl::Seconds(5);
  report.online = true;
  report.settings = settings;
  report.notes = {text};
  report.pools = {
      {text, Side::kProvider, {{"threads", "200"}, {"queues", "-1"}}, {}, 3, 8, 7, 2, 10, 1},
      {"consumer:a", Side::kConsumer, {{"threads", "5"}}, {{text, text}}, 1, 1, 1, 0, 0, 0},
      {"consumer:b", Side::kConsumer, {{"threads", "5"}}, {}, 2, 2, 2, 0, 0, 0}};
  report.methods = {Hello(text, 10), Hello(text, 1)};
  report.methods[0].ended[static_cast<int>(Code::kNotFound)] = 1;
  report.methods[1].name = {Side::kConsumer, text, text, text, text, ""};
  report.running.resize(250, {report.methods[0].name, absl::Microseconds(1500), 4711});
  report.holders = {{report.methods[0].name, 198, absl::Seconds(9)}};
  report.monitored.incidents = {{.id = 7,
                                 .key = {IncidentKind::kPool, text},
                                 .ongoing = false,
                                 .start = absl::FromUnixMillis(1000),
                                 .length = absl::Seconds(1),
                                 .impact = {.refused = 3},
                                 .cause = text,
                                 .blame = {{{text, text}, 1}}}};
  report.ports = {{text, 2}};
  report.consumer_connections = 1;
  report.registries = {{text, true}};
  report.exports = {{text, text, Report::Listing::kListed, settings}};
  Report::Consumer consumer{text, text, true, {}, settings};
  consumer.providers.resize(300, {text, "up", 100, 0});
  consumer.providers.push_back({text, "down", 50, 1});
  report.consumers = {consumer, consumer};
  return report;
}

TEST_CASE("an admin port needs a usable address, and off loopback a token") {
  Stage stage;
  CHECK_THAT(MessageOf(stage.Start("0.0.0.0:0")), Has("needs an admin token"));
  CHECK_THAT(MessageOf(stage.Start("[::]:0", " \n")), Has("needs an admin token"));
  for (const char* address : {"", "22222", "127.0.0.1", "127.0.0.1:99999", "http://127.0.0.1:0"}) {
    CHECK_THAT(MessageOf(stage.Start(address)), Has("must be host:port"));
  }
  CHECK_THAT(MessageOf(stage.Start("me:hush@127.0.0.1:0")), Has("host:port") && !Has("hush"));
  CHECK_THAT(MessageOf(stage.Start("127.0.0.1:0", "hush\nhush")), Has("ASCII") && !Has("hush"));
  CHECK_THAT(MessageOf(stage.Start(stage.admin->address())), Has("in use"));
  CHECK_THAT(Must(stage.Start("localhost:0"))->address(), Has("127.0.0.1:"));
  CHECK_THAT(Must(stage.Start(":0"))->address(), Has("127.0.0.1:"));
}

TEST_CASE("the probes and the page answer, and other paths and methods are errors") {
  Stage stage;
  const AdminClient& client = stage.client;
  CHECK(client.Get("/live?verbose").body == "true");
  CHECK(client.Get("/ready").status == 503);
  CHECK(client.Get("/ready").body == "false");
  stage.controls.is_ready = true;
  CHECK(client.Get("/ready").status == 200);
  CHECK(client.Ask("GET /ready HTTP/1.0\r\n\r\n").body == "true");

  const Answer page = client.Get("/");
  CHECK_THAT(page.body, Has("app.js") && Has("</html>"));
  CHECK_THAT(page.head, Has("text/html") && Has("default-src 'self'") &&
                            Has("frame-ancestors 'none'") && Has("nosniff"));
  CHECK_THAT(client.Get("/app.js").head, Has("200 OK") && Has("text/javascript"));
  CHECK_THAT(client.Get("/app.css").head, Has("200 OK") && Has("text/css"));

  const Answer missing = client.Get("/<b>\xFF");
  CHECK(missing.status == 404);
  CHECK(Json::parse(missing.body).contains("error"));
  CHECK_THAT(client.Get("/api/offline").head, Has(" 405 ") && Has("Allow: POST"));
  CHECK(client.Post("/metrics").status == 405);
  CHECK_THAT(client.Ask(Http("OPTIONS /api/pool", "Origin: http://other.example\r\n")).head,
             Has(" 405 ") && !Has("Access-Control"));
  CHECK(stage.controls.changes().empty());
}

TEST_CASE("the status has the whole report, and cuts long lists") {
  Stage stage;
  CHECK(Json::parse(stage.client.Get("/api/status").body)["pools"] == Json::array());
  stage.controls.Show(Sample("x"));
  Json status = Json::parse(stage.client.Get("/api/status").body);
  const auto is = [&](const char* pointer, const char* expected) {
    CHECK(status.at(Json::json_pointer(pointer)) == Json::parse(expected));
  };
  is("/version", "1");
  is("/online", "true");
  is("/bounds_ms/1", "0.025");
  is("/notes", R"(["x"])");
  is("/settings", R"([{"key":"x","value":"x","origin":"x"}])");
  is("/pools/0", R"({"name":"x","side":"provider","settings":{"threads":"200","queues":"-1"},
      "live":{},"configured":{},"changeable":["threadpool","threads","queues","corethreads"],
      "limits_known":true,"busy":3,"threads":8,"most_threads":7,"waiting":2,"completed":10,"refused":1})");
  is("/methods/0/ended", R"({"OK":10,"NOT_FOUND":1})");
  is("/methods/0/run/sum_ms", "40");
  is("/methods/0/run/counts/8", "10");
  is("/running/199", R"({"service":"g/demo.Greeter:1","method":"sayHello","pool":"x",
      "age_ms":1.5,"thread":4711})");
  is("/running_total", "250");
  is("/holders", R"([{"service":"g/demo.Greeter:1","method":"sayHello","pool":"x","threads":198,
      "oldest_ms":9000}])");
  is("/incidents/0/title", R"("x was exhausted")");
  is("/incidents/0/summary", R"("3 calls refused. Cause: x. By thread time: x 100%.")");
  is("/incidents/0/end_ms", "2000");
  is("/health/level", R"("warning")");
  is("/ports", R"([{"address":"x","connections":2}])");
  is("/registries", R"([{"address":"x","connected":true}])");
  is("/exports/0/registered", "true");
  is("/consumers/0/providers_total", "301");
  is("/consumers/0/providers/0", R"({"address":"x","state":"down","weight":50,"active":1})");
  CHECK(status["uptime_ms"] >= 5000);
  CHECK(status["running"].size() == 200);
  CHECK(status["consumers"][0]["providers"].size() == 200);
  CHECK(status["methods"][0]["wait"]["counts"].size() == status["bounds_ms"].size() + 1);
}

TEST_CASE("the history takes a length of up to an hour, and it and the calls are guarded") {
  Stage stage;
  CHECK(Json::parse(stage.client.Get("/api/history").body)["step_ms"] == 10'000);
  CHECK(
      Json::parse(stage.client.Get("/api/history?seconds=300").body)["provider"]["calls"].size() ==
      300);
  for (const char* bad : {"0", "3601", "-1", "soon", "%zz"}) {
    CHECK(stage.client.Get(Cat("/api/history?seconds=", bad)).status == 400);
  }
  for (const char* path : {"/api/history", "/api/calls"}) {
    CHECK(stage.client.Get(path).status == 200);
    CHECK(stage.client.Get(path, kNamed).status == 403);
  }
}

TEST_CASE("any text stays text, in the status and in the metrics") {
  const std::string text = "<b>\"} 1\nforged{a=\"\\ \u00e9";
  Stage stage;
  stage.controls.Show(Sample(text + "\xFF"));
  CHECK(Json::parse(stage.client.Get("/api/status").body)["application"] == text + "\uFFFD");
  const std::string metrics = stage.client.Scrape();
  CHECK(std::isnan(Value(metrics, "forged")));
  CHECK_THAT(metrics, Has("\u00e9") && !Has("\xFF"));
  CheckWithPromtool(metrics);
}

TEST_CASE("changes reach the application, report its errors and are logged") {
  Stage stage;
  const AdminClient& client = stage.client;
  CHECK(client.Post("/api/online").body == R"({"ok":true})");
  CHECK(client.Post("/api/offline", "{}").status == 200);
  CHECK(client.Post("/api/refresh", " { }\n").status == 200);
  CHECK(client.Post("/api/pool", kResize).status == 200);
  CHECK(stage.log.Await("admin: offline from 127.0.0.1:"));
  CHECK(stage.log.Await(R"(a change of the pool "provider:1")"));

  CHECK(client.Post("/api/offline", R"({"service":"one"})").status == 400);
  CHECK(client.Post("/api/pool", std::string(16'000, '[')).status == 400);
  for (const char* body : {"", "{}", "[1,2]", R"({"name":"a","settings":4})",
                           R"({"name":"a","setings":"b"})", "{\"name\":\"\xFF\"}"}) {
    CHECK(client.Post("/api/pool", body).status == 400);
  }
  CHECK(stage.controls.changes() == "online;offline;refresh;provider:1?threads=4;");

  stage.controls.fails_with = Code::kUnavailable;
  CHECK(client.Post("/api/online").status == 503);
  stage.controls.fails_with = Code::kNotFound;
  CHECK(client.Post("/api/pool", kResize).status == 404);
  CHECK(client.Post("/api/refresh").status == 400);
  stage.controls.fails_with = Code::kInvalidArgument;
  const Answer wrong = client.Post("/api/pool", kResize);
  CHECK(wrong.status == 400);
  CHECK(Json::parse(wrong.body)["error"] == "told to \"fail\" \uFFFD");
  CHECK(stage.log.Await("told to"));
}

TEST_CASE("a slow change holds up nothing but other slow changes, of which few may wait") {
  Stage stage;
  const AdminClient& client = stage.client;
  CHECK(Eventually([] { return ThreadsNamed("admin-2").empty(); }));
  stage.controls.holds = true;
  const RawSocket slow = client.Send(Http("POST /api/refresh", kJson));
  REQUIRE(stage.controls.barrier.AwaitArrivals(1));
  std::vector<RawSocket> waiting;
  for (int i = 0; i < 9; ++i) waiting.push_back(client.Send(Http("POST /api/online", kJson)));
  REQUIRE(stage.log.Await("8 changes are waiting already"));
  CHECK(client.Get("/metrics").status == 200);
  CHECK(client.Post("/api/pool", kResize).status == 200);

  SECTION("and all are answered") {
    stage.controls.barrier.Open();
    CHECK(ReadAnswer(slow).status == 200);
    int done = 0;
    for (const RawSocket& socket : waiting) done += ReadAnswer(socket).status == 200;
    CHECK(done == 8);
    CHECK(Eventually([] { return ThreadsNamed("admin-2").empty(); }));
  }
  SECTION("and closing the port waits for the one that runs") {
    std::jthread closer([&] { stage.admin.reset(); });
    CHECK(slow.ReadToEnd().empty());
    stage.controls.barrier.Open();
    closer.join();
    CHECK_THAT(stage.controls.changes(), Has("refresh"));
  }
}

TEST_CASE("a page from elsewhere can neither read nor change anything") {
  Stage stage;
  const AdminClient& client = stage.client;
  for (const char* header :
       {"Origin: http://other.example\r\n", "Origin: null\r\n", "Origin: http://127.0.0.1:2\r\n",
        "Sec-Fetch-Site: cross-site\r\n", "sec-fetch-site: same-site\r\n"}) {
    CHECK(client.Post("/api/offline", "", header).status == 403);
    CHECK(client.Get("/api/status", header).status == 403);
  }
  for (const char* type : {"", "Content-Type: text/plain; application/json\r\n",
                           "Content-Type: application/x-www-form-urlencoded\r\n"}) {
    CHECK(client.Ask(Http("POST /api/offline", type)).status == 415);
  }
  for (const char* host : {"other.example", "127.0.0.1.other.example:1", "localhost.other.example",
                           "[other.example]", "[]", "127.0.0.1\r\nHost: other.example"}) {
    const std::string header = Cat("Host: ", host, "\r\n");
    CHECK(client.Post("/api/offline", "", header).status == 403);
    for (const char* path : {"/", "/app.js", "/api/status", "/metrics"}) {
      CHECK(client.Get(path, header).status == 403);
    }
    CHECK(client.Get("/live", header).status == 200);
  }
  CHECK(client.Get("/api/status", Cat(kNamed, "Authorization: Bearer \r\n")).status == 403);
  CHECK(stage.controls.changes().empty());
  CHECK(stage.log.Await("refused /api/offline"));

  for (const char* host : {"LOCALHOST", "localhost:9", "10.1.2.3", "[::1]:22222", "[::1]"}) {
    const std::string own = Cat("Host: ", host, "\r\nOrigin: http://", host, "\r\n");
    CHECK(client.Post("/api/online", "", own).status == 200);
  }
  CHECK(client.Ask(Http("POST /api/online", "content-type: Application/JSON; charset=utf-8\r\n"))
            .status == 200);
  // A link from elsewhere, and the page behind a proxy.
  CHECK(client.Get("/", "Sec-Fetch-Site: cross-site\r\n").status == 200);
  CHECK(
      client.Post("/api/online", "", "Origin: https://a.example\r\nSec-Fetch-Site: same-origin\r\n")
          .status == 200);
}

TEST_CASE("on loopback a token guards changes, and lets its holder use a name") {
  Stage stage("open-sesame\r\n");
  const AdminClient& client = stage.client;
  CHECK_THAT(client.Post("/api/offline").head, Has(" 401 ") && Has("WWW-Authenticate: Bearer"));
  for (const char* wrong : {"Bearer", "Bearer open-sesam", "Bearer open-sesameopen-sesame",
                            "Bearer OPEN-SESAME", "Basic open-sesame", "open-sesame"}) {
    CHECK(client.Post("/api/pool", kResize, Cat("Authorization: ", wrong, "\r\n")).status == 401);
  }
  CHECK(stage.controls.changes().empty());
  CHECK(client.Get("/api/status").status == 200);
  CHECK(client.Get("/metrics", Cat(kNamed, kToken)).status == 200);
  CHECK(client.Post("/api/online", "", "authorization: bearer  open-sesame\r\n").status == 200);
  CHECK(client.Post("/api/offline", "", Cat(kNamed, kToken)).status == 200);
  CHECK(stage.log.Await("offline from 127.0.0.1"));
  stage.admin.reset();
  CHECK_THAT(stage.log.text(), !Has("sesam"));
}

// meson.build runs this in a network of its own.
TEST_CASE("off loopback the status needs the token, and scrapers may use a name", "[.wildcard]") {
  Stage stage("open-sesame", GENERATE("0.0.0.0:0", "[::]:0"));
  const AdminClient& client = stage.client;
  CHECK(client.Get("/api/status").status == 401);
  CHECK(client.Get("/api/status", Cat(kNamed, kToken)).status == 200);
  CHECK(client.Post("/api/offline").status == 401);
  CHECK(client.Post("/api/offline", "", kToken).status == 200);
  CHECK_THAT(client.Get("/metrics", kNamed).body, Has(R"(ip="127.0.0.1")"));
  CHECK(client.Get("/live", kNamed).status == 200);
  CHECK(client.Get("/").status == 200);
  CHECK(client.Get("/", kNamed).status == 403);
}

TEST_CASE("requests may be pipelined, split, chunked or announced") {
  Stage stage;
  const RawSocket socket =
      stage.client.Send(Http("HEAD /") + Http("POST /api/online", kJson) + Http("GET /ready"));
  CHECK(ReadAnswer(socket, /*has_body=*/false).status == 200);
  CHECK(ReadAnswer(socket).body == R"({"ok":true})");
  CHECK(ReadAnswer(socket).body == "false");

  // Another connection's answer shows that the port has had a turn.
  for (const char c : Http("POST /api/pool", kJson, kResize)) {
    socket.Write({&c, 1});
    REQUIRE(stage.client.Get("/live").status == 200);
  }
  CHECK(ReadAnswer(socket).status == 200);

  socket.Write(
      Cat("POST /api/offline HTTP/1.1\r\n", kJson,
          "Expect: 100-continue\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"));
  CHECK(ReadAnswer(socket, /*has_body=*/false).status == 100);
  socket.Write("2\r\n{}\r\n0\r\n\r\n");
  CHECK(ReadAnswer(socket).status == 200);
  CHECK(socket.ReadToEnd().empty());
}

TEST_CASE("a request that is too large or not HTTP gets an answer, and ends its connection") {
  Stage stage;
  const auto [status, bytes] = GENERATE(table<int, std::string>(
      {{413, Http("POST /api/pool", kJson, std::string(100'000, ' '))},
       {431, Http("GET /live", Cat("Cookie: ", std::string(40'000, 'x'), "\r\n"))},
       {400, Http("GET /live", "Content-Length: 5\r\n")},
       {400, "offline\r\n"}}));
  const RawSocket socket = stage.client.Send(bytes);
  const Answer answer = ReadAnswer(socket);
  CHECK(answer.status == status);
  CHECK(Json::parse(answer.body).contains("error"));
  CHECK(socket.ReadToEnd().empty());
}

TEST_CASE("a peer that speaks TLS is told so, and one that breaks off is not worth a warning") {
  Stage stage;
  CHECK_THAT(stage.client.Send("\x16\x03\x01 hello").ReadToEnd(), Has("does not speak TLS"));
  stage.client.Send("GET /live HT");
  CHECK(stage.client.Post("/api/online").status == 200);
  REQUIRE(stage.log.Await("admin: online"));
  CHECK_THAT(stage.log.text(), !Has("connection from"));
}

TEST_CASE("connections beyond the limit push out the quietest, but no change in progress") {
  Stage stage;
  stage.controls.holds = true;
  const RawSocket changing = stage.client.Send(Http("POST /api/refresh", kJson));
  REQUIRE(stage.controls.barrier.AwaitArrivals(1));
  const std::string stalled = GENERATE("", "POST /api/pool HTTP/1.1\r\nContent-Length: 9\r\n\r\n{");
  std::vector<RawSocket> silent;
  for (size_t i = 0; i < admin::HttpLimits().connections; ++i) {
    silent.push_back(stage.client.Send(stalled));
    // Its answer shows that the first has been read.
    if (i == 0) REQUIRE(stage.client.Get("/live").status == 200);
  }
  CHECK(silent.front().ReadToEnd().empty());
  CHECK(stage.client.Get("/live").status == 200);
  stage.controls.barrier.Open();
  CHECK(ReadAnswer(changing).status == 200);
}

// The client of a server that answers with `body(request)`, and that server.
auto Serve(admin::HttpLimits limits, std::string (*body)(const admin::HttpRequest&)) {
  Socket listener = Must(Socket::Listen(*SocketAddress::FromLiteral("127.0.0.1", 0)));
  const AdminClient client(listener.LocalAddress().ToString());
  const auto handler = [body](const admin::HttpRequest& request, admin::HttpServer::Reply reply) {
    reply({.body = body(request)});
  };
  auto server = std::make_unique<admin::HttpServer>();
  const absl::Status started = server->Start(std::move(listener), limits, handler,
                                             std::make_shared<Logger>("", LogLevel::kOff));
  REQUIRE_OK(started);
  return std::pair(client, std::move(server));
}

TEST_CASE("a handler is given the path and the query apart") {
  const auto [client, server] = Serve(
      {}, [](const admin::HttpRequest& request) { return Cat(request.path, " ", request.query); });
  const RawSocket socket = client.Send(Http("GET /a?b=c%20d&e=?") + Http("GET /f"));
  CHECK(ReadAnswer(socket).body == "/a b=c%20d&e=?");
  CHECK(ReadAnswer(socket).body == "/f ");
}

TEST_CASE("a peer that is silent, or slow to send or to read, is cut off") {
  constexpr size_t kHuge = 32 << 20;
  const auto serve = [](admin::HttpLimits limits) {
    return Serve(limits, [](const admin::HttpRequest&) { return std::string(kHuge, ' '); });
  };
  const absl::Duration brief = absl::Milliseconds(20);
  CHECK(serve({.idle = brief}).first.Send("").ReadToEnd().empty());
  CHECK(serve({.read = brief}).first.Ask("GET / HTTP/1.1\r\nHo").status == 408);

  const auto [client, server] = serve({.write = brief});
  const RawSocket deaf = client.Send(Http("GET /"));
  CHECK(Eventually([&] { return deaf.Offer(" ", std::chrono::milliseconds(1)) == 0; }));
  CHECK(deaf.ReadToEnd().size() < kHuge);
}

TEST_CASE("metrics have Dubbo's names, and sum a method over its pools") {
  Report report = Sample("x");
  MethodFigures other = Hello("other", 5);
  for (const Code code : {Code::kDeadlineExceeded, Code::kUnavailable, Code::kInternal}) {
    other.ended[static_cast<int>(code)] = 1;
  }
  other.refused = 4;
  other.expired = 2;
  other.unreadable = 6;
  other.in_progress = 3;
  other.shortest_run = absl::Milliseconds(3);
  report.methods.push_back(other);
  report.methods.push_back(Hello("unused", 0));
  report.methods.back().shortest_run = absl::ZeroDuration();
  const std::string text = admin::Metrics({}).Render(report, "10.0.0.1", {});

  CHECK_THAT(text, Has(R"(dubbo_provider_requests_total{application_name="x",)"
                       R"(application_module_id="1.1",interface="demo.Greeter",)"
                       R"(method="sayHello",group="g",version="1"} 31)"));
  const std::pair<const char*, double> expected[] = {
      {"dubbo_provider_requests_succeed_total", 15},
      {"dubbo_provider_requests_failed_total", 16},
      {"dubbo_provider_requests_business_failed_total", 1},
      {"dubbo_provider_requests_unknown_failed_total", 1},
      {"dubbo_provider_requests_timeout_total", 3},
      {"dubbo_provider_requests_limit_total", 4},
      {"dubbo_provider_requests_failed_network_total", 1},
      {"dubbo_provider_requests_failed_codec_total", 6},
      {"dubbo_provider_requests_processing_total", 3},
      {"dubbo_provider_rt_milliseconds_min", 3},
      {"dubbo_provider_rt_milliseconds_avg", 4},
      {"dubbo_provider_rt_milliseconds_histogram_seconds_count", 15},
      {"dubbo_consumer_requests_total", 1},
      {"dubbo_application_info_total", 1},
      {"dubbo_thread_pool_max_size", 210},
      {"dubbo_thread_pool_queue_size", 2},
      {"tandem_calls_refused_total", 4},
      {"tandem_calls_expired_total", 2},
      {"tandem_call_wait_seconds_count", 15},
      {"tandem_pool_refused_total", 1},
      {"tandem_pool_queue_limit", INFINITY},
      {"tandem_provider_connections", 2},
      {"tandem_registry_connected", 1},
      {"tandem_providers_stale", 1},
      {"tandem_online", 1}};
  for (const auto& [name, value] : expected) {
    INFO(name);
    CHECK(Value(text, name) == value);
  }
  CHECK(Value(text, "tandem_calls_total", {R"(code="NOT_FOUND")"}) == 1);
  CHECK_THAT(text, Has(R"(code="DEADLINE_EXCEEDED")") && !Has(R"(code="ABORTED")"));
  CHECK(Value(text, "tandem_providers", {R"(state="up")"}) == 300);
  CHECK(Value(text, "tandem_call_run_seconds_bucket", {"provider", R"(le="0.0025")"}) == 0);
  CHECK(Value(text, "tandem_call_run_seconds_bucket", {"provider", R"(le="0.005")"}) == 15);
  CHECK(Value(text, "dubbo_thread_pool_active_size", {R"(name="consumer")", "10.0.0.1"}) == 3);
}

TEST_CASE("the sliding windows follow the latest calls, and forget older ones") {
  const Deadline start;
  admin::Metrics metrics(start);
  Report report;
  std::string text;
  const auto value = [&](const char* name) { return Value(text, Cat("dubbo_provider_", name)); };
  // Ten calls a second: for five minutes slow ones, then for three minutes quick ones, then none.
  report.methods = {Hello("", 0)};
  MethodFigures& method = report.methods[0];
  method.shortest_run = absl::Milliseconds(3);
  method.longest_run = absl::Milliseconds(900);
  for (int time = 30; time <= 600; time += 30) {
    if (time <= 480) {
      method.ended[0] += 300;
      method.run.counts[time <= 300 ? 15 : 8] += 300;
      method.run.sum += 300 * absl::Milliseconds(time <= 300 ? 800 : 4);
    }
    text = metrics.Render(report, "", start + seconds(time));
    CHECK(value("qps_total") == (time <= 480 ? 10 : 0));
    if (time == 300) {
      CHECK(value("requests_total_aggregate") == 1200);
      CHECK(value("rt_milliseconds_p50") == 700);
      CHECK(value("rt_max_milliseconds_aggregate") == 900);
    } else if (time == 390) {
      CHECK(value("rt_milliseconds_p50") <= 5);
      CHECK(value("rt_milliseconds_p90") > 500);
    } else if (time == 480) {
      CHECK(value("rt_avg_milliseconds_aggregate") == 4);
      CHECK(value("rt_min_milliseconds_aggregate") == 3);
      CHECK(value("rt_milliseconds_p99") <= 5);
      // A second scraper disturbs nothing.
      text = metrics.Render(report, "", start + seconds(time));
      CHECK(value("qps_total") == 10);
    }
  }
  CHECK(value("requests_total_aggregate") == 0);
  CHECK(value("rt_milliseconds_p99") == 0);
  CHECK(value("requests_total") == 4800);
}

}  // namespace
}  // namespace tandem::test
