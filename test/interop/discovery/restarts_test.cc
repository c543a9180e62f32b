// Tandem, Java Dubbo and their registry restart under load. INTEROP_RESTARTS in the environment
// sets the number of the providers' restarts.

#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "test/interop/discovery/cluster.h"
#include "test/support/catch.h"
#include "test/support/tcp_proxy.h"

namespace tandem::test::census {
namespace {

int Restarts(int usual) {
  const char* const text = std::getenv("INTEROP_RESTARTS");
  int count = usual;
  if (text != nullptr) REQUIRE((absl::SimpleAtoi(text, &count) && count >= 2));
  return count;
}

std::string Generation(int number) { return "generation-" + std::to_string(number); }

// Two providers take turns, each as soon as the other is listed. One comes back on its ports, and
// the other on new ones.
TEST_CASE_METHOD(Cluster, "Java loses no call while our providers restart, and it hears 2 s late",
                 "[changes]") {
  std::atomic<int> notices = 0;
  const TcpProxy slow_registry(registry.port(), [&](std::string_view bytes) {
    const std::chrono::milliseconds lag = registry.LagOfNotice(bytes, std::chrono::seconds(2));
    if (lag.count() > 0) ++notices;
    return lag;
  });
  std::array<std::optional<OurProvider>, 2> providers;
  const auto start = [&](int generation) {
    std::optional<OurProvider>& ours = providers.at(generation % 2);
    std::map<std::string, int> ports;
    if (ours.has_value()) {
      CHECK_OK(ours->app.Shutdown());
      if (generation % 2 == 0) ports = ours->ports;
    }
    ours.emplace("cpp-provider", RegistryUrl());
    ours->ports = ports;
    ours->Export("Census", Generation(generation));
    REQUIRE_OK(ours->app.Online());
  };
  start(0);
  start(1);

  std::vector<JavaReference> loads;
  for (const std::string step : {"FORCE_INTERFACE", "APPLICATION_FIRST", "FORCE_APPLICATION"}) {
    for (const std::string& protocol : kProtocols) {
      // An application each, or their references would keep each other's connections open.
      const JavaConsumer consumer("java-" + protocol + "-" + step,
                                  "registry=" + Encode(registry.UrlAt(slow_registry.port())));
      loads.push_back(consumer.Refer(protocol, "Census", "migration.step=" + step));
    }
  }
  const auto await_traffic = [&](int generation) {
    for (const JavaReference& load : loads) {
      CAPTURE(load.query, generation);
      if (!Eventually([&] { return load.ServedBy(Generation(generation)); })) {
        FAIL("no traffic; failures: " << load.Ask("rest"));
      }
    }
  };
  for (const JavaReference& load : loads) REQUIRE(load.Ask("load", "10") == "ok");
  await_traffic(0);
  await_traffic(1);

  const int last = 1 + Restarts(6);
  for (int generation = 2; generation <= last; ++generation) start(generation);
  await_traffic(last - 1);
  await_traffic(last);
  for (const JavaReference& load : loads) {
    CAPTURE(load.query);
    CHECK(load.Ask("rest") == "none");
  }
  CHECK(notices > 0);
  // Without consumers, our providers stop at once.
  Jvm(1).Do("reset");
}

// Keeps calling from two threads. Threads: the test's.
class Load {
 public:
  Load(std::string description, CensusConsumer consumer, int work_ms = 10)
      : name(std::move(description)), census(std::move(consumer)) {
    for (std::jthread& caller : callers_) {
      caller = std::jthread(
          [this, work_ms](const std::stop_token& stop) { KeepCalling(stop, work_ms); });
    }
  }

  bool ServedBy(const std::string& label) {
    const std::scoped_lock lock(mu_);
    return labels_.contains(label);
  }

  // Ends the load, and returns its first failures.
  std::vector<std::string> Rest() {
    callers_ = {};
    return failures_;
  }

  const std::string name;
  const CensusConsumer census;

 private:
  void KeepCalling(const std::stop_token& stop, int work_ms) {
    Question question;
    question.set_work_ms(work_ms);
    while (!stop.stop_requested()) {
      const absl::StatusOr<Answer> answer = census.Visit(question);
      const std::scoped_lock lock(mu_);
      if (answer.ok()) {
        labels_.insert(answer->label());
      } else {
        failures_.push_back(answer.status().ToString());
      }
      if (failures_.size() >= 10) return;
    }
  }

