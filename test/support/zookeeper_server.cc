#include "test/support/zookeeper_server.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <initializer_list>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>

#define THREADED  // declares the blocking calls
#include <zookeeper/zookeeper.h>

namespace tandem::test {
namespace {

// Unlike ZooKeeper's own main class, this says when it is ready and ends with its input.
constexpr const char* kLauncher = R"(
import java.io.*;
import java.net.InetSocketAddress;
import org.apache.zookeeper.server.*;

public class Launcher extends ZooKeeperServer {
  Launcher(File data) throws IOException {
    super(data, data, 250);
  }

  public static void main(String[] arguments) throws Exception {
    Launcher server = new Launcher(new File(arguments[0]));
    server.setMaxSessionTimeout(60000);
    InetSocketAddress address = new InetSocketAddress(arguments[1], Integer.parseInt(arguments[2]));
    ServerCnxnFactory.createFactory(address, 0).startup(server);
    new ContainerManager(server.getZKDatabase(), server.firstProcessor, 1000, 60000).start();
    System.out.println("ready");
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String session; (session = input.readLine()) != null; System.out.println("expired")) {
      server.expire(Long.parseLong(session));
    }
    Runtime.getRuntime().halt(0);
  }
}
)";

void Require(bool condition, const std::string& failure) {
  if (!condition) throw std::runtime_error("ZooKeeper: " + failure);
}

std::string MakeFolder() {
  std::string folder = std::filesystem::temp_directory_path() / "tandem-zookeeper-XXXXXX";
  Require(mkdtemp(folder.data()) != nullptr, "cannot make " + folder);
  return folder;
}

// Keeps the registry's cache of this process, and of its children, out of the home folder.
class CacheHome {
 public:
  CacheHome() : folder_(MakeFolder()) { setenv("XDG_CACHE_HOME", folder_.c_str(), 1); }
  ~CacheHome() {
    std::error_code ignored;
    if (getpid() == process_) std::filesystem::remove_all(folder_, ignored);
  }

 private:
  const pid_t process_ = getpid();
  const std::string folder_;
};

const CacheHome kCacheHome;  // before main(), while there is one thread

void Expect(Subprocess& jvm, const std::string& wanted) {
  const absl::StatusOr<std::string> line = jvm.ReadLine();
  Require(line.ok(), line.status().ToString());
  Require(*line == wanted, "the server said: " + *line);
}

// Repeats `call` while the server is down. Returns ZOK or one of the `allowed` errors.
int Call(const std::string& path, std::initializer_list<int> allowed,
         const std::function<int()>& call) {
  const auto deadline = std::chrono::steady_clock::now() + Subprocess::kHang;
  int code = call();
  while ((code == ZCONNECTIONLOSS || code == ZOPERATIONTIMEOUT) &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    code = call();
  }
  Require(code == ZOK || std::ranges::count(allowed, code) > 0, path + ": " + zerror(code));
  return code;
}

template <typename Address>
void Reserve(int socket, Address& address) {
  const int on = 1;
  socklen_t size = sizeof(address);
  Require(setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
              bind(socket, reinterpret_cast<sockaddr*>(&address), size) == 0 &&
              getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) == 0,
          "cannot reserve a port");
}

}  // namespace

ZooKeeperServer::ZooKeeperServer(std::string host) : host_(std::move(host)), folder_(MakeFolder()) {
  std::ofstream(folder_ / "Launcher.java") << kLauncher;

  if (host_ == "::1") {
    reservation_ = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    sockaddr_in6 address{};
    address.sin6_family = AF_INET6;
    address.sin6_addr = in6addr_loopback;
    Reserve(reservation_, address);
    port_ = ntohs(address.sin6_port);
  } else {
    reservation_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    Reserve(reservation_, address);
    port_ = ntohs(address.sin_port);
  }
  Start();
}

