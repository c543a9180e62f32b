// What a session makes of the entries that others write, in a store that is only memory.

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "protocol/hessian/writer.h"
#include "test/framework/discovery/fixture.h"
#include "test/framework/discovery/metadata_service.tandem.h"

namespace tandem::test {
namespace {

namespace dubbo = org::apache::dubbo::metadata;

// Writes the entries of a Java application, which has the interface "demo.<name>".
class JavaApplication {
 public:
  explicit JavaApplication(std::string name) : name_(std::move(name)) {}

  void Set(const std::string& key, const std::string& text) const {
    registry->Change([&](Content& content) { content.texts[key] = text; });
  }
  void Map(const std::optional<std::string>& names = std::nullopt) const {
    Set("mapping/demo." + name_, names.value_or(name_));
  }
  void List(const std::string& url) const {
    const auto parsed = std::make_shared<Url>(ToUrl(url));
    registry->Change([&](Content& content) { content.urls[url] = parsed; });
  }

  void Instance(uint16_t port, std::string_view revision,
                Url::Parameters keys = {{"dubbo.metadata.storage-type", "remote"}}) const {
    keys["timestamp"] = "1234";
    keys["dubbo.metadata.revision"] = revision;
    const auto instance =
        std::make_shared<ServiceInstance>(ServiceInstance{name_, "127.0.0.1", port, keys});
    registry->Change([&](Content& content) { content.instances[Cat(port)] = instance; });
  }
  // An instance that keeps its metadata itself.
  void Instance(uint16_t port, std::string_view revision, const Exported& service,
                std::string_view version) const {
    Instance(port, revision,
             {{"meta-v", Cat(version)},
              {"dubbo.metadata-service.url-params",
               Cat(R"({"protocol":")", service.url().scheme(), R"(","port":")",
                   service.url().port(), R"("})")}});
  }
  void Remove(int port) const {
    registry->Change([&](Content& content) { content.instances.erase(Cat(port)); });
  }
  void Document(std::string_view revision, int port = -1) const {
    Set(Cat("metadata/", name_, "/", revision),
        Cat(R"({"services":{"other":{"name":"demo.Other","protocol":"tri"},"it":{"name":"demo.)",
            name_, R"(","protocol":"tri","port":)", port, "}}}"));
  }

  const std::shared_ptr<MemoryRegistry> registry = std::make_shared<MemoryRegistry>();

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
  java.List(
      "tri://127.0.0.1:4/demo.Steps?default.group=old&default.timeout=7&default.weight=1&weight=2");
  java.Map();
  java.Document("r1");
  java.Instance(2, "r1");
  java.Instance(3, "r1");

  const MemoryMember member(java.registry, "chooser", "migration.step=FORCE_INTERFACE");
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
  java.Map("");
  CHECK(list("migration.step=FORCE_APPLICATION&provided-by=Nobody,Steps").size() == 2);
  java.Map();

  const Heard<Providers> lists;
  const MemoryMember plain(java.registry, "plain");
  const Lease lease = plain.Subscribe("demo.Steps", lists);
  Names urls;
  for (const auto& url : lists.last()) urls.push_back(url->ToString());
  CHECK(urls ==
        Names{"tri://127.0.0.1:1/demo.Steps?from=node&interface=demo.Steps",
              "tri://127.0.0.1:2/demo.Steps?from=node&interface=demo.Steps&timestamp=1234",
              "tri://127.0.0.1:3/demo.Steps?application=Steps&interface=demo.Steps&timestamp=1234",
              "tri://127.0.0.1:4/demo.Steps?default.group=old&default.timeout=7&default.weight=1"
              "&group=old&interface=demo.Steps&timeout=7&weight=2"});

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
  const MemoryMember member(java.registry, "latest");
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
  const MemoryMember member(java.registry, "bereft");
  const Heard<Providers> lists;
  const Lease lease = member.Subscribe("demo.Last", lists);
  CHECK(AddressesOf(lists.last()) == "127.0.0.1:1");
  java.Remove(1);
  CHECK(Becomes(lists, ""));
}

