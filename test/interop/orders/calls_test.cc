// Methods, exceptions, generic calls and tokens, between C++ and a Java service that knows nothing
// of protobuf.

#include <vector>

#include "google/protobuf/text_format.h"
#include "google/protobuf/util/message_differencer.h"
#include "tandem/generic.tandem.h"
#include "tandem/java_exception.h"
#include "test/interop/orders/shops.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

using Chain = std::vector<JavaException>;

const std::string kApi = "com.example.shop.api.";
const std::string kSoldOut = "缺货 😀 sold-out";

// Converts to whichever message is wanted.
struct Text {
  template <class Message>
    requires std::derived_from<Message, google::protobuf::Message>
  operator Message() const {  // NOLINT(google-explicit-constructor): that is its purpose
    Message message;
    REQUIRE(google::protobuf::TextFormat::ParseFromString(text, &message));
    return message;
  }

  std::string text;
};

template <class Reply>
void Expect(const absl::StatusOr<Reply>& reply, const std::string& text) {
  const Reply expected = Text{text};
  Reply got = Must(reply);
  got.DiscardUnknownFields();
  CAPTURE(expected.Utf8DebugString(), got.Utf8DebugString());
  CHECK(google::protobuf::util::MessageDifferencer::Equals(got, expected));
}

const std::string kAddress = R"(city: "杭州" street_lines: ["1 West Lake Road", "Flat 2"])";

std::string Draft(const std::string& reference, const std::string& price) {
  return "reference: '" + reference + "' total: '" + price + "' due_on: '2024-02-29' " +
         "created_at { seconds: 1700000000 nanos: 123000000 } notes { key: 'gift' value: 'yes' }" +
         "lines { article: 'tea' quantity: 1 unit_price: '" + price + "' }" +
         "customer { name: '李雷 😀' address { " + kAddress + " } } ";
}

TEST_CASE_METHOD(Customer, "C++ calls every method of the Java provider") {
  const shop::OrderServiceConsumer java = Refer();
  const std::string reference = "f47ac10b-58cc-4372-a567-0e02b2c3d479";
  const std::string tea = Draft("00000000-0000-0001-0000-000000000002", "19.90");
  const std::string cup = Draft(reference, "5.00");
  const std::string first = "value { id: 1 state: ORDER_STATE_PLACED " + tea + "}";
  const std::string second = "value { id: 2 state: ORDER_STATE_PLACED " + cup + "}";

  Expect(java.Place(Text{"draft {" + tea + "}"}), first);
  Expect(java.Place(Text{"draft {" + cup + "}"}), second);
  Expect(java.Count({}), "value: 2");
  Expect(java.FindByLong(Text{"id: 1"}), first);
  Expect(java.FindByLong(Text{"id: 99"}), "");
  Expect(java.FindByUUID(Text{"reference: '" + reference + "'"}), second);
  const auto find = [&](const std::string& rest) {
    return java.FindByStringAndOrderStateAndInt(Text{"customer: '李雷 😀' " + rest});
  };
  const auto element = [](const std::string& reply) {
    return "values" + reply.substr(reply.find(' '));
  };
  Expect(find("limit: 5"), "value {" + element(first) + element(second) + "}");
  Expect(find("limit: 1 state: ORDER_STATE_PLACED"), "value {" + element(first) + "}");
  Expect(find("limit: 5 state: ORDER_STATE_PAID"), "value {}");

  const auto pay = [&](const std::string& payment) {
    Expect(java.Pay(Text{"id: 1 payment {" + payment + "}"}),
           "value { id: 1 state: ORDER_STATE_PAID payment {" + payment + "}" + tea + "}");
  };
  pay("card_payment { amount: '19.90' last_digits: '4242' }");
  pay("voucher_payment { amount: '19.90' codes: 'SPRING' }");

  const std::string pickup = "pickup { seconds: 1700000000 nanos: 123456789 }";
  Expect(java.Ship(Text{"id: 1 " + pickup}),
         "value { order_id: 1 destination {" + kAddress + "}" + pickup + "}");
  Expect(java.Cancel(Text{"id: 2 reason: 'too small'"}), "");
  CHECK(Must(java.FindByLong(Text{"id: 2"})).value().notes().at("cancelled") == "too small");
  Expect(java.TotalsDue(Text{"day: '2024-02-29'"}),
         "value { values { key: 'IN_TRANSIT' value { values: '19.90' } }"
         "values { key: 'CANCELLED' value { values: '5.00' } } }");
}