  std::mutex mu_;
  std::set<std::string> labels_;       // guarded by mu_
  std::vector<std::string> failures_;  // guarded by mu_
  std::array<std::jthread, 2> callers_;
};

// Returns once `java` holds a call that will run for a good part of its stop.
std::future<absl::StatusOr<Answer>> StartLongCall(const Load& load, const JavaProvider& java,
                                                  const std::string& label) {
  Question question;
  question.set_hold_at(label);
  // Without Spring, Java waits for tri:// only as long as dubbo:// keeps it.
  question.set_work_ms(load.name.starts_with("tri") ? 1500 : 3000);
  const int before = java.Held();
  auto call = std::async(std::launch::async, [census = load.census, question] {
    const auto deadline = std::chrono::steady_clock::now() + Subprocess::kHang;
    absl::StatusOr<Answer> answer;
    do {
      answer = census.Visit(question);
    } while (answer.ok() && answer->label() != question.hold_at() &&
             std::chrono::steady_clock::now() < deadline);
    return answer;
  });
  REQUIRE(Eventually([&] { return java.Held() > before; }));
  return call;
}

TEST_CASE_METHOD(Cluster, "we lose no call, not even a long one, while Java's providers restart",
                 "[changes]") {
  std::array<std::optional<JavaProvider>, 2> providers;
  const auto start = [&](int generation) {
    std::optional<JavaProvider>& java = providers.at(generation % 2);
    const std::string ports = java && generation % 2 == 0 ? java->ports : "dubbo=0&tri=0";
    java.emplace("java-provider", ports + "&label=" + Generation(generation), generation % 2);
  };
  start(0);
  start(1);

  std::array<OurConsumer, 3> consumers;
  const std::array<std::string, 3> steps = {"", "migration.step=FORCE_INTERFACE",
                                            "migration.step=FORCE_APPLICATION"};
  std::list<Load> loads;
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const std::string& protocol : kProtocols) {
      loads.emplace_back(protocol + " " + steps.at(i),
                         consumers.at(i).Refer(protocol, "Census", steps.at(i)));
    }
  }

  const int last = 1 + Restarts(4);
  for (int generation = 2; generation <= last; ++generation) {
    const JavaProvider& java = *providers.at(generation % 2);
    std::map<std::string, std::future<absl::StatusOr<Answer>>> long_calls;
    for (const Load& load : loads) {
      CAPTURE(generation, load.name);
      long_calls[load.name] = StartLongCall(load, java, Generation(generation - 2));
    }
    java.java.Do("stop " + java.app + (generation % 2 == 0 ? " spring" : " without"));
    for (auto& long_call : long_calls) {
      CAPTURE(generation, long_call.first);
      CHECK_OK(long_call.second.get());
    }
    java.java.Do("stopped " + java.app);

    start(generation);
    for (Load& load : loads) {
      CAPTURE(generation, load.name);
      CHECK(Eventually([&] { return load.ServedBy(Generation(generation)); }));
    }
  }
  for (Load& load : loads) {
    CAPTURE(load.name);
    CHECK(load.Rest() == std::vector<std::string>());
  }
}

// Consumers of both kinds, each calling the other kind's providers on both protocols. Java's
// providers are in the group "java" and ours in "cpp".
class MutualLoad {
 public:
  // Quicker calls would take the CPU from the servers that start meanwhile.
  explicit MutualLoad(int work_ms = 50) : work_ms_(work_ms) {}

  // Each side's settings are for its application, and `query` for the references.
  void AddJava(const std::string& app, const std::string& settings, const std::string& query = "") {
    const JavaConsumer consumer(app, settings);
    for (const std::string& protocol : kProtocols) {
      theirs_.push_back(consumer.Refer(protocol, "PlainCensus", "group=cpp&" + query));
      REQUIRE(theirs_.back().Ask("load", std::to_string(work_ms_)) == "ok");
    }
  }

  void AddOurs(const std::string& registry, const std::string& query = "") {
    OurConsumer& consumer = consumers_.emplace_back(registry);
    for (const std::string& protocol : kProtocols) {
      ours_.emplace_back(protocol + " " + query,
                         consumer.Refer(protocol, "PlainCensus", "group=java&" + query), work_ms_);
    }
  }

  void AwaitOurProvider(const std::string& label) const {
    for (const JavaReference& load : theirs_) {
      CAPTURE(label, load.query);
      CHECK(Eventually([&] { return load.ServedBy(label); }));
    }
  }

  void AwaitJavaProvider(const std::string& label) {
    for (Load& load : ours_) {
      CAPTURE(label, load.name);
      CHECK(Eventually([&] { return load.ServedBy(label); }));
    }
  }

  // These end one side's consumers, of which no call may have failed.
  void EndJava() {
    for (const JavaReference& load : std::exchange(theirs_, {})) {
      CAPTURE(load.query);
      CHECK(load.Ask("rest") == "none");
    }
  }

