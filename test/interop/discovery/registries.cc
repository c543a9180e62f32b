#include "test/interop/discovery/registries.h"

#include <cstdlib>
#include <utility>

#include "absl/strings/str_split.h"
#include "nlohmann/json.hpp"
#include "spi/base/text.h"

namespace tandem::test::census {
namespace {

using std::chrono::milliseconds;

std::string_view Chosen() {
  const char* const name = std::getenv("INTEROP_REGISTRY");
  return name != nullptr ? name : "zookeeper";
}

}  // namespace

std::string TestZooKeeper::UrlAt(int port) const { return Cat("zookeeper://127.0.0.1:", port); }

milliseconds TestZooKeeper::LagOfNotice(std::string_view bytes, milliseconds late) const {
  // A notice has -1 for both the number of its request and that of its transaction.
  return bytes.find(std::string(12, '\xFF')) != std::string_view::npos ? late : milliseconds(0);
}

void TestZooKeeper::Clear() {
  for (const std::string root : {"/dubbo", "/services"}) nodes.Delete(root);
}

void TestZooKeeper::PublishRule(const std::string& name, const std::string& text) {
  nodes.Set("/dubbo/config/dubbo/" + name, text);
}

void TestZooKeeper::RemoveRule(const std::string& name) {
  nodes.Delete("/dubbo/config/dubbo/" + name);
}

std::vector<TestRegistry::Entry> TestZooKeeper::Providers(const std::string& interface) const {
  std::vector<Entry> providers;
  for (const std::string& url : nodes.Children(Cat("/dubbo/", interface, "/providers"))) {
    Entry& parameters = providers.emplace_back();
    const std::string query = url.substr(url.find("%3F") + 3);
    for (const absl::string_view each : absl::StrSplit(query, "%26")) {
      parameters.insert(std::pair<std::string, std::string>(absl::StrSplit(each, "%3D")));
    }
  }
  return providers;
}

std::vector<TestRegistry::Entry> TestZooKeeper::Instances(const std::string& app) const {
  std::vector<Entry> instances;
  for (const std::string& id : nodes.Children("/services/" + app)) {
    if (const auto text = nodes.Get(Cat("/services/", app, "/", id))) {
      instances.push_back(nlohmann::json::parse(*text).at("payload").at("metadata").get<Entry>());
    }
  }
  return instances;
}

// The first test is in the default namespace, and so are those that never clear.
std::string TestNacos::space() const { return tests_ <= 1 ? "public" : Cat("test-", tests_); }

std::string TestNacos::UrlAt(int port) const {
  const int offset = server.grpc_port() - server.port();
  return Cat("nacos://", login_ ? Cat(NacosServer::kUser, ":", NacosServer::kPassword, "@") : "",
             "127.0.0.1:", port - offset, space() == "public" ? "" : "?namespace=" + space());
}

milliseconds TestNacos::LagOfNotice(std::string_view bytes, milliseconds late) const {
  constexpr milliseconds kOwnLag{500};
  return bytes.find("NotifySubscriberRequest") != std::string_view::npos ? late - kOwnLag
                                                                         : milliseconds(0);
}

void TestNacos::Clear() { ++tests_; }

void TestNacos::PublishRule(const std::string& name, const std::string& text) {
  server.PublishConfig(name, "dubbo", text, space());
}

void TestNacos::RemoveRule(const std::string& name) { server.RemoveConfig(name, "dubbo", space()); }

std::vector<TestRegistry::Entry> TestNacos::Providers(const std::string& interface) const {
  const nlohmann::json services = server.Request("GET", "/v3/admin/ns/service/list",
                                                 {{"namespaceId", space()}, {"pageSize", "1000"}});
  std::vector<Entry> providers;
  for (const nlohmann::json& service : services.at("data").at("pageItems")) {
    const auto name = service.at("name").get<std::string>();
    if (!name.starts_with(Cat("providers:", interface, ":"))) continue;
    for (Entry& provider : Instances(name)) providers.push_back(std::move(provider));
  }
  return providers;
}

std::vector<TestRegistry::Entry> TestNacos::Instances(const std::string& app) const {
  std::vector<Entry> instances;
  for (const nlohmann::json& instance : server.Instances(app, "DEFAULT_GROUP", space())) {
    instances.push_back(instance.at("metadata").get<Entry>());
  }
  return instances;
}

TestZooKeeper& TheZooKeeper() {
  static TestZooKeeper zookeeper;
  return zookeeper;
}

TestNacos& TheNacos() {
  static TestNacos nacos(/*login=*/Chosen() == "nacos-login");
  return nacos;
}

TestRegistry& TheRegistry() {
  if (Chosen() == "zookeeper") return TheZooKeeper();
  return TheNacos();
}

}  // namespace tandem::test::census
