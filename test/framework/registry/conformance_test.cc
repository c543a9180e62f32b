// What every registry promises through RegistrySession, on a real ZooKeeper and a real Nacos, and
// then what is Nacos's own. They share a file so that they share the servers.

#include <filesystem>
#include <list>
#include <set>

#include "absl/time/clock.h"
#include "framework/discovery/names.h"
#include "nlohmann/json.hpp"
#include "spi/timer/clock_watch.h"
#include "test/framework/registry/fixture.h"
#include "test/support/nacos_server.h"

namespace tandem::test {
namespace {

using Text = std::optional<std::string>;

// Its tokens expire all the time, so every case renews them.
constexpr std::chrono::seconds kTokenLifetime(4);

NacosServer& SharedNacos() {
  static NacosServer server({.login = true, .token_lifetime = kTokenLifetime, .properties = {}});
  return server;
}

// A registry's server, and what its administrator can do. A null text removes a config.
struct ZooKeeperBackend {
  std::string url() const { return SharedServer().url(); }
  Text Mapping(const std::string& interface) const {
    return ZooKeeperClient(SharedServer()).Get("/dubbo/mapping/" + interface);
  }
  void SetConfig(const std::string& group, const std::string& key, const Text& text) const {
    const ZooKeeperClient client(SharedServer());
    const std::string path = Cat("/dubbo/config/", group, "/", key);
    text ? client.Set(path, *text) : client.Delete(path);
  }
  void Restart(bool wiped) const {
    ZooKeeperServer& server = SharedServer();
    server.Stop();
    if (wiped) REQUIRE(std::filesystem::remove_all(server.folder() / "data") > 0);
    server.Start();
  }
};

struct NacosBackend {
  std::string url() const { return SharedNacos().url(); }
  Text Mapping(const std::string& interface) const {
    return SharedNacos().GetConfig(interface, "mapping");
  }
  void SetConfig(const std::string& group, const std::string& key, const Text& text) const {
    text ? SharedNacos().PublishConfig(key, group, *text) : SharedNacos().RemoveConfig(key, group);
  }
  void Restart(bool wiped) const {
    wiped ? SharedNacos().Wipe() : SharedNacos().Stop();
    SharedNacos().Start();
  }
};

// A provider's URL. Its metadata is in the registry, since nothing listens at its address.
std::string Listing(std::string_view interface, int port, std::string_view query = {}) {
  return Cat("dubbo://127.0.0.1:", port, "/", interface, "?interface=", interface,
             "&metadata-type=remote&", query);
}

[[nodiscard]] bool Reads(const Heard<Text>& texts, const Text& text) {
  return Eventually([&] { return !texts.all().empty() && texts.last() == text; });
}

struct Level {
  std::string name;
  std::string query;
};

const std::vector<Level> kLevels = {
    {"Interface", "register-mode=interface&migration.step=FORCE_INTERFACE"},
    {"Application", "register-mode=instance&migration.step=FORCE_APPLICATION"}};

#define CONFORMANCE_CASE(promise) TEMPLATE_TEST_CASE(promise, "", ZooKeeperBackend, NacosBackend)

CONFORMANCE_CASE("providers are found with their parameters, replaced and withdrawn") {
  const std::string url = TestType().url();
  const Level level = GENERATE(from_range(kLevels));
  const std::string interface = "life." + level.name;
  const Member consumer("web", level.query, url);
  const Heard<Providers> lists;
  const Lease subscription = consumer.Subscribe(interface, lists);
  CHECK(lists.last().empty());

  const Member first("life", level.query, url);
  Lease lease = first.Register(Listing(interface, 1, "weight=7&note=a%26b%20%22%C3%A9%7D"));
  REQUIRE(Becomes(lists, "127.0.0.1:1"));
  const std::shared_ptr<const Url> found = lists.last().at(0);
  CHECK(found->scheme() == "dubbo");
  CHECK(found->path() == interface);
  CHECK(found->Get("application") == "life");
  CHECK(found->Get("note") == "a&b \"é}");

  const Member second("life", level.query, url);
  const Lease other = second.Register(Listing(interface, 2));
  REQUIRE(Becomes(lists, "127.0.0.1:1 127.0.0.1:2"));
  CHECK(lists.last().at(0) == found);

  const size_t before = lists.all().size();
  lease = first->Register(ToUrl(Listing(interface, 1, "weight=9")));
  REQUIRE(Eventually([&] { return lists.last().at(0)->Get("weight") == "9"; }));
  for (size_t i = before; i < lists.all().size(); ++i) CHECK(lists.all()[i].size() == 2);

  lease.reset();
  CHECK(Becomes(lists, "127.0.0.1:2"));
  second.Finish();
  CHECK(Becomes(lists, ""));
}

CONFORMANCE_CASE("a service on several ports is listed on each, and withdrawn from each alone") {
  const std::string url = TestType().url();
  const Level level = GENERATE(from_range(kLevels));
  const std::string interface = "ports." + level.name;
  const Member member("ports", level.query, url);
  const Heard<Providers> lists;
  const Lease subscription = member.Subscribe(interface, lists);
  Lease dubbo = member.Register(Listing(interface, 1));
  const Lease triple = member.Register(ToUrl(Listing(interface, 2)).SetScheme("tri").ToString());
  REQUIRE(Becomes(lists, "127.0.0.1:1 127.0.0.1:2"));
  dubbo.reset();
  REQUIRE(Becomes(lists, "127.0.0.1:2"));
  CHECK(lists.last().at(0)->scheme() == "tri");
}

CONFORMANCE_CASE("applications that race for a mapping are all in it") {
  const TestType backend;
  std::list<Member> members;
  std::set<std::string> names;
  for (int i = 1; i <= 6; ++i) {
    members.emplace_back(*names.insert(Cat("racer", i)).first, kLevels[1].query, backend.url());
    REQUIRE_OK(members.back()->Sync());
  }
  std::vector<Lease> leases;
  for (const Member& member : members) {
    leases.push_back(
        member->Register(ToUrl(Listing("f.Race", 1 + static_cast<int>(leases.size())))));
  }
  for (const Member& member : members) REQUIRE_OK(member->Sync());
  const std::string mapping = backend.Mapping("f.Race").value_or("");
  CHECK(SplitNames(mapping) == names);
  CHECK(std::ranges::count(mapping, ',') == 5);

  const Heard<Providers> lists;
  const Lease subscription = members.front().Subscribe("f.Race", lists);
  CHECK(Eventually([&] { return lists.last().size() == members.size(); }));
}

CONFORMANCE_CASE("rules and settings are followed as they come, change and go") {
  const TestType backend;
  const Member member("web", "", backend.url());
  const Heard<Text> rule;
  const Heard<Text> settings;
  const Lease leases[] = {member->WatchRule("f.Lab:1.0:g.condition-router", rule),
                          member->WatchConfig("web", "dubbo.properties", settings)};
  REQUIRE_OK(member->Sync());
  CHECK(rule.all() == std::vector<Text>{std::nullopt});

  for (const Text& text : {Text("force: true\n# é"), Text("force: false"), Text()}) {
    backend.SetConfig("dubbo", "f.Lab:1.0:g.condition-router", text);
    CHECK(Reads(rule, text));
  }
  backend.SetConfig("web", "dubbo.properties", "a=b");
  CHECK(Reads(settings, "a=b"));

  const Member latecomer("web", "", backend.url());
  const Heard<Text> first;
  const Lease lease = latecomer->WatchConfig("web", "dubbo.properties", first);
  REQUIRE_OK(latecomer->Sync());
  CHECK(first.all() == std::vector<Text>{"a=b"});
}

CONFORMANCE_CASE("a registry has everything within ten seconds of a restart with or without data") {
  const TestType backend;
  const Member provider("phoenix", "", backend.url());
  const Member consumer("web", "", backend.url());
  const Heard<Providers> lists;
  const Heard<Text> rule;
  std::vector<Lease> leases = {provider.Register(Listing("f.Phoenix", 1)),
                               consumer.Subscribe("f.Phoenix", lists),
                               consumer->WatchRule("phoenix.tag-router", rule)};

  for (const bool wiped : {false, true}) {
    CAPTURE(wiped);
    backend.Restart(wiped);
    const absl::Time back = absl::Now();
    for (const Level& level : kLevels) {
      const Member newcomer("web", level.query, backend.url());
      const Heard<Providers> seen;
      const Lease lease = newcomer->Subscribe(ToUrl("consumer://127.0.0.1/f.Phoenix"), seen);
      REQUIRE(Becomes(seen, "127.0.0.1:1"));
    }
    CHECK(absl::Now() - back < absl::Seconds(10));

    Lease another = provider.Register(Listing("f.Phoenix", 2));
    CHECK(Becomes(lists, "127.0.0.1:1 127.0.0.1:2"));
    backend.SetConfig("dubbo", "phoenix.tag-router", Cat("wiped: ", wiped));
    CHECK(Reads(rule, Cat("wiped: ", wiped)));
    another.reset();
    REQUIRE_OK(provider->Sync());
  }
}

// Nacos's own.

TEST_CASE("Nacos's refusal says what is wrong with the login") {
  const NacosServer& nacos = SharedNacos();
  const auto [login, advice] = GENERATE(
      table<std::string, std::string>({{"", "give the address a username and a password"},
                                       {"nacos:hush@", "check the username and the password"},
                                       {"nobody:hush@", "check the username and the password"},
                                       {"guest:hush@", "needs a role"}}));
  if (login.starts_with("guest")) {
    nacos.Request("POST", "/v3/auth/user", {{"username", "guest"}, {"password", "hush"}});
  }
  const Member member("shop", "", Cat("nacos://", login, nacos.address()));
  Lease lease = member->Register(ToUrl(Listing("f.Locked", 1)));
  CHECK_THAT(MessageOf(member->Sync()), Has(advice) && !Has("hush"));
  lease = member->Subscribe(ToUrl("consumer://127.0.0.1/f.Locked"), [](const Providers&) {});
  CHECK_THAT(MessageOf(member->Sync()), Has(advice));
  member.Finish();
  CHECK(member.Logged("hush") == 0);
}

TEST_CASE("a session outlives its token") {
  const Member member("shop", "", SharedNacos().url());
  const Lease before = member.Register(Listing("f.Early", 1));
  absl::SleepFor(absl::FromChrono(kTokenLifetime) + absl::Seconds(1));
  const Lease after = member.Register(Listing("f.Late", 1));
  member.Finish();
  CHECK(member.Logged("403") == 0);
}

TEST_CASE("namespaces and groups put each entry where Java looks for it") {
  const NacosServer& nacos = SharedNacos();
  const Member member("placed", "namespace=east&group=G&nacos.group=A&register-consumer-url=true",
                      nacos.url());
  const Heard<Providers> lists;
  const Heard<Text> rule;
  const Lease leases[] = {member.Register(Listing("f.Placed", 1, "version=2&group=g")),
                          member.Subscribe("f.Placed?version=2&group=g", lists),
                          member->WatchRule("placed.tag-router", rule)};
  REQUIRE(Becomes(lists, "127.0.0.1:1"));
  const auto listed = [&](const std::string& service, const std::string& group) {
    REQUIRE(Eventually([&] { return nacos.Instances(service, group, "east").size() == 1; }));
    return nacos.Instances(service, group, "east").at(0).at("metadata");
  };
  const nlohmann::json provider = listed("providers:f.Placed:2:g", "G");
  CHECK(provider.at("protocol") == "dubbo");
  CHECK(provider.at("path") == "f.Placed");
  CHECK(provider.at("category") == "providers");
  CHECK(listed("consumers:f.Placed:2:g", "G").at("protocol") == "consumer");
  const std::string revision = listed("placed", "A").at("dubbo.metadata.revision");
  CHECK_THAT(nacos.GetConfig("placed", revision, "east").value_or(""), Has("g/f.Placed:2:dubbo"));
  CHECK(nacos.GetConfig("f.Placed", "mapping", "east") == "placed");
  nacos.PublishConfig("placed.tag-router", "dubbo", "force: true", "east");
  CHECK(Reads(rule, "force: true"));

  const Member outsider("web", "", nacos.url());
  const Heard<Providers> elsewhere;
  const Lease lease = outsider.Subscribe("f.Placed?version=2&group=g", elsewhere);
  CHECK(elsewhere.last().empty());
  CHECK(nacos.Instances("consumers:f.Placed:2:g").empty());
}

TEST_CASE("a list or a * selects several of Nacos's services, also those that come later") {
  const Member member("many", kLevels[0].query, SharedNacos().url());
  std::vector<Lease> leases = {member.Register(Listing("f.Many", 1, "group=a")),
                               member.Register(Listing("f.Many", 2, "group=b")),
                               member.Register(Listing("f.Many", 3, "group=b&version=2")),
                               member.Register(Listing("f.Many", 4))};
  const Heard<Providers> listed;
  const Heard<Providers> any;
  const Heard<Text> rule;
  leases.push_back(member->WatchRule("f.Many::*.configurators", rule));
  leases.push_back(member.Subscribe("f.Many?group=a,b", listed));
  leases.push_back(member.Subscribe("f.Many?group=*", any));
  CHECK(Becomes(listed, "127.0.0.1:1 127.0.0.1:2"));
  CHECK(Becomes(any, "127.0.0.1:1 127.0.0.1:2 127.0.0.1:4"));
  CHECK(Reads(rule, std::nullopt));

  leases.push_back(member.Register(Listing("f.Many", 5, "group=c")));
  AdvanceClock(absl::Seconds(10));
  REQUIRE_OK(member->Sync());
  CHECK(Becomes(any, "127.0.0.1:1 127.0.0.1:2 127.0.0.1:4 127.0.0.1:5"));
}

TEST_CASE("an instance that is disabled in Nacos gets no calls") {
  const NacosServer& nacos = SharedNacos();
  const Level level = GENERATE(from_range(kLevels), Level{"Both", "migration.step=UNION"});
  const std::string name = "Switch" + level.name;
  const auto options = [&] {
    ApplicationOptions made = Quiet(name);
    made.registry = Cat(nacos.url(), "?timeout=60000&file-cache=false&shutdown.lag=0");
    return made;
  };
  std::list<Application> servers;
  std::vector<Exported> exports;
  for (const int number : {0, 1}) {
    const auto say = [number](ServerCall&, const Note&, Note& reply) {
      reply.set_number(number);
      return absl::OkStatus();
    };
    exports.push_back(Must(servers.emplace_back(options()).Export(
        std::make_shared<TestProvider>(say), AnyPort("interface=f." + name))));
    REQUIRE_OK(servers.back().Online());
  }
  Application client(options());
  const auto echo = Must(client.Refer<EchoConsumer>(
      Cat("registry://?check=false&loadbalance=roundrobin&interface=f.", name,
          "&migration.step=", ToUrl("x://?" + level.query).Get("migration.step").value_or(""))));
  const auto answers_come_from = [&](const std::set<int64_t>& numbers) {
    return Eventually([&] {
      std::set<int64_t> seen;
      for (int i = 0; i < 10; ++i) {
        if (const Outcome reply = echo.Say({}); reply.ok()) seen.insert(reply->number());
      }
      return seen == numbers;
    });
  };
  const auto set_enabled = [&](int number, bool enabled) {
    nacos.SetEnabled(level.name == "Interface" ? Cat("providers:f.", name, "::") : name,
                     exports[number].url().port(), enabled);
  };
  REQUIRE(answers_come_from({0, 1}));
  set_enabled(0, false);
  CHECK(answers_come_from({1}));
  set_enabled(1, false);
  CHECK(answers_come_from({}));
  set_enabled(0, true);
  CHECK(answers_come_from({0}));
}

TEST_CASE("a long list of methods fits Nacos's limit, and what cannot is explained") {
  const Member member("wordy", kLevels[0].query, SharedNacos().url());
  const Heard<Providers> lists;
  const std::string long_text(1024, 'm');
  const Lease leases[] = {member.Register(Listing("f.Wordy", 1, "methods=a,b")),
                          member.Register(Listing("f.Wordy", 2, "timeout=5&methods=" + long_text)),
                          member.Subscribe("f.Wordy", lists)};
  REQUIRE(Becomes(lists, "127.0.0.1:1 127.0.0.1:2"));
  CHECK(lists.last().at(0)->Get("methods") == "a,b");
  CHECK(lists.last().at(1)->Get("timeout") == "5");

  Lease too_long = member->Register(ToUrl(Listing("f.Wordy", 3, "zone=" + long_text)));
  CHECK_THAT(MessageOf(member->Sync()), Has("Nacos allows 1024"));
  too_long.reset();
  const Lease next = member.Register(Listing("f.Wordy", 4));
  CHECK(Becomes(lists, "127.0.0.1:1 127.0.0.1:2 127.0.0.1:4"));
}

TEST_CASE("a provider stays listed while Nacos resets its connection") {
  const NacosServer& nacos = SharedNacos();
  REQUIRE(Eventually([&] { return nacos.Connections().empty(); }));
  const Member provider("moved", kLevels[0].query + "&backup=127.0.0.1:1", nacos.url());
  const Lease lease = provider.Register(Listing("f.Moved", 1));
  const std::string connection = nacos.Connections().at(0);
  const Member consumer("web", kLevels[0].query, nacos.url());
  const Heard<Providers> lists;
  const Lease subscription = consumer.Subscribe("f.Moved", lists);
  REQUIRE(Becomes(lists, "127.0.0.1:1"));
  const size_t before = lists.all().size();

  nacos.ResetConnection(connection);
  REQUIRE(Eventually([&] { return std::ranges::count(nacos.Connections(), connection) == 0; }));
  const Lease later = provider.Register(Listing("f.Moved", 2));
  REQUIRE(Becomes(lists, "127.0.0.1:1 127.0.0.1:2"));
  CHECK(lists.all().size() == before + 1);
}

}  // namespace
}  // namespace tandem::test
