// Calls of a service that stands for a Java interface, over loopback.

#include <atomic>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "protocol/service/serialization_choice.h"
#include "spi/base/text.h"
#include "tandem/generic.tandem.h"
#include "test/protocol/java/schema.h"
#include "test/protocol/java/shop.tandem.h"
#include "test/support/catch.h"
#include "test/support/dubbo_peer.h"
#include "test/support/echo.h"

namespace tandem::test {
namespace {

using google::protobuf::Empty;
using Exceptions = std::vector<JavaException>;

const std::string kInterface = "com.shop.ShopService";
const std::string kLost = "com.shop.LostException";

class TestShop final : public ShopProvider {
 public:
  absl::Status Copy(ServerCall& call, const Parcel& request, Parcel& reply) override {
    ++copies;
    if (call.attachments().Get("token")) return absl::InternalError("the handler saw the token");
    if (request.has_throw_as()) {
      return AsJavaException(absl::NotFoundError(request.label()), request.throw_as());
    }
    if (request.label() == "sold out") {
      SoldOutException exception;
      exception.set_code(4001);
      return AsJavaException(absl::FailedPreconditionError("out of stock"), exception);
    }
    reply = request;
    if (request.label() == "spoil") reply.set_price("free");
    return absl::OkStatus();
  }
  absl::Status Find(ServerCall& /*call*/, const Empty& /*request*/, Found& /*reply*/) override {
    return absl::OkStatus();
  }
  absl::Status FindByLong(ServerCall& /*call*/, const ById& request, Found& reply) override {
    reply.set_value(Cat("id ", request.id()));
    return absl::OkStatus();
  }
  absl::Status FindByStringAndShort(ServerCall& /*call*/, const ByName& request,
                                    Found& reply) override {
    reply.set_value(Cat(request.name(), " on ", request.shelf()));
    return absl::OkStatus();
  }
  absl::Status Clear(ServerCall& /*call*/, const Empty& /*request*/, Empty& /*reply*/) override {
    return absl::OkStatus();
  }

  std::atomic<int> copies = 0;
};

absl::StatusOr<std::string> Invoke(const GenericConsumer& consumer, const std::string& method,
                                   const std::string& arguments,
                                   const std::vector<std::string>& types = {}) {
  GenericRequest request;
  request.set_method(method);
  request.set_arguments(arguments);
  for (const std::string& type : types) request.add_parameter_types(type);
  const absl::StatusOr<GenericReply> reply = consumer.Invoke(request);
  if (!reply.ok()) return reply.status();
  return reply->result();
}

Parcel Labelled(const std::string& label) {
  Parcel parcel;
  parcel.set_label(label);
  return parcel;
}

struct Served {
  explicit Served(const std::string& query = "", const std::string& scheme = "dubbo")
      : exported(Must(provider.Export(shop, Cat(scheme, "://127.0.0.1:0?", query)))) {}

  template <class Consumer = ShopConsumer>
  Consumer Refer(const std::string& query = "") {
    return Must(consumer.Refer<Consumer>(At(
        exported, Cat("timeout=60000&interface=", kInterface, query.empty() ? "" : "&", query))));
  }

  // The body of the reply to a call as Java frames it.
  std::string Ask(const std::string& method, const std::string& types, std::vector<Java> arguments,
                  const Java& attachments = Map({})) const {
    arguments.insert(arguments.begin(), {"2.0.0", kInterface, "0.0.0", method, types});
    arguments.push_back(attachments);
    return DubboPeer(exported.url().port())
        .Ask({.flags = Frame::kCall, .id = 1, .body = BodyOf(arguments)})
        .body;
  }

  std::string AskGeneric(const std::string& manner, const Java& parcel) const {
    return Ask("$invoke", "Ljava/lang/String;[Ljava/lang/String;[Ljava/lang/Object;",
               {"copy", Null(), List({parcel}, "[object")}, Map({{"generic", manner}}));
  }