TEST_CASE_METHOD(Customer, "Java calls every method of the C++ provider") {
  CHECK(shops.java_consumer.Ask("tour " + shops.cpp_port) == "ok");
  // hessian-lite 3.2.13 does not count a UUID that it reads, and so misreads Java's own later
  // references. It never meets one of ours.
  const std::string java_to_java = shops.java_consumer.Ask("tour " + shops.java_port);
  CAPTURE(java_to_java);
  CHECK((java_to_java == "ok") == (Release() == "3.3"));
}

TEST_CASE_METHOD(Customer, "Java's GenericService gets the same answers from both providers") {
  CHECK(shops.java_consumer.Ask("generic-tour " + shops.java_port) == "ok");
  CHECK(shops.java_consumer.Ask("generic-tour " + shops.cpp_port) == "ok");
}

TEST_CASE_METHOD(Customer, "a Java exception reaches C++ with its class, message and causes") {
  const shop::OrderServiceConsumer java = Refer();

  const absl::Status checked = java.Place(Text{"draft { lines { article: 'sold-out' } }"}).status();
  CAPTURE(checked);
  CHECK(JavaExceptionsOf(checked) ==
        Chain{{OrderBook::kOutOfStock, kSoldOut},
              {"java.lang.IllegalStateException", "the shelf is empty"},
              {"java.lang.IndexOutOfBoundsException", "no delivery"}});
  CHECK_THAT(MessageOf(checked), Has(kSoldOut) && Has("no delivery"));

  const Chain unknown_order = {{"java.lang.IllegalArgumentException", "没有 order 99"}};
  const absl::Status unchecked = java.Cancel(Text{"id: 99"}).status();
  const absl::Status from_future = java.Ship(Text{"id: 99"}).status();
  CAPTURE(unchecked, from_future);
  CHECK(JavaExceptionsOf(unchecked) == unknown_order);
  CHECK(JavaExceptionsOf(from_future) == unknown_order);
}

TEST_CASE_METHOD(Customer, "a C++ error reaches Java with its text, and failover runs it once") {
  const std::string at = shops.cpp_port + "?cluster=failover&retries=2";
  // These settings do make Java try again, when the fault is not the handler's.
  CHECK_THAT(shops.java_consumer.Ask("count " + at + "&version=9"), Has("Tried 3 times"));

  const std::string fail = "fail " + at + " ";
  CHECK(shops.java_consumer.Ask(fail + "place") == OrderBook::kOutOfStock + (": " + kSoldOut));
  CHECK(shops.book->refusals() == 1);
  CHECK(shops.java_consumer.Ask(fail + "cancel") == "java.lang.RuntimeException: 没有 order 99");
  CHECK(shops.book->refusals() == 2);
  CHECK(shops.java_consumer.Ask(fail + "ship") ==
        "later java.lang.RuntimeException: 没有 order 99");
  CHECK(shops.book->refusals() == 3);
}

TEST_CASE_METHOD(Customer, "a C++ error reaches Java's GenericService as Java's would") {
  const auto fail = [&](const std::string& port, const std::string& method) {
    return shops.java_consumer.Ask("generic-fail " + port + " " + method);
  };
  const std::string declared = fail(shops.cpp_port, "place");
  CHECK_THAT(declared, Has("GenericException for " + kApi + "OutOfStockException: " + kSoldOut));
  CHECK(declared == fail(shops.java_port, "place"));
  CHECK_THAT(fail(shops.cpp_port, "cancel"),
             Has("GenericException for java.lang.RuntimeException: 没有 order 99"));
}

struct GenericCustomer : Customer {
  absl::StatusOr<std::string> Invoke(const std::string& method,
                                     const std::vector<std::string>& types,
                                     const std::string& arguments) const {
    GenericRequest request;
    request.set_method(method);
    request.mutable_parameter_types()->Add(types.begin(), types.end());
    request.set_arguments(arguments);
    const absl::StatusOr<GenericReply> reply = java.Invoke(request);
    if (!reply.ok()) return reply.status();
    return reply->result();
  }

  GenericConsumer java = Must(app.Refer<GenericConsumer>(shops.JavaUrl()));
};

