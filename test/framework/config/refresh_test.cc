// What configuration, refreshes and live changes do to a running application.

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <filesystem>
#include <fstream>
#include <future>

#include "framework/application/runtime.h"
#include "samples/protocol/udp_protocol.h"
#include "tandem/protocol.h"
#include "test/framework/cluster/fixture.h"
#include "test/support/zookeeper_server.h"

namespace tandem::test {
namespace {

using absl::StatusCode;
using Names = std::vector<std::string>;

// A configuration file, which is replaced as a whole, as an editor or Kubernetes does it.
class File {
 public:
  explicit File(std::string_view text) { Write(text); }
  ~File() { std::filesystem::remove(path); }

  void Write(std::string_view text) const {
    const std::string draft = Cat(path, ".", gettid());
    std::ofstream(draft) << text;
    std::filesystem::rename(draft, path);
  }

  const std::string path =
      std::filesystem::temp_directory_path() / Cat("tandem-refresh-", getpid(), ".properties");
};

// A user's pool, which drops its queue when it is destroyed.
class SerialPool final : public ThreadPool {
 public:
  absl::StatusOr<std::unique_ptr<Executor>> CreateExecutor(std::string_view /*name*/,
                                                           const Url& url) override {
    if (url.Get("serial.broken")) return absl::InternalError("no thread today");
    return std::make_unique<Serial>();
  }

 private:
  class Serial final : public Executor {
   public:
    void Submit(std::span<Task> tasks) override {
      const std::lock_guard lock(mu_);
      for (Task& task : tasks) queue_.push_back(std::move(task));
      grew_.notify_one();
    }

   private:
    Task Next(const std::stop_token& stop) {
      std::unique_lock lock(mu_);
      grew_.wait(lock, stop, [&] { return !queue_.empty(); });
      if (stop.stop_requested()) return {};
      Task task = std::move(queue_.front());
      queue_.pop_front();
      return task;
    }

    std::mutex mu_;
    std::condition_variable_any grew_;
    std::deque<Task> queue_;
    std::jthread thread_{[this](const std::stop_token& stop) {
      while (Task task = Next(stop)) task.Run();
    }};
  };
};

// An application whose insides the test can see, and another to call it.
struct Bench {
  explicit Bench(std::string_view config = "", const std::string& registry = "") : file(config) {
    ApplicationOptions options = log.Options("shop", registry);
    options.config_file = file.path;
    app = Runtime::Create(std::move(options));
    REQUIRE_OK(app->extensions().Register<ThreadPool>("serial", std::make_shared<SerialPool>()));
  }
  ~Bench() {
    provider->barrier.Open();
    client.Shutdown().IgnoreError();
    app->BeginStop();
    app->AwaitStop().IgnoreError();
  }

  // All on one port. Returns a consumer of the export.
  EchoConsumer Export(const std::string& query = "", const std::string& scheme = "dubbo") {
    const Url url =
        Must(app->Export(provider, Cat(scheme, "://127.0.0.1:", port, "?", query))).second;
    port = url.port();
    return Must(client.Refer<EchoConsumer>(
        Cat(scheme, "://", url.Address(), "?", kPatient, "group=", url.Get("group").value_or(""))));
  }
  absl::Status Refresh(std::string_view config) const {
    file.Write(config);
    return app->Refresh();
  }

  std::string pool_name() const { return Cat("provider:", port); }
  PoolFigures Pool() const {
    for (const PoolFigures& pool : app->Describe().pools) {
      if (pool.name == pool_name()) return pool;
    }
    return {};
  }
  // Each provider's pool as "/suffix type/threads", once those that have closed are gone.
  [[nodiscard]] bool HasPools(const Names& wanted) const {
    Names found;
    const bool settled = Eventually([&] {
      found.clear();
      for (PoolFigures& pool : app->Describe().pools) {
        if (!pool.name.starts_with(pool_name())) continue;
        found.push_back(Cat(pool.name.substr(pool_name().size()), " ", pool.settings["threadpool"],
                            "/", pool.settings["threads"]));
      }
      return found == wanted;
    });
    CHECK(found == wanted);
    return settled;
  }
  MethodFigures Method(const std::string& method, Side side = Side::kProvider) const {
    for (const MethodFigures& each : app->Describe().methods) {
      if (each.name.method == method && each.name.side == side) return each;
    }
    return {};
  }

