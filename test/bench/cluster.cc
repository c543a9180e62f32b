// What a large cluster costs a consumer: to choose a provider, and to learn of one more.
// Usage: cluster [PROVIDERS [ADDITIONS]], under test/support/isolated.sh

#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <iostream>
#include <list>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "echo.tandem.h"
#include "tandem/discovery.h"
#include "tandem/tandem.h"
#include "test/support/nacos_server.h"
#include "test/support/tcp_proxy.h"
#include "test/support/zookeeper_server.h"

namespace tandem {
namespace {

// Nacos wants all of a connection's hosts with each one more.
constexpr size_t kProvidersPerLister = 50;
constexpr int kChoices = 1'000'000;
constexpr int kChoiceRounds = 5;
constexpr absl::Duration kHang = absl::Minutes(1);

class Echo final : public bench::EchoProvider {
 public:
  absl::Status Call(ServerCall& /*call*/, const bench::Payload& request,
                    bench::Payload& reply) override {
    reply = request;
    return absl::OkStatus();
  }
};

class ConnectionCounter final : public ChannelHandler {
 public:
  void Connected(Channel& /*channel*/) override { ++opened; }
  void Disconnected(Channel& /*channel*/) override { ++closed; }
  bool WantsSent() const override { return false; }

  std::atomic<int> opened{0};
  std::atomic<int> closed{0};
};

// Chooses a provider, and ends the call without sending it.
class OnlyChoose final : public Cluster {
 public:
  void Invoke(std::shared_ptr<ClusterCall> call) override {
    int chosen = 0;
    for (int i = 0; i < choices_per_call; ++i) chosen += call->Choose() != nullptr ? 1 : 0;
    call->End(chosen == choices_per_call ? absl::OkStatus() : absl::NotFoundError("no provider"));
  }