TEST_CASE_METHOD(GenericCustomer, "GenericConsumer calls the Java provider with JSON") {
  const std::string placed = Must(Invoke("place", {}, R"([{
    "customer": {"name": "李雷 😀"}, "total": "19.90", "notes": {},
    "lines": [{"article": "tea", "quantity": 2}]}])"));
  CHECK_THAT(placed, Has(R"("class":"com.example.shop.api.Order")") && Has(R"("id":1)") &&
                         Has(R"("state":"PLACED")") && Has(R"("total":"19.90")") &&
                         Has(R"("name":"李雷 😀")") && Has(R"("quantity":2)"));
  CHECK(Must(Invoke("count", {}, "")) == "1");
  CHECK(Must(Invoke("find", {"long"}, "[1]")) == placed);
  CHECK(Must(Invoke("find", {"long"}, "[99]")) == "null");
  CHECK(Must(Invoke("find", {"String", kApi + "OrderState", "int"},
                    R"(["李雷 😀", "PLACED", 5])")) == "[" + placed + "]");
  CHECK_THAT(Must(Invoke("pay", {}, R"([1, {
               "class": "com.example.shop.api.CardPayment", "lastDigits": "4242"}])")),
             Has(R"("lastDigits":"4242")"));
  CHECK_THAT(Must(Invoke("ship", {}, "[1, null]")), Has(R"("orderId":1)"));
  CHECK(Must(Invoke("cancel", {"long", "java.lang.String"}, R"([1, "late"])")) == "null");
  CHECK(Must(Refer().FindByLong(Text{"id: 1"})).value().notes().at("cancelled") == "late");
}

TEST_CASE_METHOD(GenericCustomer, "a Java exception reaches GenericConsumer") {
  const auto thrown = [](const absl::StatusOr<std::string>& result) {
    CAPTURE(result.status());
    const Chain chain = JavaExceptionsOf(result.status());
    REQUIRE(!chain.empty());
    return chain[0].class_name + ": " + chain[0].message;
  };
  CHECK(thrown(Invoke("place", {}, R"([{"lines": [{"article": "sold-out"}]}])")) ==
        kApi + "OutOfStockException: " + kSoldOut);
  CHECK(thrown(Invoke("cancel", {}, R"([99, "unknown"])")) ==
        "java.lang.IllegalArgumentException: 没有 order 99");
  CHECK_THAT(MessageOf(Invoke("refund", {"long"}, "[1]")), Has("refund"));
}

TEST_CASE_METHOD(Customer, "a guarded Java provider serves only C++ callers with its token") {
  Expect(Refer("group=guarded&token=sesame").Count({}), "value: 0");
  CHECK_THAT(MessageOf(Refer("group=guarded&token=barley").Count({})), Has("Invalid token"));
  CHECK_THAT(MessageOf(Refer("group=guarded").Count({})), Has("Invalid token"));
}

TEST_CASE_METHOD(Customer, "a guarded C++ provider serves only Java callers with its token") {
  const std::string count = "count " + shops.cpp_port + "?group=guarded";
  CHECK(shops.java_consumer.Ask(count + "&token=sesame") == "0");
  CHECK_THAT(shops.java_consumer.Ask(count + "&token=barley"), Has("a wrong token"));
  CHECK_THAT(shops.java_consumer.Ask(count), Has("no token"));
}

// Dubbo 3.2 writes these errors, and the event below, in fastjson2 whatever the request was in.
// fastjson2 has one spelling for ASCII, one for Latin-1 and others for the rest.
TEST_CASE_METHOD(Customer, "an error of Dubbo's own keeps its text") {
  const std::string token = GENERATE("nine", "neuf-é", "第九", "nine-😀");
  const absl::Status error = Refer("group=guarded&token=" + token).Count({}).status();
  CHECK_THAT(MessageOf(error), Has("consumer incorrect token is " + token));
  // It came as a status with a text, and not as a result that holds an exception.
  CHECK(JavaExceptionsOf(error).empty());
}

TEST_CASE_METHOD(Customer, "Java's read-only event retires a connection") {
  const shop::OrderServiceConsumer java = Refer();
  REQUIRE_OK(java.Count({}));

  shops.java_provider.Do("readonly");
  CHECK(Eventually([&] { return connections->closed == 1; }));
  // Java goes on listening, so calls find their way over a new connection.
  CHECK(Eventually([&] { return connections->opened == 2; }));
  CHECK_OK(java.Count({}));
  CHECK(connections->errors == 0);
}

TEST_CASE("a call has the time of its method, and not that of its service", "[timeout]") {
  class Clerk final : public shop::OrderServiceProvider {
    absl::Status Count(ServerCall& call, const shop::CountRequest& /*request*/,
                       shop::CountResponse& reply) override {
      reply.set_value(absl::ToInt64Minutes(
          absl::Ceil(std::min(call.TimeLeft(), absl::Hours(1)), absl::Minutes(1))));
      return absl::OkStatus();
    }
  };
  Application app("cpp-clerk");
  const int port = Must(app.Export(std::make_shared<Clerk>(), "dubbo://127.0.0.1:0")).url().port();
  const std::string minutes =
      Shops::Empty().java_consumer.Ask("count " + std::to_string(port) + "?patient=count");
  // Dubbo 2 does not say how long it waits.
  CHECK(minutes == (Release().starts_with('2') ? "60" : "10"));
}

}  // namespace
}  // namespace tandem::test