  const File file;
  const LogCapture log;
  const std::shared_ptr<TestProvider> provider = std::make_shared<TestProvider>();
  std::shared_ptr<Runtime> app;
  Application client{Quiet("client")};
  int port = 0;
};

TEST_CASE("each setting comes from the strongest layer, and says which that is") {
  Bench bench("dubbo.protocol.threadpool=eager\ndubbo.protocol.threads=7\n");
  bench.Export("threads=3&queues=5&token=hunter2");
  CHECK_OK(bench.app->SetPool(bench.pool_name(), "alive=9"));
  Settings settings = bench.app->Describe().exports.at(0).settings;
  CHECK(settings["corethreads"] == Setting{"0", "default"});
  CHECK(settings["queues"] == Setting{"5", "code"});
  CHECK(settings["threads"].value == "7");
  CHECK_THAT(settings["threads"].origin, Has(".properties:2"));
  CHECK(settings["alive"] == Setting{"9", "live change"});
  CHECK(settings["token"].value == "***");

  CHECK_OK(bench.app->SetPool(bench.pool_name(), "threads=20"));
  CHECK_OK(bench.Refresh("dubbo.protocol.threads=8"));
  CHECK(bench.HasPools({" fixed/20"}));
  CHECK_OK(bench.app->SetPool(bench.pool_name(), "threads="));
  CHECK(bench.HasPools({" fixed/8"}));
  CHECK_OK(bench.Refresh(""));
  CHECK(bench.HasPools({" fixed/3"}));
}

TEST_CASE("a bad file fails the start, and names its line") {
  const File file("\ndubbo.protocol.threds=4\n");
  Application app({.name = "shop", .log_level = LogLevel::kOff, .config_file = file.path});
  CHECK_THAT(MessageOf(app.Export(std::make_shared<TestProvider>(), AnyPort())), Has(":2"));
  CHECK_THAT(MessageOf(app.Run()), Has("threads"));

  file.Write("\n\ndubbo.protocol.threadpool=fixd\n");
  Application other({.name = "shop", .log_level = LogLevel::kOff, .config_file = file.path});
  CHECK_THAT(MessageOf(other.Export(std::make_shared<TestProvider>(), AnyPort())),
             Has(".properties:3") && Has("fixed"));
}

TEST_CASE("a bad refresh or live change changes nothing") {
  Bench bench("dubbo.protocol.threads=7");
  const EchoConsumer echo = bench.Export();
  bench.Export("group=g&share.threadpool=false");
  const auto own = Must(bench.app->Refer(EchoConsumer::TandemService(), Local(bench.port)));
  const std::string bad = GENERATE(
      as<std::string>(), "dubbo.protocol.queues=many", "dubbo.protocol.threadpool=fixd",
      "dubbo.provider.filter=none", "dubbo.consumer.loadbalance=best",
      "dubbo.protocol.corethreads=99", "dubbo.reference.tandem.test.Echo.url=dubbo://127.0.0.1:1",
      "dubbo.service.org.tandem.test.Echo.hold.threadpool=serial\n"
      "dubbo.provider.parameters.serial.broken=1");
  CAPTURE(bad);
  CHECK(!bench.Refresh("dubbo.protocol.threads=9\n" + bad).ok());
  CHECK_THAT(bench.app->Describe().notes.at(0), Has("changed nothing"));

  const auto error = [&](std::string_view settings) {
    return MessageOf(bench.app->SetPool(bench.pool_name(), settings));
  };
  CHECK_THAT(error("threads=9&queues=x"), Has("queues=x"));
  CHECK_THAT(error("thread=9"), Has("corethreads"));
  CHECK_THAT(error("threadpool=fixd"), Has("eager"));
  CHECK_THAT(error("threads"), Has("threads=400"));
  CHECK_THAT(MessageOf(bench.app->SetPool("provider:1", "threads=9")), Has(bench.pool_name()));
  CHECK(bench.HasPools({" fixed/7", "/g/org.tandem.test.Echo fixed/7"}));
  CHECK_OK(echo.Say({}));
}

TEST_CASE("a refresh moves a service or a method to a pool of its own, and back") {
  Bench bench;
  const EchoConsumer echo = bench.Export("threads=2", BOTH_PROTOCOLS());
  CHECK_OK(bench.app->Export(std::make_shared<OtherProvider>(), Local(bench.port, "threads=2")));
  Load load(
      Must(bench.client.Refer<EchoConsumer>(Local(bench.port, "lazy=true&cluster=failsafe"))));
  CHECK_OK(bench.Refresh("dubbo.service.tandem.test.Other.threads=5"));
  CHECK(bench.HasPools({" fixed/2", "/org.tandem.test.Other fixed/5"}));
  CHECK_OK(bench.Refresh("dubbo.provider.threads=50"));
  CHECK(bench.HasPools({" fixed/50"}));
  load.Stop();

  CHECK_OK(bench.Refresh("dubbo.service.tandem.test.Echo.hold.threads=1"));
  Outcomes held;
  for (int i = 0; i < 4; ++i) echo.Hold({}, held.Callback());
  CHECK(CountOf(held.Await(3), StatusCode::kResourceExhausted) == 3);
  CHECK_OK(echo.Say({}));
  CHECK_OK(bench.Refresh(""));
  bench.provider->barrier.Open();
  CHECK(CountOf(held.Await(4), StatusCode::kOk) == 1);
  CHECK(bench.HasPools({" fixed/2"}));
}

TEST_CASE("what cannot change while it runs stays, and is reported") {
  Bench bench;
  const EchoConsumer echo = bench.Export();
  CHECK_OK(
      bench.Refresh("dubbo.application.name=other\ndubbo.provider.group=g\n"
                    "dubbo.protocol.dispatcher=direct\ndubbo.protocol.threads=4"));
  CHECK(bench.app->Describe().notes.size() == 3);
  CHECK(bench.log.Await("the change of dispatcher"));
  CHECK(bench.HasPools({" fixed/4"}));
  CHECK_OK(echo.Say({}));
  CHECK_OK(bench.Export("group=later").Say({}));
  CHECK_OK(bench.Refresh(""));
  CHECK(bench.app->Describe().notes.empty());
}

// A user's protocol, which keeps the URL that it was given.
class DeafProtocol final : public Protocol {
 public:
  absl::StatusOr<std::unique_ptr<Exporter>> Export(const Url& url,
                                                   std::shared_ptr<Service> /*service*/) override {
    return std::make_unique<Holder>(url);
  }
  absl::StatusOr<std::shared_ptr<Invoker>> Refer(
      const Url& /*url*/, const google::protobuf::ServiceDescriptor& /*service*/) override {
    return absl::UnimplementedError("it only exports");
  }

