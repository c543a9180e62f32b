// Configurator rules.

#include <string>

#include "spi/base/text.h"
#include "test/framework/rules/fixture.h"
#include "test/support/catch.h"

namespace tandem::test::governed {
namespace {

TEST_CASE("a consumer's configurator applies to the pairs that it names") {
  TestSubject subject;
  subject.List({"env=gray", "env=green", "env="});
  for (const auto& [item, weighted] : Table{
           {"addresses: ['0.0.0.0'], providerAddresses: ['0.0.0.0:*']", "123 self"},
           {"addresses: [10.1.0.9], applications: [x, web]", "123 self"},
           {"addresses: [10.1.0.8]", ""},
           {"applications: [shop]", ""},
           {"enabled: false", "123 self"},
           {"enabled: false, type: weight", ""},
           {"providerAddresses: ['10.0.0.1:20880', '10.0.0.2:1', 10.0.0.3]", "13"},
           {"providerAddresses: ['10.0.0.1,10.0.0.3:20880']", "13"},
           {"providerAddresses: ['0.0.0.0:20880']", "123"},
           {"providerAddresses: ['10.0.*.2-3']", "23"},
           {"match: {address: {cird: 10.0.0.0/15}}", "123 self"},
           {"match: {address: {cidr: 10.0.0.0/16}}", ""},
           {"match: {providerAddress: {cidr: 10.0.0.2/31}}", "23"},
           {"match: {providerAddress: {wildcard: '*.2:208*'}}", "2"},
           {"match: {providerAddress: {exact: '10.0.0.3:20880'}}", "3"},
           {"match: {app: {oneof: [{exact: x}, {prefix: we}]}}", "123 self"},
           {"match: {application: {oneof: [{exact: x}]}}", ""},
           {"match: {application: {oneof: [x, web]}}", "123 self"},
           {"match: {application: {oneof: [we]}}", ""},
           {"match: {service: {oneof: [{wildcard: '*Shop*'}]}}", "123 self"},
           {"match: {service: {oneof: [{exact: demo.Shop}]}}", ""},
           {"match: {param: [{key: env, value: {regex: 'gr(a|e)y'}}]}", "1"},
           {"match: {param: [{key: env, value: {noempty: true}}]}", "12"},
           {"match: {param: [{key: env, value: {empty: true}}]}", "3"},
           {"match: {param: [{key: region, value: {exact: east}}]}", "123 self"},
       }) {
    INFO(item);
    subject.PutItem("side: consumer, " + item);
    CHECK(subject.Weighted() + (subject.Own("weight") == "5" ? " self" : "") == weighted);
  }
  subject.PutItem("side: provider");
  CHECK(subject.rules.configurators.empty());
  CHECK(subject.Log().empty());
}

TEST_CASE("a provider applies its own side's items, and follows nothing else") {
  TestSubject subject(Side::kProvider);
  subject.List({"application=mall"});
  CHECK(subject.session->Watched() == Cat(kConfigs, " shop.configurators urls"));
  for (const auto& [item, weight] : Table{
           {"side: provider", "5"},
           {"side: consumer", "none"},
           {"side: provider, addresses: ['10.0.0.1:20880']", "5"},
           {"side: provider, addresses: ['10.0.0.1:20881']", "none"},
           {"side: provider, addresses: ['']", "none"},
           {"side: provider, addresses: ['10.0.0.0/33', 10.0.0.1]", "5"},
           {"side: provider, type: weight", "none"},
           {"side: provider, services: [other]", "5"},
           {"side: provider, providerAddresses: [10.0.0.1]", "5"},
           {"side: provider, providerAddresses: [10.0.0.2]", "none"},
           {"side: provider, match: {param: [{key: env, value: {exact: gray}}]}", "5"},
           {"side: provider, match: {param: [{key: zone, value: {empty: true}}]}", "5"},
       }) {
    INFO(item);
    subject.PutItem(item);
    CHECK(subject.Own("weight") == weight);
  }
}

TEST_CASE("Dubbo Admin's weights and balancers hold in a rule that says enabled: false") {
  const std::string items = R"(configs:
- addresses:
  - 10.0.0.1
  enabled: true
  parameters:
    weight: 0
  side: provider
  type: weight
- enabled: true
  parameters:
    getOrder.loadbalance: leastactive
  side: consumer
  type: balancing
- addresses:
  - 0.0.0.0
  enabled: false
  parameters:
    timeout: 6000
  side: consumer
)";
  const bool enabled = GENERATE(false, true);
  const std::string rule = Cat(items, "enabled: ", enabled ? "true" : "false", "\n");
  TestSubject provider(Side::kProvider);
  provider.Put("shop.configurators", rule + "key: shop\nscope: application\n");
  CHECK(provider.Own("weight") == "0");
  TestSubject consumer;
  consumer.Put(kConfigs, rule + "key: demo.Shop:1.0:g\nscope: service\n");
  CHECK(consumer.Own("getOrder.loadbalance") == "leastactive");
  CHECK(consumer.Own("timeout") == (enabled ? "6000" : "none"));
  CHECK(provider.Log() + consumer.Log() == "");
}

TEST_CASE("Dubbo Admin's access lists block, and its tag rule ends with its last tag") {
  TestSubject subject;
  subject.List({"", ""});
  const auto access = [&](const std::string& conditions) {
    subject.Put(kConditions, Cat("conditions:\n", conditions, "enabled: true\nforce: false\n",
                                 "key: demo.Shop\npriority: 0\nruntime: false\nscope: service\n"));
    return subject.Route();
  };
  CHECK(access("- host != 3.3.3.3,10.1.* =>\n- host = 1.1.1.1, =>\n") == "12");
  CHECK(access("- host = 1.1.1.1,10.1.0.9\n  =>\n").empty());
  CHECK(access("- host != 3.3.3.3,10.1.* =>\n") == "12");

  const std::string head = "enabled: true\nforce: false\nkey: shop\npriority: 0\nruntime: false\n";
  subject.Put(kTags, head + "tags:\n- addresses:\n  - 10.0.0.1:20880\n  name: tag1\n");
  CHECK(subject.Route() == "2");
  subject.Put(kTags, head);
  CHECK(subject.Route() == "12");
}

TEST_CASE("an item's ~keys, priority and services narrow and order it as in Java") {
  TestSubject subject(Side::kProvider);
  subject.Put("shop.configurators", R"(
configVersion: v2.7
scope: application
key: shop
configs:
  - {side: provider, parameters: {a: 1, ~env: gray, ~zone: '*'}}
  - {side: provider, parameters: {b: 1, ~env: blue}}
  - {side: provider, parameters: {c: first, priority: 2}}
  - {side: provider, parameters: {c: second}}
  - {side: provider, services: ['g/demo.Shop:1.0'], applications: [other], parameters: {d: 1}}
  - {side: provider, services: [demo.Shop], parameters: {e: 1}}
)");
  CHECK(subject.rules.ConfigureSelf(subject.self) ==
        Url(subject.self).Set("a", "1").Set("c", "first").Set("d", "1"));
}

TEST_CASE("a timeout for some providers alone is not dropped in silence") {
  TestSubject subject;
  const std::string some = GENERATE("providerAddresses: [10.0.0.1]",
                                    "match: {param: [{key: env, value: {exact: gray}}]}");
  subject.PutItem("side: consumer, parameters: {pay.timeout: 5}, " + some);
  CHECK_THAT(subject.Log(), Has(Quote("pay.timeout") + " is ignored"));
}

TEST_CASE("IPv6 addresses match in any spelling") {
  TestSubject subject;
  const Url provider = Must(Url::Parse("tri://[fd00:0:0:0:0:0:0:1]:50051"));
  for (const auto& [address, weight] : Table{{"FD00::1", "5"},
                                             {"[fd00::1]:50051", "5"},
                                             {"[fd00::1]:1", ""},
                                             {"fd00::/8", "5"},
                                             {"fe00::/8", ""}}) {
    INFO(address);
    subject.PutItem(Cat("side: consumer, providerAddresses: ['", address, "']"));
    CHECK(subject.rules.ConfigureProvider(subject.self, provider).Get("weight").value_or("") ==
          weight);
  }
}

TEST_CASE("the service's rule beats the application's, and an item for one host beats the rest") {
  TestSubject subject;
  subject.Put(kConfigs, R"(
scope: service
key: g/demo.Shop:1.0
configs:
  - {side: consumer, addresses: [10.1.0.9], parameters: {timeout: 1}}
  - {side: consumer, parameters: {timeout: 2, getOrder.timeout: 3}}
)");
  const std::string configs = "\nconfigs: [{side: consumer, parameters: {timeout: 4, retries: 5}}]";
  subject.Put("web.configurators", "scope: application\nkey: web" + configs);
  CHECK(subject.Own("timeout") == "1");
  CHECK(subject.Own("getOrder.timeout") == "3");
  CHECK(subject.Own("retries") == "5");
  subject.Put(kConfigs, "enabled: false" + configs);
  CHECK(subject.Own("timeout") == "4");
  subject.Put("web.configurators", "scope: application\nkey: other" + configs);
  CHECK(subject.Own("timeout") == "none");
  CHECK_THAT(subject.Log(), Has("line 2: it has no effect, because its key is"));
}

TEST_CASE("a rule cannot choose code, trust or identity") {
  const std::string key =
      GENERATE("ssl-enabled", "ssl.ca", "SSL.verify", "service.filter", "filter", "router",
               "registry", "extensions", "token", "group", "sayHello.mock", "dynamic", "a=b",
               "accesslog", "sayHello.accesslog");
  TestSubject subject(Side::kProvider);
  subject.Put(kConfigs,
              Cat("configs: [{side: provider, parameters: {", key, ": hunter2, weight: 5}}]"));
  CHECK(subject.rules.ConfigureSelf(subject.self) == Url(subject.self).Set("weight", "5"));
  CHECK_THAT(subject.Log(), Has(Quote(key) + " is ignored") && !Has("hunter2"));
}

std::string UrlRule(std::string_view address, std::string_view query) {
  return Cat(address, "/demo.Shop?category=configurators&dynamic=false&group=g&version=1.0&", query,
             "\n");
}

TEST_CASE("an override:// URL finds its consumers and providers as in Java") {
  struct Row {
    std::string address, query;
    std::string weighted;  // by the consumer
    bool provider;         // whether provider 1 applies it
  };
  TestSubject consumer;
  consumer.List({"env=gray", ""});
  TestSubject provider(Side::kProvider);
  for (const Row& row : std::vector<Row>{
           {"0.0.0.0", "anyhost=true&interface=demo.Shop&enabled=true", "12", true},
           {"10.1.0.9", "", "12", false},
           {"10.0.0.1", "", "", false},
           {"10.0.0.1:20880", "", "1", true},
           {"10.0.0.2:20880", "", "2", false},
           {"0.0.0.0:20880", "", "12", true},
           {"0.0.0.0:20881", "", "", false},
           {"0.0.0.0", "application=web", "12", false},
           {"shop@0.0.0.0", "", "", true},
           {"0.0.0.0", "application=*&side=provider", "", true},
           {"0.0.0.0", "~env=gray", "1", true},
           {"0.0.0.0", "providerAddresses=10.0.0.2:20880", "2", false},
           {"10.0.0.1", "configVersion=v2.7&side=provider", "", true},
           {"0.0.0.0", "configVersion=v2.7", "", false},
           {"0.0.0.0", "enabled=false", "", false},
           {"0.0.0.0", "compatible_config=true", "", false},
           {"0.0.0.0", "group=", "", false},
           {"0.0.0.0", "interface=demo.Other", "", false},
       }) {
    const std::string url = UrlRule("override://" + row.address, "weight=5&" + row.query);
    INFO(url);
    consumer.Put(kUrls, url);
    provider.Put(kUrls, url);
    CHECK(consumer.Weighted() == row.weighted);
    CHECK(provider.Own("weight") == (row.provider ? "5" : "none"));
  }
  CHECK(consumer.Log() + provider.Log() == "");
}

TEST_CASE(
    "URLs apply by host and priority, and yield to the application's and the service's rules") {
  TestSubject subject;
  const std::string urls =
      UrlRule("absent://10.1.0.9", "priority=9&a=absent&e=absent&region=west") +
      UrlRule("override://10.1.0.9", "a=host&token=t") +
      UrlRule("override://0.0.0.0", "priority=2&a=2&b=2&c=2&d=2") +
      UrlRule("override://0.0.0.0", "priority=1&b=1") +
      UrlRule("override://0.0.0.0", "priority=x&f=1") +
      UrlRule("override://0.0.0.0", "f=" + std::string(17'000, 'x'));
  const auto values = [&] {
    std::string all;
    for (const char* key : {"a", "b", "c", "d", "e", "f", "region", "token"})
      all += subject.Own(key) + " ";
    return all;
  };
  subject.Put(kUrls, urls);
  subject.Put("web.configurators", R"(["override://0.0.0.0/*?c=app&d=app"])");
  subject.Put(kConfigs, R"(["override://0.0.0.0/demo.Shop?group=g&version=1.0&d=service",
                          "override://0.0.0.0/demo.Other?d=other"])");
  CHECK(values() == "host 2 app service absent none east none ");
  subject.Put(kUrls, std::string(300'000, '\n'));
  CHECK(subject.Own("a") == "host");
  subject.Put(kUrls, UrlRule("empty://0.0.0.0", "") + urls);
  CHECK(values() == "none none app service none none east none ");
  CHECK_THAT(subject.Log(), Has("may not set it") && Has("must be a whole number") &&
                                Has("limit of 16384") && Has("the limit is 262144"));
}

TEST_CASE("a consumer of several groups applies a group's URL to that group's providers") {
  TestSubject subject(Side::kConsumer, "group=*");
  subject.List(
      {"interface=demo.Shop&version=1.0&group=h", "interface=demo.Shop&version=1.0&group=g"});
  subject.Put(kUrls, UrlRule("override://0.0.0.0", "weight=5"));
  CHECK(subject.Weighted() == "2");
}

}  // namespace
}  // namespace tandem::test::governed