ZooKeeperServer::~ZooKeeperServer() {
  Stop();
  close(reservation_);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string ZooKeeperServer::address() const {
  return (host_ == "::1" ? "[::1]" : host_) + ":" + std::to_string(port_);
}

void ZooKeeperServer::Stop() { jvm_.reset(); }

void ZooKeeperServer::Start() {
  if (jvm_ != nullptr) return;
  auto jvm = Subprocess::Start(
      {"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx256m",
       "-Dzookeeper.forceSync=no", "-Dzookeeper.preAllocSize=1024",
       "-Dzookeeper.admin.enableServer=false", "-Dzookeeper.jmx.log4j.disable=true", "-cp",
       "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-nop.jar", folder_ / "Launcher.java",
       folder_ / "data", host_, std::to_string(port_)});
  Require(jvm.ok(), jvm.status().ToString());
  jvm_ = *std::move(jvm);
  Expect(*jvm_, "ready");
}

void ZooKeeperServer::Expire(int64_t session) {
  Require(jvm_ != nullptr && jvm_->WriteLine(std::to_string(session)).ok(), "it is not running");
  Expect(*jvm_, "expired");
}

struct ZooKeeperClient::Handle {
  zhandle_t* zk = nullptr;
};

ZooKeeperClient::ZooKeeperClient(const ZooKeeperServer& server, const std::string& digest)
    : handle_(std::make_unique<Handle>()) {
  handle_->zk = zookeeper_init2(server.address().c_str(), nullptr, 60000, nullptr, nullptr, 0,
                                [](const char* /*message*/) {});
  Require(handle_->zk != nullptr, "cannot make a client");
  if (!digest.empty()) {
    zoo_add_auth(handle_->zk, "digest", digest.data(), static_cast<int>(digest.size()), nullptr,
                 nullptr);
  }
}

ZooKeeperClient::~ZooKeeperClient() { zookeeper_close(handle_->zk); }

std::vector<std::string> ZooKeeperClient::Children(const std::string& path) const {
  String_vector found{};
  Call(path, {ZNONODE}, [&] { return zoo_get_children(handle_->zk, path.c_str(), 0, &found); });
  std::vector<std::string> names(found.data, found.data + found.count);
  deallocate_String_vector(&found);
  std::ranges::sort(names);
  return names;
}

std::optional<std::string> ZooKeeperClient::Get(const std::string& path) const {
  std::string data(size_t{1} << 20U, '\0');  // the server's limit
  int size = 0;
  const int code = Call(path, {ZNONODE}, [&] {
    size = static_cast<int>(data.size());
    return zoo_get(handle_->zk, path.c_str(), 0, data.data(), &size, nullptr);
  });
  if (code != ZOK) return std::nullopt;
  return data.substr(0, static_cast<size_t>(std::max(size, 0)));
}

int64_t ZooKeeperClient::Owner(const std::string& path) const {
  Stat stat{};
  Call(path, {ZNONODE}, [&] { return zoo_exists(handle_->zk, path.c_str(), 0, &stat); });
  return stat.ephemeralOwner;
}

bool ZooKeeperClient::CanRead(const std::string& path) const {
  char byte = 0;
  int size = 1;
  return Call(path, {ZNOAUTH},
              [&] { return zoo_get(handle_->zk, path.c_str(), 0, &byte, &size, nullptr); }) == ZOK;
}

void ZooKeeperClient::Set(const std::string& path, const std::string& data) const {
  Write(path, data, false);
}

void ZooKeeperClient::SetEphemeral(const std::string& path, const std::string& data) const {
  Write(path, data, true);
}

void ZooKeeperClient::Write(const std::string& path, const std::string& data,
                            bool ephemeral) const {
  const int size = static_cast<int>(data.size());
  const auto create = [&] {
    return zoo_create(handle_->zk, path.c_str(), data.data(), size, &ZOO_OPEN_ACL_UNSAFE,
                      ephemeral ? ZOO_EPHEMERAL : 0, nullptr, 0);
  };
  int code = Call(path, {ZNONODE, ZNODEEXISTS}, create);
  if (code == ZNONODE) {
    Set(path.substr(0, path.rfind('/')));
    code = Call(path, {ZNODEEXISTS}, create);
  }
  if (code == ZNODEEXISTS) {
    Call(path, {}, [&] { return zoo_set(handle_->zk, path.c_str(), data.data(), size, -1); });
  }
}

void ZooKeeperClient::Delete(const std::string& path) const {
  const std::string prefix = path + "/";
  for (const std::string& child : Children(path)) Delete(prefix + child);
  Call(path, {ZNONODE}, [&] { return zoo_delete(handle_->zk, path.c_str(), -1); });
}

}  // namespace tandem::test
