// An application's settings in ZooKeeper.

#include <fstream>
#include <memory>
#include <string>
#include <utility>

#include "framework/application/runtime.h"
#include "test/framework/footprint/folder.h"
#include "test/framework/registry/fixture.h"
#include "test/support/raw_socket.h"
#include "test/support/tcp_proxy.h"

namespace tandem::test {
namespace {

// An application named "shop" with these lines in its file.
class Shop {
 public:
  explicit Shop(const std::string& properties) {
    ApplicationOptions options = Quiet("shop");
    options.config_file = folder_ / "app.properties";
    std::ofstream(options.config_file) << properties;
    runtime_ = Runtime::Create(std::move(options));
  }
  Shop(const Shop&) = delete;
  Shop& operator=(const Shop&) = delete;
  ~Shop() {
    runtime_->BeginStop();
    runtime_->AwaitStop().IgnoreError();
  }

  Runtime* operator->() const { return runtime_.get(); }

  void Export() const { REQUIRE_OK(runtime_->Export(std::make_shared<TestProvider>(), AnyPort())); }
  std::string threads() const { return runtime_->Describe().pools.at(0).settings.at("threads"); }

 private:
  const ScratchFolder folder_;
  std::shared_ptr<Runtime> runtime_;
};

TEST_CASE("settings in the registry lie over the file, and resize a pool while it runs") {
  const ZooKeeperClient zk(SharedServer());
  const std::string global = "/live/config/dubbo/dubbo.properties";
  const std::string own = "/live/config/shop/dubbo.properties";
  zk.Set(global, "dubbo.protocol.threads=7");
  const std::string file = Cat("dubbo.protocol.threads=3\ndubbo.registry.group=live\n",
                               "dubbo.registry.address=", SharedServer().url(), "?timeout=60000");
  const Shop shop(file);
  shop.Export();
  CHECK(shop.threads() == "7");
  CHECK(shop->Describe().pools.size() == 1);

  const Shop deaf(file + "&config-file=N/A");
  deaf.Export();
  CHECK(deaf.threads() == "3");

  zk.Set(own, "dubbo.protocol.threads=9");
  CHECK(Eventually([&] { return shop.threads() == "9"; }));
  zk.Set(own, "dubbo.protocol.threads=many");
  REQUIRE(Eventually([&] { return !shop->Describe().notes.empty(); }));
  CHECK_THAT(shop->Describe().notes.at(0), Has("dubbo.properties:1") && Has("many"));
  CHECK(shop.threads() == "9");
  zk.Delete(own);
  zk.Delete(global);
  CHECK(Eventually([&] { return shop.threads() == "3"; }));
}

TEST_CASE("only a named configuration center may choose files, ports, filters and credentials") {
  const ZooKeeperClient zk(SharedServer());
  const std::string entry = "/wary/config/dubbo/dubbo.properties";
  const std::string address = Cat("=", SharedServer().url(), "?namespace=wary&timeout=60000");
  const ScratchFolder folder;
  zk.Set(entry, Cat("dubbo.provider.accesslog=", folder / "log", "\ndubbo.application.qos-port=0\n",
                    "dubbo.protocol.host=0.0.0.0\ndubbo.provider.parameters.env=${HOME}\n",
                    "dubbo.provider.weight=7"));
  const Shop shop("dubbo.registry.address" + address);
  shop.Export();
  const Report report = shop->Describe();
  CHECK(report.notes.size() == 4);
  CHECK(shop->admin_address().empty());
  CHECK_THAT(report.exports.at(0).address, Has("127.0.0.1"));
  CHECK(report.exports.at(0).settings.at("weight").value == "7");
  for (const char* key : {"accesslog", "env"}) CHECK(!report.exports.at(0).settings.contains(key));

  for (const char* line : {"dubbo.provider.token=abc", "dubbo.provider.filter=-token"}) {
    zk.Set(entry, line);
    CHECK_THAT(MessageOf(Shop("dubbo.registry.address" + address)->started()),
               Has("only in a dubbo.config-center"));
    CHECK_OK(Shop("dubbo.config-center.address" + address)->started());
  }
}

TEST_CASE("a configuration center may name the registry, and is cached for its own outage") {
  const ZooKeeperClient zk(SharedServer());
  zk.Set("/center/config/dubbo/dubbo.properties",
         Cat("dubbo.protocol.threads=5\ndubbo.registry.address=", SharedServer().url(),
             "?group=named&shutdown.lag=0&timeout=60000\ndubbo.metadata-report.address=",
             SharedServer().url(), "?group=report"));
  zk.Set("/center/config/dubbo/shop.configurators",
         "configs: [{side: provider, parameters: {weight: 42}}]");
  TcpProxy network(SharedServer().port());
  const std::string file = Cat("dubbo.config-center.namespace=center\ndubbo.config-center.address=",
                               "zookeeper://127.0.0.1:", network.port());
  {
    const Shop shop(file + "?timeout=60000");
    shop.Export();
    REQUIRE_OK(shop->Online());
    CHECK_THAT(zk.Children("/named/org.tandem.test.Echo/providers").at(0), Has("weight%3D42"));
    CHECK(zk.Get("/report/mapping/org.tandem.test.Echo") == "shop");
  }
  network.Discard(true);
  const Shop shop(file + "?timeout=300");
  REQUIRE_OK(shop->started());
  shop.Export();
  CHECK(shop.threads() == "5");
}

TEST_CASE("a configuration center that cannot be read stops the start, unless it is optional") {
  const RawListener nobody(/*listening=*/false);
  const std::string address = Cat("=zookeeper://127.0.0.1:", nobody.port(), "?timeout=50");
  CHECK_THAT(MessageOf(Shop("dubbo.config-center.address" + address)->started()),
             Has("configuration center") && Has("check=false"));
  CHECK_OK(Shop(Cat("dubbo.config-center.address", address, "&check=false"))->started());
  CHECK_OK(Shop("dubbo.registry.address" + address)->started());
  CHECK_THAT(MessageOf(Shop("dubbo.config-center.address=apollo://127.0.0.1")->started()),
             Has("apollo"));
}

}  // namespace
}  // namespace tandem::test
