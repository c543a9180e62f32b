// What a session writes and in which order, and what an application makes of several stores.

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "spi/timer/clock_watch.h"
#include "test/framework/discovery/fixture.h"
#include "test/framework/discovery/metadata_service.tandem.h"
#include "test/framework/footprint/folder.h"
#include "test/support/sides.h"

namespace tandem::test {
namespace {

namespace dubbo = org::apache::dubbo::metadata;

struct TwoStores {
  // Forgets the writes that it returns.
  static Names TakeJournal(MemoryRegistry& registry) {
    Names journal;
    registry.Change([&](Content& content) { journal = std::exchange(content.journal, {}); });
    return journal;
  }

  // It goes online at once, and stops without waiting for its consumers.
  std::unique_ptr<Application> Start(std::string_view name, std::string_view registries) const {
    ApplicationOptions options = Quiet(name);
    const std::string keys = "?file-cache=false&shutdown.lag=0&timeout=60000&";
    options.registry = absl::StrReplaceAll(AbslView(registries), {{"?", "://here" + keys}});
    auto app = std::make_unique<Application>(options);
    REQUIRE_OK(app->extensions().Register<StoreFactory>("one", one));
    REQUIRE_OK(app->extensions().Register<StoreFactory>("two", two));
    REQUIRE_OK(app->Online());
    return app;
  }

  // Its replies have its name.
  std::unique_ptr<Application> Provide(std::string_view name, std::string_view registries,
                                       const std::string& url = AnyPort()) const {
    std::unique_ptr<Application> app = Start(name, registries);
    const auto say = [name = Cat(name)](ServerCall& /*call*/, const Note& /*request*/,
                                        Note& reply) {
      reply.set_text(name);
      return absl::OkStatus();
    };
    REQUIRE_OK(app->Export(std::make_shared<TestProvider>(say), url));
    REQUIRE_OK(app->Online());
    return app;
  }

  static EchoConsumer Refer(Application& app, std::string_view query = {}) {
    return Must(app.Refer<EchoConsumer>(Cat("registry://?advertise.host=127.0.0.1&retries=0&",
                                            "loadbalance=roundrobin&", kPatient, query)));
  }

  // Who answers a round of calls, sorted. A call that fails counts as "!".
  static std::string Answerers(const EchoConsumer& consumer) {
    std::string names;
    for (int i = 0; i < 6; ++i) {
      const Outcome reply = consumer.Say({});
      names += reply.ok() ? reply->text() : "!";
    }
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    return names;
  }
  [[nodiscard]] static bool Reaches(const EchoConsumer& consumer, std::string_view names) {
    return Eventually([&] { return Answerers(consumer) == names; });
  }

