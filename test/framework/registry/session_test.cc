// What a session writes, and how it lives through expiry, outages and fork().

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "test/framework/registry/fixture.h"
#include "test/support/raw_socket.h"
#include "test/support/tcp_proxy.h"

namespace tandem::test {
namespace {

using Json = nlohmann::json;
using Rule = std::optional<std::string>;

std::string Loopback(int port) { return Cat("zookeeper://127.0.0.1:", port); }

std::string RevisionOf(const ZooKeeperClient& zk, const std::string& instance) {
  return Json::parse(zk.Get(instance).value())["payload"]["metadata"]["dubbo.metadata.revision"];
}

TEST_CASE("a bad registry URL names the key, the value and what is allowed") {
  Application app(Quiet());
  const auto registry = Must(app.extensions().Get<Registry>("zookeeper"));
  const RawListener nobody(/*listening=*/false);
  const auto [query, message] = GENERATE(table<std::string, std::string>({
      {"session=soon", "session=soon is not allowed"},
      {"timeout=0", "timeout=0 is not allowed"},
      {"register-mode=both", "one of: all, interface, instance"},
      {"migration.step=LATER", "FORCE_APPLICATION"},
      {"backup=127.0.0.1:x", "a list of host:port"},
      {"backup=me:hunter2@127.0.0.1", "backup takes no user"},
      {"group=a/../b", "a ZooKeeper path"},
      {"provided-by=a/b", "application names"},
      {"file-cache=maybe", "file-cache=maybe"},
      {"password=hunter2", "no username"},
  }));
  const auto session = registry->Connect(ToUrl(Cat(Loopback(nobody.port()), "?", query)));
  CHECK(absl::IsInvalidArgument(session.status()));
  CHECK_THAT(MessageOf(session), Has(message) && !Has("hunter2"));
  CHECK_THAT(MessageOf(registry->Connect(ToUrl("zookeeper://"))), Has("a host and a port"));
}

TEST_CASE("a provider is listed at both levels in Dubbo's layout, until its lease is dropped") {
  const ZooKeeperClient zk(SharedServer());
  const Member shop("shop");
  Lease lease = shop.Register(
      "tri://127.0.0.1:50051/demo.Proto?application=shop&group=g&interface=demo.Both"
      "&timestamp=1700000000000&version=1.0");
  CHECK(shop->connected());
  CHECK(ThreadsNamed("registry").size() == 1);
  CHECK(ThreadsNamed("zk-client").size() == 2);

  CHECK(zk.Children("/dubbo/demo.Both/providers") ==
        Names{"tri%3A%2F%2F127.0.0.1%3A50051%2Fdemo.Proto%3Fapplication%3Dshop%26group%3Dg"
              "%26interface%3Ddemo.Both%26timestamp%3D1700000000000%26version%3D1.0"});
  CHECK(zk.Get("/dubbo/mapping/demo.Both") == "shop");
  Json instance = Json::parse(zk.Get("/services/shop/127.0.0.1:50051").value());
  CHECK(instance["address"] == "127.0.0.1");
  CHECK(instance["port"] == 50051);
  CHECK(instance["payload"]["@class"] == "org.apache.dubbo.registry.zookeeper.ZookeeperInstance");
  CHECK(instance["payload"]["metadata"]["dubbo.metadata.storage-type"] == "remote");
  CHECK(instance["payload"]["metadata"]["timestamp"] == "1700000000000");

  const std::string revision = RevisionOf(zk, "/services/shop/127.0.0.1:50051");
  Json document = Json::parse(zk.Get("/dubbo/metadata/shop/" + revision).value());
  CHECK(document["revision"] == revision);
  CHECK(document["services"]["g/demo.Proto:1.0:tri"]["name"] == "demo.Proto");  // for dubbo-go
  document["services"].erase("g/demo.Proto:1.0:tri");
  CHECK(document["services"] == Json::parse(R"({"g/demo.Both:1.0:tri": {
      "name": "demo.Both", "path": "demo.Both", "group": "g", "version": "1.0", "protocol": "tri",
      "port": 50051, "params": {"application": "shop", "group": "g", "interface": "demo.Both",
      "version": "1.0"}}})"));

