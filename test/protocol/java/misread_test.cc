// Forms of a call that Java's peers use. None may reach a handler as something else.

#include <atomic>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "google/protobuf/unknown_field_set.h"
#include "test/protocol/http/web.h"
#include "test/protocol/java/shop.tandem.h"
#include "test/protocol/triple/fixture.h"
#include "test/support/dubbo_peer.h"
#include "test/support/raw_http2.h"

namespace tandem::test {
namespace {

const Fields kFromJava = {{"tri-consumer-appname", "java-customer"}};

class CountingShop final : public ShopProvider {
 public:
  absl::Status Copy(ServerCall& /*call*/, const Parcel& request, Parcel& reply) override {
    ++runs;
    reply = request;
    return absl::OkStatus();
  }
  absl::Status FindByStringAndShort(ServerCall& /*call*/, const ByName& request,
                                    Found& reply) override {
    ++runs;
    reply.set_value(Cat(request.name(), " on ", request.shelf()));
    return absl::OkStatus();
  }

  std::atomic<int> runs = 0;
};

std::string Wrapper(const std::string& serialization, const std::vector<std::string>& values = {},
                    const std::vector<std::string>& classes = {}) {
  google::protobuf::UnknownFieldSet fields;
  fields.AddLengthDelimited(1, serialization);
  for (const std::string& value : values) fields.AddLengthDelimited(2, value);
  for (const std::string& name : classes) fields.AddLengthDelimited(3, name);
  std::string bytes;
  REQUIRE(fields.SerializeToString(&bytes));
  return bytes;
}

// The grpc-status of a call, and its grpc-message.
std::string CallGrpc(int port, const std::string& path, const std::string& message,
                     Fields fields = {}) {
  fields.insert(fields.begin(), {{":method", "POST"},
                                 {":scheme", "http"},
                                 {":authority", "localhost"},
                                 {":path", path},
                                 {"content-type", "application/grpc+proto"}});
  RawHttp2 peer = RawHttp2::Dial(port);
  peer.Write(HeadersBytes(1, fields) +
             DataBytes(1, MessagePrefix(message.size()) + message, /*last=*/true));
  Http2Frame end = peer.AwaitEnd(1);
  return Cat(end.fields["grpc-status"], " ", end.fields["grpc-message"]);
}

const auto kRefusedWrapper = Has("12 Triple's wrapper of plain Java objects came in place of a");

TEST_CASE("Triple's wrapper is told from a protobuf message, and read only by Java's name") {
  const auto shop = std::make_shared<CountingShop>();
  Site site;
  site.Export(shop);
  const auto call = [&](const char* method, const std::string& message, const Fields& fields) {
    return CallGrpc(site.port, Cat("/com.shop.ShopService/", method), message, fields);
  };
  const std::string typed = Wrapper("hessian4", {"\x03tea"}, {"com.shop.Parcel"});

  CHECK_THAT(call("copy", typed, kFromJava), Has("3 Parcel: expected a com.shop.Parcel"));
  CHECK_THAT(call("copy", Wrapper("house-blend", {"N"}), kFromJava), Has("is neither hessian2"));
  CHECK_THAT(call("copy", Wrapper("hessian4"), {}), Has("takes 1 arguments, not 0"));
  CHECK_THAT(call("find", Wrapper("hessian4", {"\x91"}, {"int"}), kFromJava),
             Has("12 ") && Has("has no method"));
  CHECK_THAT(call("Copy", Wrapper("fastjson2"), kFromJava), kRefusedWrapper);
  CHECK_THAT(call("Copy", typed, {}), kRefusedWrapper);
  CHECK(shop->runs == 0);

  // Each of these is a Parcel with a label.
  CHECK(call("Copy", Wrapper("tea"), kFromJava) == "0 ");
  CHECK(call("copy", Wrapper("tea"), {}) == "0 ");
  CHECK(call("Copy", Wrapper("hessian4"), {}) == "0 ");
  Parcel parcel;
  parcel.set_label("hessian4");
  Application client(Quiet());
  CHECK(Must(Must(client.Refer<ShopConsumer>(site.Address())).Copy(parcel)).label() == "hessian4");
}

TEST_CASE("Triple's wrapper does not reach a protobuf handler, of a call or of a stream") {
  std::atomic<int> read = 0;
  const auto flow = std::make_shared<ScriptedFlow>();
  flow->upload = [&](ServerCall&, const Reader<Note>& requests, Note&) {
    while (requests.Read()) ++read;
    return absl::OkStatus();
  };
  Site site;
  site.Export(flow);
  const std::string typed = Wrapper("hessian4", {"\003Ada"}, {"java.lang.String"});

  CHECK_THAT(CallGrpc(site.port, "/tandem.test.Flow/Say", typed), kRefusedWrapper);
  CHECK_THAT(CallGrpc(site.port, "/tandem.test.Flow/say", Wrapper("hessian4")), kRefusedWrapper);
  CHECK_THAT(CallGrpc(site.port, "/tandem.test.Flow/Upload", typed), kRefusedWrapper);
  CHECK(read == 0);
  CHECK(CallGrpc(site.port, "/tandem.test.Flow/Say", Wrapper("hessian2", {}, {"some data"}),
                 kFromJava) == "0 ");
}

TEST_CASE("a wrapped result or exception is not taken for a reply") {
  const bool exception = GENERATE(false, true);
  const RawListener listener;
  Outcomes outcomes;
  Application client(Quiet());
  const auto echo = Must(client.Refer<EchoConsumer>(
      Cat("tri://127.0.0.1:", listener.port(), "?", kPatient, "check=false")));
  echo.Say({}, outcomes.Callback());

  RawHttp2 java = RawHttp2::Answer(listener.Accept());
  const uint32_t stream = java.Await(NGHTTP2_HEADERS).stream;
  Fields head = {{":status", "200"}, {"content-type", "application/grpc+proto"}};
  if (exception) head.emplace_back("tri-exception-code", "3");
  const std::string message = exception ? Wrapper("house-blend", {"N"})
                                        : Wrapper("hessian4", {"\x02hi"}, {"java.lang.String"});
  java.Write(HeadersBytes(stream, head) +
             DataBytes(stream, MessagePrefix(message.size()) + message) +
             HeadersBytes(stream, {{"grpc-status", "0"}}, /*last=*/true));
  CHECK_THAT(MessageOf(outcomes.Await(1).at(0)), Has("Triple's wrapper"));
}

TEST_CASE("JSON in one of Java's shapes is not read as a call without its arguments") {
  const auto shop = std::make_shared<CountingShop>();
  Site site;
  site.Export(shop);
  const HttpPeer peer(site.port);
  const auto post = [&](std::string_view method, std::string_view body) {
    const HttpReply reply = peer.Ask(Post(Cat("/com.shop.ShopService/", method), body));
    return Cat(reply.status, " ", reply.body);
  };

  for (const char* body : {R"([{"label":"tea"}])", R"([{"name":"tea"}])", R"(["tea",2])",
                           R"({"label":"tea"})", R"("tea")", "[]", ""}) {
    CAPTURE(body);
    CHECK_THAT(post("FindByStringAndShort", body), Has("400 "));
  }
  CHECK_THAT(post("FindByStringAndShort?name=tea", "{}"), Has("is not read from the query"));
  CHECK_THAT(post("copy", R"({"parcel":{"label":"tea"}})"), Has("400 "));
  CHECK(shop->runs == 0);

  CHECK(post("FindByStringAndShort", R"({"name":"tea","shelf":2})") ==
        R"(200 {"value":"tea on 2"})");
  CHECK(post("Copy?nocache=1", R"([{"label":"tea"}])") == R"(200 {"label":"tea"})");
}

TEST_CASE("under Java's name for it, a method takes and gives Java's shapes") {
  Site site;
  site.Export(std::make_shared<CountingShop>());
  const HttpPeer peer(site.port);
  const auto ask = [&](const std::string& request) {
    const HttpReply reply = peer.Ask(request);
    return Cat(reply.status, " ", reply.body);
  };
  const std::string find = "/com.shop.ShopService/find";
  const std::string found = R"(200 "tea é on 2")";
  CHECK(ask(Post(find + "~Ss", R"(["tea é", 2])")) == found);
  CHECK(ask(Post(find + "~Ss/", R"({"shelf": "2", "name": "tea é"})")) == found);
  const std::string get = Cat("GET ", find, "~Ss?name=tea+%C3%A9&shelf=2 HTTP/1.1\r\nHost: a\r\n");
  CHECK(ask(get + "\r\n") == found);
  CHECK_THAT(ask(get + "User-Agent: Mozilla/5.0\r\n\r\n"), Has("405 "));
  CHECK(ask("GET /com.shop.ShopService/copy?label=tea&weightGrams=2 HTTP/1.1\r\nHost: a\r\n\r\n") ==
        R"(200 {"label":"tea","weightGrams":2})");
  const std::string form = Cat("POST ", find, "~Ss HTTP/1.1\r\nHost: a\r\nContent-Type: ",
                               "application/x-www-form-urlencoded\r\nContent-Length: ");
  CHECK(ask(form + "23\r\n\r\nname=tea+%C3%A9&shelf=2") == found);
  CHECK_THAT(ask(form + "9\r\n\r\n[\"tea\",2]"), Has("400 ") && Has("names none"));
  CHECK_THAT(ask(Post(find + "~Ss", R"(["tea"])")), Has("400 ") && Has("takes 2 arguments"));
  CHECK_THAT(ask(Post(find, "[]")), Has("500 ") && Has("find~ find~l find~Ss"));
}

TEST_CASE("a protobuf method does not take its fields from the query") {
  Site site;
  site.Export(std::make_shared<TestProvider>());
  CHECK(HttpPeer(site.port).Ask(Post(Cat(kSay, "?text=tea"), "")).status == 400);
}

TEST_CASE("the argument of another overload is not parsed as the method's message") {
  const auto shop = std::make_shared<PlainShopProvider>();
  Sides sides;
  sides.Export(shop);
  const DubboPeer java(sides.port());
  const auto status_for = [&](const char* type) {
    const RawCall call{.service = "com.shop.PlainShop", .method = "copy", .parameter_types = type};
    return java.Ask(CallFrame(1, call)).status;
  };
  constexpr int kOk = 20;
  constexpr int kBadRequest = 40;

  CHECK(status_for("Lcom/shop/ShopOuterClass$ByName;") == kBadRequest);
  CHECK(status_for("Ljava/lang/String;") == kBadRequest);
  CHECK(status_for("[B") == kBadRequest);
  CHECK(status_for("Lcom/elsewhere/Parcel;") == kOk);
  CHECK(status_for("Lcom/shop/FormerName;") == kOk);
}

}  // namespace
}  // namespace tandem::test