  int choices_per_call = 1;
};

// A failure throws, as the servers' helpers do, so that their destructors clean up.
void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <class T>
T Require(absl::StatusOr<T> result) {
  Require(result.status());
  return *std::move(result);
}

// Returns a new port on loopback, which listens until the process ends. The kernel completes
// connections to it, though nothing accepts them.
int Listen() {
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  if (bind(listener, reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    throw std::runtime_error("cannot listen on another port; see `ulimit -Hn`");
  }
  return ntohs(address.sin_port);
}

template <class Condition>
void Await(const std::string& what, Condition condition) {
  const absl::Time deadline = absl::Now() + kHang;
  while (!condition()) {
    if (absl::Now() > deadline) throw std::runtime_error("still awaiting " + what);
    absl::SleepFor(absl::Microseconds(200));
  }
}

void Print(const char* what, std::vector<double> values, const char* unit) {
  std::ranges::sort(values);
  std::cout << absl::StrFormat("%-52s %7.1f %s (%.1f to %.1f)\n", what, values[values.size() / 2],
                               unit, values.front(), values.back());
}

// Notes when a registry begins to tell the consumer, which it reaches through port().
class Tap {
 public:
  // Whatever is shorter than `least_bytes` is the answer to a heartbeat.
  Tap(int server_port, size_t least_bytes)
      : proxy_(server_port, [this, least_bytes](std::string_view bytes) {
          int64_t never = 0;
          if (bytes.size() >= least_bytes) {
            told_.compare_exchange_strong(never, absl::GetCurrentTimeNanos());
          }
          return std::chrono::milliseconds(0);
        }) {}

  int port() const { return proxy_.port(); }
  void Arm() { told_ = 0; }
  bool told() const { return told_ != 0; }
  absl::Duration SinceTold() const { return absl::Now() - absl::FromUnixNanos(told_); }

 private:
  std::atomic<int64_t> told_{0};
  const test::TcpProxy proxy_;
};

struct Scenario {
  std::string Name() const {
    return absl::StrCat(by_application ? "application" : "interface", " level, ",
                        like_java ? "Java's" : "least", " metadata");
  }
  // Of both its interface and its application.
  std::string Id() const { return absl::StrCat("shop.Catalog", by_application, like_java); }

  bool by_application = false;
  bool like_java = false;
};

struct Server {
  std::string name;
  std::string url;
  std::string tapped_url;
  Tap& tap;
  int own_connections = 0;  // of a consumer, among those that its ChannelHandler sees
};

// Lists providers that need not exist, through a store of its own.
class Lister {
 public:
  Lister(Application& app, const Server& server, const Scenario& scenario) : scenario_(scenario) {
    const Url url = Require(Url::Parse(server.url + "?timeout=60000"));
    const auto refer = [&app](const google::protobuf::ServiceDescriptor& service,
                              std::string_view address) -> absl::StatusOr<internal::Stub> {
      AnyConsumer::service = &service;
      return Require(app.Refer<AnyConsumer>(address)).stub;
    };
    store_ = Require(Require(app.extensions().Get<StoreFactory>(url.scheme()))
                         ->Open(url, {.wake = [] {},
                                      .closing = {},
                                      .log = [](LogLevel, std::string_view) {},
                                      .refer = refer}));
    Await(server.name, [&] { return store_->Poll().status.ok(); });
  }

  // What leads from the interface to the instances.
  void Describe() {
    const std::string id = scenario_.Id();
    MetadataReport& report = *store_->metadata_report();
    Require(report.PublishMetadata(
        {.application = id, .host = "127.0.0.1", .port = 1}, id,
        absl::StrFormat(
            R"({"services":{"%s:dubbo":{"name":"%s","protocol":"dubbo","params":{%s}}}})", id, id,
            absl::StrJoin(Parameters(), ",", [](std::string* out, const auto& each) {
              absl::StrAppendFormat(out, R"("%s":"%s")", each.first, each.second);
            }))));
    const auto mapping = report.WatchMapping(id);
    Require(store_->Poll().status);
    Require(report.SetMapping(id, id));
  }

  void List(int port, const std::string& tag = "") {
    Url::Parameters keys = scenario_.by_application ? Labels(port) : Parameters();
    if (scenario_.like_java) keys["timestamp"] = absl::StrCat(1'700'000'000'000 + port);
    if (!tag.empty()) keys["dubbo.tag"] = tag;
    if (scenario_.by_application) {
      return Require(store_->service_discovery()->Register(
          {scenario_.Id(), "127.0.0.1", static_cast<uint16_t>(port), keys}));
    }
    Url url;
    url.SetScheme("dubbo").SetHost("127.0.0.1").SetPort(port).SetPath(scenario_.Id());
    for (const auto& [key, value] : keys) url.Set(key, value);
    Require(store_->url_registry()->Register(url));
  }

 private:
  struct AnyConsumer {
    static const google::protobuf::ServiceDescriptor& TandemService() { return *service; }
    explicit AnyConsumer(const internal::Stub& made) : stub(made) {}

    static inline const google::protobuf::ServiceDescriptor* service = nullptr;
    internal::Stub stub;
  };

  Url::Parameters Parameters() const {
    Url::Parameters keys = {{"application", scenario_.Id()}, {"interface", scenario_.Id()}};
    if (!scenario_.like_java) return keys;
    keys.insert({{"deprecated", "false"},
                 {"dubbo", "2.0.2"},
                 {"dynamic", "true"},
                 {"generic", "false"},
                 {"methods",
                  "addItem,call,countItems,findItem,findItemsByCategory,findItemsByPrice,"
                  "listCategories,removeItem,reserveStock,updateItem,updatePrice"},
                 {"prefer.serialization", "hessian2,fastjson2"},
                 {"release", "3.3.6"},
                 {"service-name-mapping", "true"},
                 {"side", "provider"}});
    return keys;
  }

  Url::Parameters Labels(int port) const {
    Url::Parameters keys = {{"dubbo.metadata.revision", scenario_.Id()},
                            {"dubbo.metadata.storage-type", "remote"}};
    if (!scenario_.like_java) return keys;
    keys.insert(
        {{"dubbo.endpoints", absl::StrFormat(R"([{"port":%d,"protocol":"dubbo"}])", port)},
         {"dubbo.metadata-service.url-params",
          absl::StrFormat(R"({"prefer.serialization":"hessian2,fastjson2","version":"1.0.0",)"
                          R"("dubbo":"2.0.2","release":"3.3.6","side":"provider",)"
                          R"("port":"%d","protocol":"dubbo"})",
                          port)},
         {"meta-v", "1.0.0"}});
    return keys;
  }

  const Scenario scenario_;
  std::unique_ptr<Store> store_;
};

// From the first byte that the registry sends about a newcomer until that has answered a call.
void MeasureAdditions(int additions, Lister& lister, Tap& tap, Application& host,
                      const Scenario& scenario, const bench::EchoConsumer& echo) {
  std::vector<double> milliseconds;
  for (int i = 0; i < additions; ++i) {
    const Exported exported = Require(
        host.Export(std::make_shared<Echo>(), "dubbo://127.0.0.1:0?interface=" + scenario.Id()));
    const CallOptions only_there =
        CallOptions().Attach("dubbo.tag", absl::StrCat(i)).Attach("dubbo.force.tag", "true");
    // The first outwaits the push that follows a subscription to Nacos.
    absl::SleepFor(absl::Milliseconds(i == 0 ? 1000 : 100));
    tap.Arm();
    lister.List(exported.url().port(), absl::StrCat(i));
    Await("the registry", [&] { return tap.told(); });
    Await("a newcomer", [&] { return echo.Call({}, only_there).ok(); });
    milliseconds.push_back(absl::ToDoubleMilliseconds(tap.SinceTold()));
  }
  Print("  one more, from being told to its first reply", milliseconds, "ms");
}

void MeasureChoices(const char* what, const bench::EchoConsumer& echo, OnlyChoose& cluster,
                    int calls) {
  cluster.choices_per_call = kChoices / calls;
  std::vector<double> nanoseconds;
  for (int round = 0; round < kChoiceRounds; ++round) {
    const absl::Time began = absl::Now();
    for (int i = 0; i < calls; ++i) Require(echo.Call({}).status());
    nanoseconds.push_back(absl::ToDoubleNanoseconds(absl::Now() - began) / kChoices);
  }
  Print(what, nanoseconds, "ns");
}

void Measure(const Server& server, const Scenario& scenario, const std::vector<int>& ports,
             int additions, const std::string& cache, bool with_choices) {
  std::cout << server.name << ", " << scenario.Name() << "\n" << std::flush;
  Application host({.name = "shop", .log_level = LogLevel::kError});
  std::list<Lister> listers;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (i % kProvidersPerLister == 0) listers.emplace_back(host, server, scenario);
    listers.back().List(ports[i]);
  }
  Lister lister(host, server, scenario);
  if (scenario.by_application) lister.Describe();

  const auto connections = std::make_shared<ConnectionCounter>();
  const auto only_choose = std::make_shared<OnlyChoose>();
  Application client({.name = "client",
                      .log_level = LogLevel::kError,
                      .channel_handler = connections,
                      .registry = absl::StrCat(server.tapped_url, "&timeout=60000&file=", cache)});
  Require(client.extensions().Register<Cluster>("choose", only_choose));
  const std::string address = "registry://?check=false&interface=" + scenario.Id();
  const int at_first = static_cast<int>(ports.size()) + server.own_connections;

  const absl::Time began = absl::Now();
  const auto echo = Require(client.Refer<bench::EchoConsumer>(address));
  Await("connections", [&] { return connections->opened >= at_first; });
  Print("  Refer, until all are connected", {absl::ToDoubleMilliseconds(absl::Now() - began)},
        "ms");
  MeasureAdditions(additions, lister, server.tap, host, scenario, echo);
  Await("the newcomers' connections", [&] { return connections->opened >= at_first + additions; });
  if (connections->opened > at_first + additions || connections->closed > 0) {
    throw std::runtime_error("an addition opened two connections, or closed one");
  }
  if (!with_choices) return;

  const auto chooser = Require(client.Refer<bench::EchoConsumer>(address + "&cluster=choose"));
  MeasureChoices("  choosing a provider", chooser, *only_choose, 1);
  MeasureChoices("  a whole call that is routed, but not sent", chooser, *only_choose, kChoices);
}

void Run(int providers, int additions) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  std::vector<int> ports(providers);
  std::ranges::generate(ports, Listen);
  std::cout << providers << " providers, each with a connection; median (range)\n";

