// Exports and consumers come and go under ever different names, and nothing of them stays.

#include <algorithm>
#include <fstream>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "framework/discovery/cache.h"
#include "spi/base/cpu.h"
#include "spi/base/weak_map.h"
#include "test/fault/usage.h"
#include "test/framework/admin/client.h"
#include "test/framework/footprint/folder.h"
#include "test/support/sides.h"
#include "test/support/zookeeper_server.h"

namespace tandem::test {
namespace {

// For the caches of the threads that stay, and a scrape's connection that has yet to close.
constexpr int64_t kHeapSlack = 256 * 1024;
constexpr int kDescriptorSlack = 1;

class Churn {
 public:
  explicit Churn(std::string registry = "") : app(Options(std::move(registry))) {}

  // Runs `cycle` with the numbers up to `count`, after a few times to start what is shared.
  void CheckLeavesNothing(int count, const std::function<void(int)>& cycle) const {
    const size_t series = Series();
    const auto threads_have_ended = [&] {
      return std::ssize(ThreadsNamed("pool")) <= own_workers && ThreadsNamed("accesslog").empty() &&
             std::ssize(ThreadsNamed("io-")) <= 2 * DefaultIoThreads() &&
             ThreadsNamed("registry").size() <= 1;
    };
    for (int i = 0; i < 10 + 4 * DefaultIoThreads(); ++i) cycle(count + i);
    REQUIRE(Eventually(threads_have_ended));
    const Usage before = Usage::OfThisProcess();
    for (int i = 0; i < count; ++i) cycle(i);

    Usage after;
    size_t series_after = 0;
    const bool back = Eventually([&] {
      series_after = Series();
      after = Usage::OfThisProcess();
      return threads_have_ended() && series_after == series &&
             after.descriptors <= before.descriptors + kDescriptorSlack &&
             after.heap <= before.heap + kHeapSlack;
    });
    CAPTURE(before, after, series, series_after, ThreadsNamed());
    CHECK(back);
    CHECK_THAT(admin.Get("/api/status").body, !Has("gone"));
  }

  const ScratchFolder folder;
  const std::shared_ptr<TestProvider> provider = std::make_shared<TestProvider>();
  Application app;
  const AdminClient admin{app.admin_address()};
  int own_workers = 0;  // of the exports that stay

 private:
  ApplicationOptions Options(std::string registry) const {
    std::ofstream(folder / "app.properties") << "";
    ApplicationOptions options = Quiet();
    options.registry = std::move(registry);
    options.config_file = folder / "app.properties";
    options.admin_address = "127.0.0.1:0";
    return options;
  }

