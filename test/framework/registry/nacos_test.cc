// nacos:// against a scripted server, for what a real one cannot be made to do.

#include <atomic>
#include <map>
#include <thread>

#include "framework/registry/nacos/messages.h"
#include "framework/registry/nacos/payload.tandem.h"
#include "nlohmann/json.hpp"
#include "spi/timer/clock_watch.h"
#include "test/framework/registry/fixture.h"
#include "test/support/raw_socket.h"
#include "test/support/tcp_proxy.h"

namespace tandem::test {
namespace {

using nacos::wire::Payload;
using nlohmann::json;

constexpr std::string_view kProvider = "dubbo://10.0.0.1:1/f.Lab?interface=f.Lab";
constexpr std::string_view kInterfaceLevel =
    "register-mode=interface&migration.step=FORCE_INTERFACE";

struct Received {
  std::string type;
  json body;
  std::string peer;
  std::string token;
};

Payload Pack(const std::string& type, const std::string& text) {
  Payload payload;
  payload.mutable_metadata()->set_type(type);
  payload.mutable_body()->set_json(text);
  return payload;
}

json Failure(int code) { return {{"resultCode", 500}, {"errorCode", code}, {"message", "no"}}; }

json HostAt(int port) {
  return {{"ip", "10.0.0.1"}, {"port", port}, {"metadata", {{"protocol", "dubbo"}}}};
}

json ListOf(const std::vector<json>& hosts, int64_t time) {
  return {{"name", "providers:f.Lab::"},
          {"groupName", "DEFAULT_GROUP"},
          {"hosts", hosts},
          {"lastRefTime", time}};
}

// Says yes to everything, has nothing, and remembers what it was sent. Threads: any.
class ScriptedNacos {
 public:
  // Gives the members that a reply has besides, or instead of, the usual ones.
  using Script = std::function<json(const Received&)>;

  ScriptedNacos()
      : unary_(Must(app_.Export(std::make_shared<Unary>(*this), "tri://127.0.0.1:0/Request"))),
        stream_(Must(app_.Export(std::make_shared<Stream>(*this),
                                 Cat("tri://127.0.0.1:", port(), "/BiRequestStream")))) {}

  int port() const { return unary_.url().port(); }
  static std::string UrlOf(int port) {
    return Cat("nacos://127.0.0.1:", port, "?nacos.server.grpc.port.offset=0");
  }
  std::string url() const { return UrlOf(port()); }

  void On(const std::string& type, Script script) {
    const std::lock_guard lock(mu_);
    scripts_[type] = std::move(script);
  }

  std::vector<Received> All(const std::string& type) const {
    std::vector<Received> all = received_.all();
    std::erase_if(all, [&](const Received& each) { return each.type != type; });
    return all;
  }
  [[nodiscard]] bool Gets(const std::string& type, size_t count = 1) const {
    return Eventually([&] { return All(type).size() >= count; });
  }
  int open_streams() const { return open_streams_; }

  // On the latest stream, which ends at the answer to a push with the requestId "last".
  void Push(const std::string& type, const std::string& text) {
    const std::lock_guard lock(mu_);
    pushes_.back().Write(Pack(type, text));
  }
  void PushList(const std::vector<json>& hosts, int64_t time) {
    Push("NotifySubscriberRequest", json{{"serviceInfo", ListOf(hosts, time)}}.dump());
  }

 private:
  struct Unary final : nacos::wire::RequestProvider {
    explicit Unary(ScriptedNacos& server) : nacos(server) {}
    absl::Status request(ServerCall& call, const Payload& request, Payload& reply) override {
      reply = nacos.Answer(nacos.Note(call, request));
      return absl::OkStatus();
    }
    ScriptedNacos& nacos;
  };

