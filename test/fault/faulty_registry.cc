#include "test/fault/faulty_registry.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "nlohmann/json.hpp"
#include "spi/base/text.h"
#include "test/fault/dice.h"
#include "test/fault/faulty_proxy.h"
#include "test/fault/verdict.h"
#include "test/support/nacos_server.h"
#include "test/support/zookeeper_server.h"

namespace tandem::test {
namespace {

constexpr std::string_view kInterface = "org.tandem.test.Echo";

// It expires sessions.
class FaultyZooKeeper final : public FaultyRegistry {
 public:
  std::string url(Side /*side*/) const override { return server_.url(); }
  void AwaitEntry(Side side, std::string_view mark) override { SessionOf(side, mark); }

  void Drop(Side side, std::string_view mark) override {
    const int64_t session = SessionOf(side, mark);
    server_.Expire(session);
    SessionOf(side, mark, /*other_than=*/session);
  }

  void Restart() override {
    server_.Stop();
    server_.Start();
  }

 private:
  int64_t SessionOf(Side side, std::string_view mark, int64_t other_than = 0) const {
    const std::string folder =
        Cat("/dubbo/", kInterface, side == Side::kProviders ? "/providers" : "/consumers");
    int64_t session = 0;
    Await(Cat(mark, " to register"), [&] {
      return std::ranges::any_of(observer_.Children(folder), [&](const std::string& node) {
        if (node.find(mark) == std::string::npos) return false;
        session = observer_.Owner(Cat(folder, "/", node));
        return session != 0 && session != other_than;
      });
    });
    return session;
  }

  ZooKeeperServer server_;
  const ZooKeeperClient observer_{server_};
};

// Each side reaches it through a proxy, which cuts their connections.
class FaultyNacos final : public FaultyRegistry {
 public:
  explicit FaultyNacos(uint64_t seed) : dice_(seed) { Route(server_.grpc_port()); }

  std::string url(Side side) const override {
    const int port = (side == Side::kProviders ? providers_ : consumer_).port();
    return Cat("nacos://127.0.0.1:", port - (server_.grpc_port() - server_.port()));
  }

  // A consumer writes no entry, but Nacos knows its subscribers.
  void AwaitEntry(Side side, std::string_view mark) override {
    const std::string service = Cat("providers:", kInterface, "::");
    Await(Cat(mark, " to register"), [&] {
      std::this_thread::sleep_for(kPause);
      if (side == Side::kProviders) {
        return server_.Instances(service).dump().find(mark) != std::string::npos;
      }
      const nlohmann::json reply =
          server_.Request("GET", "/v3/admin/ns/service/subscribers", {{"serviceName", service}});
      return reply.at("code") == 0 && reply.at("data").at("totalCount") > 0;
    });
  }

  // For a while the new connections are cut too, after any byte.
  void Drop(Side side, std::string_view mark) override {
    FaultyProxy& proxy = side == Side::kProviders ? providers_ : consumer_;
    Await("a connection to Nacos", [&] { return proxy.connections() > 0; });
    proxy.Set({.kind = FaultyProxy::FaultKind::kCut});
    proxy.CutAll();
    std::this_thread::sleep_for(std::chrono::milliseconds(dice_.Between(100, 1000)));
    proxy.Set({});
    AwaitEntry(side, mark);
  }

  void Restart() override {
    Route(0);
    server_.Stop();
    server_.Start();
    Route(server_.grpc_port());
  }

 private:
  // Each look starts a process.
  static constexpr std::chrono::milliseconds kPause{50};

  void Route(int port) {
    providers_.Route(port);
    consumer_.Route(port);
  }

  Dice dice_;
  NacosServer server_;
  FaultyProxy providers_{dice_.Seed()};
  FaultyProxy consumer_{dice_.Seed()};
};

}  // namespace

std::unique_ptr<FaultyRegistry> FaultyRegistry::Start(std::string_view name, uint64_t seed) {
  if (name == "zookeeper") return std::make_unique<FaultyZooKeeper>();
  if (name == "nacos") return std::make_unique<FaultyNacos>(seed);
  Fail("--registry must be zookeeper or nacos");
}

}  // namespace tandem::test
