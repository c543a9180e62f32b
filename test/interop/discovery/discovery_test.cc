// Tandem and Java Dubbo find each other through a real registry.

#include <array>
#include <list>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_replace.h"
#include "tandem/registry.h"
#include "test/interop/discovery/cluster.h"
#include "test/support/catch.h"
#include "test/support/tcp_proxy.h"

namespace tandem::test::census {
namespace {

TEST_CASE_METHOD(Cluster, "Java finds us in each migration step, alone and beside its own kind",
                 "[finding]") {
  const JavaProvider java("java-provider", "dubbo=0&tri=0&label=java&group=green&version=2.0");
  OurProvider ours("cpp-provider");
  for (const std::string& type : kTypes) {
    ours.Export(type, "bare");
    ours.Export(type, "blue", "group=blue&version=1.0.0&token=true");
    ours.Export(type, "green", "group=green&version=2.0");
  }
  REQUIRE_OK(ours.app.Online());

  for (const std::string step : {"FORCE_INTERFACE", "APPLICATION_FIRST", "FORCE_APPLICATION"}) {
    const JavaConsumer consumer("java-consumer-" + step);
    const std::string setting = step == "APPLICATION_FIRST" ? "" : "migration.step=" + step + "&";
    for (const std::string& protocol : kProtocols) {
      for (const std::string& type : kTypes) {
        CAPTURE(step, protocol, type);
        const JavaReference bare = consumer.Refer(protocol, type, setting);
        CHECK(bare.Visit() == "bare on " + protocol);
        CHECK(bare.Ask("level") == (step == "FORCE_INTERFACE" ? "interface" : "instance"));

        CHECK(consumer.Refer(protocol, type, setting + "group=blue&version=1.0.0").Visit() ==
              "blue on " + protocol);

        const JavaReference green =
            consumer.Refer(protocol, type, setting + "group=green&version=2.0");
        std::set expected = {"green on " + protocol};
        // Java files its own instances under the proto name, and looks for them under the Java
        // name.
        if (type != "Census" || step == "FORCE_INTERFACE") expected.insert("java on " + protocol);
        CHECK(Answers(expected.size(), [&] { return green.Visit(); }) == expected);
        CHECK(green.Ask("providers") == std::to_string(expected.size()));
      }
    }
  }
}

TEST_CASE_METHOD(Cluster, "a default Java consumer finds us with register-mode=instance",
                 "[finding]") {
  OurProvider ours("cpp-provider", RegistryUrl("shutdown.lag=0&register-mode=instance"));
  ours.Export("Census", "cpp");
  REQUIRE_OK(ours.app.Online());
  const JavaConsumer consumer("java-consumer");
  for (const std::string& protocol : kProtocols) {
    CHECK(consumer.Refer(protocol, "Census").Visit() == "cpp on " + protocol);
  }
}

TEST_CASE_METHOD(Cluster, "Java reads our metadata from our ports, or from the registry",
                 "[finding]") {
  struct Kind {
    std::string name;
    std::string protocol;
    std::string storage;
  };
  // On tri:// Java asks in version 2, and on dubbo:// in version 1.
  const std::vector<Kind> kinds = {
      {"v1", "dubbo", "local"}, {"v2", "tri", "local"}, {"stored", "tri", "remote"}};
  const JavaConsumer consumer("java-consumer");
  std::list<OurProvider> providers;
  for (const Kind& kind : kinds) {
    CAPTURE(kind.name);
    const std::string group = "group=" + kind.name;
    OurProvider& ours = providers.emplace_back(kind.name);
    ours.protocols = {kind.protocol};
    ours.Export("Census", kind.name,
                group + (kind.storage == "remote" ? "&metadata-type=remote" : ""));
    REQUIRE_OK(ours.app.Online());
    CHECK(Instance(kind.name)["dubbo.metadata.storage-type"] == kind.storage);
  }
  // Only now, since Java's later references go by the mapping that it has cached for its first.
  for (const Kind& kind : kinds) {
    const std::string group = "group=" + kind.name;
    CHECK(consumer.Refer(kind.protocol, "Census", group + "&migration.step=FORCE_APPLICATION")
              .Visit() == kind.name + " on " + kind.protocol);
  }
}

TEST_CASE_METHOD(Cluster, "register-mode=interface leaves Java's generated provider its share") {
  const JavaProvider java("java-provider", "dubbo=0&tri=0&label=java");
  OurProvider ours("cpp-provider", RegistryUrl("shutdown.lag=0&register-mode=interface"));
  ours.Export("Census", "cpp");
  REQUIRE_OK(ours.app.Online());
  const JavaConsumer consumer("java-consumer");
  for (const std::string& protocol : kProtocols) {
    const JavaReference census = consumer.Refer(protocol, "Census");
    CHECK(Answers(2, [&] { return census.Visit(); }) ==
          std::set{"cpp on " + protocol, "java on " + protocol});
  }
}

TEST_CASE_METHOD(Cluster, "we find Java in each register mode, wherever its metadata is",
                 "[finding]") {
  struct Kind {
    std::string name;
    std::string settings;
    std::vector<std::string> protocols;
  };
  const std::vector<Kind> kinds = {
      {"all", "", {"dubbo", "tri"}},
      {"interface", "register-mode=interface", {"dubbo", "tri"}},
      {"instance", "register-mode=instance", {"dubbo", "tri"}},
      {"v1", "register-mode=instance", {"dubbo"}},
      {"v2", "register-mode=instance", {"tri"}},
      {"remote", "register-mode=instance&metadata-type=remote", {"dubbo", "tri"}},
  };
  for (const Kind& kind : kinds) {
    std::string query = "label=" + kind.name + "&group=" + kind.name + "&version=1.2&token=true&";
    for (const std::string& protocol : kind.protocols) query += protocol + "=0&";
    const JavaProvider java(kind.name, query + kind.settings);
  }
  // Java has to leave each way as the only one.
  CHECK(Instance("v1")["meta-v"] != "2.0.0");
  CHECK(Instance("v2")["meta-v"] == "2.0.0");
  CHECK(Instance("remote")["dubbo.metadata.storage-type"] == "remote");
  CHECK(registry.Instances("interface").empty());
  CHECK(registry.Providers(kPackage + "Census").size() == 4);

  OurConsumer ours;
  for (const Kind& kind : kinds) {
    for (const std::string& protocol : kind.protocols) {
      for (const std::string& type : kTypes) {
        CAPTURE(kind.name, protocol, type);
        CHECK(Visit(ours.Refer(protocol, type, "version=1.2&group=" + kind.name)) ==
              kind.name + " on " + protocol);
      }
    }
  }

  // Java's own consumer would use only the instances, and so the group v2.
  const CensusConsumer any = ours.Refer("tri", "PlainCensus", "version=1.2&group=interface,v2");
  CHECK(Visit(any) == "interface on tri");
}

TEST_CASE_METHOD(Cluster, "we follow a Java instance that gains services while it runs",
                 "[changes]") {
  const JavaProvider java("java-provider", "dubbo=0&tri=0&label=bare&register-mode=instance");
  OurConsumer ours;
  const CensusConsumer bare = ours.Refer("tri", "Census");
  CHECK(Visit(bare) == "bare on tri");

  java.java.Do("extend java-provider label=blue&group=blue&version=3.0");
  for (const std::string& protocol : kProtocols) {
    for (const std::string& type : kTypes) {
      CAPTURE(protocol, type);
      const CensusConsumer blue = ours.Refer(protocol, type, "group=blue&version=3.0&check=false");
      CHECK(Eventually([&] { return blue.Visit(Question()).ok(); }));
      CHECK(Visit(blue) == "blue on " + protocol);
      CHECK(Visit(ours.Refer(protocol, type)) == "bare on " + protocol);
    }
  }
}

TEST_CASE_METHOD(Cluster, "we ask Java for its metadata again when the first try fails") {
  const std::string protocol = GENERATE(as<std::string>(), "dubbo", "tri");
  CAPTURE(protocol);
  const JavaProvider java("java-provider", protocol + "=0&label=java&register-mode=instance");
  const std::string port = java.ports.substr(protocol.size() + 1);
  TcpProxy proxy(std::stoi(port));
  proxy.Discard(true);
  const auto quoted = [](const std::string& number) { return R"(\"port\":\")" + number; };
  const ZooKeeperClient& nodes = TheZooKeeper().nodes;
  const std::string folder = "/services/" + java.app;
  const std::string path = folder + "/" + nodes.Children(folder).at(0);
  std::string instance = nodes.Get(path).value_or("");
  REQUIRE(absl::StrReplaceAll({{quoted(port), quoted(std::to_string(proxy.port()))}}, &instance) ==
          1);
  nodes.Set(path, instance);

  const std::jthread network([&] {
    Eventually([&] { return proxy.connections() > 0; });
    proxy.Cut();
    proxy.Discard(false);
  });
  OurConsumer ours;
  const CensusConsumer census = ours.Refer(protocol, "Census", "check=false");
  CHECK(Eventually([&] { return Visit(census) == "java on " + protocol; }));
  CHECK(proxy.connections() >= 2);
}

TEST_CASE_METHOD(Cluster, "reserved characters and Chinese in a parameter reach the other side",
                 "[changes]") {
  const std::string note = "a#b=c?d%e%41+f@g h/汉字";
  const JavaProvider java("java-provider", "tri=0&label=java&group=java&note=" + Encode(note));
  OurProvider ours("cpp-provider");
  ours.Export("Census", "cpp", "extra-keys=note&note=" + Encode(note));
  ours.Export("PlainCensus", "cpp", "extra-keys=note&note=" + Encode("a&weight=7;b"));
  REQUIRE_OK(ours.app.Online());

  for (const std::string step : {"FORCE_INTERFACE", "FORCE_APPLICATION"}) {
    CAPTURE(step);
    const JavaConsumer consumer("java-consumer-" + step);
    const JavaReference census = consumer.Refer("tri", "Census", "migration.step=" + step);
    CHECK(census.Visit() == "cpp on tri");
    CHECK(census.Ask("parameter", "note") == note);

    const JavaReference plain = consumer.Refer("tri", "PlainCensus", "migration.step=" + step);
    CHECK(plain.Visit() == "cpp on tri");
    CHECK(plain.Ask("parameter", "weight") != "7");
    // In the name of ZooKeeper's node, Java ends a value at '&' or ';' and knows no escape.
    const Url address = Must(Url::Parse(RegistryUrl("application=a")));
    const bool escaped = step == "FORCE_INTERFACE" && address.scheme() == "zookeeper";
    CHECK(plain.Ask("parameter", "note") == (escaped ? "a%26weight%3D7%3Bb" : "a&weight=7;b"));

    const auto any_store = Must(ours.app.extensions().Get<Registry>("zookeeper"));
    const auto session = Must(any_store->Connect(address));
    std::mutex mu;
    std::string seen;  // guarded by mu
    const RegistrySession::Lease lease =
        session->Subscribe(Must(Url::Parse("consumer://127.0.0.1?interface=" + kPackage +
                                           "Census&group=java&migration.step=" + step)),
                           [&](const RegistrySession::Providers& providers) {
                             const std::scoped_lock lock(mu);
                             for (const auto& url : providers) {
                               if (url->Get("group") == "java")
                                 seen = url->Get("note").value_or("none");
                             }
                           });
    CHECK(Eventually([&] {
      const std::scoped_lock lock(mu);
      return !seen.empty();
    }));
    session->Close();
    CHECK(seen == note);
  }
}

TEST_CASE_METHOD(Cluster, "Java's adaptive balancer hears of our load") {
  std::array<OurProvider, 2> providers = {OurProvider("cpp-provider"), OurProvider("cpp-provider")};
  for (OurProvider& ours : providers) {
    ours.Export("Census", "cpp");
    REQUIRE_OK(ours.app.Online());
  }
  for (const std::string& protocol : kProtocols) {
    CAPTURE(protocol);
    const JavaReference census =
        JavaConsumer("java-" + protocol).Refer(protocol, "Census", "loadbalance=adaptive");
    CHECK(Eventually([&] {
      REQUIRE(census.Visit() == "cpp on " + protocol);
      return census.Ask("reports") != "0";
    }));
  }
}

TEST_CASE_METHOD(Cluster, "both sides read what the other guards with a password, in a group") {
  const std::string java_login = "root=guarded&username=ops&password=" + Encode("p#ss@1");
  const std::string guarded = "zookeeper://ops:p%23ss%401@" + TheZooKeeper().server.address() +
                              "?file-cache=false&group=guarded&shutdown.lag=0";
  const JavaProvider java("java-provider", "tri=0&label=java&" + java_login);
  OurProvider provider("cpp-provider", guarded);
  provider.Export("PlainCensus", "cpp");
  REQUIRE_OK(provider.app.Online());
  CHECK_FALSE(TheZooKeeper().nodes.CanRead("/guarded/java-provider"));
  CHECK_FALSE(TheZooKeeper().nodes.CanRead("/guarded/cpp-provider"));

  const std::set<std::string> both = {"cpp on tri", "java on tri"};
  for (const std::string step : {"FORCE_INTERFACE", "FORCE_APPLICATION"}) {
    CAPTURE(step);
    const JavaReference theirs = JavaConsumer("java-consumer-" + step, java_login)
                                     .Refer("tri", "PlainCensus", "migration.step=" + step);
    CHECK(Answers(2, [&] { return theirs.Visit(); }) == both);

    OurConsumer consumer(guarded);
    const CensusConsumer ours = consumer.Refer("tri", "PlainCensus", "migration.step=" + step);
    CHECK(Answers(2, [&] { return Visit(ours); }) == both);
  }
}

}  // namespace
}  // namespace tandem::test::census
