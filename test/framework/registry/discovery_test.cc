// What a session makes of the nodes that others write in ZooKeeper.

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "test/framework/registry/fixture.h"

namespace tandem::test {
namespace {

std::string Encoded(const std::string& url) {
  return absl::StrReplaceAll(url, {{":", "%3A"},
                                   {"/", "%2F"},
                                   {"?", "%3F"},
                                   {"=", "%3D"},
                                   {"&", "%26"},
                                   {"%", "%25"},
                                   {"[", "%5B"},
                                   {"]", "%5D"}});
}

// Writes the nodes of a Java application, which has the interface "demo.<name>".
class JavaApplication {
 public:
  explicit JavaApplication(std::string name) : name_(std::move(name)) {}

  void Map() const { zk.Set("/dubbo/mapping/demo." + name_, name_); }
  void List(const std::string& url) const {
    zk.SetEphemeral(Cat("/dubbo/demo.", name_, "/providers/", Encoded(url)));
  }
  std::string Node(int port) const { return Cat("/services/", name_, "/127.0.0.1:", port); }

  // `more` continues the instance's metadata.
  void Instance(int port, std::string_view revision,
                std::string_view more = R"("dubbo.metadata.storage-type":"remote")") const {
    zk.SetEphemeral(Node(port),
                    Cat(R"({"name":")", name_, R"(","address":"127.0.0.1","port":)", port,
                        R"(,"payload":{"metadata":{"timestamp":"1234",)",
                        R"("dubbo.metadata.revision":")", revision, "\",", more, "}}}"));
  }
  // `more` continues the entry of the service.
  void Document(std::string_view revision, std::string_view more = R"("port":-1)") const {
    zk.Set(Cat("/dubbo/metadata/", name_, "/", revision),
           Cat(R"({"services":{"other":{"name":"demo.Other","protocol":"tri"},)",
               R"("it":{"name":"demo.)", name_, R"(","protocol":"tri",)", more, "}}}"));
  }

  const ZooKeeperClient zk{SharedServer()};

