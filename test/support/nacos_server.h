#pragma once

// A real Nacos on loopback, and its administrator's HTTP API. What should never happen throws
// std::runtime_error, which fails the test.
//
// Nacos binds its Raft port on every interface, so it starts only under test/support/isolated.sh.
// Link with `nacos_server_dep`.

#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nlohmann/json_fwd.hpp"
#include "test/support/subprocess.h"

namespace tandem::test {

struct NacosOptions {
  // Whether clients have to log in.
  bool login = false;
  std::chrono::seconds token_lifetime = std::chrono::hours(5);
  // More lines for its application.properties, such as "nacos.core.param.check.enabled=false".
  std::vector<std::string> properties = {};
};

// Runs from construction on. A start takes about ten seconds of a core, so let cases share one and
// keep apart by namespace. The JVM ends with the test.
// Owner: the test. Threads: any for the const methods, while no other method runs.
class NacosServer {
 public:
  using Parameters = std::map<std::string, std::string>;

  // The administrator.
  static constexpr std::string_view kUser = "nacos";
  static constexpr std::string_view kPassword = "open-sesame";

  explicit NacosServer(NacosOptions options = {});
  NacosServer(const NacosServer&) = delete;
  NacosServer& operator=(const NacosServer&) = delete;
  ~NacosServer();

  // For HTTP. An address names this one.
  int port() const { return port_; }
  int grpc_port() const { return port_ + 1000; }
  // "127.0.0.1:8848"
  std::string address() const;
  // "nacos://127.0.0.1:8848", with the administrator's name and password if clients have to log in.
  std::string url() const;
  // A temporary folder. The server's logs are in its nacos/logs.
  const std::filesystem::path& folder() const { return folder_; }

  // Kills it.
  void Stop();
  // Stops it, and deletes its configs.
  void Wipe();
  // With the same ports and configs, and no instances. Returns once it serves.
  void Start();
  // The same with other options.
  void Restart(NacosOptions options);

  // A client may read the former content for a moment after these return.
  void PublishConfig(const std::string& data_id, const std::string& group,
                     const std::string& content, const std::string& space = "public") const;
  void RemoveConfig(const std::string& data_id, const std::string& group,
                    const std::string& space = "public") const;
  std::optional<std::string> GetConfig(const std::string& data_id, const std::string& group,
                                       const std::string& space = "public") const;

  // An array of objects with "ip", "port", "enabled", "metadata" and more.
  nlohmann::json Instances(const std::string& service, const std::string& group = "DEFAULT_GROUP",
                           const std::string& space = "public") const;
  // As the console's button does, to the instance on `port` of 127.0.0.1.
  void SetEnabled(const std::string& service, int port, bool enabled,
                  const std::string& group = "DEFAULT_GROUP",
                  const std::string& space = "public") const;

  // The ids of the clients' connections.
  std::vector<std::string> Connections() const;
  // Asks that client to connect anew.
  void ResetConnection(const std::string& id) const;

  // Any other request of the administrator, with a `path` such as "/v3/admin/ns/service/list".
  // Returns the whole reply, whose "code" is 0 for success.
  nlohmann::json Request(const std::string& method, const std::string& path,
                         const Parameters& parameters = {}) const;

 private:
  void WriteProperties() const;
  std::string Http(const std::string& method, const std::string& path,
                   const Parameters& parameters) const;
  // The "data" of a request that must succeed.
  nlohmann::json Data(const std::string& method, const std::string& path,
                      const Parameters& parameters = {}) const;

  NacosOptions options_;
  const int port_;
  const std::filesystem::path folder_;
  std::unique_ptr<Subprocess> jvm_;
};

}  // namespace tandem::test
