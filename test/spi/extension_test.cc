#include "tandem/extension.h"

#include <atomic>
#include <latch>
#include <stdexcept>
#include <thread>

#include "spi/base/text.h"
#include "test/spi/greeting.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

using GreetingPtr = std::shared_ptr<Greeting>;

GreetingPtr Make(std::string text) { return std::make_shared<Greeting>(Greeting{std::move(text)}); }

struct Registry : ExtensionRegistry {
  void Add(const std::string& name, const Activation& activation = {}) {
    REQUIRE_OK(Register<Greeting>(name, Make(name), activation));
  }

  void AddWrapper(const std::string& label, int order) {
    Wrap<Greeting>(
        [this, label](std::string_view, const GreetingPtr& inner) {
          ++wrapper_runs;
          return Make(Cat(label, "(", inner->text, ")"));
        },
        order);
  }

  std::string Active(std::string_view query, std::string_view list, Side side = Side::kProvider) {
    std::string names;
    const Url url = Must(Url::Parse(Cat("dubbo://h?", query)));
    for (const GreetingPtr& one : Must(Activate<Greeting>(url, side, list))) names += one->text;
    return names;
  }

  std::atomic<int> wrapper_runs = 0;
};

TEST_CASE("a URL chooses by method, then by key, then the default") {
  Registry registry;
  for (const char* name : {"c", "a", "b"}) registry.Add(name);
  CHECK_THAT(MessageOf(registry.Get<Greeting>()), Has("no default; choose one of: a, b, c"));
  REQUIRE_OK(registry.SetDefault<Greeting>("c"));
  const Url url = Must(Url::Parse("dubbo://h?greeting=a&sayHello.greeting=b"));
  CHECK(Must(registry.Adaptive<Greeting>(url, "SayHello"))->text == "b");
  CHECK(Must(registry.Adaptive<Greeting>(url, "Other"))->text == "a");
  CHECK(Must(registry.Adaptive<Greeting>(Must(Url::Parse("dubbo://h"))))->text == "c");
  CHECK(registry.Names<Greeting>() == std::vector<std::string>{"a", "b", "c"});
}

TEST_CASE("an unknown extension's error lists the known ones") {
  Registry registry;
  registry.Add("hi");
  registry.Add("hello");
  const std::string expected = "greeting=helo is not a known extension; choose one of: hello, hi";
  CHECK(MessageOf(registry.Get<Greeting>("helo")) == expected);
  CHECK(MessageOf(registry.SetDefault<Greeting>("helo")) == expected);
  CHECK(MessageOf(registry.Activate<Greeting>({}, Side::kProvider, "hi,helo")) == expected);
  CHECK(MessageOf(registry.Activate<Greeting>({}, Side::kProvider, "-helo")) == expected);
}

TEST_CASE("a name must be free and fit in a list") {
  Registry registry;
  registry.Add("a");
  CHECK(absl::IsAlreadyExists(registry.Register<Greeting>("a", Make("again"))));
  CHECK(absl::IsInvalidArgument(registry.Register<Greeting>("b", nullptr)));
  for (const char* name : {"", "a,b", "-a", "a b", "default"}) {
    CHECK(absl::IsInvalidArgument(registry.Register<Greeting>(name, Make(name))));
  }
  CHECK(Must(registry.Get<Greeting>("a"))->text == "a");
}

TEST_CASE("a list edits the automatic extensions") {
  Registry registry;
  registry.Add("a");
  registry.Add("b");
  registry.Add("X", {.sides = {Side::kProvider}, .order = 1});
  registry.Add("Y", {.sides = {Side::kProvider, Side::kConsumer}, .order = 1});
  registry.Add("Z", {.sides = {Side::kProvider}, .order = -1});
  CHECK(registry.Active("", "") == "ZXY");
  CHECK(registry.Active("", "", Side::kConsumer) == "Y");
  CHECK(registry.Active("", "X", Side::kConsumer) == "YX");
  CHECK(registry.Active("", "b, a,,b") == "ZXYba");
  CHECK(registry.Active("", "a,default,b") == "aZXYb");
  CHECK(registry.Active("", "Y,default") == "YZX");
  CHECK(registry.Active("", "-X,a,-a") == "ZY");
  CHECK(registry.Active("", "-default,a") == "a");
}