  void EndOurs() {
    for (Load& load : ours_) {
      CAPTURE(load.name);
      CHECK(load.Rest() == std::vector<std::string>());
    }
    ours_.clear();
    consumers_.clear();
  }

 private:
  const int work_ms_;
  std::vector<JavaReference> theirs_;
  std::list<OurConsumer> consumers_;
  std::list<Load> ours_;
};

std::unique_ptr<OurProvider> StartOurs(const std::string& label, const std::string& registry) {
  auto ours = std::make_unique<OurProvider>("cpp-provider", registry);
  ours->Export("PlainCensus", label, "group=cpp");
  REQUIRE_OK(ours->app.Online());
  return ours;
}

JavaProvider StartJava(const std::string& label, int jvm, const std::string& settings = "") {
  return {"java-provider", "dubbo=0&tri=0&group=java&label=" + label + "&" + settings, jvm};
}

TEST_CASE_METHOD(Cluster, "neither side loses a call while Nacos restarts", "[nacos]") {
  const auto ours = StartOurs("before", RegistryUrl("shutdown.lag=0"));
  StartJava("before", 0);
  // Nacos starts on one thread, which needs 20 s of CPU and gets its turn among all that are busy.
  MutualLoad load(/*work_ms=*/500);
  // Now and then a Java consumer subscribes again before any provider has had the time to register.
  const char* const next = registry.url().find('?') == std::string::npos ? "?" : "&";
  const std::string careful =
      "registry=" + Encode(registry.url() + next + "enable-empty-protection=true");
  for (const std::string step : {"FORCE_INTERFACE", "APPLICATION_FIRST", "FORCE_APPLICATION"}) {
    load.AddJava("java-" + step, careful, "migration.step=" + step);
    load.AddOurs(RegistryUrl(), "migration.step=" + step);
  }
  load.AddOurs(RegistryUrl());
  load.AwaitOurProvider("before");
  load.AwaitJavaProvider("before");

  TheNacos().server.Stop();
  TheNacos().server.Start();
  CHECK(Eventually([&] { return registry.Providers(kPackage + "PlainCensus").size() == 4; }));
  Instance("cpp-provider");
  Instance("java-provider");

  // Every consumer listens again.
  const auto newcomer = StartOurs("after", RegistryUrl("shutdown.lag=0"));
  StartJava("after", 1);
  load.AwaitOurProvider("after");
  load.AwaitJavaProvider("after");
  load.EndJava();
  load.EndOurs();
  Jvm(1).Do("reset");
}

TEST_CASE_METHOD(Cluster, "no call is lost in a move from ZooKeeper to Nacos, a process at a time",
                 "[nacos]") {
  struct Stage {
    std::string name;
    std::string ours;
    std::string java;
  };
  const TestRegistry& old = TheZooKeeper();
  const std::vector<Stage> stages = {
      {"both", RegistryUrl("", old) + "|" + RegistryUrl(), old.url() + "|" + registry.url()},
      {"nacos", RegistryUrl(), registry.url()},
  };

  const std::string java_on_zookeeper = "registry=" + Encode(old.url());
  std::unique_ptr<OurProvider> ours = StartOurs("zookeeper", RegistryUrl("", old));
  std::optional<JavaProvider> java = StartJava("zookeeper", 0, java_on_zookeeper);
  MutualLoad load;
  load.AddOurs(RegistryUrl("", old));
  load.AddJava("java-consumer", java_on_zookeeper);

  // A provider's successor is started before it stops. Java's consumer moves ahead of its provider,
  // since it may choose a registry whose list is just becoming empty. Ours has the harder order.
  for (int jvm = 1; const Stage& stage : stages) {
    CAPTURE(stage.name);
    const std::string java_settings = "registry=" + Encode(stage.java);

    const JavaProvider successor = StartJava(stage.name, jvm--, java_settings);
    java->java.Do("stop " + java->app + " spring");
    java->java.Do("stopped " + java->app);
    java.emplace(successor);
    load.AwaitJavaProvider(stage.name);

    load.EndOurs();
    load.AddOurs(stage.ours);
    load.AwaitJavaProvider(stage.name);

    load.EndJava();
    load.AddJava("java-consumer-" + stage.name, java_settings);

    CHECK_OK(std::exchange(ours, StartOurs(stage.name, stage.ours))->app.Shutdown());
    load.AwaitOurProvider(stage.name);
  }
  load.EndJava();
  load.EndOurs();
  Jvm(1).Do("reset");
}

}  // namespace
}  // namespace tandem::test::census
