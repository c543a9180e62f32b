// How rules are read and followed, and their limits.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "framework/cluster/rules/regex.h"
#include "spi/base/text.h"
#include "test/framework/rules/fixture.h"
#include "test/support/catch.h"

namespace tandem::test::governed {
namespace {

std::string Repeat(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST_CASE("rules are read as Dubbo Admin and editors write them") {
  TestSubject subject;
  subject.List({"", "", ""});
  subject.Put(
      kConfigs,
      "\xEF\xBB\xBF!!org.apache.dubbo.admin.model.store.OverrideDTO\r\n"
      "configVersion: v2.7\r\nconfigs:\r\n"
      "- !!org.apache.dubbo.admin.model.store.OverrideConfig\r\n"
      "  addresses: &id001\r\n  - 0.0.0.0\r\n  applications: null\r\n  enabled: false\r\n"
      "  match: null\r\n  parameters: &id002\r\n    timeout: 6000\r\n    weight: null\r\n"
      "  providerAddresses: []\r\n  side: consumer\r\n  type: null\r\n"
      "- addresses: *id001\r\n  parameters: {<<: *id002, retries: '0'}\r\n  side: consumer\r\n"
      "enabled: True\r\nkey: g/demo.Shop:1.0\r\nscope: service\r\n");
  CHECK(subject.Own("timeout") == "6000");
  CHECK(subject.Own("retries") == "0");
  CHECK(subject.Own("weight") == "none");
  subject.Put(kConditions,
              "---\n# note\npriority: 0\nruntime: true\nforce: null\n\nconditions:\n"
              "  - => host != 10.0.0.1\n  -\n...\n");
  subject.Put(kTags,
              "!!org.apache.dubbo.admin.model.store.TagRoute {key: shop, tags: [\n"
              "  {name: t, match: null, addresses: '10.0.0.2:20880'}]}");
  CHECK(subject.Route() == "3");
  CHECK(subject.Log().empty());
}

TEST_CASE("a rule that does not parse is reported, and the old one stays until it is deleted") {
  std::string aliases = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i) {
    aliases += Cat("a", i, ": &a", i, " [", Repeat(Cat("*a", i - 1, ","), 8), "]\n");
  }
  const auto item = [](const std::string& rest) {
    return Cat("configs:\n- {side: consumer, parameters: {a: b}, ", rest, "}");
  };
  const std::map<std::string, Table> faults = {
      {kConditions,
       {{"force: true\nconditions: [a: b: c\n", "line 2: "},
        {"force: maybe\nconditions: []", "line 1: force is"},
        {"condition: []", "the key conditions is missing"},
        {"conditions:\n- => a = b\n- a == b => c = d", "line 3: " + Quote("a == b")},
        {"conditions: ['a = b && c = d => c = d']", "is neither"},
        {"conditions: ['= b => c = d']", "is neither"},
        {"conditions: ['& => c = d']", "has no key"},
        {"conditions: ['arguments[x] = 1 =>']", "is not like arguments[0]"},
        {"conditions: ['=> attachments[a] = 1']", "left of =>"},
        {"conditions: [{from: {match: a=b}}]", "from and to need configVersion: v3.1"},
        {"configVersion: v3.1\nconditions: ['a = b =>']", "must be a map with from and to"},
        {"configVersion: v3.1\nconditions: [{to: [a=b]}]", "must be a map"},
        {"configVersion: v3.1\nconditions: [{to: [{weight: x}]}]", "must be a whole number"},
        {"configVersion: v3.1\nconditions: [{to: [" + Repeat("{},", 65) + "]}]", "64 destinations"},
        {"configVersion: v3.2\nconditions: []", "the latest is v3.1"},
        {"conditions: [" + Repeat("a=b,", 257) + "]", "limit of 256 conditions"},
        {"conditions: []\n---\nconditions: []", "more than one document"},
        {",", "not one YAML document"},
        {"#" + std::string(300'000, ' '), "the limit is 262144"},
        {std::string(250'000, '['), "deeper than the limit of 16"},
        {aliases, "limit of 20000 keys and values"},
        {"a: &a " + std::string(9000, 'x') + "\nb: [" + Repeat("*a,", 30) + "]", "expands beyond"},
        {"a: &a [*a]", "inside its own anchor"}}},
      {kTags,
       {{"tags: [{addresses: [a]}]", "a tag needs a name"},
        {"tags: [{name: a, match: [{key: env, value: gray}]}]", "value must be a map"}}},
      {kConfigs,
       {{R"(["override://0.0.0.0/*?timeout=1", "route://0.0.0.0/*"])", "must be override://"},
        {"configs: [{side: both, parameters: {a: b}}]", "must be consumer or provider"},
        {"configs: [{side: provider}]", "needs parameters"},
        {item("parameters: {a: [b]}"), "line 2: a must be a single value"},
        {item("parameters: {a: " + std::string(17'000, 'x') + "}"), "limit of 16384 bytes"},
        {item("match: {app: {oneof: [{regex: '(a'}]}}"), "line 2: the regex"},
        {item("match: {app: {oneof: [" + Repeat("{regex: a},", 65) + "]}}"), "limit of 64"}}},
  };
  for (const auto& [name, table] : faults) {
    for (const auto& [text, cause] : table) {
      INFO(text.substr(0, 100));
      TestSubject subject;
      subject.List({"", ""});
      subject.Put(name,
                  "conditions: ['=> host = 10.0.0.2']\ntags: [{name: t, addresses: [10.0.0.1]}]\n"
                  "configs: [{side: consumer, parameters: {weight: 5}}]");
      subject.Put(name, text);
      CHECK(subject.changes == 1);
      CHECK(subject.Route() + subject.Weighted() == (name == kConfigs ? "1212" : "2"));
      subject.Put(name, std::nullopt);
      CHECK(subject.Route() + subject.Weighted() == "12");
      CHECK_THAT(subject.Log(), Has(Quote(name) + " is refused") && Has(cause));
    }
  }
}

TEST_CASE("the listener hears only of changes, and leases follow the providers' applications") {
  TestSubject subject;
  const std::string own = Cat(kConditions, " ", kConfigs, " ");
  subject.List({"", "application=web", "application=../x"});
  CHECK(subject.session->Watched() ==
        own +
            "shop.condition-router shop.tag-router urls web.condition-router web.configurators "
            "web.tag-router");
  subject.Put(kTags, " \n");
  subject.PutItem("side: provider");
  CHECK(subject.changes == 0);

  const std::string rule = "tags: [{name: t, addresses: [10.0.0.1]}]";
  subject.Put(kTags, rule);
  subject.Put(kTags, rule);
  subject.List({});
  CHECK(subject.session->Watched() == own + "urls web.condition-router web.configurators");
  subject.List({"", ""});
  CHECK(subject.changes == 1);
  CHECK(subject.Route() == "2");

  subject.List({});
  subject.Put(kTags, std::nullopt);
  subject.List({"", ""});
  CHECK(subject.Route() == "12");

  subject.watch.reset();
  CHECK(subject.session->Watched().empty());
  CHECK_THAT(subject.Log(), Has("cannot have rules"));
}

TEST_CASE("regular expressions match whole texts, within their limits") {
  struct Row {
    std::string pattern, match, mismatch;
  };
  for (const Row& row : std::vector<Row>{
           {"gray|blue|", "blue", "grayblue"},
           {"^v\\d+(\\.\\d{1,2}){2}$", "v10.2.33", "v1.2.333"},
           {"(?:ab)*?c?", "abab", "aba"},
           {"[^a-c\\s][\\w-]{2,}", "d-_x", "a-_x"},
           {"(?i)gr[a]y", "GrAy", "grey"},
           {"杭州+.", "杭州州é", "杭州éé"},
           {"[é杭]\\[&&", "杭[&&", "e[&&"},
           {"(a*)*b", std::string(1000, 'a') + "b", std::string(1000, 'a')},
           {".*", std::string(1024, 'a'), std::string(1025, 'a')},
       }) {
    INFO(row.pattern);
    const Regex regex = Must(Regex::Compile(row.pattern));
    CHECK(regex.Matches(row.match));
    CHECK_FALSE(regex.Matches(row.mismatch));
  }
  for (const std::string& pattern : std::vector<std::string>{
           "(a", "a)", "[a", "[", "[z-a]", "*a", "a*+", "a{2,1}", "a\\", "(a)\\1", "(?=a)",
           "\\p{L}", "[a&&b]", "[a[b]]", "(a{100}){100}", "a{1001}", std::string(513, 'a')}) {
    INFO(pattern);
    CHECK_FALSE(Regex::Compile(pattern).ok());
  }
}

}  // namespace
}  // namespace tandem::test::governed
