// An application's own metrics, as a scraper sees them.

#include "tandem/metrics.h"

#include <atomic>
#include <chrono>
#include <cmath>
#include <future>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "test/framework/admin/client.h"
#include "test/support/echo.h"

namespace tandem::test {
namespace {

using Code = absl::StatusCode;

struct Shop {
  double Read(const std::string& name, const std::string& part = "") const {
    return Value(admin.Scrape(), name, {part});
  }

  std::atomic<bool> logged_throw{false};
  Application app{{.name = "shop",
                   .log_sink =
                       [this](LogLevel /*level*/, std::string_view line) {
                         if (line.ends_with(R"(gauge broken threw "no\nluck")"))
                           logged_throw = true;
                       },
                   .admin_address = "127.0.0.1:0"}};
  const Exported exported = Must(app.Export(std::make_shared<TestProvider>(), AnyPort()));
  const AdminClient admin{app.admin_address()};
  const MetricRegistry metrics = app.metrics();
};

template <class T>
void CheckError(const absl::StatusOr<T>& result, Code code, const std::string& part) {
  INFO(result.status());
  CHECK(result.status().code() == code);
  CHECK(absl::StrContains(result.status().message(), part));
}

TEST_CASE("each kind of metric reaches the scrape with the application's name") {
  const Shop shop;
  const CounterMetric orders =
      Must(shop.metrics.Counter("orders_total", "Orders", {{"by", "card"}}));
  for (const double amount : {1.0, 2.5, -1.0, double{NAN}, double{INFINITY}}) orders.Add(amount);
  const GaugeMetric stock = Must(shop.metrics.Gauge("stock", "Items"));
  stock.Set(5);
  stock.Add(-7);
  const HistogramMetric size = Must(shop.metrics.Histogram("order_items", "Size", {}, {1, 10}));
  for (const double value : {1.0, 2.0, 10.0, 11.0, double{NAN}}) size.Observe(value);
  Must(shop.metrics.Histogram("pack_seconds", "Packing")).Observe(20);

  const std::string text = shop.admin.Scrape();
  CheckWithPromtool(text);
  for (const char* lines : {R"(# HELP orders_total Orders
# TYPE orders_total counter
orders_total{application_name="shop",by="card"} 3.5
)",
                            R"(# TYPE stock gauge
stock{application_name="shop"} -2
)",
                            R"(# TYPE order_items histogram
order_items_count{application_name="shop"} 4
order_items_sum{application_name="shop"} 24
order_items_bucket{application_name="shop",le="1"} 1
order_items_bucket{application_name="shop",le="10"} 3
order_items_bucket{application_name="shop",le="+Inf"} 4
)"}) {
    INFO(text);
    CHECK(absl::StrContains(text, lines));
  }
  CHECK(Value(text, "pack_seconds_bucket", {R"(le="10")"}) == 0);
  CHECK(Value(text, "pack_seconds_bucket", {R"(le="30")"}) == 1);
}

