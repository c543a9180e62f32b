// What a large cluster costs a consumer: to choose a provider, and to learn of one more.
// Usage: cluster [PROVIDERS]

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "echo.tandem.h"
#include "remoting/transport/socket.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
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
std::string NodeOf(int port, std::string_view extra) {
  const std::string interface(bench::EchoConsumer::TandemService().full_name());
  const std::string url =
      Cat("dubbo://127.0.0.1:", port, "/", interface, "?application=shop&deprecated=false",
          "&dubbo=2.0.2&dynamic=true&generic=false&interface=", interface, "&methods=call",
          "&prefer.serialization=hessian2,fastjson2&release=3.3.6&service-name-mapping=true",
          "&side=provider&timestamp=1700000000000", extra);
  return Cat("/dubbo/", interface, "/providers/",
             absl::StrReplaceAll(
                 url, {{":", "%3A"}, {"/", "%2F"}, {"?", "%3F"}, {"=", "%3D"}, {"&", "%26"}}));
}

template <class Condition>
absl::Status Await(std::string_view what, Condition condition) {
  const absl::Time deadline = absl::Now() + kHang;
  while (!condition()) {
    if (absl::Now() > deadline) return absl::DeadlineExceededError(Cat("still awaiting ", what));
    absl::SleepFor(absl::Microseconds(200));
  }
  return absl::OkStatus();
}

void Print(std::string_view what, std::vector<double> values, std::string_view unit) {
  std::ranges::sort(values);
  std::cout << absl::StrFormat("%-52s %7.1f %s (%.1f to %.1f)\n", AbslView(what),
                               values[values.size() / 2], AbslView(unit), values.front(),
                               values.back());
}

// From before the node is written until the newcomer has answered a call.
absl::Status MeasureAdditions(const test::ZooKeeperClient& zookeeper, Application& server,
                              const bench::EchoConsumer& echo) {
  std::vector<double> milliseconds;
  for (int i = 0; i < kAdditions; ++i) {
    TANDEM_ASSIGN_OR_RETURN(const Exported exported,
                            server.Export(std::make_shared<Echo>(), "dubbo://127.0.0.1:0"));
    const CallOptions only_there =
        CallOptions().Attach("dubbo.tag", Cat(i)).Attach("dubbo.force.tag", "true");
    absl::SleepFor(absl::Milliseconds(100));
    const absl::Time began = absl::Now();
    zookeeper.SetEphemeral(NodeOf(exported.url().port(), Cat("&dubbo.tag=", i)));
    TANDEM_RETURN_IF_ERROR(Await("a newcomer", [&] { return echo.Call({}, only_there).ok(); }));
    milliseconds.push_back(absl::ToDoubleMilliseconds(absl::Now() - began));
  }
  Print("adding one, from its node to its first reply", milliseconds, "ms");
  return absl::OkStatus();
}

absl::Status MeasureChoices(std::string_view what, const bench::EchoConsumer& echo,
                            OnlyChoose& cluster, int calls) {
  cluster.choices_per_call = kChoices / calls;
  std::vector<double> nanoseconds;
  for (int round = 0; round < kChoiceRounds; ++round) {
    const absl::Time began = absl::Now();
    for (int i = 0; i < calls; ++i) TANDEM_RETURN_IF_ERROR(echo.Call({}).status());
    nanoseconds.push_back(absl::ToDoubleNanoseconds(absl::Now() - began) / kChoices);
  }
  Print(what, nanoseconds, "ns");
  return absl::OkStatus();
}

absl::Status Run(int providers) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  // The kernel completes connections to a port that only listens.
  const test::ZooKeeperServer registry;
  const test::ZooKeeperClient zookeeper(registry);
  std::vector<Socket> ports(providers);
  for (Socket& port : ports) {
    TANDEM_ASSIGN_OR_RETURN(port, Socket::Listen(*SocketAddress::FromLiteral("127.0.0.1", 0)));
    zookeeper.SetEphemeral(NodeOf(port.LocalAddress().port(), ""));
  }

  const auto connections = std::make_shared<ConnectionCounter>();
  const auto only_choose = std::make_shared<OnlyChoose>();
  Application server({.name = "shop", .log_level = LogLevel::kError});
  Application client({.name = "client",
                      .log_level = LogLevel::kError,
                      .channel_handler = connections,
                      .registry = Cat(registry.url(), "?timeout=60000&file=",
                                      (registry.folder() / "cache").string())});
  TANDEM_RETURN_IF_ERROR(client.extensions().Register<Cluster>("choose", only_choose));
  std::cout << providers << " providers in ZooKeeper, each with a connection; median (range)\n";
  {
    const absl::Time began = absl::Now();
    TANDEM_ASSIGN_OR_RETURN(const auto echo,
                            client.Refer<bench::EchoConsumer>("registry://?check=false"));
    TANDEM_RETURN_IF_ERROR(Await("connections", [&] { return connections->opened == providers; }));
    Print("Refer, until all are connected", {absl::ToDoubleMilliseconds(absl::Now() - began)},
          "ms");
    TANDEM_RETURN_IF_ERROR(MeasureAdditions(zookeeper, server, echo));
    TANDEM_RETURN_IF_ERROR(Await("the newcomers' connections",
                                 [&] { return connections->opened >= providers + kAdditions; }));
    std::cout << kAdditions << " additions opened " << connections->opened - providers
              << " connections and closed " << connections->closed << "\n";
    if (connections->closed > 0) return absl::InternalError("an addition closed a connection");

    TANDEM_ASSIGN_OR_RETURN(const auto chooser, client.Refer<bench::EchoConsumer>(
                                                    "registry://?check=false&cluster=choose"));
    TANDEM_RETURN_IF_ERROR(MeasureChoices("choosing a provider", chooser, *only_choose, 1));
    TANDEM_RETURN_IF_ERROR(MeasureChoices("a whole call that is routed, but not sent", chooser,
                                          *only_choose, kChoices));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace tandem

int main(int argc, char** argv) {
  int providers = 5000;
  if (argc > 2 || (argc == 2 && (!absl::SimpleAtoi(argv[1], &providers) || providers < 1))) {
    std::cerr << "usage: ./dev bench cluster [PROVIDERS]\n";
    return 2;
  }
  const absl::Status status = tandem::Run(providers);
  if (!status.ok()) std::cerr << "bench: " << status << "\n";
  return status.ok() ? 0 : 1;
}