  std::shared_ptr<TestShop> shop = std::make_shared<TestShop>();
  Application provider{Quiet()};
  Application consumer{Quiet()};
  Exported exported;
};

Java JavaParcel(const Java& weight) {
  return Object("com.shop.Parcel",
                {{"label", "a"}, {"weightGrams", weight}, {"price", Null()}, {"throwAs", Null()}});
}

TEST_CASE("one handler serves objects, protobuf, the envelope and generic calls") {
  Served served;
  Parcel parcel = Labelled("箱");
  parcel.set_weight_grams(INT64_MAX);
  parcel.set_price("19.90");
  const std::string bytes = parcel.SerializeAsString();
  CHECK(Must(served.Refer().Copy(parcel)).SerializeAsString() == bytes);
  CHECK(Must(served.Refer("serialization=protobuf").Copy(parcel)).SerializeAsString() == bytes);
  CHECK(Must(served.Refer<PlainShopConsumer>().Copy(parcel)).SerializeAsString() == bytes);
  CHECK(
      Must(Invoke(served.Refer<GenericConsumer>(), "copy",
                  R"([{"label": "箱", "weightGrams": 9223372036854775807, "price": "19.90"}])")) ==
      R"({"class":"com.shop.Parcel","label":"箱","weightGrams":9223372036854775807,)"
      R"("price":"19.90","throwAs":null})");
  CHECK(served.Ask("copy", "Lcom/shop/Parcel;", {JavaParcel(Long(2))}) ==
        BodyOf({1, JavaParcel(Long(2))}));
  CHECK(served.shop->copies == 5);
}

TEST_CASE("overloads are told apart by their parameters, and a result may be null or void") {
  Served served;
  const ShopConsumer shop = served.Refer(GENERATE("", "serialization=protobuf"));
  ById id;
  id.set_id(7);
  ByName name;
  name.set_name("tea");
  name.set_shelf(3);
  CHECK(Must(shop.FindByLong(id)).value() == "id 7");
  CHECK(Must(shop.FindByStringAndShort(name)).value() == "tea on 3");
  CHECK_FALSE(Must(shop.Find(Empty())).has_value());
  CHECK_OK(shop.Clear(Empty()));
  CHECK(served.Ask("find", "Ljava/lang/String;S", {"tea", 3}) == BodyOf({1, "tea on 3"}));
}

TEST_CASE("an unknown signature lists the known ones") {
  Served served;
  const absl::Status error = served.Refer<NewerShopConsumer>().Find(Parcel()).status();
  CHECK(absl::IsUnimplemented(error));
  CHECK_THAT(MessageOf(error), Has("find(Lcom/shop/Parcel;)") &&
                                   Has("find(), find(J), find(Ljava/lang/String;S), clear()"));
}

TEST_CASE("wrong options fail Export and Refer") {
  class Wrong final : public WrongShopProvider {};
  Served served;
  CHECK_THAT(MessageOf(served.provider.Export(std::make_shared<Wrong>(), AnyPort())),
             Has("only one result"));
  CHECK_THAT(MessageOf(served.consumer.Refer<WrongShopConsumer>(At(served.exported))),
             Has("only one result"));
}

TEST_CASE("a value that does not fit fails its call alone, wherever it is found") {
  Served served;
  const ShopConsumer shop = served.Refer();
  Parcel parcel;
  parcel.set_price("cheap");
  CHECK(absl::IsInvalidArgument(shop.Copy(parcel).status()));
  CHECK_THAT(served.Ask("copy", "Lcom/shop/Parcel;", {JavaParcel(Null())}),
             Has("Parcel.weight_grams: "));
  CHECK(served.shop->copies == 0);
  const absl::Status spoilt = shop.Copy(Labelled("spoil")).status();
  CHECK(absl::IsInternal(spoilt));
  CHECK_THAT(MessageOf(spoilt), Has("cannot write the reply: Parcel.price: "));
  CHECK_OK(shop.Copy(Parcel()));
}

TEST_CASE("an error is thrown as the class that the handler names, if the rpc declares it") {
  Served served;
  const ShopConsumer shop = served.Refer(GENERATE("", "serialization=protobuf"));
  Parcel parcel = Labelled("no\n\\such 箱");
  parcel.set_throw_as(kLost);
  const absl::Status declared = shop.Copy(parcel).status();
  CHECK(absl::IsNotFound(declared));
  CHECK(MessageOf(declared) == parcel.label());
  CHECK(JavaExceptionsOf(declared) == Exceptions{{kLost, parcel.label()}});

  parcel.set_throw_as("com.shop.OtherException");
  CHECK(shop.Copy(parcel).status() == absl::NotFoundError(parcel.label()));

  const auto thrown = [&](const std::string& name) {
    return served.Ask("copy", "Lcom/shop/Parcel;",
                      {Object("com.shop.Parcel", {{"label", "gone"}, {"throwAs", name}})});
  };
  CHECK_THAT(thrown(kLost), Has(kLost) && Has("gone"));
  CHECK_THAT(thrown("a.Other"), Has("java.lang.RuntimeException") && !Has("a.Other"));
  CHECK(JavaExceptionsOf(Invoke(served.Refer<GenericConsumer>(), "copy",
                                Cat(R"([{"label": "gone", "throwAs": ")", kLost, "\"}]"))
                             .status()) == Exceptions{{kLost, "gone"}});
  CHECK(JavaExceptionsOf(absl::OkStatus()).empty());
  CHECK(AsJavaException(absl::OkStatus(), kLost).ok());
}

TEST_CASE(
    "objects, overloads, generic calls and exceptions go on either protocol and serialization") {
  Served served("", GENERATE("dubbo", "tri"));
  const std::string query =
      GENERATE("", "serialization=fastjson2", "prefer.serialization=kryo,fastjson2");
  const ShopConsumer shop = served.Refer(query);
  CHECK(Must(shop.Copy(Labelled("箱"))).label() == "箱");
  CHECK(Must(shop.FindByLong(ById())).value() == "id 0");
  CHECK_FALSE(Must(shop.Find(Empty())).has_value());
  CHECK_OK(shop.Clear(Empty()));
  CHECK(Must(Invoke(served.Refer<GenericConsumer>(query), "find", R"(["7"])", {"long"})) ==
        R"("id 7")");

  const absl::Status error = shop.Copy(Labelled("sold out")).status();
  CHECK(absl::IsFailedPrecondition(error));
  CHECK(MessageOf(error) == "out of stock");
  CHECK(CatchJava<ShopException>(error).value_or(ShopException()).code() == 4001);
  CHECK_FALSE(CatchJava<Parcel>(error).has_value());
}

TEST_CASE("fastjson2 is refused for a service of protobuf messages") {
  Served served;
  CHECK_THAT(MessageOf(served.consumer.Refer<PlainShopConsumer>(
                 At(served.exported, "serialization=fastjson2"))),
             Has("has no (tandem.java_interface)"));
  CHECK_OK(served.Refer<PlainShopConsumer>("prefer.serialization=fastjson2").Copy(Parcel()));
}

TEST_CASE("a consumer chooses its serialization as Java does") {
  Application app(Quiet());
  const auto chosen = [&](const std::string& offered, const std::string& own) {
    Url url = Must(Url::Parse("dubbo://h:1?" + own));
    AdoptSerialization(Must(Url::Parse("dubbo://h:1?" + offered)), ShopConsumer::TandemService(),
                       url);
    return std::string(WithChosenSerialization(url, ShopConsumer::TandemService(), app.extensions())
                           .Get("serialization")
                           .value_or("hessian2"));
  };
  const std::string as_3_2 = "prefer.serialization=fastjson2,hessian2";
  CHECK(chosen("", "") == "hessian2");
  CHECK(chosen(as_3_2, "") == "fastjson2");
  CHECK(chosen(as_3_2, "serialization=hessian2") == "fastjson2");
  CHECK(chosen(as_3_2, "prefer.serialization=hessian2") == "hessian2");
  CHECK(chosen(as_3_2, "serialization=protobuf") == "protobuf");
  CHECK(chosen("prefer.serialization=hessian2", "serialization=fastjson2") == "hessian2");
  CHECK(chosen("prefer.serialization=hessian2", "prefer.serialization=fastjson2") == "fastjson2");
  CHECK(chosen("serialization=fastjson2", "") == "fastjson2");
}

TEST_CASE("a wrapper's cause, and a text in a field of its own, are found") {
  const Java real = Object(kLost, {{"errorMsg", "gone"}, {"detailMessage", Null()}});
  const std::string body = BodyOf({Object("java.lang.reflect.InvocationTargetException",
                                          {{"target", real}, {"cause", Null()}})});
  CHECK(Must(MakeHessian2Serialization()->NewReader(body)->ReadException()) ==
        Exceptions{{"java.lang.reflect.InvocationTargetException", ""}, {kLost, "gone"}});
}

TEST_CASE("a Java exception arrives with its causes") {
  const RawListener listener;
  Application app(Quiet());
  const ShopConsumer shop = Must(app.Refer<ShopConsumer>(
      Cat("dubbo://127.0.0.1:", listener.port(), "?check=false&timeout=60000")));
  auto outcome = std::async(std::launch::async, [&] { return shop.Copy(Parcel()).status(); });
  const DubboPeer java(listener);
  const Java cause =
      Object("java.io.IOException", {{"detailMessage", Null()}, {"cause", Reference(1)}});
  java.Send({.flags = Frame::kReply,
             .status = 20,
             .id = java.Receive().id,
             .body = BodyOf({0, Object(kLost, {{"cause", cause}, {"detailMessage", "gone"}})})});
  const absl::Status error = outcome.get();
  CHECK(absl::IsUnknown(error));
  CHECK(MessageOf(error) == kLost + ": gone; caused by java.io.IOException");
  CHECK(JavaExceptionsOf(error) == Exceptions{{kLost, "gone"}, {"java.io.IOException", ""}});
}

TEST_CASE("a generic call needs parameter types only to choose among overloads") {
  Served served;
  const auto generic = served.Refer<GenericConsumer>();
  CHECK(Must(Invoke(generic, "find", "[7]", {"long"})) == R"("id 7")");
  CHECK(Must(Invoke(generic, "find", R"(["tea", 3])", {"String", "short"})) == R"("tea on 3")");
  CHECK(Must(Invoke(generic, "find", " [ ] ")) == "null");
  CHECK(Must(Invoke(generic, "clear", "")) == "null");
  CHECK_THAT(MessageOf(Invoke(generic, "find", "[7]")), Has("find(), find(J)"));
  CHECK(absl::IsUnimplemented(Invoke(generic, "lose", "[]").status()));
  CHECK_THAT(MessageOf(Invoke(generic, "copy", "[{}, {}]")), Has("takes 1 arguments, not 2"));
  CHECK_THAT(MessageOf(served.consumer.Refer<GenericConsumer>(At(served.exported))),
             Has("needs the Java interface"));
}

TEST_CASE("generic arguments that cannot be sent as they are fail") {
  Served served;
  const auto generic = served.Refer<GenericConsumer>();
  for (const auto& [json, problem] : std::vector<std::pair<std::string, std::string>>{
           {"[1", "not valid JSON"},
           {"[1] 2", "not valid JSON"},
           {"[\"\xFF\"]", "not valid JSON"},
           {"[1e999]", "not valid JSON"},
           {"1", "must be a JSON array"},
           {"{}", "must be a JSON array"},
           {"[9223372036854775808]", "does not fit in a long"},
           {"[-9223372036854775809]", "does not fit in a long"},
           {"[1e-999]", "does not fit in a double"},
           {"[1, 2]", "2 arguments do not match 1"},
           {"[0.5]", "ById.id: "},
           {std::string(100'000, '['), "nested more than 256 deep"}}) {
    const absl::Status error = Invoke(generic, "find", json, {"long"}).status();
    CHECK(absl::IsInvalidArgument(error));
    CHECK_THAT(MessageOf(error), Has(problem));
  }
  CHECK_THAT(MessageOf(Invoke(generic, "find", "[1]", {"List<"})), Has("is not a Java type"));
  CHECK(Must(Invoke(generic, "find", "[0.0e-999]", {"long"})) == R"("id 0")");
}

TEST_CASE("a service without options takes generic calls by the defaults") {
  Application app(Quiet());
  const Exported exported = Must(app.Export(std::make_shared<TestProvider>(), AnyPort()));
  const auto generic = Must(
      app.Refer<GenericConsumer>(At(exported, "timeout=60000&interface=org.tandem.test.Echo")));
  CHECK_THAT(Must(Invoke(generic, "say", R"([{"text": "hi", "number": 2}])")),
             Has(R"("text":"hi")") && Has(R"("number":2)"));
}

TEST_CASE("the attachment `generic` chooses the form of the result") {
  const Served served;
  const Java map = Map({{"label", "a"}, {"weightGrams", 2}});
  CHECK(served.AskGeneric("raw.return", map) == BodyOf({1, JavaParcel(Long(2))}));
  CHECK(served.AskGeneric("protobuf-json", R"({"label": "a", "other": 1})") ==
        BodyOf({1, R"({"label":"a"})"}));
  CHECK_THAT(served.AskGeneric("protobuf-json", "{"), Has("cannot read the request"));
  CHECK_THAT(served.AskGeneric("nativejava", map), Has("generic=nativejava is not supported"));
}

TEST_CASE("a provider with a token serves only callers that have it") {
  Served served("token=secret");
  for (const char* query : {"", "token=secre", "token=secret2", "token=true"}) {
    const absl::Status error = served.Refer(query).Copy(Parcel()).status();
    CHECK(absl::IsPermissionDenied(error));
    CHECK_THAT(MessageOf(error), Has("token") && !Has("secre"));
  }
  CHECK(absl::IsPermissionDenied(Invoke(served.Refer<GenericConsumer>(), "copy", "[{}]").status()));
  CHECK(served.shop->copies == 0);
  CHECK_OK(served.Refer("token=secret").Copy(Parcel()));
  CHECK_OK(served.Refer("token=secret&serialization=protobuf").Copy(Parcel()));
  CHECK_OK(Invoke(served.Refer<GenericConsumer>("token=secret"), "copy", "[{}]"));
}

TEST_CASE("token=true makes up a token, which the exported URL has") {
  Served served("token=true");
  const std::string token(served.exported.url().Get("token").value_or(""));
  CHECK(token.size() == 32);
  CHECK(token != Served("token=true").exported.url().Get("token").value_or(""));
  CHECK(absl::IsPermissionDenied(served.Refer("token=true").Copy(Parcel()).status()));
  CHECK_OK(served.Refer("token=" + token).Copy(Parcel()));
}

TEST_CASE("token=false asks for none") { CHECK_OK(Served("token=false").Refer().Copy(Parcel())); }

}  // namespace
}  // namespace tandem::test
