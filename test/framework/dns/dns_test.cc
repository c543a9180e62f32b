// dns:// on the system's resolver, in network and mount namespaces of the test's own.

#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <unistd.h>

#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "test/framework/cluster/fixture.h"
#include "test/remoting/tls/pki.h"

namespace tandem::test {
namespace {

// The name shop.test, and a consumer's application. Only threads that start later see its files.
class Zone {
 public:
  Zone() {
    REQUIRE(unshare(CLONE_NEWNS) == 0);
    REQUIRE(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0);
    Cover("/etc/resolv.conf", "nameserver 127.0.0.1\noptions timeout:30 attempts:5\n");
    UseSource("files");
  }

  static void UseSource(std::string_view source) {
    Cover("/etc/nsswitch.conf", Cat("hosts: ", source, "\n"));
  }
  static void List(const std::vector<std::string>& addresses) {
    std::string hosts;
    for (const std::string& address : addresses) hosts += Cat(address, " shop.test\n");
    Cover("/etc/hosts", hosts);
  }

  std::unique_ptr<Node> Start(const std::string& name, std::string_view scheme,
                              std::string_view host, std::string_view query = {}) {
    auto node = std::make_unique<Node>(name, Cat(scheme, "://", host, ":", port_, "?", query));
    port_ = node->exported.url().port();
    return node;
  }
  std::string Target(std::string_view query = {}, std::string_view start = "dns://") const {
    return Cat(start, "shop.test:", port_,
               "?dns.refresh=20&file-cache=false&registry.timeout=60000&", kPatient, query);
  }

  // It outlives the test cases, since nothing can be mounted over a file that has been deleted.
  static const Folder& folder() {
    static const Folder folder;
    return folder;
  }

 private:
  static void Cover(const char* path, std::string_view text) {
    static int files = 0;
    const std::string file = folder().Write(Cat(++files), text);
    REQUIRE(mount(file.c_str(), path, nullptr, MS_BIND, nullptr) == 0);
  }