TEST_CASE("any one of its keys activates an extension") {
  Registry registry;
  registry.Add("k", {.sides = {Side::kProvider}, .keys = {"cache", "mode:fast"}});
  for (const char* query : {"cache=lru", "sayHello.cache=1", "mode=fast", "Get.mode=fast"}) {
    CHECK(registry.Active(query, "") == "k");
  }
  for (const char* query : {"", "cache", "cache=False", "cache=0", "cache=null", "cache=N/A",
                            "nocache=1", "mode=slow"}) {
    CHECK(registry.Active(query, "").empty());
  }
}

TEST_CASE("wrappers run once for each name, the lowest order outermost") {
  Registry registry;
  registry.Add("a");
  registry.AddWrapper("mid", 1);
  registry.AddWrapper("in", 2);
  CHECK(Must(registry.Get<Greeting>("a"))->text == "mid(in(a))");
  registry.AddWrapper("out", 0);
  CHECK(registry.Active("", "a") == "out(mid(in(a)))");
  CHECK(registry.wrapper_runs == 3);
  registry.AddWrapper("core", 3);
  CHECK(Must(registry.Get<Greeting>("a"))->text == "out(mid(in(core(a))))");
}

TEST_CASE("threads that look up at once share one wrapped extension") {
  Registry registry;
  registry.Add("a");
  registry.AddWrapper("in", 1);
  registry.AddWrapper("out", 0);
  std::vector<GreetingPtr> found(32);
  std::latch start(std::ssize(found));
  std::vector<std::thread> threads;
  for (GreetingPtr& slot : found) {
    threads.emplace_back([&registry, &start, &slot] {
      start.arrive_and_wait();
      slot = registry.Get<Greeting>("a").value_or(nullptr);
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(found == std::vector(found.size(), Must(registry.Get<Greeting>("a"))));
  CHECK(registry.wrapper_runs == 2);
}

TEST_CASE("a wrapper may use the registry, and its failure is only an error") {
  Registry registry;
  for (const char* name : {"alias", "plain", "throws", "null", "self"}) registry.Add(name);
  registry.Wrap<Greeting>([&](std::string_view name, GreetingPtr inner) -> GreetingPtr {
    if (name == "alias") return Must(registry.Get<Greeting>("plain"));
    if (name == "self") return Make(MessageOf(registry.Get<Greeting>("self")));
    if (name == "throws") throw std::runtime_error("broken");
    return name == "null" ? nullptr : std::move(inner);
  });
  CHECK_THAT(MessageOf(registry.Get<Greeting>("throws")), Has("threw \"broken\""));
  CHECK_THAT(MessageOf(registry.Get<Greeting>("null")), Has("returned null"));
  CHECK_THAT(Must(registry.Get<Greeting>("self"))->text, Has("by its own wrapper"));
  CHECK(Must(registry.Get<Greeting>("alias"))->text == "plain");
}

TEST_CASE("a shared object registers its extensions") {
  Registry registry;
  REQUIRE_OK(registry.Load(GREETING_MODULE));
  CHECK(Must(registry.Get<Greeting>("loaded"))->text == "from afar");
  CHECK(absl::IsAlreadyExists(registry.Load(GREETING_MODULE)));
}

TEST_CASE("a shared object that cannot serve says why") {
  Registry registry;
  CHECK_THAT(MessageOf(registry.Load("")), Has("is empty"));
  CHECK_THAT(MessageOf(registry.Load("./absent.so")), Has("\"./absent.so\" cannot be loaded"));
  CHECK_THAT(MessageOf(registry.Load("libm.so.6")), Has("has no TandemExtensionsV1"));
}

}  // namespace
}  // namespace tandem::test