 private:
  const std::string name_;
};

TEST_CASE("a consumer lists itself, and follows an application from before it exists") {
  const JavaApplication java("Late");
  const Member member("early");
  const Heard<Providers> lists;
  Lease lease = member.Subscribe("demo.Late", lists);
  CHECK(lists.last().empty());
  CHECK_THAT(java.zk.Children("/dubbo/demo.Late/consumers").at(0),
             Has(Encoded("consumer://127.0.0.1/demo.Late?application=early&category=consumers")));

  java.Map();
  java.Document("r1");
  java.Instance(1, "r1",
                R"("dubbo.metadata.storage-type":"remote",)"
                R"("dubbo.endpoints":"[{\"port\":2,\"protocol\":\"tri\"}]")");
  CHECK(Becomes(lists, "127.0.0.1:2"));

  // Until the new document is there, the instance counts as it was.
  java.Instance(1, "r2");
  REQUIRE(Eventually([&] { return member.Logged("no metadata yet") == 1; }));
  java.Document("r2", R"("port":3,"group":"g","version":"2","params":{"weight":7})");
  CHECK(Becomes(lists, "127.0.0.1:3"));
  CHECK(lists.all().size() == 3);
  CHECK(lists.last().at(0)->ToString() ==
        "tri://127.0.0.1:3/demo.Late?application=Late&group=g&interface=demo.Late&timestamp=1234"
        "&version=2&weight=7");

  java.zk.Delete(java.Node(1));
  CHECK(Becomes(lists, ""));
  java.Instance(1, "r1");
  CHECK(Becomes(lists, "127.0.0.1:1"));
  lease.reset();
  REQUIRE_OK(member->Sync());
  CHECK(java.zk.Children("/dubbo/demo.Late/consumers").empty());
}

TEST_CASE("entries that have not changed stay the same objects") {
  const JavaApplication java("Same");
  java.Map();
  java.Document("r1");
  java.Document("r2");
  for (int port = 1; port <= 30; ++port) {
    if (port <= 20) java.List(Cat("tri://127.0.0.1:", port, "/demo.Same?side=provider"));
    if (port > 10) java.Instance(port, "r1");
  }
  const Member member("keeper");
  const Heard<Providers> lists;
  const Lease lease = member.Subscribe("demo.Same", lists);
  const Providers before = lists.last();
  REQUIRE(before.size() == 30);

  java.Instance(30, "r2");
  java.Instance(31, "r1");
  java.List("tri://127.0.0.1:32/demo.Same?side=provider");
  REQUIRE(Eventually([&] { return lists.last().size() == 32; }));
  const Providers after = lists.last();
  for (const auto& url : before) CHECK(std::ranges::count(after, url) == 1);
}

TEST_CASE("malformed entries are skipped and logged once, and Java's IPv6 forms parse") {
  const JavaApplication java("Mixed");
  for (const char* host :
       {"[::1]:1", "0:0:0:0:0:0:0:1:2", "fe80::1%eth0:3", "127.0.0.1:99999", "127.0.0.1"}) {
    java.List(Cat("dubbo://", host, "/demo.Mixed?token=hunter2"));
  }
  java.List("garbage%");
  java.zk.Set("/dubbo/mapping/demo.Mixed", "a/b, Mixed,,\n");
  java.Document("r1");
  java.zk.SetEphemeral(java.Node(5), "{not json");
  java.zk.SetEphemeral(java.Node(6), R"({"address":["x"],"port":6,"payload":3})");
  java.Instance(7, "../r1");
  java.Instance(8, "0");

  const Member member("picky");
  const Heard<Providers> lists;
  const Lease lease = member.Subscribe("demo.Mixed", lists);
  CHECK(AddressesOf(lists.last()) == "[0:0:0:0:0:0:0:1]:2 [::1]:1 [fe80::1%eth0]:3");
  java.List("dubbo://127.0.0.1:4/demo.Mixed?side=provider");
  java.Instance(5, "r1");
  CHECK(Eventually([&] { return lists.last().size() == 5; }));
  member.Finish();
  CHECK(member.Logged("skipping the provider") == 3);
  CHECK(member.Logged("skipping the instance") == 3);
  CHECK(member.Logged("skipping the application") == 1);
  CHECK(member.Logged("hunter2") == 0);
}

TEST_CASE("reserved characters survive both levels, and node names are in Java's encoding") {
  Url url = ToUrl("dubbo://127.0.0.1:1/demo.Outer$Inner?application=marks");
  url.Set("interface", "demo.Outer$Inner").Set("plain", "#=?%26+@ 中~").Set("split", "a&b;%41");
  const Member member("marks");
  const Lease lease = member->Register(url);
  for (const char* step : {"FORCE_INTERFACE", "FORCE_APPLICATION"}) {
    const Heard<Providers> lists;
    member.Subscribe(Cat("demo.Outer$Inner?migration.step=", step), lists);
    CHECK(lists.last().at(0)->ToString() == url.ToString());
  }
  CHECK_THAT(ZooKeeperClient(SharedServer()).Children("/dubbo/demo.Outer%24Inner/providers").at(0),
             Has("%26plain%3D%23%3D%3F%2526%2B%40+%E4%B8%AD%7E%26split%3Da%2526b%253B%252541%26"));
}

TEST_CASE("a rule is followed as it is written, changed and deleted") {
  using Rule = std::optional<std::string>;
  const ZooKeeperClient zk(SharedServer());
  const std::string path = "/ruled/config/dubbo/demo.Ruled:1.0:g.condition-router";
  const Member member("ruled", "group=elsewhere&namespace=ruled");
  const Heard<Rule> rules;
  Lease lease = member->WatchRule("demo.Ruled:1.0:g.condition-router", rules);
  REQUIRE_OK(member->Sync());
  CHECK(rules.all() == std::vector<Rule>{std::nullopt});
  for (const Rule& rule : {Rule("one"), Rule(std::string(900'000, 'x')), Rule(""), Rule()}) {
    rule ? zk.Set(path, *rule) : zk.Delete(path);
    CHECK(Eventually([&] { return rules.last() == rule; }));
  }
  lease.reset();
  zk.Set(path, "unheard");
  const Heard<Rule> later;
  lease = member->WatchRule("demo.Ruled:1.0:g.condition-router", later);
  CHECK(Eventually([&] { return !later.all().empty() && later.last() == "unheard"; }));
  CHECK(rules.all().size() == 5);
}

}  // namespace
}  // namespace tandem::test
