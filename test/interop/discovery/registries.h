#pragma once

// The registries that the tests run on, as their operator sees them. Each server starts at its
// first use. Threads: the test's, and any for LagOfNotice().

#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "test/support/nacos_server.h"
#include "test/support/zookeeper_server.h"

namespace tandem::test::census {

class TestRegistry {
 public:
  using Entry = std::map<std::string, std::string>;

  virtual ~TestRegistry() = default;

  // The address that Tandem, Java and Go all take.
  std::string url() const { return UrlAt(port()); }
  // Where a client keeps its connection, and the address that makes it connect to a proxy instead.
  virtual int port() const = 0;
  virtual std::string UrlAt(int port) const = 0;
  // How long that proxy must hold these bytes for a client to hear of a change so `late`. Zero if
  // they tell of none.
  virtual std::chrono::milliseconds LagOfNotice(std::string_view bytes,
                                                std::chrono::milliseconds late) const = 0;
  // Whether a client may for a moment not find what another has written.
  virtual bool reads_late() const = 0;

  // From now on url() leads to no entry.
  virtual void Clear() = 0;
  virtual void PublishRule(const std::string& name, const std::string& text) = 0;
  virtual void RemoveRule(const std::string& name) = 0;

  // The parameters of the providers of any group and version.
  virtual std::vector<Entry> Providers(const std::string& interface) const = 0;
  // The metadata of an application's instances.
  virtual std::vector<Entry> Instances(const std::string& app) const = 0;
};

class TestZooKeeper final : public TestRegistry {
 public:
  int port() const override { return server.port(); }
  std::string UrlAt(int port) const override;
  std::chrono::milliseconds LagOfNotice(std::string_view bytes,
                                        std::chrono::milliseconds late) const override;
  bool reads_late() const override { return false; }
  void Clear() override;
  void PublishRule(const std::string& name, const std::string& text) override;
  void RemoveRule(const std::string& name) override;
  std::vector<Entry> Providers(const std::string& interface) const override;
  std::vector<Entry> Instances(const std::string& app) const override;

  ZooKeeperServer server;
  const ZooKeeperClient nodes{server};
};

// Clear() moves on to another namespace.
class TestNacos final : public TestRegistry {
 public:
  explicit TestNacos(bool login) : server({.login = login}), login_(login) {}

  int port() const override { return server.grpc_port(); }
  std::string UrlAt(int port) const override;
  std::chrono::milliseconds LagOfNotice(std::string_view bytes,
                                        std::chrono::milliseconds late) const override;
  bool reads_late() const override { return true; }
  void Clear() override;
  void PublishRule(const std::string& name, const std::string& text) override;
  void RemoveRule(const std::string& name) override;
  std::vector<Entry> Providers(const std::string& interface) const override;
  std::vector<Entry> Instances(const std::string& app) const override;

  NacosServer server;

 private:
  std::string space() const;

  const bool login_;
  int tests_ = 0;
};

TestZooKeeper& TheZooKeeper();
TestNacos& TheNacos();
// The one that INTEROP_REGISTRY names: "zookeeper", "nacos" or "nacos-login".
TestRegistry& TheRegistry();

}  // namespace tandem::test::census
