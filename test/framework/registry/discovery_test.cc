// What a session makes of the nodes that others write.

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "protocol/hessian/writer.h"
#include "test/framework/registry/fixture.h"
#include "test/framework/registry/metadata_service.tandem.h"

namespace tandem::test {
namespace {

namespace dubbo = org::apache::dubbo::metadata;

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
  // An instance that keeps its metadata itself.
  void Instance(int port, std::string_view revision, const Exported& service,
                std::string_view version) const {
    Instance(
        port, revision,
        Cat(R"("meta-v":")", version, R"(","dubbo.metadata-service.url-params":"{\"protocol\":\")",
            service.url().scheme(), R"(\",\"port\":\")", service.url().port(), R"(\"}")"));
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

// Answers for an application with the interface "demo.<name>", after some failures.
template <class Base>
class MetadataProvider final : public Base {
 public:
  explicit MetadataProvider(std::string name, int first_failures = 0)
      : failures(first_failures), name_(std::move(name)) {}

  absl::Status GetMetadataInfo(ServerCall& /*call*/, const dubbo::MetadataRequest& request,
                               dubbo::MetadataInfo& reply) override {
    ++calls;
    if (request.revision() == "slow") barrier.Hold();
    if (failures-- > 0) return absl::InternalError("not yet");
    reply.set_app(name_);
    reply.set_revision(request.revision());
    dubbo::ServiceInfo& service = (*reply.mutable_services())["key"];
    service.set_name("demo." + name_);
    service.set_path("demo.Path");
    service.set_protocol("tri");
    (*service.mutable_params())["asked"] = request.revision();
    return absl::OkStatus();
  }

  std::atomic<int> failures;
  std::atomic<int> calls = 0;
  Barrier barrier;

 private:
  const std::string name_;
};
using ProviderV1 = MetadataProvider<dubbo::MetadataServiceProvider>;
using ProviderV2 = MetadataProvider<dubbo::MetadataServiceV2Provider>;

class WrappedProvider final : public dubbo::WrappedProvider {
 public:
  absl::Status GetMetadataInfo(ServerCall& /*call*/, const dubbo::TripleRequestWrapper& request,
                               dubbo::TripleResponseWrapper& reply) override {
    if (request.serialize_type() != "hessian4" || request.args().size() != 1 ||
        request.args(0) != "\x02r1" || request.arg_types(0) != "java.lang.String") {
      return absl::InvalidArgumentError("a bad wrapper");
    }
    using Fields = std::vector<std::string_view>;
    reply.set_serialize_type("hessian4");
    hessian::Writer out(*reply.mutable_data());
    out.BeginObject(out.DefineClass("MetadataInfo", Fields{"app", "services"}));
    out.WriteString("Ask");
    out.BeginMap("java.util.concurrent.ConcurrentSkipListMap");
    out.WriteString("key");
    out.BeginObject(
        out.DefineClass("ServiceInfo", Fields{"group", "name", "path", "protocol", "params"}));
    out.WriteNull();
    for (const char* text : {"demo.Ask", "demo.Path", "tri"}) out.WriteString(text);
    out.BeginMap();
    for (const char* text : {"asked", "r1"}) out.WriteString(text);
    out.End();
    out.End();
    return absl::OkStatus();
  }
};

Exported ServeV2(Application& app, const std::shared_ptr<ProviderV2>& provider,
                 std::string_view name) {
  return Must(app.Export(provider, Cat("tri://127.0.0.1:0?version=2.0.0&group=", name)));
}

TEST_CASE("migration.step chooses between the levels, and the default is their union") {
  const JavaApplication java("Steps");
  java.List("tri://127.0.0.1:1/demo.Steps?from=node");
  java.List("tri://127.0.0.1:2/demo.Steps?from=node");
  java.List("tri://127.0.0.1:4/demo.Steps?default.group=old");
  java.Map();
  java.Document("r1");
  java.Instance(2, "r1");
  java.Instance(3, "r1");

  const Member member("chooser", "migration.step=FORCE_INTERFACE");
  const auto list = [&](std::string_view query) {
    const Heard<Providers> lists;
    const Lease lease = member.Subscribe(Cat("demo.Steps?", query), lists);
    REQUIRE(lists.all().size() == 1);
    return lists.last();
  };
  CHECK(AddressesOf(list("")) == "127.0.0.1:1 127.0.0.1:2 127.0.0.1:4");
  CHECK(AddressesOf(list("migration.step=force_application")) == "127.0.0.1:2 127.0.0.1:3");
  CHECK(AddressesOf(list("migration.step=APPLICATION_FIRST")) ==
        "127.0.0.1:2 127.0.0.1:3 127.0.0.1:4");
  CHECK(list("migration.step=FORCE_APPLICATION&provided-by=Nobody").empty());
  java.zk.Delete("/dubbo/mapping/demo.Steps");
  CHECK(list("migration.step=FORCE_APPLICATION&provided-by=Nobody,Steps").size() == 2);
  java.Map();

  const Heard<Providers> lists;
  const Member plain("plain");
  const Lease lease = plain.Subscribe("demo.Steps", lists);
  Names urls;
  for (const auto& url : lists.last()) urls.push_back(url->ToString());
  CHECK(urls ==
        Names{"tri://127.0.0.1:1/demo.Steps?from=node&interface=demo.Steps",
              "tri://127.0.0.1:2/demo.Steps?from=node&interface=demo.Steps&timestamp=1234",
              "tri://127.0.0.1:3/demo.Steps?application=Steps&interface=demo.Steps&timestamp=1234",
              "tri://127.0.0.1:4/demo.Steps?default.group=old&group=old&interface=demo.Steps"});

  const Lease bad = member->Subscribe(ToUrl("consumer:///demo.Steps?migration.step=X"), lists);
  CHECK_THAT(MessageOf(member->Sync()), Has("migration.step=X is not allowed"));
}

TEST_CASE("of the entries for one provider, the one that started last counts") {
  const JavaApplication java("Again");
  java.Map();
  java.Document("r1");
  java.List("tri://127.0.0.1:1/demo.Again?timestamp=999");
  java.Instance(1, "r1");
  java.List("tri://127.0.0.1:2/demo.Again?from=node&timestamp=1234");
  java.Instance(2, "r1");
  java.List("tri://127.0.0.1:3/demo.Again?timestamp=1000");
  java.List("tri://127.0.0.1:3/demo.Again?timestamp=999");
  const Member member("latest");
  const Heard<Providers> lists;
  const Lease lease = member.Subscribe("demo.Again", lists);
  const Providers list = lists.last();
  REQUIRE(list.size() == 3);
  CHECK(list[0]->Get("timestamp") == "1234");
  CHECK(list[1]->Get("from") == "node");
  CHECK(list[2]->Get("timestamp") == "1000");
}

TEST_CASE("an instance without metadata does not keep the last provider listed") {
  const JavaApplication java("Last");
  java.Map();
  java.Document("r1");
  java.Instance(1, "r1");
  java.Instance(2, "missing");
  const Member member("bereft");
  const Heard<Providers> lists;
  const Lease lease = member.Subscribe("demo.Last", lists);
  CHECK(AddressesOf(lists.last()) == "127.0.0.1:1");
  java.zk.Delete(java.Node(1));
  CHECK(Becomes(lists, ""));
}

TEST_CASE("a service whose protocol cannot be in a URL is skipped") {
  const JavaApplication java("Odd");
  java.Map();
  java.zk.Set("/dubbo/metadata/Odd/r1",
              R"({"services":{"a":{"name":"demo.Odd","protocol":"my_proto","port":2},)"
              R"("b":{"name":"demo.Odd","protocol":"tri"}}})");
  java.Instance(1, "r1");
  const Member member("even");
  const Heard<Providers> lists;
  const Lease lease = member.Subscribe("demo.Odd", lists);
  CHECK(AddressesOf(lists.last()) == "127.0.0.1:1");
  member.Finish();
  CHECK(member.Logged("its protocol is \"my_proto\"") == 1);
}

TEST_CASE("only a thousand applications of a mapping are followed") {
  const JavaApplication java("Crowd");
  std::string names = "Crowd";
  for (int i = 0; i < 1000; ++i) names += Cat(",idle", i);
  java.zk.Set("/dubbo/mapping/demo.Crowd", names);
  java.Document("r1");
  java.Instance(1, "r1");
  const Member member("crowded");
  const Heard<Providers> lists;
  const Lease lease = member.Subscribe("demo.Crowd", lists);
  CHECK(AddressesOf(lists.last()) == "127.0.0.1:1");
  member.Finish();
  CHECK(member.Logged("following only 1000") == 1);
}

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

TEST_CASE("an instance is asked for its metadata in the version that it offers") {
  Application server(Quiet());
  const JavaApplication java("Ask");
  java.Map();
  const std::string v1 = "?version=1.0.0&group=Ask";
  SECTION("version 2") {
    java.Instance(1, "r1", ServeV2(server, std::make_shared<ProviderV2>("Ask"), "Ask"), "2.0.0");
  }
  SECTION("version 1 on dubbo://") {
    const auto provider = std::make_shared<ProviderV1>("Ask");
    java.Instance(1, "r1", Must(server.Export(provider, "dubbo://127.0.0.1:0" + v1)), "1.0.0");
  }
  SECTION("version 1 on tri://") {
    const std::string url =
        Cat("tri://127.0.0.1:0", v1, "&interface=org.apache.dubbo.metadata.MetadataService");
    java.Instance(1, "r1", Must(server.Export(std::make_shared<WrappedProvider>(), url)), "1.0.0");
  }
  const Member member("asker");
  const Heard<Providers> lists;
  const Lease lease = member.Subscribe("demo.Ask", lists);
  CHECK(lists.last().at(0)->ToString() ==
        "tri://127.0.0.1:1/demo.Path?application=Ask&asked=r1&interface=demo.Ask&timestamp=1234");
}

TEST_CASE("a failed fetch of metadata gives no empty list, and is tried again") {
  Application server(Quiet());
  const auto provider = std::make_shared<ProviderV2>("Retry", 1'000'000);
  const JavaApplication java("Retry");
  java.Map();
  java.Instance(1, "r1", ServeV2(server, provider, "Retry"), "2.0.0");

  const Member member("patient", "timeout=500");
  REQUIRE(Eventually([&] { return member->Sync().ok(); }));
  const Heard<Providers> lists;
  const Lease lease = member->Subscribe(ToUrl("consumer:///demo.Retry"), lists);
  CHECK(absl::IsUnavailable(member->Sync()));
  CHECK(Eventually([&] { return provider->calls >= 2 && member->Sync().ok(); }));
  CHECK(lists.all().empty());

  provider->failures = 0;
  CHECK(Becomes(lists, "127.0.0.1:1"));
  CHECK(lists.all().size() == 1);
  member.Finish();
  CHECK(member.Logged("no metadata yet for revision \"r1\" of \"Retry\"") == 1);
}

TEST_CASE("metadata is fetched once for a revision, from whichever instance answers") {
  Application server(Quiet());
  const auto broken = std::make_shared<ProviderV2>("Pair", 1'000'000);
  const auto sound = std::make_shared<ProviderV2>("Pair");
  const JavaApplication java("Pair");
  java.Map();
  java.Instance(1, "r1", ServeV2(server, broken, "Pair"), "2.0.0");
  java.Instance(2, "r1", ServeV2(server, sound, "Pair"), "2.0.0");
  const Member member("pairs");
  const Heard<Providers> lists;
  const Lease lease = member.Subscribe("demo.Pair", lists);
  CHECK(AddressesOf(lists.last()) == "127.0.0.1:1 127.0.0.1:2");
  CHECK(broken->calls <= 1);
  CHECK(sound->calls == 1);
}

TEST_CASE("a slow fetch of metadata holds up only a first list that needs it") {
  Application server(Quiet());
  const auto provider = std::make_shared<ProviderV2>("Slow");
  const JavaApplication java("Slow");
  java.Map();
  java.Document("stored");
  java.Instance(1, "stored");
  const Member member("busy");
  const Heard<Providers> running;
  const Lease first = member.Subscribe("demo.Slow", running);

  java.Instance(2, "slow", ServeV2(server, provider, "Slow"), "2.0.0");
  REQUIRE(provider->barrier.AwaitArrivals(1));
  const Heard<Providers> starting;
  const Lease second = member->Subscribe(ToUrl("consumer:///demo.Slow"), starting);
  java.Instance(3, "stored");
  CHECK(Becomes(running, "127.0.0.1:1 127.0.0.1:3"));
  CHECK(starting.all().empty());
  SECTION("until it ends") { provider->barrier.Open(); }
  SECTION("or the provider is listed at interface level") {
    java.List("tri://127.0.0.1:2/demo.Slow?side=provider");
  }
  CHECK(Becomes(starting, "127.0.0.1:1 127.0.0.1:2 127.0.0.1:3"));
  CHECK(starting.all().size() == 1);
  provider->barrier.Open();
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