TEST_CASE("a service whose protocol cannot be in a URL is skipped") {
  const JavaApplication java("Odd");
  java.Map();
  java.Set("metadata/Odd/r1",
           R"({"services":{"a":{"name":"demo.Odd","protocol":"my_proto","port":2},)"
           R"("b":{"name":"demo.Odd","protocol":"tri"}}})");
  java.Instance(1, "r1");
  const MemoryMember member(java.registry, "even");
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
  java.Map(names);
  java.Document("r1");
  java.Instance(1, "r1");
  const MemoryMember member(java.registry, "crowded");
  const Heard<Providers> lists;
  const Lease lease = member.Subscribe("demo.Crowd", lists);
  CHECK(AddressesOf(lists.last()) == "127.0.0.1:1");
  member.Finish();
  CHECK(member.Logged("following only 1000") == 1);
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
  const MemoryMember member(java.registry, "asker");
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

  const MemoryMember member(java.registry, "patient", "timeout=500");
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
  const MemoryMember member(java.registry, "pairs");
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
  const MemoryMember member(java.registry, "busy");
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

TEST_CASE("an instance with a new revision counts as it was until the metadata is there") {
  const JavaApplication java("Grows");
  java.Map();
  java.Document("r1", 10);
  java.Instance(1, "r1");
  const MemoryMember member(java.registry, "waits");
  const Heard<Providers> lists;
  const Lease lease = member.Subscribe("demo.Grows", lists);
  for (const char* revision : {"r2", "r3"}) {
    java.Instance(1, revision);
    REQUIRE(Eventually([&] { return member.Logged(Cat("revision \"", revision)) == 1; }));
  }
  CHECK(lists.all().size() == 1);
  java.Document("r3", 30);
  CHECK(Becomes(lists, "127.0.0.1:30"));
  CHECK(lists.all().size() == 2);
}

TEST_CASE("mappings and metadata come from the metadata report, and its outage hides nobody") {
  const JavaApplication java("Apart");
  const JavaApplication report("Apart");
  report.Map();
  report.Document("r1");
  java.Instance(1, "r1");
  java.List("tri://127.0.0.1:2/demo.Apart");
  report.registry->SetAway(true);
  const MemoryMember member(java.registry, "split", "metadata-report=report://", report.registry);
  const Heard<Providers> lists;
  const Lease lease = member.Subscribe("demo.Apart", lists);
  CHECK(AddressesOf(lists.last()) == "127.0.0.1:2");

  report.registry->SetAway(false);
  CHECK(Becomes(lists, "127.0.0.1:1 127.0.0.1:2"));
  report.registry->SetAway(true);
  java.Instance(3, "r1");
  CHECK(Becomes(lists, "127.0.0.1:1 127.0.0.1:2 127.0.0.1:3"));
}

TEST_CASE("the first list after an outage says so, even if it has not changed") {
  const JavaApplication java("Back");
  java.List("tri://127.0.0.1:1/demo.Back");
  const MemoryMember member(java.registry, "wary");
  const Heard<std::string> heard;
  const Lease lease = member->WatchProviders(
      ToUrl("consumer:///demo.Back"), [heard](const Providers& providers, bool after_outage) {
        heard(Cat(providers.size(), after_outage ? " after an outage" : ""));
      });
  REQUIRE_OK(member->Sync());
  java.registry->Change([](Content& content) { ++content.epoch; });
  REQUIRE_OK(member->Sync());
  java.List("tri://127.0.0.1:2/demo.Back");
  REQUIRE_OK(member->Sync());
  java.registry->Wipe();
  REQUIRE_OK(member->Sync());
  CHECK(heard.all() == Names{"1", "1 after an outage", "2", "0 after an outage"});

  // So does the first that is really read, if the server refuses for a while.
  java.List("tri://127.0.0.1:1/demo.Back");
  REQUIRE_OK(member->Sync());
  java.registry->Change([](Content& content) {
    ++content.epoch;
    content.urls.clear();
    content.read_refusal = absl::InternalError("starting");
  });
  REQUIRE_OK(member->Sync());
  java.registry->Change([](Content& content) { content.read_refusal = absl::OkStatus(); });
  REQUIRE_OK(member->Sync());
  CHECK(heard.last() == "0 after an outage");
}

TEST_CASE("where instances can be disabled, a provider of both levels needs its instance") {
  const JavaApplication java("Off");
  const bool hides = java.registry->hides_disabled = GENERATE(true, false);
  java.Map();
  java.Document("r1");
  for (const int port : {1, 2}) {
    java.List(Cat("tri://127.0.0.1:", port, "/demo.Off?application=Off&service-name-mapping=true"));
  }
  java.List("tri://127.0.0.1:3/demo.Off?application=Off");
  const MemoryMember member(java.registry, "obeys");
  const Heard<Providers> lists;
  const Lease lease = member.Subscribe("demo.Off", lists);
  const std::string all = "127.0.0.1:1 127.0.0.1:2 127.0.0.1:3";
  CHECK(AddressesOf(lists.last()) == all);  // Its instances may be where we do not look.
  java.Instance(1, "r1");
  REQUIRE_OK(member->Sync());
  CHECK(AddressesOf(lists.last()) == (hides ? "127.0.0.1:1 127.0.0.1:3" : all));
  java.Remove(1);
  REQUIRE_OK(member->Sync());
  CHECK(AddressesOf(lists.last()) == (hides ? "127.0.0.1:3" : all));
}

TEST_CASE("only dubbo-go's providers are found by a service's proto name") {
  const JavaApplication other("Proto");
  other.Map();
  other.Document("ours");
  other.Instance(1, "ours");
  other.Set("metadata/Proto/go", R"({"services":{"it":{"name":"demo.Proto","protocol":"tri",)"
                                 R"("params":{"release":"dubbo-golang-3.3.0"}}}})");
  other.Instance(2, "go");
  const MemoryMember member(other.registry, "bilingual");
  const Heard<Providers> lists;
  const Lease lease = member.Subscribe("com.shop.Proto?tandem.proto-name=demo.Proto", lists);
  REQUIRE(AddressesOf(lists.last()) == "127.0.0.1:2");
  CHECK(lists.last()[0]->path() == "demo.Proto");
}

TEST_CASE("a first list waits for more revisions than one pass reads") {
  const JavaApplication java("Many");
  java.Map();
  for (uint16_t port = 1; port <= 600; ++port) {
    java.Document(Cat("r", port));
    java.Instance(port, Cat("r", port));
  }
  const MemoryMember member(java.registry, "patient");
  const Heard<Providers> lists;
  const Lease lease = member.Subscribe("demo.Many", lists);
  CHECK(lists.all().at(0).size() == 600);
}

TEST_CASE("the rules that are URLs come as one text") {
  using Text = std::optional<std::string>;
  const JavaApplication java("Old");
  const MemoryMember member(java.registry, "ruled");
  const Heard<Text> texts;
  const Lease lease = member->WatchUrlRules(ToUrl("consumer:///demo.Old"), texts);
  REQUIRE_OK(member->Sync());
  java.List("route://0.0.0.0/demo.Old?category=routers");
  java.List("override://0.0.0.0/demo.Old?category=configurators&timeout=5");
  java.List("tri://127.0.0.1:1/demo.Old");
  REQUIRE_OK(member->Sync());
  CHECK(texts.all().front() == std::nullopt);
  CHECK(texts.last() ==
        "override://0.0.0.0/demo.Old?category=configurators&timeout=5\n"
        "route://0.0.0.0/demo.Old?category=routers");
}

}  // namespace
}  // namespace tandem::test