 private:
  class Holder final : public Exporter {
   public:
    explicit Holder(Url url) : url_(std::move(url)) {}
    const Url& url() const override { return url_; }

   private:
    const Url url_;
  };
};

TEST_CASE("a change for a user's protocol is reported, and not shown as if it were in force") {
  Bench bench("dubbo.provider.executes=3");
  REQUIRE_OK(bench.app->extensions().Register<Protocol>("deaf", std::make_shared<DeafProtocol>()));
  REQUIRE_OK(bench.app->Export(bench.provider, "deaf://here"));
  CHECK_OK(bench.Refresh("dubbo.provider.executes=4"));
  const Report report = bench.app->Describe();
  REQUIRE(report.notes.size() == 1);
  CHECK_THAT(report.notes[0], Has("the change of executes") && Has("needs a restart"));
  CHECK(report.exports.at(0).settings.at("executes").value == "3");

  CHECK_OK(bench.Refresh("dubbo.provider.executes=3\ndubbo.provider.weight=55"));
  const Report reweighted = bench.app->Describe();
  CHECK(reweighted.notes.empty());
  CHECK(reweighted.exports.at(0).settings.at("weight").value == "55");
}

// One call to the sample protocol's port.
Outcome CallByUdp(int port, const std::string& datagram) {
  const int fd = socket(AF_INET, SOCK_DGRAM, 0);
  const timeval hang{.tv_sec = kHang.count(), .tv_usec = 0};
  setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &hang, sizeof(hang));
  const sockaddr_in to{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  sendto(fd, datagram.data(), datagram.size(), 0, reinterpret_cast<const sockaddr*>(&to),
         sizeof(to));
  std::string bytes(4096, '\0');
  const ssize_t size = recv(fd, bytes.data(), bytes.size(), 0);
  close(fd);
  REQUIRE(size > 0);
  const std::string body = bytes.substr(1, size - 1);
  if (bytes[0] != 0) return absl::Status(static_cast<StatusCode>(bytes[0]), body);
  Note reply;
  REQUIRE(reply.ParseFromString(body));
  return reply;
}

TEST_CASE("the sample protocol gets a pool, meters, the token and a refresh from its host") {
  Bench bench("dubbo.provider.threads=3");
  REQUIRE_OK(bench.app->extensions().Register<Protocol>("udp", MakeUdpProtocol()));
  const auto provider = std::make_shared<TestProvider>([](ServerCall&, const Note& in, Note& out) {
    out = MakeNote(ThisThreadName(), in.number());
    return absl::OkStatus();
  });
  bench.port = Must(bench.app->Export(provider, "udp://127.0.0.1:0")).second.port();
  const std::string say = "Say " + MakeNote("", 7).SerializeAsString();
  const Note reply = Must(CallByUdp(bench.port, say));
  CHECK(reply.number() == 7);
  CHECK_THAT(reply.text(), Has(Cat("pool", bench.port)));
  CHECK(bench.HasPools({" fixed/3"}));
  CHECK(absl::IsUnimplemented(CallByUdp(bench.port, "Shout ").status()));
  CHECK(absl::IsInvalidArgument(CallByUdp(bench.port, "Say \xff").status()));
  CHECK(bench.Method("say").name.pool == bench.pool_name());
  CHECK(bench.Method("say").ended[0] == 1);
  CHECK(bench.Method("say").unreadable == 1);

  CHECK_OK(bench.Refresh("dubbo.provider.threads=5\ndubbo.provider.parameters.udp.ttl=1"));
  CHECK(bench.HasPools({" fixed/5"}));
  CHECK_THAT(bench.app->Describe().notes.at(0), Has("udp.ttl") && Has("needs a restart"));
  CHECK_OK(bench.Refresh("dubbo.provider.threads=5\ndubbo.service.tandem.test.Echo.say.threads=2"));
  CHECK_THAT(Must(CallByUdp(bench.port, say)).text(), Has("Say"));

  const Url guarded = Must(bench.app->Export(provider, "udp://127.0.0.1:0?token=abc")).second;
  CHECK(absl::IsPermissionDenied(CallByUdp(guarded.port(), say).status()));
}

// Fails each call with the text of `stamp=`.
class Stamp final : public Filter {
 public:
  absl::StatusOr<std::shared_ptr<Filter>> Configure(const Url& url, Side /*side*/) override {
    auto configured = std::make_shared<Stamp>();
    configured->text_ = url.Get("stamp").value_or("");
    if (configured->text_ == "bad") return absl::InvalidArgumentError("a bad stamp");
    return configured;
  }
  void Invoke(const Url& /*url*/, Invocation& /*call*/, Invoker& /*next*/,
              Completion done) override {
    done(absl::AbortedError(text_));
  }

