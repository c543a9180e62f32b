#pragma once

// A real ZooKeeper on loopback, and a client that shares no code with the product. What should
// never happen throws std::runtime_error, which fails the test. A program that links this has
// XDG_CACHE_HOME set to a temporary folder.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "test/support/subprocess.h"

namespace tandem::test {

// Runs from construction on, and allows sessions of 0.5 to 60 s. It collects empty containers every
// second. The JVM ends with the test.
// Owner: the test. Threads: one at a time.
class ZooKeeperServer {
 public:
  // `host` is "127.0.0.1" or "::1".
  explicit ZooKeeperServer(std::string host = "127.0.0.1");
  ZooKeeperServer(const ZooKeeperServer&) = delete;
  ZooKeeperServer& operator=(const ZooKeeperServer&) = delete;
  ~ZooKeeperServer();

  int port() const { return port_; }
  // "127.0.0.1:2181"
  std::string address() const;
  // "zookeeper://127.0.0.1:2181"
  std::string url() const { return "zookeeper://" + address(); }
  // A temporary folder, which is also a good place for a test's cache files.
  const std::filesystem::path& folder() const { return folder_; }

  // Kills it. The port refuses connections, and stays reserved.
  void Stop();
  // With the same port, nodes and sessions. Returns once it serves.
  void Start();

  // Ends a session as its timeout would. ZooKeeperClient::Owner() finds the id. Its nodes go a
  // moment later.
  void Expire(int64_t session);

 private:
  const std::string host_;
  const std::filesystem::path folder_;
  int reservation_ = -1;  // a socket that is bound to the port and never listens
  int port_ = 0;
  std::unique_ptr<Subprocess> jvm_;
};

// A session of its own, which waits out a restart of the server. Threads: any.
class ZooKeeperClient {
 public:
  // With `digest` ("user:password") it can read protected nodes. What it creates is open to all.
  explicit ZooKeeperClient(const ZooKeeperServer& server, const std::string& digest = "");
  ZooKeeperClient(const ZooKeeperClient&) = delete;
  ZooKeeperClient& operator=(const ZooKeeperClient&) = delete;
  // Takes its ephemeral nodes along.
  ~ZooKeeperClient();

  // Sorted, and empty for a missing node.
  std::vector<std::string> Children(const std::string& path) const;
  std::optional<std::string> Get(const std::string& path) const;
  // The session that holds an ephemeral node. 0 for a persistent or missing one.
  int64_t Owner(const std::string& path) const;
  // False if the node's ACL keeps this client out.
  bool CanRead(const std::string& path) const;

  // Both create the node and its parents, or change the data of an existing one.
  void Set(const std::string& path, const std::string& data = "") const;
  void SetEphemeral(const std::string& path, const std::string& data = "") const;
  // With all that is below it. A missing node is fine.
  void Delete(const std::string& path) const;

 private:
  struct Handle;

  void Write(const std::string& path, const std::string& data, bool ephemeral) const;

  const std::unique_ptr<Handle> handle_;
};

}  // namespace tandem::test
