// Given the same registry, Tandem and Java Dubbo choose the same providers and settings.

#include <list>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "shard.tandem.h"
#include "tandem/generic.tandem.h"
#include "test/interop/discovery/cluster.h"
#include "test/support/catch.h"

namespace tandem::test::census {
namespace {

using interop::discovery::ManyArguments;
using interop::discovery::TwoArguments;

class Shard final : public interop::discovery::ShardProvider {
 public:
  using Label = google::protobuf::StringValue;

  explicit Shard(const std::string& label) { label_.set_value(label); }

  absl::Status Two(ServerCall& /*call*/, const TwoArguments& /*request*/, Label& label) override {
    label = label_;
    return absl::OkStatus();
  }
  absl::Status Many(ServerCall& /*call*/, const ManyArguments& /*request*/, Label& label) override {
    label = label_;
    return absl::OkStatus();
  }

 private:
  Label label_;
};

// As in ShardCalls.java.
ManyArguments ManyOf(int n) {
  ManyArguments many;
  many.set_ratio(n * 1e6 / 3);
  if (n % 2 != 0) many.set_flag(true);
  many.set_unit("DAYS");
  many.set_price(std::to_string(n) + "0e-" + std::to_string(n % 12));
  many.add_ids(5'000'000'000);
  many.add_ids(n);
  many.mutable_counts()->insert({{"tea", n}, {"milk", 2}, {"sugar", 3}});
  return many;
}

Question QuestionOf(int n) {
  Question question;
  question.mutable_scores()->insert({{"b", n / 7e4}, {"茶", 0}, {"", 1e10}});
  question.add_shares(static_cast<float>(n) / 3);
  question.set_blob(std::string("\a\b\v'\"\\\x7f\xff?") + static_cast<char>(n));
  question.set_serial(UINT64_MAX - n);
  if (n % 2 == 0) question.mutable_earlier()->set_label(n % 4 == 0 ? "" : "a\n");
  return question;
}

TEST_CASE_METHOD(Cluster, "a default Java consumer is served by an interface on both protocols") {
  class Clerk final : public interop::discovery::ShardProvider {
   public:
    absl::Status Two(ServerCall& /*call*/, const TwoArguments& request,
                     google::protobuf::StringValue& reply) override {
      reply.set_value(request.user() + " " + std::to_string(request.request_id()));
      return absl::OkStatus();
    }
  };
  const bool tri_first = GENERATE(false, true);
  OurProvider ours("cpp-provider");
  const auto clerk = std::make_shared<Clerk>();
  for (const std::string& protocol : {kProtocols[tri_first], kProtocols[!tri_first]}) {
    REQUIRE_OK(ours.app.Export(clerk, protocol + "://127.0.0.1:0?advertise.host=" + kLoopback));
  }
  REQUIRE_OK(ours.app.Online());

  std::set<std::string> answers;
  for (const std::string step : {"", "migration.step=FORCE_INTERFACE"}) {
    CAPTURE(step);
    const JavaConsumer java("java-consumer-" + std::to_string(step.size()));
    const JavaReference shard{
        .query = "",
        .id = Jvm(1).AskForNumber("refer " + java.app + " type=Shard&defaults=true&" + step)};
    CHECK(shard.Ask("providers") == "2");
    for (int n = 0; n < 40; ++n) answers.insert(shard.Ask("two", "7"));
  }
  CHECK(answers == std::set<std::string>{"用户7 993"});

  OurConsumer tandem;
  const auto on_tri = Must(tandem.app.Refer<interop::discovery::ShardConsumer>(
      "registry://?protocol=tri&timeout=30000"));
  CHECK(Must(on_tri.Two({})).value() == " 0");
}

TEST_CASE_METHOD(Cluster, "Java's consumers take the timeout that we publish for a method") {
  OurProvider ours("cpp-provider");
  for (const std::string& type : kTypes) ours.Export(type, "patient", "Visit.timeout=30000");
  REQUIRE_OK(ours.app.Online());

  const JavaConsumer java("java-consumer");
  CHECK(java.Refer("tri", "Census", "defaults=true").Ask("work", "1200") == "patient");
  CHECK(java.Refer("dubbo", "PlainCensus", "defaults=true").Ask("work", "1200") == "patient");
  CHECK(java.Refer("dubbo", "PlainCensus", "defaults=true&migration.step=FORCE_INTERFACE")
            .Ask("work", "1200") == "patient");
}

TEST_CASE_METHOD(Cluster, "consistenthash sends each key to the provider that Java sends it to") {
  const std::string published = "loadbalance=consistenthash&";
  std::list<OurProvider> providers;
  for (const std::string label : {"a", "b", "c"}) {
    OurProvider& ours = providers.emplace_back("cpp-provider");
    ours.Export("Census", label, published + (label == "a" ? "weight=0" : "weight=300"));
    REQUIRE_OK(ours.app.Export(std::make_shared<Shard>(label),
                               "dubbo://127.0.0.1:0?advertise.host=" + kLoopback + "&" + published +
                                   "hash.nodes=50&many.hash.arguments=0,1,2,3,4,5,9"));
    REQUIRE_OK(ours.app.Online());
  }

  for (const std::string step : {"FORCE_INTERFACE", "FORCE_APPLICATION"}) {
    const std::string setting = "migration.step=" + step;
    const JavaConsumer java("java-consumer-" + step);
    const JavaReference java_shard = java.Refer("dubbo", "Shard", setting);
    const JavaReference java_census = java.Refer("tri", "Census", setting);
    OurConsumer ours;
    const std::string query = "?timeout=30000&" + setting;
    const auto shard =
        Must(ours.app.Refer<interop::discovery::ShardConsumer>("registry://" + query));
    const auto generic =
        Must(ours.app.Refer<GenericConsumer>("registry:///" + kPackage + "Shard" + query));
    const CensusConsumer census = ours.Refer("tri", "Census", setting);

    // The labels that each side gets for the same calls.
    const auto compare = [&](const std::string& what, const auto& by_java, const auto& by_us) {
      CAPTURE(step, what);
      const auto labels = [](const auto& call) {
        std::string all;
        for (int n = 0; n < 30; ++n) all += call(n);
        return all;
      };
      // Until a consumer has connected to a provider, that one's keys go to the next.
      const auto reaches_all = [](const auto& call) {
        int n = 0;
        return Answers(3, [&] { return call(n++ % 100); }) == std::set<std::string>{"a", "b", "c"};
      };
      REQUIRE(reaches_all(by_java));
      REQUIRE(reaches_all(by_us));
      CHECK(labels(by_us) == labels(by_java));
    };
    const auto java_two = [&](int n) { return java_shard.Ask("two", std::to_string(n)); };
    compare("two", java_two, [&](int n) {
      TwoArguments two;
      two.set_user("用户" + std::to_string(n));
      two.set_request_id(n);
      return Must(shard.Two(two)).value();
    });
    compare("generic", java_two, [&](int n) {
      GenericRequest request;
      request.set_method("two");
      request.set_arguments("[\"用户" + std::to_string(n) + "\", 7]");
      return Must(generic.Invoke(request)).result().substr(1, 1);
    });
    compare(
        "many", [&](int n) { return java_shard.Ask("many", std::to_string(n)); },
        [&](int n) { return Must(shard.Many(ManyOf(n))).value(); });
    compare(
        "protobuf",
        [&](int n) {
          return java_census.Ask("ask", absl::Base64Escape(QuestionOf(n).SerializeAsString()));
        },
        [&](int n) { return Must(census.Visit(QuestionOf(n))).label(); });
  }
}

TEST_CASE_METHOD(Cluster, "a rule steers our calls as it steers Java's, until it is removed",
                 "[finding]") {
  // In a group of its own, since a JVM hears of a rule in ZooKeeper only through its first watcher.
  const JavaProvider java("java-provider", "tri=0&label=java&group=ruled&note=java");
  OurProvider provider("cpp-provider");
  provider.Export("PlainCensus", "cpp", "group=ruled&extra-keys=note&note=cpp");
  REQUIRE_OK(provider.app.Online());
  const std::string service = kPackage + "PlainCensus::ruled";
  const auto steer_to = [&](const std::string& note) {
    registry.PublishRule(service + ".condition-router",
                         "{configVersion: v3.0, scope: service, key: '" + service +
                             "', force: true, enabled: true, conditions: ['=> note = " + note +
                             "']}");
  };

  steer_to("java");
  const JavaReference theirs =
      JavaConsumer("java-consumer").Refer("tri", "PlainCensus", "group=ruled");
  OurConsumer consumer;
  const CensusConsumer ours = consumer.Refer("tri", "PlainCensus", "group=ruled");
  const auto both_settle_on = [&](const std::set<std::string>& expected) {
    CHECK(Settled(expected, [&] { return Visit(ours); }) == expected);
    CHECK(Settled(expected, [&] { return theirs.Visit(); }) == expected);
  };
  both_settle_on({"java on tri"});
  steer_to("cpp");
  both_settle_on({"cpp on tri"});
  registry.RemoveRule(service + ".condition-router");
  both_settle_on({"cpp on tri", "java on tri"});
}

TEST_CASE_METHOD(Cluster, "our provider and Java's apply the same items of a configurator",
                 "[changes]") {
  // Each item sets a parameter of its own. The first is as Dubbo Admin writes a weight.
  registry.PublishRule("ruled.configurators", R"(
configs:
- addresses: ['2130706433']
  enabled: true
  parameters: {weight: 0}
  side: provider
  type: weight
- {side: provider, enabled: true, parameters: {r-plain: x}}
- {side: provider, type: weight, parameters: {r-no-flag: x}}
- {side: provider, type: weight, enabled: false, parameters: {r-off: x}}
- {side: provider, type: a, enabled: true, parameters: {r-tilde: x, ~note: n}}
- {side: provider, type: a, enabled: true, parameters: {r-other-tilde: x, ~note: m}}
- {side: provider, type: a, enabled: true, applications: [other], parameters: {r-apps: x}}
- {side: provider, type: a, enabled: true, services: [other], parameters: {r-services: x}}
- {side: provider, type: a, enabled: true, parameters: {r-order: first, priority: 2}}
- {side: provider, type: a, enabled: true, parameters: {r-order: second, priority: 1}}
- side: provider
  type: a
  enabled: true
  providerAddresses: ['10.0.0.1,2130706433']
  parameters: {r-commas: x}
enabled: false
key: ruled
scope: application
)");
  const JavaProvider java("ruled", "dubbo=0&label=java&note=n");
  OurProvider ours("ruled");
  ours.Export("PlainCensus", "cpp", "note=n");
  REQUIRE_OK(ours.app.Online());

  // What each registered URL has of those parameters. Tandem has one for each protocol.
  std::vector<std::string> applied;
  const auto read = [&] {
    applied.clear();
    for (TestRegistry::Entry& provider : registry.Providers(kPackage + "PlainCensus")) {
      std::erase_if(provider, [](const auto& each) {
        return !each.first.starts_with("r-") && each.first != "weight";
      });
      applied.push_back(absl::StrJoin(provider, " ", absl::PairFormatter("=")));
    }
    return applied;
  };
  const std::vector<std::string> expected(3,
                                          "r-apps=x r-commas=x r-order=first r-tilde=x weight=0");
  Eventually([&] { return read() == expected; });
  CHECK(applied == expected);
}

}  // namespace
}  // namespace tandem::test::census