 private:
  std::string text_;
};

TEST_CASE("a filter's bad setting fails an export, a reference or a refresh") {
  Bench bench("dubbo.provider.parameters.stamp=one");
  for (ExtensionRegistry* each : {&bench.app->extensions(), &bench.client.extensions()}) {
    REQUIRE_OK(each->Register<Filter>("stamp", std::make_shared<Stamp>()));
  }
  const EchoConsumer echo = bench.Export("filter=stamp");
  CHECK_THAT(MessageOf(bench.Refresh("dubbo.provider.parameters.stamp=bad")), Has("a bad stamp"));
  CHECK_THAT(MessageOf(echo.Say({})), Has("one"));
  CHECK_OK(bench.Refresh("dubbo.provider.parameters.stamp=two"));
  CHECK_THAT(MessageOf(echo.Say({})), Has("two"));

  const std::string_view bad = "filter=stamp&stamp=bad";
  CHECK_THAT(MessageOf(bench.client.Export(bench.provider, AnyPort(bad))), Has("a bad stamp"));
  CHECK_THAT(MessageOf(bench.client.Refer<EchoConsumer>(Local(bench.port, bad))),
             Has("a bad stamp"));
}

TEST_CASE("a pool whose services part goes with the largest") {
  Bench bench;
  bench.Export();
  CHECK_OK(bench.app->Export(std::make_shared<OtherProvider>(), Local(bench.port)));
  CHECK_OK(bench.Refresh(
      "dubbo.service.tandem.test.Echo.threads=2\ndubbo.service.tandem.test.Other.threads=400"));
  CHECK(bench.HasPools({" fixed/400", "/org.tandem.test.Echo fixed/2"}));
}

TEST_CASE("no password in a list of addresses is shown") {
  Bench bench(
      "dubbo.reference.tandem.test.Echo.url=dubbo://u:pw1@127.0.0.1:1/x;tri://u:pw2@[::1]:1/x");
  const auto kept = Must(bench.app->Refer(EchoConsumer::TandemService(), Local(1, "lazy=true")));
  CHECK_THAT(bench.app->Describe().consumers.at(0).settings["url"].value,
             Has("[::1]") && !Has("pw"));
}

TEST_CASE("a refresh changes a consumer's timeout and address, and its calls in flight finish") {
  // With a free thread, it might itself answer that a deadline has passed.
  Node a("a", AnyPort("threads=1&queues=1"));
  Node b("b", AnyPort());
  Bench bench;
  const EchoConsumer echo(internal::Stub(
      Must(bench.app->Refer(EchoConsumer::TandemService(), At(a.exported, kPatient)))));
  Outcomes held;
  echo.Hold({}, held.Callback());
  REQUIRE(a.provider->barrier.AwaitArrivals(1));
  CHECK(bench.Method("hold", Side::kConsumer).in_progress == 1);

  CHECK_OK(bench.Refresh("dubbo.reference.tandem.test.Echo.hold.timeout=20"));
  CHECK_THAT(MessageOf(echo.Hold({})), Has("timeout=20"));
  CHECK_OK(bench.Refresh("dubbo.reference.tandem.test.Echo.url=dubbo://" + b.address()));
  CHECK(Spread(echo, 3) == Tally{{"b", 3}});
  a.provider->barrier.Open();
  CHECK_OK(held.Await(1).at(0));
  CHECK(Eventually([&] { return a.watch->disconnected == 1; }));
  CHECK(a.watch->connected == 1);
  CHECK(bench.Method("hold", Side::kConsumer).in_progress == 0);
}

TEST_CASE("a larger pool takes the calls that wait, and a smaller one loses none") {
  Bench bench;
  const EchoConsumer echo = bench.Export("threads=2&queues=8");
  Outcomes held;
  for (int i = 0; i < 10; ++i) echo.Hold({}, held.Callback());
  REQUIRE(Eventually([&] { return bench.Pool().waiting == 8 && bench.Pool().busy == 2; }));
  CHECK_OK(bench.app->SetPool(
      bench.pool_name(), GENERATE(as<std::string>(), "threads=6", "threads=6 threadpool=cached")));
  CHECK(bench.provider->barrier.AwaitArrivals(6));

  CHECK_OK(bench.app->SetPool(bench.pool_name(), "threads=1&queues=0&threadpool=fixed"));
  CHECK_THAT(MessageOf(echo.Say({})), Has("EXHAUSTED") && Has("threads=1"));
  CHECK(bench.Pool().waiting == 4);
  bench.provider->barrier.Open();
  CHECK(CountOf(held.Await(10), StatusCode::kOk) == 10);
  CHECK(Spread(echo, 5) == Tally{{"", 5}});
  CHECK(Eventually([&] { return ThreadsNamed(Cat("pool", bench.port)).size() <= 5; }));
  CHECK(bench.Pool().threads == 1);
}

TEST_CASE("a user's pool that is replaced finishes what it had accepted") {
  Bench bench;
  const EchoConsumer echo = bench.Export("threadpool=serial");
  Outcomes held;
  for (int i = 0; i < 4; ++i) echo.Hold({}, held.Callback());
  REQUIRE(Eventually([&] { return bench.Pool().waiting == 3 && bench.Pool().busy == 1; }));
  CHECK_OK(bench.app->SetPool(bench.pool_name(), "threadpool=fixed"));
  CHECK_OK(echo.Say({}));
  bench.provider->barrier.Open();
  CHECK(CountOf(held.Await(4), StatusCode::kOk) == 4);
}

TEST_CASE("a hundred swaps and resizes under a load that fits fail no call") {
  Bench bench;
  Load load(bench.Export("threads=16", BOTH_PROTOCOLS()));
  const char* const types[] = {"fixed", "cached", "eager", "cached", "fixed", "serial", "eager"};
  for (int i = 0; i < 100; ++i) {
    const std::string type = types[i % std::size(types)];
    const int threads = 10 + i * 7 % 30;
    if (i < 50) {
      CHECK_OK(bench.Refresh(
          Cat("dubbo.protocol.threadpool=", type, "\ndubbo.protocol.threads=", threads)));
    } else {
      CHECK_OK(
          bench.app->SetPool(bench.pool_name(), Cat("threadpool=", type, "&threads=", threads)));
    }
    CHECK(bench.HasPools({Cat(" ", type, "/", threads)}));
    const uint64_t before = bench.Pool().completed;
    REQUIRE(Eventually([&] { return bench.Pool().completed > before + 10; }));
  }
  CHECK(load.Stop() == Names());
}

TEST_CASE("32 threads refresh beside exports, calls and a stop, and leave one pool for each key") {
  Bench bench("dubbo.protocol.threads=20");
  Load load(bench.Export());
  const EchoConsumer own(
      internal::Stub(Must(bench.app->Refer(EchoConsumer::TandemService(), Local(bench.port)))));
  std::atomic<int> failures = 0;
  const auto churn = [&](int thread, int round) {
    const auto note = [&](const absl::Status& status) {
      failures += status.ok() || absl::IsFailedPrecondition(status) ? 0 : 1;
    };
    note(bench.Refresh(
        Cat("dubbo.protocol.threads=", 50 + thread, "\ndubbo.consumer.timeout=", 60'000 + thread)));
    const auto made =
        bench.app->Export(bench.provider, Local(bench.port, Cat("group=g", thread, "-", round)));
    note(made.status());
    if (made.ok() && round % 2 == 0) bench.app->Unexport(made->first);
    note(
        bench.app->Refer(EchoConsumer::TandemService(), Local(bench.port, "check=false")).status());
  };
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 32; ++thread) {
    threads.emplace_back([&, thread] {
      for (int round = 0; round < 2; ++round) churn(thread, round);
      failures += own.Say({}).ok() ? 0 : 1;
    });
  }
  threads.clear();
  CHECK(load.Stop() == Names());
  CHECK_OK(bench.Refresh("dubbo.protocol.threads=33"));
  CHECK(bench.HasPools({" fixed/33"}));

  for (int thread = 0; thread < 8; ++thread) threads.emplace_back(churn, thread, 3);
  bench.app->BeginStop();
  CHECK_OK(bench.app->AwaitStop());
  threads.clear();
  CHECK(failures == 0);
}

TEST_CASE("SIGHUP refreshes under Run, and Refresh inside OnStart fails without hanging") {
  class Eager final : public EchoProvider {
   public:
    explicit Eager(Application& app) : app_(app) {}
    void OnStart() override { refreshed = app_.Refresh(); }
    absl::Status refreshed;

   private:
    Application& app_;
  };
  const File file("");
  const LogCapture log;
  ApplicationOptions options = log.Options("shop", "");
  options.config_file = file.path;
  Application app(options);
  const auto provider = std::make_shared<Eager>(app);
  CHECK_OK(app.Export(provider, AnyPort()));
  CHECK_THAT(MessageOf(provider->refreshed), Has("wait for itself"));

  std::signal(SIGHUP, SIG_IGN);  // until Run() watches it
  auto running = std::async(std::launch::async, [&] { return app.Run(); });
  file.Write("dubbo.protocol.threads=6");
  CHECK(Eventually([&] {
    std::raise(SIGHUP);
    return log.text().find("threads=6") != std::string::npos;
  }));
  CHECK_OK(app.Shutdown());
  CHECK_OK(running.get());
}

TEST_CASE("a rule in the registry resizes a provider's pool, and a refresh its weight there") {
  const ZooKeeperServer server;
  const ZooKeeperClient zookeeper(server);
  Bench bench("dubbo.protocol.threads=7",
              server.url() + "?file-cache=false&shutdown.lag=0&timeout=60000");
  bench.Export();
  bench.Export("group=g");
  REQUIRE_OK(bench.app->Online());
  const std::string rule = "/dubbo/config/dubbo/shop.configurators";
  const auto set = [&](std::string_view parameters) {
    zookeeper.Set(rule, Cat("scope: application\nkey: shop\nconfigs:\n"
                            "- {side: provider, parameters: {",
                            parameters, "}}"));
  };
  const auto has = [&](const std::string& threads) {
    return Eventually([&] { return bench.Pool().settings["threads"] == threads; });
  };
  set("threads: 40");
  CHECK(has("40"));
  CHECK(Eventually([&] {
    return bench.app->Describe().exports.at(1).settings["threads"] ==
           Setting{"40", "registry rule"};
  }));
  set("threads: 5, corethreads: 6");
  CHECK(bench.log.Await("stays as it was: corethreads=6"));
  set("threads: many");
  CHECK(bench.log.Await("stays as it was: threads=many"));
  CHECK_OK(bench.Refresh("dubbo.protocol.threads=8\ndubbo.provider.weight=55"));
  CHECK(has("40"));
  zookeeper.Delete(rule);
  CHECK(has("8"));
  CHECK(Eventually([&] {
    const Names listed = zookeeper.Children("/dubbo/org.tandem.test.Echo/providers");
    return listed.size() == 2 && std::ranges::all_of(listed, [](const std::string& node) {
             return node.find("weight%3D55") != std::string::npos;
           });
  }));
}

TEST_CASE("a call whose deadline passed in the queue is counted, and not run") {
  Bench bench;
  const EchoConsumer echo = bench.Export("threads=1&queues=100", BOTH_PROTOCOLS());
  echo.Hold({}, Outcomes().Callback());
  REQUIRE(bench.provider->barrier.AwaitArrivals(1));
  const CallOptions hurried = CallOptions().SetTimeout(absl::Milliseconds(100));
  // On a slow machine some expire before they reach the queue, and others must take their places.
  const auto fill_queue = [&] {
    const size_t room = 100 - bench.Pool().waiting;
    Outcomes outcomes;
    for (size_t i = 0; i < room; ++i) echo.Say({}, hurried, outcomes.Callback());
    outcomes.Await(room);
    return room == 0;
  };
  REQUIRE(Eventually(fill_queue));
  CHECK(absl::IsResourceExhausted(echo.Say({}).status()));  // By this answer all have arrived.
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  bench.provider->barrier.Open();
  CHECK(Eventually([&] { return bench.Method("say").expired >= 100; }));
  const MethodFigures say = bench.Method("say");
  CHECK(say.expired == 100);
  CHECK(say.ended == MethodFigures().ended);
  CHECK(say.wait.sum >= absl::Seconds(10));
}

}  // namespace
}  // namespace tandem::test