  const std::shared_ptr<MemoryRegistry> one = std::make_shared<MemoryRegistry>();
  const std::shared_ptr<MemoryRegistry> two = std::make_shared<MemoryRegistry>();
};

TEST_CASE_METHOD(TwoStores, "what is new is written before what it replaces is withdrawn") {
  const MemoryMember member(one, "shop");
  Lease lease = member.Register("tri://127.0.0.1:1/demo.Order?weight=1");
  CHECK(TakeJournal(*one) == Names{"+url", "+mapping", "+metadata", "+instance"});

  one->SetAway(true);
  REQUIRE(Eventually([&] { return !member->connected(); }));
  lease = member->Register(ToUrl("tri://127.0.0.1:1/demo.Order?weight=2"));
  one->SetAway(false);
  REQUIRE_OK(member->Sync());
  const Names journal = TakeJournal(*one);
  CHECK(Names(journal.begin(), journal.begin() + 3) == Names{"+url", "+metadata", "+instance"});
  CHECK(Names(journal.end() - 2, journal.end()) == Names{"-metadata", "-url"});

  lease.reset();
  REQUIRE_OK(member->Sync());
  CHECK(TakeJournal(*one) == Names{"-instance", "-metadata", "-url"});
  CHECK(one->content().texts.at("mapping/demo.Order") == "shop");
}

TEST_CASE_METHOD(TwoStores, "everything is written again when a store comes back empty") {
  const MemoryMember member(one, "shop", "metadata-report=report://", two);
  const Lease lease = member.Register("tri://127.0.0.1:1/demo.Order");
  CHECK(TakeJournal(*one) == Names{"+url", "+instance"});
  CHECK(TakeJournal(*two) == Names{"+mapping", "+metadata"});
  for (const auto& registry : {one, two}) {
    const Content before = registry->content();
    registry->Wipe();
    REQUIRE_OK(member->Sync());
    const Content after = registry->content();
    CHECK(after.texts == before.texts);
    CHECK(after.urls.size() == before.urls.size());
    CHECK(after.instances.size() == before.instances.size());
  }
}

TEST_CASE_METHOD(TwoStores, "a report that is down holds up nothing that it already has") {
  const MemoryMember member(one, "shop", "metadata-report=report://", two);
  const Lease lease = member.Register("tri://127.0.0.1:1/demo.Order");
  two->SetAway(true);
  one->Wipe();
  const Lease subscription = member.Subscribe("demo.Order", {});
  CHECK(one->content().instances.size() == 1);
}

TEST_CASE_METHOD(TwoStores, "a provider's URL stays while its replacement is refused") {
  const MemoryMember member(one, "shop", "register-mode=interface");
  Lease lease = member.Register("tri://127.0.0.1:1/demo.Order?weight=1");
  one->Change([](Content& content) {
    content.before_write = [](const std::string& write, Content& /*now*/) {
      return write == "+url" ? absl::InternalError("busy") : absl::OkStatus();
    };
  });
  lease = member->Register(ToUrl("tri://127.0.0.1:1/demo.Order?weight=2"));
  CHECK_THAT(MessageOf(member->Sync()), Has("busy"));
  CHECK(one->content().urls.size() == 1);
  lease.reset();
  CHECK_OK(member->Sync());
  CHECK(one->content().urls.empty());
}

TEST_CASE_METHOD(TwoStores, "a lost race for the mapping loses neither application") {
  one->Change([](Content& content) {
    content.before_write = [](const std::string& write, Content& now) {
      if (write == "+mapping") now.texts.emplace("mapping/demo.Order", "rival");
      return absl::OkStatus();
    };
  });
  const MemoryMember member(one, "shop");
  const Lease lease = member.Register("tri://127.0.0.1:1/demo.Order");
  CHECK(one->content().texts.at("mapping/demo.Order") == "rival,shop");
}

TEST_CASE_METHOD(TwoStores, "an instance waits for its metadata, and a refusal is tried again") {
  const bool throws = GENERATE(false, true);
  one->Change([&](Content& content) {
    content.before_write = [throws](const std::string& write, Content& /*now*/) {
      if (write != "+metadata") return absl::OkStatus();
      if (throws) throw std::runtime_error("not here");
      return absl::PermissionDeniedError("not here");
    };
  });
  const MemoryMember member(one, "shop", throws ? "timeout=100" : "");
  const Lease lease = member->Register(ToUrl("tri://127.0.0.1:1/demo.Order"));
  CHECK(Eventually([&] { return absl::StrContains(member->Sync().message(), "not here"); }));
  CHECK(one->content().instances.empty());
  CHECK(one->content().urls.size() == 1);

  one->Change([](Content& content) { content.before_write = nullptr; });
  CHECK(Eventually([&] { return member->Sync().ok(); }));
  CHECK(one->content().instances.size() == 1);
}

TEST_CASE_METHOD(TwoStores, "two programs of one name both start from the cache") {
  const ScratchFolder folder;
  const std::string cached = Cat("file-cache=true&file=", folder / "cache.json");
  const MemoryMember provider(one, "shop");
  const Lease orders = provider.Register("tri://127.0.0.1:1/demo.Order");
  const Lease stock = provider.Register("tri://127.0.0.1:2/demo.Stock");
  {
    const MemoryMember first(one, "twin", cached);
    const MemoryMember second(one, "twin", cached);
    const Lease a = first.Subscribe("demo.Order", {});
    const Lease b = second.Subscribe("demo.Stock", {});
    const Lease c = provider.Register("tri://127.0.0.1:3/demo.Order");
    REQUIRE_OK(first->Sync());
    one->SetAway(true);
  }
  const MemoryMember later(one, "twin", cached + "&timeout=50");
  for (const auto& [interface, addresses] : {std::pair("demo.Order", "127.0.0.1:1 127.0.0.1:3"),
                                             std::pair("demo.Stock", "127.0.0.1:2")}) {
    const Heard<Providers> lists;
    const Lease lease = later->Subscribe(ToUrl(Cat("consumer:///", interface)), lists);
    CHECK(Becomes(lists, addresses));
  }
}

TEST_CASE_METHOD(TwoStores, "a provider gives out its metadata itself, unless it is told not to") {
  const std::string scheme = GENERATE("dubbo", "tri");
  const bool local = GENERATE(true, false);
  const auto a = Provide("a", "one?register-mode=instance",
                         Cat(scheme, "://127.0.0.1:0?token=true&dispatcher=direct&payload=999999",
                             local ? "" : "&metadata-type=remote"));
  const Content content = one->content();
  const ServiceInstance& instance = *content.instances.begin()->second;
  CHECK(instance.metadata.at("dubbo.metadata.storage-type") == (local ? "local" : "remote"));
  const size_t mappings = scheme == "tri" ? 2 : 1;  // the proto name has one too
  CHECK(content.texts.size() == mappings + (local ? 0 : 1));
  const auto web = Start("web", "one?");
  CHECK(Answerers(Refer(*web)) == "a");

  // Version 1, which is served on either protocol.
  const auto service = Must(web->Refer<dubbo::MetadataServiceConsumer>(
      Cat(scheme, "://127.0.0.1:", instance.port, "?group=a&version=1.0.0&check=false&", kPatient,
          "interface=org.apache.dubbo.metadata.MetadataService")));
  dubbo::MetadataRequest request;
  CHECK_FALSE(service.GetMetadataInfo(request).ok());
  request.set_revision(instance.metadata.at("dubbo.metadata.revision"));
  const absl::StatusOr<dubbo::MetadataInfo> info = service.GetMetadataInfo(request);
  REQUIRE(info.ok() == local);
  if (local) CHECK(info->services().begin()->second.port() == instance.port);
}

TEST_CASE_METHOD(TwoStores, "a consumer of two registries calls each provider once") {
  const auto a = Provide("a", "one?");
  const auto b = Provide("b", "one? | two?");
  const auto c = Provide("c", "one?register=false&use-as-config-center=false;two?");
  const auto d = Provide("d", "one?id=old|two?id=new", AnyPort("registry-ids=new"));
  const auto web = Start("web", "one?id=old|two?id=new");
  const EchoConsumer both = Refer(*web);
  std::string names;
  for (int i = 0; i < 4; ++i) names += Must(both.Say({})).text();
  std::ranges::sort(names);
  CHECK(names == "abcd");
  CHECK(Answerers(Refer(*web, "registry-ids=old")) == "ab");
  CHECK(Answerers(Refer(*Start("picky", "one?subscribe=false|two?"))) == "bcd");
  CHECK_THAT(MessageOf(web->Refer<EchoConsumer>("registry://?registry-ids=odl")),
             Has("\"odl\"") && Has("new, old"));

  // One that is down neither stops the other nor is forgotten.
  one->SetAway(true);
  REQUIRE_OK(c->Shutdown());
  CHECK(Reaches(both, "abd"));
  one->SetAway(false);
}

TEST_CASE_METHOD(TwoStores, "a rule comes from the first registry that has it") {
  const auto a = Provide("a", "one?");
  const auto b = Provide("b", "two?");
  const auto web = Start("web", "one?|two?");
  const EchoConsumer consumer = Refer(*web);
  const std::string key = "config/dubbo/web.condition-router";
  const auto prefer = [&](MemoryRegistry& registry, std::string_view name) {
    registry.Change([&](Content& content) {
      content.texts[key] = Cat("conditions: ['=> application = ", name, "']");
    });
  };
  prefer(*two, "b");
  CHECK(Reaches(consumer, "b"));
  prefer(*one, "a");
  CHECK(Reaches(consumer, "a"));
  CHECK(Answerers(Refer(*Start("web", "one?use-as-config-center=false|two?"))) == "b");
  one->Change([&](Content& content) { content.texts.erase(key); });
  CHECK(Reaches(consumer, "b"));
}

TEST_CASE_METHOD(TwoStores, "providers that an outage has unlisted keep their calls") {
  const auto a = Provide("a", "one?register-mode=interface");
  const auto b = Provide("b", "one?register-mode=interface");
  const auto c = Provide("c", "one?register-mode=interface");
  // The consumer's registry is a copy, to which the providers do not return by themselves.
  const auto copy = [&](std::string_view names) {
    auto urls = one->content().urls;
    std::erase_if(urls, [&](const auto& each) {
      return names.find(*each.second->Get("application")) == std::string_view::npos;
    });
    two->Change([&](Content& content) { content.urls = urls; });
  };
  copy("abc");
  const auto web = Start("web", "two?");
  const EchoConsumer consumer = Refer(*web);
  // A second consumer waits until the first has heard.
  const auto heard = [&] { Refer(*web, "check=false"); };
  two->Wipe();
  heard();
  CHECK(Answerers(consumer) == "abc");
  copy("a");
  heard();
  CHECK(Answerers(consumer) == "abc");

  SECTION("until they have been listed again") {
    copy("ab");
    heard();
    copy("a");
    heard();
    CHECK(Answerers(consumer) == "ac");
  }
  SECTION("for five minutes") {
    AdvanceClock(absl::Minutes(5));
    CHECK(Reaches(consumer, "a"));
  }
}

TEST_CASE_METHOD(TwoStores, "the last provider gets no calls once it has gone offline") {
  const auto a = Provide("a", "one?");
  const auto web = Start("web", "one?");
  const EchoConsumer consumer = Refer(*web);
  const EchoConsumer protective = Refer(*web, "enable-empty-protection=true");
  REQUIRE_OK(a->Offline());
  CHECK(Reaches(consumer, "!"));
  CHECK(Answerers(protective) == "a");
}

}  // namespace
}  // namespace tandem::test