  size_t Series() const { return std::ranges::count(admin.Scrape(), '\n'); }
};

TEST_CASE_METHOD(Churn, "nothing stays of exports and consumers under many names", "[churn]") {
  const std::string scheme = GENERATE("dubbo", "tri", "inproc");
  CAPTURE(scheme);
  CheckLeavesNothing(scheme == "inproc" ? 700 : 150, [&](int i) {
    const std::string address = scheme == "inproc" ? Cat("gone", i) : "127.0.0.1:0";
    const std::string names = Cat("group=gone", i, "&version=", i, "&threadname=pool", i,
                                  i % 2 == 0 ? "" : Cat("&iothreads=", 1 + i % 200));
    const Exported exported = Must(app.Export(
        provider, Cat(scheme, "://", address, "?", names, "&accesslog=", folder / Cat(i, ".log"))));
    CHECK_OK(Must(app.Refer<EchoConsumer>(At(exported, Cat(kPatient, names)))).Say({}));
    exported.Unexport();
  });
}

TEST_CASE_METHOD(Churn, "a method keeps its totals, but not the ports that it has left",
                 "[churn]") {
  const Exported staying = Must(app.Export(provider, AnyPort("threads=1")));
  own_workers = 1;
  int calls = 0;
  CheckLeavesNothing(300, [&](int i) {
    const Exported exported = Must(app.Export(provider, Cat("inproc://gone", i)));
    CHECK_OK(Must(app.Refer<EchoConsumer>(At(exported, kPatient))).Say({}));
    ++calls;
    exported.Unexport();
  });
  CHECK(Value(admin.Scrape(), "dubbo_provider_requests_total") == calls);
}

TEST_CASE_METHOD(Churn, "counters go on through refreshes, and restart with an export", "[churn]") {
  const Exported exported = Must(app.Export(provider, AnyPort()));
  const auto echo = Must(app.Refer<EchoConsumer>(At(exported, kPatient)));
  int calls = 0;
  const auto counted = [&](const std::string& name) {
    return Eventually([&] { return Value(admin.Scrape(), name) == calls; });
  };
  for (const char* setting : {"service.tandem.test.Echo.say.threads=3", "provider.threads=7",
                              "consumer.timeout=50000", "provider.executes=9"}) {
    CAPTURE(setting);
    CHECK_OK(echo.Say({}));
    ++calls;
    std::ofstream(folder / "app.properties") << "dubbo." << setting;
    REQUIRE_OK(app.Refresh());
    CHECK(counted("dubbo_provider_requests_total"));
    CHECK(counted("dubbo_consumer_requests_total"));
  }

  exported.Unexport();
  CHECK(Eventually([&] { return std::isnan(Value(admin.Scrape(), "dubbo_provider_qps_total")); }));
  const Exported again = Must(app.Export(provider, AnyPort()));
  CHECK_OK(Must(app.Refer<EchoConsumer>(At(again, kPatient))).Say({}));
  calls = 1;
  CHECK(counted("dubbo_provider_requests_total"));
}

TEST_CASE("a call that outlasts its export is in the access log", "[churn]") {
  const ScratchFolder folder;
  Application app(Quiet());
  const auto provider = std::make_shared<TestProvider>();
  const Exported exported = Must(app.Export(provider, AnyPort("accesslog=" + folder / "log")));
  Outcomes held;
  const auto echo = Must(app.Refer<EchoConsumer>(At(exported, kPatient)));
  echo.Hold({}, held.Callback());
  REQUIRE(provider->barrier.AwaitArrivals(1));
  exported.Unexport();
  provider->barrier.Open();
  CHECK_OK(held.Await(1).at(0));
  CHECK(Eventually([] { return ThreadsNamed("accesslog").empty(); }));
  std::string line;
  std::getline(std::ifstream(folder / "log"), line);
  CHECK_THAT(line, Has(R"("method":"Hold")"));
}

TEST_CASE("a weak map lets go of a crowd that has left, with the next entry", "[churn]") {
  using Key = std::shared_ptr<int>;
  const auto keys = std::make_shared<std::array<int, 1000>>();
  WeakMap<Key, int> map;
  std::vector<std::shared_ptr<int>> crowd;
  for (int& key : *keys) map.Set(Key(keys, &key), crowd.emplace_back(std::make_shared<int>()));
  CHECK(map.LiveValues().size() == crowd.size());
  crowd.clear();
  map.Set(nullptr, std::make_shared<int>());
  CHECK(keys.use_count() == 1);
}

TEST_CASE("the registry's cache keeps what is in use, and only the latest of the rest", "[churn]") {
  constexpr int kRoom = discovery::LruMap<int>::kLeastCapacity;
  const ScratchFolder folder;
  Logger log("", LogLevel::kOff);
  const int at_once = GENERATE(1, 2 * kRoom);
  {
    discovery::Cache cache(folder / "cache", log);
    cache.UseRule("staying");
    cache.KeepRule("staying", "text");
    for (int i = 0; i < 2 * kRoom; ++i) {
      cache.UseRule(Cat(i));
      cache.KeepRule(Cat(i), "text");
      if (at_once == 1) cache.ReleaseRule(Cat(i));
    }
    for (int i = 0; at_once > 1 && i < at_once; ++i) cache.ReleaseRule(Cat(i));
    cache.KeepRule("staying", "changed");
  }
  discovery::Cache cache(folder / "cache", log);
  CHECK(cache.FindRule("staying").has_value());
  CHECK(cache.FindRule(Cat(2 * kRoom - 1)).has_value());
  CHECK(cache.FindRule("0").has_value() == (at_once > 1));
}

TEST_CASE("nothing stays of names that were registered and looked up", "[zookeeper]") {
  const ZooKeeperServer server;
  Churn churn(server.url() + "?timeout=60000&shutdown.lag=0&file-cache=false");
  Application& app = churn.app;
  const auto staying = Must(app.Refer<EchoConsumer>("registry://?check=false"));
  REQUIRE_OK(app.Online());

  // Long names make each watch that is left behind count.
  const std::string padding(900, 'x');
  churn.CheckLeavesNothing(60, [&](int i) {
    const std::string names = Cat("interface=gone.", padding, i, "&group=gone", i);
    const Exported exported = Must(app.Export(churn.provider, AnyPort(names)));
    CHECK_OK(Must(app.Refer<EchoConsumer>(Cat("registry://?", kPatient, names))).Say({}));
    exported.Unexport();
  });

  // Each has a session of its own.
  churn.CheckLeavesNothing(10, [&](int i) {
    CHECK_OK(app.Refer<EchoConsumer>(Cat(server.url(), "?check=false&registry.group=gone", i)));
  });

  // What is still held is still watched.
  const Exported late = Must(app.Export(churn.provider, AnyPort()));
  CHECK(Eventually([&] { return staying.Say({}).ok(); }));
}

}  // namespace
}  // namespace tandem::test
