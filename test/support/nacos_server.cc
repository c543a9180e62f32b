#include "test/support/nacos_server.h"

#include <ifaddrs.h>
#include <net/if.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "absl/strings/escaping.h"
#include "nlohmann/json.hpp"
#include "spi/base/text.h"

namespace tandem::test {
namespace {

using nlohmann::json;

constexpr std::chrono::minutes kSlowestStart{5};
constexpr int kNoSuchConfig = 20004;

// The administrator's requests carry this as a header, which Nacos takes for one of its own
// cluster's. So they need no token, however short a token's life is.
constexpr std::string_view kIdentityKey = "tandem-identity";
constexpr std::string_view kIdentityValue = "test";

void Require(bool condition, const std::string& failure) {
  if (!condition) throw std::runtime_error("Nacos: " + failure);
}

bool HasOnlyLoopback() {
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return false;
  bool only = true;
  for (const ifaddrs* each = interfaces; each != nullptr; each = each->ifa_next) {
    if ((each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP) only = false;
  }
  freeifaddrs(interfaces);
  return only;
}

// The network is the test's own, so any port below the ephemeral ones is free. A server also takes
// the ports 1000 below, and 1000 and 1001 above.
int NextPort() {
  Require(HasOnlyLoopback(),
          "it would listen on every interface; run this program under "
          "test/support/isolated.sh");
  static std::atomic<int> next = 8848;
  return next.fetch_add(2);
}

std::string MakeFolder() {
  std::string folder = std::filesystem::temp_directory_path() / "tandem-nacos-XXXXXX";
  Require(mkdtemp(folder.data()) != nullptr, "cannot make " + folder);
  return folder;
}

}  // namespace

NacosServer::NacosServer(NacosOptions options)
    : options_(std::move(options)), port_(NextPort()), folder_(MakeFolder()) {
  Start();
}

NacosServer::~NacosServer() {
  Stop();
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string NacosServer::address() const { return Cat("127.0.0.1:", port_); }

std::string NacosServer::url() const {
  return Cat("nacos://", options_.login ? Cat(kUser, ":", kPassword, "@") : "", address());
}

void NacosServer::Stop() { jvm_.reset(); }

void NacosServer::Wipe() {
  Stop();
  std::filesystem::remove_all(folder_ / "data");
}

void NacosServer::Start() {
  if (jvm_ != nullptr) return;
  WriteProperties();
  const std::string home = folder_;
  auto jvm = Subprocess::Start(
      {"java", Cat("@", TANDEM_NACOS_ARGUMENTS), "-Xms256m", "-Xmx1g", "-Dnacos.standalone=true",
       "-Dnacos.home=" + home, "-Duser.home=" + home, "-Djava.io.tmpdir=" + home,
       "-Dnacos.server.ip=127.0.0.1", "-Dnacos.remote.grpc.listen.ip=127.0.0.1",
       "-Dderby.stream.error.file=" + home + "/derby.log",
       "-Dderby.language.sequence.preallocator=1000000", "NacosLauncher",
       "--spring.config.additional-location=file:" + home + "/conf/"});
  Require(jvm.ok(), jvm.status().ToString());
  jvm_ = *std::move(jvm);
  const absl::StatusOr<std::string> line = jvm_->ReadLine(kSlowestStart);
  Require(line.ok() && *line == "ready", "it does not start: " + line.status().ToString());

  // Refused if the administrator exists already.
  if (options_.login) Http("POST", "/v3/auth/user/admin", {{"password", std::string(kPassword)}});

  // If two writes meet while its database reserves row numbers, one is left half done, and can be
  // neither read nor replaced. So that happens here, for more rows than a test writes.
  PublishConfig("first", "first", "write");
  RemoveConfig("first", "first");
}

void NacosServer::Restart(NacosOptions options) {
  Stop();
  options_ = std::move(options);
  Start();
}

void NacosServer::WriteProperties() const {
  std::filesystem::create_directory(folder_ / "conf");
  std::ofstream file(folder_ / "conf/application.properties");
  file << "nacos.server.main.port=" << port_ << "\n"
       << "server.address=127.0.0.1\n"
       << "nacos.inetutils.ip-address=127.0.0.1\n"
       << "nacos.core.auth.enabled=" << std::boolalpha << options_.login << "\n"
       << "nacos.core.auth.system.type=nacos\n"
       << "nacos.core.auth.caching.enabled=false\n"
       << "nacos.core.auth.server.identity.key=" << kIdentityKey << "\n"
       << "nacos.core.auth.server.identity.value=" << kIdentityValue << "\n"
       << "nacos.core.auth.plugin.nacos.token.secret.key="
       << absl::Base64Escape("what signs the tokens of a test's own server") << "\n"
       << "nacos.core.auth.plugin.nacos.token.expire.seconds=" << options_.token_lifetime.count()
       << "\n"
       // Milliseconds. Its database can take more than the usual 3 s to recover on a busy machine.
       << "db.pool.config.connectionTimeout=120000\n"
       << "management.elastic.metrics.export.enabled=false\n"
       << "management.influx.metrics.export.enabled=false\n"
       << "nacos.istio.mcp.server.enabled=false\n";
  for (const std::string& line : options_.properties) file << line << "\n";
}

void NacosServer::PublishConfig(const std::string& data_id, const std::string& group,
                                const std::string& content, const std::string& space) const {
  Data("POST", "/v3/admin/cs/config",
       {{"dataId", data_id}, {"groupName", group}, {"namespaceId", space}, {"content", content}});
}

void NacosServer::RemoveConfig(const std::string& data_id, const std::string& group,
                               const std::string& space) const {
  Data("DELETE", "/v3/admin/cs/config",
       {{"dataId", data_id}, {"groupName", group}, {"namespaceId", space}});
}

std::optional<std::string> NacosServer::GetConfig(const std::string& data_id,
                                                  const std::string& group,
                                                  const std::string& space) const {
  const json reply = Request("GET", "/v3/admin/cs/config",
                             {{"dataId", data_id}, {"groupName", group}, {"namespaceId", space}});
  if (reply.at("code") == kNoSuchConfig) return std::nullopt;
  Require(reply.at("code") == 0, reply.dump());
  return reply.at("data").at("content").get<std::string>();
}

json NacosServer::Instances(const std::string& service, const std::string& group,
                            const std::string& space) const {
  const json reply =
      Request("GET", "/v3/admin/ns/instance/list",
              {{"serviceName", service}, {"groupName", group}, {"namespaceId", space}});
  // An unknown service has no code of its own.
  if (reply.at("data").dump().ends_with(R"( is not found!")")) return json::array();
  Require(reply.at("code") == 0, reply.dump());
  return reply.at("data");
}

void NacosServer::SetEnabled(const std::string& service, int port, bool enabled,
                             const std::string& group, const std::string& space) const {
  Data("PUT", "/v3/admin/ns/instance",
       {{"serviceName", service},
        {"groupName", group},
        {"namespaceId", space},
        {"ip", "127.0.0.1"},
        {"port", Cat(port)},
        {"enabled", enabled ? "true" : "false"}});
}

std::vector<std::string> NacosServer::Connections() const {
  const json connections = Data("GET", "/v3/admin/core/loader/current");
  std::vector<std::string> ids;
  for (const auto& connection : connections.items()) ids.push_back(connection.key());
  return ids;
}

void NacosServer::ResetConnection(const std::string& id) const {
  Data("POST", "/v3/admin/core/loader/reloadClient", {{"connectionId", id}});
}

json NacosServer::Request(const std::string& method, const std::string& path,
                          const Parameters& parameters) const {
  const std::string body = Http(method, path, parameters);
  json reply = json::parse(body, nullptr, /*allow_exceptions=*/false);
  Require(reply.contains("code"), Cat(method, " ", path, ": ", body));
  return reply;
}

json NacosServer::Data(const std::string& method, const std::string& path,
                       const Parameters& parameters) const {
  const json reply = Request(method, path, parameters);
  Require(reply.at("code") == 0, Cat(method, " ", path, ": ", reply.dump()));
  return reply.at("data");
}

std::string NacosServer::Http(const std::string& method, const std::string& path,
                              const Parameters& parameters) const {
  std::vector<std::string> command = {"curl",
                                      "--silent",
                                      "--show-error",
                                      "--noproxy",
                                      "*",
                                      "--request",
                                      method,
                                      "--header",
                                      Cat(kIdentityKey, ": ", kIdentityValue),
                                      Cat("http://", address(), "/nacos", path)};
  if (method != "POST") command.emplace_back("--get");  // the parameters go in the URL
  for (const auto& [name, value] : parameters) {
    command.insert(command.end(), {"--data-urlencode", Cat(name, "=", value)});
  }
  const auto curl = Subprocess::Start(std::move(command));
  Require(curl.ok(), curl.status().ToString());
  const absl::StatusOr<std::string> body = (*curl)->ReadToEnd();
  Require(body.ok(), body.status().ToString());
  return *body;
}

}  // namespace tandem::test