  bool with_choices = true;
  const auto measure_all = [&](const Server& server, const std::filesystem::path& folder) {
    for (const bool by_application : {false, true}) {
      for (const bool like_java : {false, true}) {
        const Scenario scenario{.by_application = by_application, .like_java = like_java};
        Measure(server, scenario, ports, additions, folder / scenario.Id(),
                std::exchange(with_choices, false));
      }
    }
  };
  {
    const test::ZooKeeperServer zookeeper;
    Tap tap(zookeeper.port(), /*least_bytes=*/41);
    measure_all({.name = "ZooKeeper",
                 .url = zookeeper.url(),
                 .tapped_url = absl::StrCat("zookeeper://127.0.0.1:", tap.port(), "?"),
                 .tap = tap},
                zookeeper.folder());
  }
  const test::NacosServer nacos;
  Tap tap(nacos.grpc_port(), /*least_bytes=*/400);
  measure_all({.name = "Nacos",
               .url = nacos.url(),
               .tapped_url = absl::StrCat("nacos://127.0.0.1:", tap.port(),
                                          "?nacos.server.grpc.port.offset=0"),
               .tap = tap,
               .own_connections = 1},
              nacos.folder());
}

}  // namespace
}  // namespace tandem

int main(int argc, char** argv) {
  int providers = 5000;
  int additions = 21;
  const auto read = [&](int index, int& count) {
    return argc <= index || (absl::SimpleAtoi(argv[index], &count) && count > 0);
  };
  if (argc > 3 || !read(1, providers) || !read(2, additions)) {
    std::cerr << "usage: ./dev bench cluster [PROVIDERS [ADDITIONS]]\n";
    return 2;
  }
  try {
    tandem::Run(providers, additions);
  } catch (const std::runtime_error& error) {
    std::cerr << "bench: " << error.what() << "\n";
    return 1;
  }
}