  struct Stream final : nacos::wire::BiRequestStreamProvider {
    explicit Stream(ScriptedNacos& server) : nacos(server) {}
    absl::Status requestBiStream(ServerCall& call, Reader<Payload> requests,
                                 Writer<Payload> pushes) override {
      ++nacos.open_streams_;
      nacos.Acknowledge(pushes);
      while (const std::optional<Payload> request = requests.Read()) {
        if (nacos.Note(call, *request).body.value("requestId", "") == "last") break;
      }
      --nacos.open_streams_;
      return absl::OkStatus();
    }
    ScriptedNacos& nacos;
  };

  Received Note(const ServerCall& call, const Payload& payload) {
    const auto& headers = payload.metadata().headers();
    Received received{.type = payload.metadata().type(),
                      .body = json::parse(payload.body().json()),
                      .peer = Cat(call.peer()),
                      .token = headers.contains("accessToken") ? headers.at("accessToken") : ""};
    received_(received);
    return received;
  }

  void Acknowledge(const Writer<Payload>& pushes) {
    const std::lock_guard lock(mu_);
    pushes_.push_back(pushes);
    if (!scripts_.contains("ServerCheckRequest")) pushes.Write(Pack("SetupAckRequest", "{}"));
  }

  Payload Answer(const Received& request) {
    json reply = {{"resultCode", 200}, {"message", nullptr}};
    if (request.type == "SubscribeServiceRequest") reply["serviceInfo"] = ListOf({}, 1);
    std::unique_lock lock(mu_);
    const Script script = scripts_.contains(request.type) ? scripts_[request.type] : nullptr;
    lock.unlock();
    reply.update(script ? script(request) : json{{"supportAbilityNegotiation", true}});
    return Pack("Response", reply.dump());
  }