TEST_CASE("threads that ask for the same name and labels share a series, and lose no update") {
  const Shop shop;
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      const auto hits = shop.metrics.Counter("hits_total", "Hits", {{"a", "1"}}).value();
      const auto sizes = shop.metrics.Histogram("sizes", "Sizes").value();
      for (int n = 0; n < 10'000; ++n) {
        hits.Add();
        sizes.Observe(2);
      }
    });
  }
  CHECK(shop.admin.Get("/metrics").status == 200);
  threads.clear();
  Must(shop.metrics.Counter("hits_total", "Other", {{"a", "1"}, {"empty", ""}})).Add();
  Must(shop.metrics.Counter("hits_total", "Other", {{"b", "1"}})).Add(7);
  CHECK(shop.Read("hits_total", R"(a="1"})") == 40'001);
  CHECK(shop.Read("hits_total", R"(b="1"})") == 7);
  CHECK(shop.Read("sizes_count") == 40'000);
  CHECK(shop.Read("sizes_sum") == 80'000);
}

TEST_CASE("a bad name, label or bound is refused by name") {
  const MetricRegistry metrics = Application(Quiet()).metrics();
  for (const std::string name : {"", "9lives", "a-b", "a:b", "é", "__a", "a\nb"}) {
    CheckError(metrics.Counter(name, ""), Code::kInvalidArgument, Quote(name));
    CheckError(metrics.Gauge("fine", "", {{name, "x"}}), Code::kInvalidArgument, Quote(name));
  }
  CheckError(metrics.Gauge(std::string(201, 'a'), ""), Code::kInvalidArgument, "1 to 200");
  for (const std::string name : {"tandem_online", "dubbo_new", "tandem"}) {
    CheckError(metrics.Histogram(name, ""), Code::kInvalidArgument, name + " has the prefix");
  }
  for (const std::string label : {"application_name", "le"}) {
    CheckError(metrics.Gauge("fine", "", {{label, "x"}}), Code::kInvalidArgument, "label " + label);
  }
  CheckError(metrics.Histogram("fine", "", {}, {1, 3, 3}), Code::kInvalidArgument, "bound 3");
  CheckError(metrics.Histogram("fine", "", {}, {NAN}), Code::kInvalidArgument, "bound nan");
  CheckError(metrics.ComputeGauge("fine", "", {}, nullptr), Code::kInvalidArgument, "null");
  CHECK_OK(metrics.Counter("fine", ""));
  CHECK_OK(metrics.Counter("tandems_total", ""));
}

TEST_CASE("a metric cannot take the name of another, or of a histogram's series") {
  const MetricRegistry metrics = Application(Quiet()).metrics();
  CHECK_OK(metrics.Histogram("wait", "", {}, {1}));
  CheckError(metrics.Gauge("wait", "", {{"a", "b"}}), Code::kAlreadyExists, "is a histogram");
  CheckError(metrics.Histogram("wait", "", {}, {2}), Code::kAlreadyExists, "other bounds");
  for (const std::string suffix : {"_bucket", "_sum", "_count"}) {
    CheckError(metrics.Counter("wait" + suffix, ""), Code::kAlreadyExists, "histogram wait");
    const std::string name = "before" + suffix + "s";
    CHECK_OK(metrics.Gauge(name + suffix, ""));
    CheckError(metrics.Histogram(name, ""), Code::kAlreadyExists, "gauge " + name + suffix);
    CHECK_OK(metrics.Gauge(name, ""));
  }
  CHECK_OK(metrics.Gauge("wait_max", ""));
}

TEST_CASE("any bytes in a label or a help text stay text") {
  const Shop shop;
  std::string bytes(256, 0);
  std::iota(bytes.begin(), bytes.end(), 0);
  const std::string long_text(5'000, 'x');
  int made = 0;
  for (const std::string& text :
       {bytes, std::string("\"} 1\nforged{a=\"b\"} 1"), std::string("a\\"), std::string("\n"),
        std::string("\\n"), long_text, long_text + "y"}) {
    Must(shop.metrics.Gauge("odd", "Odd", {{"text", text}})).Add(1);
    CHECK_OK(shop.metrics.Gauge(Cat("helped", ++made), text));
  }
  Must(shop.metrics.Gauge("city", "City", {{"name", "杭州"}})).Set(1);

  const std::string text = shop.admin.Scrape();
  CheckWithPromtool(text);
  CHECK(Value(text, "odd") == made);
  CHECK(std::isnan(Value(text, "forged")));
  CHECK(Value(text, "city", {R"(name="杭州")"}) == 1);
  // Values that are the same once they are cut make one series, not a duplicate.
  CHECK(absl::StrContains(text, "xxx...\"} 2\n"));
}

TEST_CASE("the number of series is bounded, and a histogram counts for all of its own") {
  const MetricRegistry metrics = Application(Quiet()).metrics();
  std::vector<double> bounds(100'000 - 4);
  std::iota(bounds.begin(), bounds.end(), 0);
  CHECK_OK(metrics.Histogram("wide", "", {}, bounds));
  ComputedGauge last = Must(metrics.ComputeGauge("last", "", {}, [] { return 0; }));
  CheckError(metrics.Counter("more", ""), Code::kResourceExhausted, "100000 series");
  CHECK_OK(metrics.Histogram("wide", "", {}, bounds));
  last = {};
  CHECK_OK(metrics.Counter("last", ""));
}

TEST_CASE("a computed gauge is read on the admin thread, once a scrape, while it is kept") {
  const Shop shop;
  std::atomic<int> reads = 0;
  const auto read = [&] { return ThisThreadName().starts_with("admin-") ? ++reads : -1; };
  ComputedGauge gauge = Must(shop.metrics.ComputeGauge("reads", "Reads", {}, read));
  CHECK(shop.admin.Get("/api/status").status == 200);
  CHECK(shop.Read("reads") == 1);
  CHECK(shop.Read("reads") == 2);
  CheckError(shop.metrics.ComputeGauge("reads", "", {}, read), Code::kAlreadyExists, "reads");
  CheckError(shop.metrics.Gauge("reads", ""), Code::kAlreadyExists, "computed");
  gauge = {};
  CHECK(std::isnan(shop.Read("reads")));
  CHECK(reads == 2);
}

TEST_CASE("a callback that throws costs only its own series") {
  const Shop shop;
  const ComputedGauge broken = Must(shop.metrics.ComputeGauge(
      "broken", "", {}, []() -> double { throw std::runtime_error("no\nluck"); }));
  const ComputedGauge odd =
      Must(shop.metrics.ComputeGauge("odd", "", {}, []() -> double { throw 1; }));
  const ComputedGauge sound = Must(shop.metrics.ComputeGauge("sound", "", {}, [] { return 3; }));
  CHECK(shop.Read("sound") == 3);
  CHECK(std::isnan(shop.Read("broken")));
  CHECK(Eventually([&] { return shop.logged_throw.load(); }));
}

TEST_CASE("dropping a computed gauge waits for its callback") {
  const Shop shop;
  Barrier barrier;
  std::atomic<bool> returned = false;
  ComputedGauge gauge = Must(shop.metrics.ComputeGauge("slow", "", {}, [&] {
    barrier.Hold();
    returned = true;
    return 1;
  }));
  const RawSocket scrape = shop.admin.Send(Http("GET /metrics"));
  REQUIRE(barrier.AwaitArrivals(1));
  auto dropped = std::async(std::launch::async, [&] {
    gauge = {};
    return returned.load();
  });
  dropped.wait_for(std::chrono::milliseconds(20));  // lets a drop that does not wait show itself
  barrier.Open();
  CHECK(dropped.get());
  CHECK(Value(ReadAnswer(scrape).body, "slow") == 1);
}

TEST_CASE("a callback may add a metric, drop itself and begin the stop") {
  Shop shop;
  std::promise<ComputedGauge> self;
  std::atomic<bool> succeeded = false;
  self.set_value(Must(shop.metrics.ComputeGauge("once", "", {}, [&] {
    static_cast<void>(self.get_future().get());
    succeeded = shop.metrics.Counter("once", "").ok() && shop.app.Shutdown().ok();
    return 1;
  })));
  const RawSocket scrape = shop.admin.Send(Http("GET /metrics"));
  CHECK(Eventually([&] { return succeeded.load(); }));
  CHECK_OK(shop.app.Shutdown());
}

TEST_CASE("handles outlive their application, and empty ones do nothing") {
  auto shop = std::make_unique<Shop>();
  const MetricRegistry metrics = shop->metrics;
  const CounterMetric counter = Must(metrics.Counter("late_total", ""));
  const auto captured = std::make_shared<int>(1);
  ComputedGauge gauge =
      Must(metrics.ComputeGauge("held", "", {}, [captured] { return *captured; }));
  shop.reset();
  counter.Add();
  Must(metrics.Histogram("later", "")).Observe(1);
  gauge = {};
  CHECK(captured.use_count() == 1);
  CounterMetric().Add();
  GaugeMetric().Set(1);
  HistogramMetric().Observe(1);
}

}  // namespace
}  // namespace tandem::test
