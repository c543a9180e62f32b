// Tag rules and conditions.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "spi/base/text.h"
#include "tandem/generic.pb.h"
#include "test/framework/rules/fixture.h"
#include "test/support/catch.h"

namespace tandem::test::governed {
namespace {

TEST_CASE("without a rule, tagged providers get only the calls with their tag") {
  TestSubject subject;
  subject.List({"", "dubbo.tag=gray", "dubbo.tag=blue", "dubbo.tag="});
  CHECK(subject.Route() == "14");
  CHECK(subject.Route(Call().Tagged("gray")) == "2");
  CHECK(subject.Route(Call().Tagged("red")) == "14");
  CHECK(subject.Route(Call().Tagged("red").Forced()).empty());

  subject.self.Set("dubbo.tag", "blue").Set("dubbo.force.tag", "true");
  CHECK(subject.Route() == "3");
  CHECK(subject.Route(Call().Tagged("gray")) == "2");
  CHECK(subject.Route(Call().Tagged("red")).empty());
  CHECK(subject.Route(Call().Tagged("red").With("dubbo.force.tag", "false")) == "14");

  CHECK(subject.Key(Call().With("user", "ada")).empty());
  CHECK(std::set{subject.Key(), subject.Key(Call().Forced()), subject.Key(Call().Tagged("a")),
                 subject.Key(Call().Tagged("b")), subject.Key(Call().Tagged("a").Forced()),
                 subject.Key(Call().Tagged("a").With("dubbo.force.tag", "false"))}
            .size() == 6);
}

TEST_CASE("a tag rule groups providers by address and by parameter") {
  const bool force = GENERATE(false, true);
  TestSubject subject;
  subject.List({"", "env=gray", "", "dubbo.tag=old", "dubbo.tag=blue", "env=gray&team=x"});
  subject.Put(kTags, Cat("force: ", force ? "true" : "false", R"(
configVersion: v3.0
tags:
  - {name: gray, match: [{key: env, value: {exact: gray}}]}
  - name: gray|x
    match: [{key: env, value: {exact: gray}}, {key: team, value: {exact: x}}]
  - {name: gray|y, match: [{key: team, value: {exact: y}}]}
  - {name: nobody, match: [{key: team, value: {exact: z}}]}
  - {name: blue, addresses: ["10.0.0.3:20880"]}
  - {name: away, addresses: ["10.0.0.3:20881"]}
)"));
  CHECK(subject.Route() == "1");
  CHECK(subject.Route(Call().Tagged("gray")) == "26");
  CHECK(subject.Route(Call().Tagged("blue")) == "3");
  CHECK(subject.Route(Call().Tagged("old")) == "4");
  CHECK(subject.Route(Call().Tagged("grayish")) == "1");
  CHECK(subject.Route(Call().Tagged("away")) == (force ? "" : "1"));
  CHECK(subject.Route(Call().Tagged("away").Forced()).empty());
  CHECK(subject.Route(Call().Tagged("gray|x|z")) == "6");
  CHECK(subject.Route(Call().Tagged("gray|y|z")) == "26");
  CHECK(subject.Route(Call().Tagged("nobody")) == "1");
  CHECK(subject.Route(Call().Tagged("gray|x|z").Forced()).empty());
  CHECK(subject.Log().empty());
}

TEST_CASE("a provider application's rules touch only its own providers") {
  TestSubject subject;
  subject.List({"zone=a", "zone=b", "application=mall&zone=a", "application=mall&zone=c"});
  subject.Put(kTags,
              "{force: true, tags: [{name: t, addresses: [10.0.0.1, 10.0.0.3]},"
              " {name: away, addresses: [10.9.9.9]}]}");
  CHECK(subject.Route() == "234");
  CHECK(subject.Route(Call().Tagged("t")) == "1");
  CHECK(subject.Route(Call().Tagged("away")) == "34");
  subject.Put(kTags, std::nullopt);

  subject.Put("shop.condition-router", "conditions: ['=> zone = b']");
  CHECK(subject.Route() == "234");
  subject.Put("shop.condition-router", "conditions: ['=> zone = c']");
  CHECK(subject.Route() == "1234");
  subject.Put("shop.condition-router", "conditions: ['application = web =>']");
  CHECK(subject.Route() == "34");
}

TEST_CASE("conditions select providers") {
  TestSubject subject;
  subject.List({"region=east&n=1", "region=west&n=50", "region=north-west&n=x", ""});
  for (const auto& [condition, left] : Table{
           {"=> region = east,west", "12"},
           {"region=west", "2"},
           {"true => region != east", "23"},
           {"=> region = *west & region != north*", "2"},
           {"=> region = n*-*t", "3"},
           {"=> region = *", "123"},
           {"=> provider.region = $region", "1"},
           {"=> region = $absent", ""},
           {"=> n = 2~50", "2"},
           {"=> n = ~49", "1"},
           {"=> n = 1~", "12"},
           {"=> host != 10.0.0.2 & port = 20880 & protocol = dubbo", "134"},
           {"=> address = *.3:20880", "3"},
           {"consumer.host = 10.1.* => false", ""},
           {"host != 10.1.0.9 =>", "1234"},
           {"absent != x =>", "1234"},
           {"application = web & group = g => n = 1", "1"},
           {"method = getOrder => n = 1", "1"},
           {"method = Get* => n = 1", "1"},
           {"method != getOrder => n = 1", "1234"},
           {"application = web & => n = 1, 50,", "12"},
           {"=> region = *west n = 50", "2"},
           {"=> region = * != east", "23"},
       }) {
    INFO(condition);
    subject.PutCondition(condition);
    CHECK(subject.Route() == left);
    CHECK(subject.Key().empty());
  }
  subject.PutCondition("method = settle => n = 1");
  CHECK(subject.Route(Call("Shop.Pay")) == "1");
  subject.PutCondition("=> region = south", false);
  CHECK(subject.Route() == "1234");
  subject.PutCondition("host = 10.1.0.9 =>", false);
  CHECK(subject.Route().empty());
  CHECK(subject.Log().empty());
}

TEST_CASE("conditions look into the call, and calls that they treat alike share a key") {
  TestSubject subject;
  subject.List({"", "", "", "", ""});
  subject.Put(kConditions, R"(
conditions:
  - attachments[user] = a* => host = 10.0.0.1
  - arguments[0] = bob & arguments[1] = 1~100 => host = 10.0.0.2
  - arguments[2] = GOLD => host = 10.0.0.3
  - arguments[3] != 7 => host = 10.0.0.4
  - arguments[4] = * =>
  - method = refund => host = 10.0.0.5
)");
  std::map<std::string, std::string> by_key;
  const auto route = [&](const ClientCall& call) {
    const std::string left = subject.Route(call);
    const std::string key = Cat(call.method().name(), subject.Key(call));
    CHECK(by_key.try_emplace(key, left).first->second == left);
    return left;
  };
  CHECK(route(Call()) == "12345");
  CHECK(route(Call().With("user", "ada")) == "1");
  CHECK(route(Call().With("user", "amy")) == "1");
  CHECK(route(Call("Shop.GetOrder", "user: 'bob' id: 100")) == "2");
  CHECK(route(Call("Shop.GetOrder", "user: 'bob' id: 101")) == "12345");
  CHECK(route(Call("Shop.GetOrder", "tier: GOLD")) == "3");
  CHECK(route(Call("Shop.GetOrder", "limit {}")) == "4");
  CHECK(route(Call("Shop.GetOrder", "limit { value: 7 }")) == "12345");
  CHECK(by_key.size() == 5);
  REQUIRE(GenericRequest::descriptor() != nullptr);
  CHECK(route(Call("tandem.Generic.Invoke", "method: 'refund'")) == "5");
  CHECK(route(Call("tandem.Generic.Invoke", "method: 'bob'")) == "12345");
}

TEST_CASE("a condition sees the arguments of a Java interface as Java spells them") {
  TestSubject subject;
  subject.List({"", ""});
  const Call call("Desk.Search", "state: STATE_PAID ratio: 2");
  for (const auto& [test, left] : Table{{"arguments[0] = PAID", "1"},
                                        {"arguments[0] = STATE_PAID", "1"},
                                        {"arguments[0] != PAID", "12"},
                                        {"arguments[1] = 2.0", "1"},
                                        {"arguments[1] = 2", "12"},
                                        {"arguments[2] = null", "1"},
                                        {"arguments[2] != 7", "1"},
                                        {"arguments[3] != 7", "1"},
                                        {"arguments[0].name = PAID", "1"}}) {
    INFO(test);
    subject.PutCondition(test + " => host = 10.0.0.1");
    CHECK(subject.Route(call) == left);
  }
}

TEST_CASE("a slip that Java passes over gets a warning, and the rest of its rule holds") {
  struct Row {
    std::string name, text, warning;
  };
  const std::string rest = ", '=> host = 10.0.0.2']";
  const std::string tag = "{name: a, addresses: [10.0.0.1]}]";
  for (const Row& row : std::vector<Row>{
           {kConditions, "conditions: ['=> port = 99999~1'" + rest, "not a range"},
           {kConditions, "conditions: ['host = =>'" + rest, "compared with nothing"},
           {kTags, "tags: [{name: b, addresses: ['10.0.0.0/33']}, " + tag, "not an address"},
           {kTags, "tags: [{name: b, addresses: ['a:1, b:2']}, " + tag, "not an address"},
           {kTags, "tags: [{name: a, addresses: [10.0.0.2]}, " + tag, "is there twice"}}) {
    INFO(row.text);
    TestSubject subject;
    subject.List({"", ""});
    subject.Put(row.name, row.text);
    CHECK(subject.Route() == "2");
    CHECK_THAT(subject.Log(), Has(row.warning) && !Has("refused"));
  }
}

TEST_CASE("a v3.1 condition divides calls among those of its destinations that have providers") {
  TestSubject subject;
  subject.List({"region=east", "region=west", "region=east&env=gray", "region=north"});
  const auto route = [&](const std::string& conditions, const std::string& more = "") {
    subject.Put(kConditions,
                Cat("configVersion: V3.1\n", more, "\nconditions: [", conditions, "]"));
    return subject.Route();
  };
  for (const auto& [conditions, left] : Table{
           {"{from: {match: method=getOrder}, to: [{match: region=north}]}", "4"},
           {"{from: {match: method=settle}, to: [{match: region=north}]}", "1234"},
           {"{to: [{match: region=$region, weight: 900}, {match: region!=$region}]}",
            "13:90% 24:10%"},
           {"{to: [{match: region=south, weight: 96}, {match: env=gray, weight: 3}, {weight: 1}]}",
            "3:75% 1234:25%"},
           {"{from: {match: 'true'}, to: [{match: region=south}]}", "1234"},
           {"{from: {match: application=web}}", ""},
           {"{from: {match: application=web}, to: []}", ""},
           {"{to: [{match: region=east}, {match: region=west}]},"
            "{to: [{match: env=gray, weight: 1}, {match: host=10.0.0.1, weight: 4}]}",
            "3:10% 1:40% 2:50%"},
           {"{to: [{match: region=east}, {}]}, {to: [{match: env=gray}]}", "3"},
           {"{to: [{match: region=east, weight: 0}, {match: region=west}]}", "13:50% 2:50%"},
       }) {
    INFO(conditions);
    CHECK(route(conditions) == left);
  }
  CHECK(route("{to: [{match: region=south}]}", "force: true").empty());
  CHECK(route("{to: []}", "enabled: false") == "1234");

  CHECK(route("{from: {match: 'attachments[user]=1~9'}, to: [{match: env=gray}]}") == "1234");
  CHECK(subject.Route(Call().With("user", "5")) == "3");
  CHECK(subject.Key(Call().With("user", "5")) != subject.Key());
  CHECK_THAT(subject.Log(), Has("a weight of 0 counts as 100") && !Has("refused"));
}

TEST_CASE("route:// URLs are conditions, and take their place by priority") {
  TestSubject subject;
  subject.List({"", "", "env=gray"});
  const auto route = [](std::string_view scheme, std::string_view rule,
                        std::string_view more = "") {
    Url url = Must(Url::Parse(
        Cat(scheme, "://0.0.0.0/demo.Shop?category=routers&group=g&version=1.0&", more)));
    return url.Set("rule", rule).ToString() + "\n";
  };
  const std::string gray = "method+%3D+getOrder+%3D%3E+env+%3D+gray";
  for (const auto& [urls, left] : Table{
           {route("condition", gray), "3"},
           {route("route", gray, "router=condition&enabled=true&name=x&runtime=false"), "3"},
           {route("condition", gray, "enabled=false"), "123"},
           {route("condition", gray, "compatible_config=true"), "123"},
           {route("condition", gray, "group=h"), "123"},
           {route("condition", gray, "version=*"), "123"},
           {route("condition", "=> env = blue"), "123"},
           {route("condition", "=> env = blue", "force=true"), ""},
           {route("empty", "") + route("condition", "consumer.host = 10.1.0.9 => false"), ""},
           {route("condition", gray, "priority=2") +
                route("condition", "=> host = 10.0.0.1", "priority=1"),
            "1"},
           {route("route", gray) + route("script", "x") + route("condition", "a == b =>") + "?\n" +
                route("condition", "=> host != 10.0.0.1"),
            "23"},
       }) {
    INFO(urls);
    subject.Put(kUrls, urls);
    CHECK(subject.Route() == left);
  }
  subject.Put(kConditions, "conditions: ['=> host = 10.0.0.1']");
  subject.Put(kUrls, route("condition", gray));
  CHECK(subject.Route() == "3");
  subject.Put(kUrls, route("condition", gray, "priority=141"));
  CHECK(subject.Route() == "1");
  CHECK_THAT(subject.Log(), Has("the router " + Quote("script")) &&
                                Has("the router " + Quote("route")) && Has("is neither"));
}

TEST_CASE("routers run in the order of tags, service, provider and consumer") {
  TestSubject subject;
  subject.List({"", "", "", "", ""});
  subject.Put("web.condition-router", "conditions: ['=> host = 10.0.0.1,10.0.0.2,10.0.0.3']");
  CHECK(subject.Route() == "123");
  subject.Put("shop.condition-router", "conditions: ['=> host = 10.0.0.4,10.0.0.5']");
  CHECK(subject.Route() == "45");
  subject.Put(kConditions, "conditions: ['=> host = 10.0.0.1']");
  CHECK(subject.Route() == "1");
  subject.Put(kTags, "tags: [{name: t, addresses: [10.0.0.1, 10.0.0.5]}]");
  CHECK(subject.Route() == "4");
}

}  // namespace
}  // namespace tandem::test::governed
