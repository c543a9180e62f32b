// What a large cluster costs a consumer: to choose a provider, and to learn of one more.
// Usage: cluster [PROVIDERS]

#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "echo.tandem.h"
#include "tandem/tandem.h"
#include "test/support/zookeeper_server.h"

namespace tandem {
namespace {

constexpr int kAdditions = 21;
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

// As long as the entry of a Java provider.
std::string NodeOf(int port, const std::string& extra) {
  const std::string interface(bench::EchoConsumer::TandemService().full_name());
  const std::string url = absl::StrCat(
      "dubbo://127.0.0.1:", port, "/", interface, "?application=shop&deprecated=false",
      "&dubbo=2.0.2&dynamic=true&generic=false&interface=", interface, "&methods=call",
      "&prefer.serialization=hessian2,fastjson2&release=3.3.6&service-name-mapping=true",
      "&side=provider&timestamp=1700000000000", extra);
  return absl::StrCat(
      "/dubbo/", interface, "/providers/",
      absl::StrReplaceAll(url,
                          {{":", "%3A"}, {"/", "%2F"}, {"?", "%3F"}, {"=", "%3D"}, {"&", "%26"}}));
}

// A failure throws, as the ZooKeeper helpers do, so that their destructors clean up.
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

// From before the node is written until the newcomer has answered a call.
void MeasureAdditions(const test::ZooKeeperClient& zookeeper, Application& server,
                      const bench::EchoConsumer& echo) {
  std::vector<double> milliseconds;
  for (int i = 0; i < kAdditions; ++i) {
    const Exported exported =
        Require(server.Export(std::make_shared<Echo>(), "dubbo://127.0.0.1:0"));
    const CallOptions only_there =
        CallOptions().Attach("dubbo.tag", absl::StrCat(i)).Attach("dubbo.force.tag", "true");
    absl::SleepFor(absl::Milliseconds(100));
    const absl::Time began = absl::Now();
    zookeeper.SetEphemeral(NodeOf(exported.url().port(), absl::StrCat("&dubbo.tag=", i)));
    Await("a newcomer", [&] { return echo.Call({}, only_there).ok(); });
    milliseconds.push_back(absl::ToDoubleMilliseconds(absl::Now() - began));
  }
  Print("adding one, from its node to its first reply", milliseconds, "ms");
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

void Run(int providers) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  const test::ZooKeeperServer registry;
  const test::ZooKeeperClient zookeeper(registry);
  for (int i = 0; i < providers; ++i) zookeeper.SetEphemeral(NodeOf(Listen(), ""));

  const auto connections = std::make_shared<ConnectionCounter>();
  const auto only_choose = std::make_shared<OnlyChoose>();
  Application server({.name = "shop", .log_level = LogLevel::kError});
  Application client({.name = "client",
                      .log_level = LogLevel::kError,
                      .channel_handler = connections,
                      .registry = absl::StrCat(registry.url(), "?timeout=60000&file=",
                                               (registry.folder() / "cache").string())});
  Require(client.extensions().Register<Cluster>("choose", only_choose));
  std::cout << providers << " providers in ZooKeeper, each with a connection; median (range)\n";
  {
    const absl::Time began = absl::Now();
    const auto echo = Require(client.Refer<bench::EchoConsumer>("registry://?check=false"));
    Await("connections", [&] { return connections->opened == providers; });
    Print("Refer, until all are connected", {absl::ToDoubleMilliseconds(absl::Now() - began)},
          "ms");
    MeasureAdditions(zookeeper, server, echo);
    Await("the newcomers' connections",
          [&] { return connections->opened >= providers + kAdditions; });
    std::cout << kAdditions << " additions opened " << connections->opened - providers
              << " connections and closed " << connections->closed << "\n";
    if (connections->closed > 0) throw std::runtime_error("an addition closed a connection");

    const auto chooser =
        Require(client.Refer<bench::EchoConsumer>("registry://?check=false&cluster=choose"));
    MeasureChoices("choosing a provider", chooser, *only_choose, 1);
    MeasureChoices("a whole call that is routed, but not sent", chooser, *only_choose, kChoices);
  }
}

}  // namespace
}  // namespace tandem

int main(int argc, char** argv) {
  int providers = 5000;
  if (argc > 2 || (argc == 2 && (!absl::SimpleAtoi(argv[1], &providers) || providers < 1))) {
    std::cerr << "usage: ./dev bench cluster [PROVIDERS]\n";
    return 2;
  }
  try {
    tandem::Run(providers);
  } catch (const std::runtime_error& error) {
    std::cerr << "bench: " << error.what() << "\n";
    return 1;
  }
}