  Heard<Received> received_;
  std::atomic<int> open_streams_{0};
  std::mutex mu_;
  std::map<std::string, Script> scripts_;  // guarded by mu_
  std::vector<Writer<Payload>> pushes_;    // guarded by mu_
  Application app_{Quiet()};
  const Exported unary_;
  const Exported stream_;
};

TEST_CASE("an address that asks for what nacos:// lacks is refused by name") {
  const auto [query, named] = GENERATE(table<std::string, std::string>(
      {{"accessKey=hush&secretKey=hush", "accessKey="},
       {"secretKey=hush", "secretKey="},
       {"nacos.remote.client.rpc.tls.enable=true", "tls.enable="},
       {"registry.ssl-enabled=true", "ssl-enabled="},
       {"endpoint=hush", "endpoint="},
       {"nacos.server.grpc.port.offset=-1", "nacos.server.grpc.port.offset"},
       {"password=hush", "no username"}}));
  Application app(Quiet());
  const std::string why = MessageOf(app.Refer<EchoConsumer>("nacos://127.0.0.1:1?" + query));
  CHECK_THAT(why, Has(named) && !Has("hush"));
}

TEST_CASE("a store's stream and requests share a connection, which no other store uses") {
  ScriptedNacos nacos;
  Application app(Quiet());
  const auto refer = [&](std::string_view space) {
    return Must(app.Refer<EchoConsumer>(
        Cat(nacos.url(),
            "&check=false&file-cache=false&migration.step=FORCE_INTERFACE&namespace=", space)));
  };
  const std::vector consumers = {refer("a"), refer("b")};
  REQUIRE(nacos.Gets("SubscribeServiceRequest", 2));
  REQUIRE(nacos.Gets("ConnectionSetupRequest", 2));
  const auto setups = nacos.All("ConnectionSetupRequest");
  const auto subscriptions = nacos.All("SubscribeServiceRequest");
  CHECK(setups[0].peer != setups[1].peer);
  CHECK(std::set{subscriptions[0].peer, subscriptions[1].peer} ==
        std::set{setups[0].peer, setups[1].peer});
}

TEST_CASE("the default namespace has the names that Java gives it") {
  const auto [given, naming, mappings, rules] =
      GENERATE(table<std::string, std::string, std::string, std::string>(
          {{"", "public", "", ""}, {"dubbo", "dubbo", "dubbo", ""}, {"x", "x", "x", "x"}}));
  ScriptedNacos nacos;
  const Member member("shop", "namespace=" + given, nacos.url());
  const Lease rule = member->WatchRule("a/b$C", [](const auto&) {});
  const Lease lease = member.Subscribe("f.Lab$In?interface=f.Lab$In&version=1&group=g", {});
  const json subscription = nacos.All("SubscribeServiceRequest").at(0).body;
  CHECK(subscription["namespace"] == naming);
  CHECK(subscription["serviceName"] == "providers:f.Lab___In:1:g");

  std::map<std::string, std::string> tenants;
  for (const Received& listen : nacos.All("ConfigBatchListenRequest")) {
    for (const json& each : listen.body["configListenContexts"]) {
      tenants[each["dataId"]] = each["tenant"];
    }
  }
  CHECK(tenants ==
        std::map<std::string, std::string>{{"a-b___C", rules}, {"f.Lab___In", mappings}});
}

TEST_CASE("a push replaces the list unless it is stale, and spoils no other host") {
  ScriptedNacos nacos;
  const Member member("shop", kInterfaceLevel, nacos.url());
  const Heard<Providers> lists;
  Lease lease = member.Subscribe("f.Lab", lists);
  nacos.PushList({HostAt(1)}, 10);
  REQUIRE(Becomes(lists, "10.0.0.1:1"));
  const std::shared_ptr<const Url> first = lists.last().at(0);

  nacos.PushList({}, 9);
  REQUIRE(nacos.Gets("NotifySubscriberResponse", 2));
  REQUIRE_OK(member->Sync());
  CHECK(AddressesOf(lists.last()) == "10.0.0.1:1");

  json disabled = HostAt(3);
  disabled["enabled"] = false;
  json tricky = HostAt(2);
  tricky["metadata"]["x"] = R"(\"}],"hosts":[{\)";
  nacos.PushList({tricky, HostAt(70'000), HostAt(1), disabled, {{"ip", "10.0.0.1"}}}, 10);
  REQUIRE(Becomes(lists, "10.0.0.1:1 10.0.0.1:2"));
  CHECK(lists.last().at(0) == first);
  CHECK(lists.last().at(1)->Get("x") == tricky["metadata"]["x"].get<std::string>());
  CHECK(Eventually([&] { return member.Logged("ignoring an instance") == 1; }));

  lease.reset();
  REQUIRE(nacos.Gets("SubscribeServiceRequest", 2));
  CHECK(nacos.All("SubscribeServiceRequest").back().body["subscribe"] == false);
}

TEST_CASE("the server's detection is answered while the session's thread is busy") {
  ScriptedNacos nacos;
  Barrier busy;
  const Member member("shop", "", nacos.url());
  const Lease rule = member->WatchRule("shop.tag-router", [&](const auto&) { busy.Hold(); });
  REQUIRE(busy.AwaitArrivals(1));
  nacos.Push("ClientDetectionRequest", R"({"requestId":"7"})");
  const bool answered = nacos.Gets("ClientDetectionResponse");
  busy.Open();
  REQUIRE(answered);
  CHECK(nacos.All("ClientDetectionResponse")[0].body ==
        json{{"requestId", "7"}, {"resultCode", 200}});
}

TEST_CASE("whatever ends a connection, a new one registers and subscribes again") {
  ScriptedNacos nacos;
  TcpProxy network(nacos.port());
  const Member member("shop", kInterfaceLevel, ScriptedNacos::UrlOf(network.port()));
  const Heard<Providers> lists;
  const Lease leases[] = {member.Register(kProvider), member.Subscribe("f.Lab", lists)};
  nacos.PushList({HostAt(1)}, 1000);
  REQUIRE(Becomes(lists, "10.0.0.1:1"));

  SECTION("the network") { network.Cut(); }
  SECTION("the end of the stream") {
    nacos.Push("ClientDetectionRequest", R"({"requestId":"last"})");
  }
  SECTION("a reset") { nacos.Push("ConnectResetRequest", "{}"); }
  SECTION("a push that is no JSON") { nacos.Push("NotifySubscriberRequest", "{"); }
  SECTION("a list without bound") {
    nacos.PushList(std::vector<json>(nacos::kMaxHosts + 1, json::object()), 1001);
  }
  SECTION("a health check") {
    nacos.On("HealthCheckRequest",
             [first = nacos.All("InstanceRequest")[0].peer](const Received& check) {
               return check.peer == first ? Failure(301) : json::object();
             });
    AdvanceClock(absl::Seconds(5));
    member->Sync().IgnoreError();
  }
  REQUIRE(nacos.Gets("InstanceRequest", 2));
  const auto registrations = nacos.All("InstanceRequest");
  CHECK(registrations[0].peer != registrations[1].peer);
  CHECK(registrations[0].body == registrations[1].body);
  // Its clock may be behind the last server's.
  nacos.PushList({HostAt(2)}, 2);
  CHECK(Becomes(lists, "10.0.0.1:2"));
  member.Finish();
  CHECK(member.Logged("; trying again") == 1);
  CHECK(member.Logged("connected to Nacos") == 1);
}

TEST_CASE("a reset moves to the server that it names, before the old connection closes") {
  ScriptedNacos servers[2];
  const RawListener dead(/*listening=*/false);
  std::atomic<int> streams_at_registration = 0;
  std::atomic<bool> busy = false;
  for (ScriptedNacos& server : servers) {
    server.On("InstanceRequest", [&](const Received&) {
      streams_at_registration = servers[0].open_streams() + servers[1].open_streams();
      return busy ? Failure(503) : json::object();
    });
  }
  const Member member("shop",
                      Cat(kInterfaceLevel, "&backup=127.0.0.1:", servers[0].port(),
                          ",127.0.0.1:", servers[1].port()),
                      ScriptedNacos::UrlOf(dead.port()));
  const Lease lease = member.Register(kProvider);
  ScriptedNacos& from = servers[servers[0].open_streams() == 1 ? 0 : 1];
  ScriptedNacos& to = servers[servers[0].open_streams() == 1 ? 1 : 0];

  busy = true;
  from.Push("ConnectResetRequest",
            json{{"serverIp", "127.0.0.1"}, {"serverPort", Cat(to.port())}}.dump());
  REQUIRE(to.Gets("InstanceRequest"));
  for (int i = 0; i < 2; ++i) {
    CHECK_FALSE(member->Sync().ok());
    AdvanceClock(absl::Seconds(3));
  }
  busy = false;
  REQUIRE(Eventually([&] { return member->Sync().ok(); }));
  REQUIRE_OK(member->Sync());
  CHECK(streams_at_registration == 2);
  AdvanceClock(absl::Seconds(3));
  REQUIRE_OK(member->Sync());
  CHECK(Eventually([&] { return from.open_streams() == 0; }));
}

TEST_CASE("an old server is waited for while it starts, and needs no batch for one port") {
  std::atomic<int> checks = 0;
  ScriptedNacos nacos;
  nacos.On("ServerCheckRequest",
           [&](const Received&) { return ++checks < 3 ? Failure(300) : json::object(); });
  nacos.On("BatchInstanceRequest", [](const Received&) { return Failure(302); });
  const Member member("shop", kInterfaceLevel, nacos.url());
  Lease old = member.Register(kProvider);
  const Lease replacement = member.Register(Cat(kProvider, "&weight=5"));
  old.reset();
  REQUIRE_OK(member->Sync());
  const auto requests = nacos.All("InstanceRequest");
  REQUIRE(requests.size() == 2);
  CHECK(requests[1].body["instance"]["metadata"]["weight"] == "5");

  const Lease second_port = member->Register(ToUrl("tri://10.0.0.1:2/f.Lab?interface=f.Lab"));
  CHECK_THAT(MessageOf(member->Sync()), Has("needs Nacos 2.1.1"));
}

TEST_CASE("the login falls back to version 1, and is repeated when its token is denied") {
  ScriptedNacos nacos;
  nacos.On("InstanceRequest", [](const Received& request) {
    return request.token == "second" ? json::object() : Failure(403);
  });
  const RawListener http;
  const Heard<std::string> logins;
  const std::jthread server([&] {
    for (const std::string token : {"", "first", "", "second"}) {
      const RawSocket socket = http.Accept();
      std::string request;
      while (!request.ends_with("%26b%2B")) request += socket.ReadSome();
      logins(request);
      const std::string body = json{{"accessToken", token}, {"tokenTtl", 18000}}.dump();
      socket.Write(Cat("HTTP/1.1 ", token.empty() ? "404 No" : "200 OK",
                       "\r\nContent-Length: ", body.size(), "\r\n\r\n", body));
    }
  });
  const Member member("shop", kInterfaceLevel,
                      Cat("nacos://me:a%26b+@127.0.0.1:", http.port(), "?contextPath=/n/",
                          "&nacos.server.grpc.port.offset=", nacos.port() - http.port()));
  const Lease lease = member->Register(ToUrl(kProvider));
  REQUIRE(Eventually([&] { return member->Sync().ok(); }));
  CHECK_THAT(logins.all().at(0), Has("POST /n/v3/auth/user/login "));
  CHECK_THAT(logins.all().at(1),
             Has("POST /n/v1/auth/users/login ") && Has("username=me&password=a%26b%2B"));
}

TEST_CASE("a password that the server does not ask for is no obstacle") {
  ScriptedNacos nacos;
  const Member member("shop", Cat(kInterfaceLevel, "&username=me&password=hush"), nacos.url());
  const Lease lease = member.Register(kProvider);
  member.Finish();
  CHECK(member.Logged("cannot log in to Nacos") == 1);
  CHECK(member.Logged("hush") == 0);
}

TEST_CASE("a server whose HTTP port is not open yet is waited for, and is no refusal") {
  ScriptedNacos nacos;
  nacos.On("InstanceRequest", [](const Received&) { return Failure(403); });
  const RawListener shut(/*listening=*/false);
  const Member member("shop",
                      Cat(kInterfaceLevel, "&username=me&password=hush&timeout=1000&",
                          "nacos.server.grpc.port.offset=", nacos.port() - shut.port()),
                      Cat("nacos://127.0.0.1:", shut.port()));
  const Lease lease = member->Register(ToUrl(kProvider));
  absl::Status synced;
  REQUIRE(
      Eventually([&] { return absl::StrContains((synced = member->Sync()).message(), "log in"); }));
  CHECK(absl::IsUnavailable(synced));
}

TEST_CASE("a server that has stopped answering does not hold up the end of a session") {
  Barrier frozen;
  ScriptedNacos nacos;
  const RawListener http;
  std::string url = nacos.url();
  std::function<bool()> is_stuck = [&] { return frozen.arrivals() > 0; };
  SECTION("in a request") {
    nacos.On("InstanceRequest", [&](const Received&) {
      frozen.Hold();
      return json::object();
    });
  }
  SECTION("in the login") {
    url = Cat("nacos://me:hush@127.0.0.1:", http.port(),
              "?nacos.server.grpc.port.offset=", nacos.port() - http.port());
    is_stuck = [&] { return http.HasCaller(); };
  }
  const Member member("shop", Cat(kInterfaceLevel, "&timeout=600000"), url);
  const Lease lease = member->Register(ToUrl(kProvider));
  CHECK(Eventually(is_stuck));
  member.Finish();
  CHECK(Eventually([&] { return ThreadsNamed("nacos-").empty() && nacos.open_streams() == 0; }));
  frozen.Open();
}

}  // namespace
}  // namespace tandem::test