  int port_ = 0;
};

TEST_CASE_METHOD(Zone, "replacing every address of a name under load fails no call") {
  const std::string scheme = BOTH_PROTOCOLS();
  const std::string service = "group=g&version=2&token=secret";
  std::deque<std::unique_ptr<Node>> nodes;
  nodes.push_back(Start("1", scheme, "127.0.0.1", service));
  nodes.push_back(Start("2", scheme, "127.0.0.2", service));
  List({"127.0.0.1", "127.0.0.2"});
  Application client(Quiet());
  const EchoConsumer echo = Must(client.Refer<EchoConsumer>(
      Target(Cat("retries=0&", service, scheme == "tri" ? "" : "&protocol=dubbo"))));
  CHECK(Reaches(echo, "12"));

  // As in Kubernetes, a provider begins to stop just as its address goes.
  Load load(echo);
  for (int next = 3; next <= 5; ++next) {
    nodes.push_back(Start(Cat(next), scheme, Cat("127.0.0.", next), service));
    List({Cat("127.0.0.", next - 1), Cat("127.0.0.", next)});
    nodes.pop_front();
    CHECK(Reaches(echo, Cat(next - 1, next)));
  }
  List({"127.0.0.5"});
  CHECK(Reaches(echo, "5"));
  CHECK(load.Stop() == std::vector<std::string>());
}

TEST_CASE_METHOD(Zone, "a call has the path that gRPC expects, unless the URL names an interface") {
  const auto a = Start("a", "tri", "127.0.0.2", "interface=x.Other");
  Application client(Quiet());
  List({"127.0.0.2"});
  CHECK(Reaches(Must(client.Refer<EchoConsumer>(Target())), "a"));
  CHECK_FALSE(client.Refer<EchoConsumer>(Target("interface=org.tandem.test.Echo")).ok());
}

TEST_CASE_METHOD(Zone, "a failed lookup keeps the addresses, and an unknown name has none") {
  const auto a = Start("a", "tri", "127.0.0.2");
  const auto b = Start("b", "tri", "[::1]");
  List({"127.0.0.2", "::1"});
  const LogCapture log;
  Application client(log.Options("client"));
  const EchoConsumer echo =
      Must(client.Refer<EchoConsumer>(Target("enable-empty-protection=false", "dns:///")));
  CHECK(Reaches(echo, "ab"));

  UseSource("dns");  // nothing listens
  CHECK(log.Await("its 2 addresses stay in use"));
  CHECK(Reaches(echo, "ab"));
  List({});
  UseSource("files");
  CHECK(Reaches(echo, "UNAVAILABLE"));
  CHECK_THAT(MessageOf(client.Refer<EchoConsumer>(Target())), Has("lists none"));
  List({"::1"});
  CHECK(Reaches(echo, "b"));
}

TEST_CASE_METHOD(Zone, "a lookup that hangs holds up neither new consumers nor a stop") {
  const auto a = Start("a", "tri", "127.0.0.2");
  List({"127.0.0.2"});
  pollfd server{
      .fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), .events = POLLIN, .revents = 0};
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(53);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  REQUIRE(bind(server.fd, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  {
    Application client(Quiet());
    const std::string target = Target("advertise.host=127.0.0.1");
    const EchoConsumer first = Must(client.Refer<EchoConsumer>(target));
    UseSource("dns");
    REQUIRE(poll(&server, 1, static_cast<int>(kHang.count()) * 1000) == 1);
    CHECK(Reaches(Must(client.Refer<EchoConsumer>(target)), "a"));
  }
  close(server.fd);
}

TEST_CASE_METHOD(Zone, "a provider's certificate must have the name, not the address") {
  const Identity authority = Identity::Authority("authority");
  const auto start = [&](const std::string& name, std::string_view host, const std::string& has) {
    const Identity identity = authority.Issue(name, has);
    return Start(
        name, "tri", host,
        Cat("ssl-enabled=true&ssl.cert=", folder().Write(name + ".pem", identity.CertPem()),
            "&ssl.key=", folder().Write(name + ".key", identity.KeyPem())));
  };
  const auto a = start("a", "127.0.0.2", "DNS:shop.test");
  const auto b = start("b", "127.0.0.3", "DNS:other.test,IP:127.0.0.3");
  List({"127.0.0.2", "127.0.0.3"});
  Application client(Quiet());
  const std::string tls =
      Cat("ssl-enabled=true&ssl.ca=", folder().Write("ca.pem", authority.CertPem()));
  CHECK(Reaches(Must(client.Refer<EchoConsumer>(Target(tls))), "a"));
  CHECK(b->calls == 0);
  CHECK(
      Reaches(Must(client.Refer<EchoConsumer>(Target(tls + "&ssl.server-name=other.test"))), "b"));
}

TEST_CASE_METHOD(Zone, "dns:// as the application's registry finds providers, and lists none") {
  const auto a = Start("a", "tri", "127.0.0.2");
  List({"127.0.0.2"});
  const LogCapture log;
  ApplicationOptions options = log.Options("shop", Target());
  options.log_level = LogLevel::kInfo;
  Application app(options);
  CHECK_OK(app.Export(a->provider, "dubbo://127.0.0.1:0"));
  CHECK_OK(app.Online());
  const EchoConsumer echo = Must(app.Refer<EchoConsumer>(Cat("registry://?", kPatient)));
  CHECK(Reaches(echo, "a"));
  CHECK_THAT(log.text(), !Has("registering"));

  Node insistent("b", "dubbo://127.0.0.1:0", Target("register=true&shutdown.lag=0"));
  CHECK_THAT(MessageOf(insistent.app.Online()), Has("cannot register in dns://"));
}

TEST_CASE_METHOD(Zone, "a dns:// URL that cannot work is refused") {
  List({"127.0.0.2"});
  Application client(Quiet());
  for (const auto& [url, cause] : std::vector<std::pair<std::string, std::string>>{
           {"dns://shop.test", "its providers' port"},
           {"dns://shop.test:1,shop.test:2", "takes one name"},
           {"dns://127.0.0.1:53/shop.test:1", "cannot name a DNS server"},
           {"dns://shop.test:1?protocol=tri,dubbo", "a single name"},
           {"dns://shop.test:1?dns.refresh=0", "dns.refresh"}}) {
    CHECK_THAT(MessageOf(client.Refer<EchoConsumer>(url)), Has(cause));
  }
}

}  // namespace
}  // namespace tandem::test