  lease.reset();
  REQUIRE_OK(shop->Sync());
  CHECK(zk.Children("/dubbo/demo.Both/providers").empty());
  CHECK(zk.Children("/services/shop").empty());
  CHECK(Eventually([&] { return zk.Children("/dubbo/metadata/shop").empty(); }));
}

TEST_CASE("register-mode picks the levels, and group the roots") {
  const ZooKeeperClient zk(SharedServer());
  const std::string mode = GENERATE("interface", "instance");
  const Member member("modes", Cat("register-mode=", mode, "&group=only-", mode));
  const Lease lease = member.Register("dubbo://127.0.0.1:1/demo.Modes");
  const Names expected =
      mode == "interface" ? Names{"demo.Modes"} : Names{"mapping", "metadata", "modes"};
  CHECK(zk.Children("/only-" + mode) == expected);

  member->Close();
  CHECK(Eventually([&] {
    return zk.Children("/only-interface/demo.Modes/providers").empty() &&
           zk.Children("/only-instance/modes").empty();
  }));
  CHECK(absl::IsFailedPrecondition(member->Sync()));
  CHECK_FALSE(member->connected());
}

TEST_CASE("an instance changes in place, and its revision follows its exports but not its start") {
  const ZooKeeperClient zk(SharedServer());
  zk.Set("/dubbo/mapping/demo.First", "java-one,java-two");
  const Member member("grows");
  const std::string node = "/services/grows/127.0.0.1:1";
  Lease first = member.Register("dubbo://127.0.0.1:1/demo.First?timestamp=1");
  const std::string alone = RevisionOf(zk, node);
  CHECK(zk.Get("/dubbo/mapping/demo.First") == "java-one,java-two,grows");

  Lease second = member.Register("tri://127.0.0.1:2/demo.Second");
  CHECK(zk.Children("/services/grows") == Names{"127.0.0.1:1"});
  CHECK(RevisionOf(zk, node) != alone);

  second.reset();
  first = member.Register("dubbo://127.0.0.1:1/demo.First?timestamp=2");
  REQUIRE_OK(member->Sync());
  CHECK(RevisionOf(zk, node) == alone);
  CHECK(Eventually([&] { return zk.Children("/dubbo/metadata/grows") == Names{alone}; }));
}

TEST_CASE("applications that start together all get into the mapping") {
  std::vector<std::unique_ptr<Member>> members;
  for (int i = 0; i < 6; ++i) {
    members.push_back(std::make_unique<Member>(Cat("racer", i)));
    REQUIRE_OK((*members.back())->Sync());
  }
  std::vector<Lease> leases;
  for (auto& member : members)
    leases.push_back((*member)->Register(ToUrl("tri://[::1]:1/demo.Race")));
  for (auto& member : members) REQUIRE_OK((*member)->Sync());
  const Rule mapping = ZooKeeperClient(SharedServer()).Get("/dubbo/mapping/demo.Race");
  CHECK(mapping.value().size() == 6 * 7 - 1);
  for (int i = 0; i < 6; ++i) CHECK_THAT(mapping.value(), Has(Cat("racer", i)));
}

TEST_CASE("a provider whose lease is replaced is never unlisted") {
  const std::string step = GENERATE("FORCE_INTERFACE", "FORCE_APPLICATION");
  const Member provider("swaps");
  const Member consumer("watches", "migration.step=" + step);
  Lease lease = provider.Register("dubbo://127.0.0.1:1/demo.Swap?weight=0");
  const Heard<Providers> lists;
  const Lease subscription = consumer.Subscribe("demo.Swap", lists);
  for (int weight = 1; weight <= 20; ++weight) {
    lease = provider->Register(ToUrl(Cat("dubbo://127.0.0.1:1/demo.Swap?weight=", weight)));
    if (weight % 2 == 0) REQUIRE_OK(provider->Sync());
  }
  CHECK(Eventually([&] { return lists.last().at(0)->Get("weight") == "20"; }));
  for (const Providers& list : lists.all()) CHECK(list.size() == 1);
}

TEST_CASE("nodes that somebody deletes come back") {
  const ZooKeeperClient zk(SharedServer());
  const Member member("stubborn", "register-mode=all");
  const Lease lease = member.Register("dubbo://127.0.0.1:1/demo.Stubborn");
  const std::string instance = "/services/stubborn/127.0.0.1:1";
  const std::string folder = "/dubbo/demo.Stubborn/providers/";
  const std::string document = "/dubbo/metadata/stubborn/" + RevisionOf(zk, instance);
  for (const std::string& path :
       {folder + zk.Children("/dubbo/demo.Stubborn/providers").at(0), instance,
        document + "/127.0.0.1:1", std::string("/dubbo/mapping/demo.Stubborn")}) {
    zk.Delete(path);
    CHECK(Eventually([&] { return zk.Get(path).has_value(); }));
  }
}

TEST_CASE("two processes with one address do not fight over its node") {
  const ZooKeeperClient zk(SharedServer());
  const std::string node = "/services/twins/127.0.0.1:1";
  const Member elder("twins");
  const Lease first = elder.Register("dubbo://127.0.0.1:1/demo.Twins");
  const int64_t elders = zk.Owner(node);
  const Member younger("twins");
  Lease second = younger.Register("dubbo://127.0.0.1:1/demo.Twins");
  const int64_t youngers = zk.Owner(node);
  CHECK(youngers != elders);
  for (int i = 0; i < 5; ++i) {
    REQUIRE_OK(elder->Sync());
    CHECK(zk.Owner(node) == youngers);
  }
  second.reset();
  CHECK(Eventually([&] { return zk.Owner(node) == elders; }));
}

TEST_CASE("a provider deletes what a killed process left at its address, and nothing else") {
  const ZooKeeperClient zk(SharedServer());
  const std::string folder = "/dubbo/demo.Heir/providers";
  const auto node = [&](int port, std::string_view more) {
    return Cat(folder, "/tri%3A%2F%2F127.0.0.1%3A", port, "%2Fdemo.Heir%3Ftimestamp%3D", more);
  };
  for (const char* more : {"1", "1%26group%3Dg", "1%26version%3D2", "9"}) {
    zk.SetEphemeral(node(1, more));
  }
  zk.SetEphemeral(node(2, "1"));
  zk.Set(node(1, "2"));
  const Member elder("heirs");
  const Lease first = elder.Register("tri://127.0.0.1:1/demo.Heir?timestamp=5");
  CHECK_FALSE(zk.Get(node(1, "1")));
  CHECK(zk.Children(folder).size() == 6);

  // One that is alive gets its node back for good.
  const Member younger("heirs");
  const Lease second = younger.Register("tri://127.0.0.1:1/demo.Heir?timestamp=6");
  REQUIRE(Eventually([&] { return zk.Children(folder).size() == 7; }));
  for (int i = 0; i < 5; ++i) {
    REQUIRE_OK(younger->Sync());
    CHECK(zk.Children(folder).size() == 7);
  }
}

TEST_CASE("a session takes turns with both of two servers") {
  TcpProxy one(SharedServer().port());
  TcpProxy two(SharedServer().port());
  const Member member("turns", Cat("backup=127.0.0.1:", two.port()), Loopback(one.port()));
  REQUIRE_OK(member->Sync());
  // One of them is in the list twice, and the first connection is not part of the round.
  for (int cut = 0; cut < 3; ++cut) {
    const int before = one.connections() + two.connections();
    one.Cut();
    two.Cut();
    REQUIRE(Eventually([&] { return one.connections() + two.connections() > before; }));
    REQUIRE_OK(member->Sync());
  }
  CHECK(one.connections() > 0);
  CHECK(two.connections() > 0);
}

TEST_CASE("a session with more watches than one request can renew survives a lost connection") {
  TcpProxy network(SharedServer().port());
  const Member member("watchful", "session=12000", Loopback(network.port()));
  const Heard<Rule> rules;
  std::vector<Lease> leases = {member->WatchRule("watchful.rule", rules)};
  for (int i = 0; i < 1100; ++i) {
    leases.push_back(member->WatchRule(Cat(std::string(1000, 'x'), i), Heard<Rule>()));
  }
  REQUIRE_OK(member->Sync());
  network.Cut();
  ZooKeeperClient(SharedServer()).Set("/dubbo/config/dubbo/watchful.rule", "new");
  CHECK(Eventually([&] { return rules.last() == "new"; }));
}

TEST_CASE("after its session expires, a member registers again and sees what it missed") {
  ZooKeeperServer& server = SharedServer();
  const ZooKeeperClient zk(server);
  TcpProxy network(server.port());
  const Member member("expires", "session=6000", Loopback(network.port()));
  const Member other("other");
  const Lease mine = member.Register("dubbo://127.0.0.1:1/demo.Mine");
  Lease offline = member.Register("dubbo://127.0.0.1:1/demo.Offline");
  Lease leaves = other.Register("dubbo://127.0.0.1:2/demo.Theirs");
  const Heard<Providers> lists;
  const Heard<Rule> rules;
  const Lease watch = member->WatchRule("expires.tag-router", rules);
  const Lease subscription = member.Subscribe("demo.Theirs", lists);
  const std::string node =
      "/dubbo/demo.Mine/providers/" + zk.Children("/dubbo/demo.Mine/providers").at(0);
  const int64_t expired = zk.Owner(node);

  network.Discard(true);
  server.Expire(expired);
  REQUIRE(Eventually([&] { return !zk.Get(node); }));
  auto twin = std::make_unique<ZooKeeperClient>(server);
  twin->SetEphemeral(node);
  const int64_t twins = zk.Owner(node);
  offline.reset();
  leaves.reset();
  const Lease comes = other.Register("dubbo://127.0.0.1:3/demo.Theirs");
  zk.Set("/dubbo/config/dubbo/expires.tag-router", "new");
  network.Discard(false);
  network.Cut();

  CHECK(Becomes(lists, "127.0.0.1:3"));
  REQUIRE_OK(member->Sync());
  twin.reset();
  const int64_t owner = zk.Owner(node);
  CHECK((owner != 0 && owner != expired && owner != twins));
  CHECK(zk.Owner("/services/expires/127.0.0.1:1") == owner);
  CHECK(zk.Children("/dubbo/demo.Offline/providers").empty());
  CHECK(rules.all() == std::vector<Rule>{std::nullopt, "new"});
  CHECK(lists.all().size() == 2);

  const Lease later = other.Register("dubbo://127.0.0.1:4/demo.Theirs");
  CHECK(Becomes(lists, "127.0.0.1:3 127.0.0.1:4"));
}

TEST_CASE("an outage changes no list, and what was asked during it happens afterwards") {
  ZooKeeperServer& server = SharedServer();
  const ZooKeeperClient zk(server);
  const Member member("outage");
  const Member hasty("hasty", "timeout=200");
  const Member brief("brief", "session=1000");
  const Lease stays = member.Register("dubbo://127.0.0.1:1/demo.Outage");
  Lease goes = member.Register("dubbo://127.0.0.1:2/demo.Outage");
  const Lease renewed = brief.Register("dubbo://127.0.0.1:1/demo.Brief");
  const int64_t first_session = zk.Owner("/services/brief/127.0.0.1:1");
  const Heard<Providers> lists;
  const Lease subscription = member.Subscribe("demo.Outage", lists);

  server.Stop();
  REQUIRE(Eventually([&] { return !member->connected() && !hasty->connected(); }));
  goes.reset();
  const Lease comes = member->Register(ToUrl("dubbo://127.0.0.1:3/demo.Outage"));
  CHECK(absl::IsUnavailable(hasty->Sync()));
  CHECK_THAT(MessageOf(hasty->Sync()), Has(server.address()) && Has("timeout=200"));
  hasty->Close();
  // Long enough for `brief` to give its session up.
  CHECK_FALSE(Member("waits", "timeout=1500", server.url())->Sync().ok());
  CHECK(lists.all().size() == 1);

  server.Start();
  REQUIRE_OK(member->Sync());
  CHECK(AddressesOf(lists.last()) == "127.0.0.1:1 127.0.0.1:3");
  REQUIRE_OK(brief->Sync());
  CHECK(Eventually([&] {
    const int64_t owner = zk.Owner("/services/brief/127.0.0.1:1");
    return owner != 0 && owner != first_session;
  }));
  member.Finish();
  CHECK(member.Logged("is unavailable") == 1);
}

TEST_CASE("credentials outlast servers that refuse the connection") {
  ZooKeeperServer& server = SharedServer();
  const RawListener nobody(/*listening=*/false);
  const std::string query = "group=refused&username=me&password=secret";
  server.Stop();
  std::vector<std::unique_ptr<Member>> members;
  for (int i = 0; i < 4; ++i) {
    members.push_back(std::make_unique<Member>("alone", query, server.url()));
    members.push_back(std::make_unique<Member>("backed", Cat(query, "&backup=", server.address()),
                                               Loopback(nobody.port())));
  }
  server.Start();
  for (const auto& member : members) {
    const Lease lease = (*member)->Register(ToUrl("dubbo://127.0.0.1:1/demo.Refused"));
    CHECK_OK((*member)->Sync());
  }
}

TEST_CASE("a server that falls silent holds up neither Sync nor Close") {
  TcpProxy network(SharedServer().port());
  const Member member("silent", "timeout=200", Loopback(network.port()));
  REQUIRE(Eventually([&] { return member->Sync().ok(); }));
  network.Discard(true);
  const Lease lease = member->Register(ToUrl("dubbo://127.0.0.1:1/demo.Silent"));
  CHECK(absl::IsUnavailable(member->Sync()));
  member->Close();
  CHECK(Eventually([] { return ThreadsNamed("registry").empty() && ThreadsNamed("zk-").empty(); }));
}

TEST_CASE("backup servers, names and IPv6 reach the registry") {
  const RawListener nobody(/*listening=*/false);
  SECTION("a backup by name") {
    const Member member("backup", Cat("backup=localhost:", SharedServer().port()),
                        Loopback(nobody.port()));
    CHECK_OK(member->Sync());
  }
  SECTION("past a name that does not resolve") {
    const std::string name(64, 'x');  // too long for DNS, so no query is sent
    const Member lost("lost", "timeout=50", "zookeeper://" + name);
    CHECK(Eventually([&] { return absl::StrContains(lost->Sync().message(), "cannot resolve"); }));
    const Member member("found", "backup=" + SharedServer().address(), "zookeeper://" + name);
    CHECK_OK(member->Sync());
  }
  SECTION("IPv6") {
    const ZooKeeperServer server("::1");
    const Member member("six", "", server.url());
    const Lease lease = member.Register("tri://[::1]:50051/demo.Six");
    for (const std::string step : {"FORCE_INTERFACE", "FORCE_APPLICATION"}) {
      const Heard<Providers> lists;
      member.Subscribe("demo.Six?migration.step=" + step, lists);
      CHECK(AddressesOf(lists.last()) == "[::1]:50051");
    }
  }
}

TEST_CASE("a consumer starts from the cache while the registry is down") {
  ZooKeeperServer& server = SharedServer();
  const std::filesystem::path file = server.folder() / "new" / "cache.json";
  const std::string cached = Cat("file-cache=true&file=", file.string());
  const Member provider("cached");
  const Lease lease = provider.Register("dubbo://127.0.0.1:1/demo.Cached?token=a%26b");
  ZooKeeperClient(server).Set("/dubbo/config/dubbo/cached.tag-router", "key: cached");
  const Heard<Providers> live;
  {
    const Member first("reader", cached);
    const Lease watch = first->WatchRule("cached.tag-router", Heard<Rule>());
    const Lease subscription = first.Subscribe("demo.Cached", live);
  }
  {  // A run that asks for something else keeps what is there.
    const Member second("reader", cached);
    const Lease watch = second->WatchRule("none.tag-router", Heard<Rule>());
    REQUIRE_OK(second->Sync());
  }
  using std::filesystem::perms;
  CHECK(std::filesystem::status(file).permissions() == (perms::owner_read | perms::owner_write));
  CHECK(std::distance(std::filesystem::directory_iterator(file.parent_path()), {}) == 1);

  TcpProxy network(server.port());
  network.Discard(true);
  const Member member("reader", cached + "&timeout=300&session=6000", Loopback(network.port()));
  const Heard<Providers> lists;
  const Heard<Providers> unknown;
  const Heard<Rule> rules;
  Lease watch;
  const Lease subscription =
      member->Subscribe(ToUrl("consumer:///demo.Cached"), [&](const Providers& providers) {
        if (watch == nullptr) watch = member->WatchRule("cached.tag-router", rules);
        lists(providers);
      });
  const Lease other = member->Subscribe(ToUrl("consumer:///demo.NeverSeen"), unknown);
  CHECK(absl::IsUnavailable(member->Sync()));
  REQUIRE(lists.all().size() == 1);
  CHECK(*lists.last().at(0) == *live.last().at(0));
  CHECK(rules.all() == std::vector<Rule>{"key: cached"});
  CHECK(unknown.all().empty());

  const Lease added = provider.Register("dubbo://127.0.0.1:2/demo.Cached");
  network.Discard(false);
  network.Cut();
  CHECK(Becomes(lists, "127.0.0.1:1 127.0.0.1:2"));
  CHECK(Becomes(unknown, ""));
  member->Close();
}

TEST_CASE("the cache is named for the application and the registry") {
  ZooKeeperServer& server = SharedServer();
  {
    const Member member("my%20shop", "file-cache=true");
    const Lease watch = member->WatchRule("named.tag-router", Heard<Rule>());
    REQUIRE_OK(member->Sync());
  }
  std::ifstream file(
      Cat(std::getenv("XDG_CACHE_HOME"), "/tandem/my_shop-127.0.0.1-", server.port(), ".json"));
  CHECK(Json::parse(file) ==
        Json::parse(R"({"version": 1, "providers": {}, "rules": {"named.tag-router": null}})"));
}

TEST_CASE("a cache that cannot be used is reported and ignored") {
  const auto [content, complaint] = GENERATE(table<std::string, std::string>({
      {"", "corrupt"},
      {R"({"version": 1, "providers": {"demo.Bad": ["dubbo://127.0.0.1:1/demo.B)", "corrupt"},
      {R"({"version": 1, "providers": {"demo.Bad": [7]}, "rules": {}})", "corrupt"},
      {R"({"version": 2, "providers": {"demo.Bad": ["tri://127.0.0.1:1"]}, "rules": {}})",
       "version 2"},
  }));
  const std::filesystem::path file = SharedServer().folder() / "bad.json";
  std::ofstream(file) << content;
  const RawListener nobody(/*listening=*/false);
  const Member member("bad", Cat("timeout=50&file-cache=true&file=", file.string()),
                      Loopback(nobody.port()));
  const Heard<Providers> lists;
  const Lease subscription = member->Subscribe(ToUrl("consumer:///demo.Bad"), lists);
  CHECK(absl::IsUnavailable(member->Sync()));
  CHECK(Eventually([&member, &complaint = complaint] { return member.Logged(complaint) == 1; }));
  CHECK(lists.all().empty());
}

TEST_CASE("a URL that does not parse spares the rest of the cache") {
  const std::filesystem::path file = SharedServer().folder() / "odd.json";
  std::ofstream(file) << R"({"version": 1, "rules": {}, "providers": {"demo.Odd": )"
                         R"(["my_proto://127.0.0.1:2/demo.Odd", "tri://127.0.0.1:1/demo.Odd"]}})";
  const RawListener nobody(/*listening=*/false);
  const Member member("odd", Cat("timeout=50&file-cache=true&file=", file.string()),
                      Loopback(nobody.port()));
  const Heard<Providers> lists;
  const Lease subscription = member->Subscribe(ToUrl("consumer:///demo.Odd"), lists);
  CHECK(Becomes(lists, "127.0.0.1:1"));
}

TEST_CASE("a password protects the nodes, and shows nowhere") {
  ZooKeeperServer& server = SharedServer();
  const std::string encoded = "hunter2%23%26%3D%3F%25%2B%40";
  const std::string query = "group=locked";
  const Member owner("vault", query, Cat("zookeeper://me:", encoded, "@", server.address()));
  const Member colleague("colleague", Cat(query, "&username=me&password=", encoded));
  const Lease lease = owner.Register("dubbo://me:hunter2@127.0.0.1:1/demo.Locked");
  const Heard<Providers> lists;
  const Lease subscription =
      colleague.Subscribe("demo.Locked?token=hunter2&password=hunter2", lists);
  CHECK(AddressesOf(lists.last()) == "127.0.0.1:1");

  CHECK_FALSE(ZooKeeperClient(server).CanRead("/locked/vault/127.0.0.1:1"));
  const ZooKeeperClient zk(server, "me:hunter2#&=?%+@");
  CHECK(zk.Children("/locked/demo.Locked/consumers").size() == 1);
  for (Names paths = {"/locked"}; !paths.empty();) {
    const std::string path = paths.back();
    paths.pop_back();
    CHECK_THAT(path + zk.Get(path).value(), !Has("hunter2"));
    for (const std::string& child : zk.Children(path)) paths.push_back(Cat(path, "/", child));
  }

  const Member mistaken("mistaken", Cat(query, "&username=me&password=hunter2"));
  const Heard<Providers> none;
  Lease refused = mistaken->Subscribe(ToUrl("consumer:///demo.Locked"), none);
  CHECK(absl::IsPermissionDenied(mistaken->Sync()));
  refused = mistaken->Register(ToUrl("dubbo://127.0.0.1:2/demo.Locked?token=hunter2"));
  const absl::Status status = mistaken->Sync();
  CHECK(absl::IsPermissionDenied(status));
  CHECK_THAT(MessageOf(status), Has("username and password") && !Has("hunter2"));
  refused.reset();
  CHECK_OK(mistaken->Sync());
  CHECK(none.all().empty());
  for (const Member* member : {&owner, &colleague, &mistaken}) {
    member->Finish();
    CHECK(member->Logged("hunter2") == 0);
  }
}

TEST_CASE("what cannot be registered fails Sync and spares the rest") {
  const Member member("");
  const Lease nameless = member->Register(ToUrl("dubbo://127.0.0.1:1/demo.Nameless"));
  CHECK_THAT(MessageOf(member->Sync()), Has("application=\"\" is not allowed"));
  CHECK(ZooKeeperClient(SharedServer()).Children("/dubbo/demo.Nameless/providers").size() == 1);

  const Member named("named");
  const Lease portless = named->Register(ToUrl("dubbo://127.0.0.1/demo.Portless"));
  CHECK_THAT(MessageOf(named->Sync()), Has("needs a host, a port"));
  Lease huge = named->Register(
      ToUrl("dubbo://127.0.0.1:1/demo.Huge").Set("padding", std::string(1 << 20, 'x')));
  CHECK_THAT(MessageOf(named->Sync()), Has("the limit is"));
  huge.reset();
  CHECK_OK(named->Sync());
}

TEST_CASE("a listener may throw, drop its lease or close the session") {
  const Member member("reentrant");
  Heard<absl::Status> inside;
  const Lease throws =
      member->WatchRule("a.rule", [](const Rule&) { throw std::runtime_error("on purpose"); });
  const auto own = std::make_shared<Lease>();
  *own = member->WatchRule("b.rule", [&member, own, inside](const Rule& rule) {
    if (!rule) return;
    inside(member->Sync());
    own->reset();
  });
  REQUIRE_OK(member->Sync());
  ZooKeeperClient(SharedServer()).Set("/dubbo/config/dubbo/b.rule", "now");
  REQUIRE(Eventually([&] { return own.use_count() == 1; }));
  CHECK(absl::IsFailedPrecondition(inside.last()));

  const Lease closes = member->WatchRule("c.rule", [&](const Rule&) { member->Close(); });
  CHECK(absl::IsFailedPrecondition(member->Sync()));
  member.Finish();
  CHECK(member.Logged("on purpose") == 1);
}

TEST_CASE("a forked child cannot unregister its parent, and exec closes the socket") {
  ZooKeeperServer& server = SharedServer();
  Application app(Quiet());
  auto session = Must(
      Must(app.extensions().Get<Registry>("zookeeper"))
          ->Connect(ToUrl(server.url() + "?application=parent&timeout=60000&file-cache=false")));
  Lease lease = session->Register(ToUrl("dubbo://127.0.0.1:1/demo.Parent"));
  REQUIRE_OK(session->Sync());

  Names flags;
  for (int fd = 0; fd < 1024; ++fd) {
    sockaddr_in peer{};
    socklen_t size = sizeof(peer);
    if (getpeername(fd, reinterpret_cast<sockaddr*>(&peer), &size) == 0 &&
        peer.sin_family == AF_INET && ntohs(peer.sin_port) == server.port()) {
      flags.emplace_back((fcntl(fd, F_GETFD) & FD_CLOEXEC) != 0 ? "closes" : "stays");
    }
  }
  CHECK(flags == Names{"closes"});

  const ZooKeeperClient zk(server);
  const int64_t owner = zk.Owner("/services/parent/127.0.0.1:1");
  const pid_t child = fork();
  if (child == 0) {
    const bool explained = absl::StrContains(session->Sync().message(), "fork()");
    lease.reset();
    session->Close();
    session.reset();
    _exit(explained ? 0 : 1);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  CHECK_OK(session->Sync());
  CHECK(zk.Owner("/services/parent/127.0.0.1:1") == owner);
}

}  // namespace
}  // namespace tandem::test
