// Our consumer calls a provider that Apache Dubbo runs.

#include <future>

#include "tandem/java_value.h"
#include "test/interop/fixtures.h"

namespace tandem::test {
namespace {

using interop::GreeterConsumer;
using interop::HelloReply;
using interop::HelloRequest;

// Returns once the Java handler is running.
std::future<absl::StatusOr<HelloReply>> StartBlockedCall(const GreeterConsumer& greeter) {
  auto promise = std::make_shared<std::promise<absl::StatusOr<HelloReply>>>();
  greeter.SayHello(
      Hello("patient", HelloRequest::BLOCK),
      [promise](absl::StatusOr<HelloReply> reply) { promise->set_value(std::move(reply)); });
  REQUIRE(JavaProvider().Ask("event") == "blocked");
  return promise->get_future();
}

TEST_CASE_METHOD(Client, "a Java provider answers, with attachments both ways") {
  const std::string serialization = GENERATE("hessian2", "protobuf");
  CAPTURE(serialization);
  const GreeterConsumer greeter = ReferIn(serialization);

  const HelloReply plain = Must(greeter.SayHello(Hello("world")));
  CHECK(plain.greeting() == "Hello, world");
  CHECK(plain.caller() == "cpp-consumer");
  CHECK(Must(greeter.SayHello(HelloRequest())).greeting() == "Hello, ");

  for (const std::string& text : AwkwardTexts()) {
    CAPTURE(text.size());
    Attachments attachments;
    const HelloReply reply = Must(greeter.SayHello(
        Hello(text), CallOptions().Attach("note", text).KeepReplyAttachments(attachments)));
    CHECK((reply.note() == text));
    CHECK((attachments.Get("answer") == text));
  }
}

TEST_CASE_METHOD(Client, "large messages reach a Java provider and come back") {
  const std::string serialization = GENERATE("hessian2", "protobuf");
  const GreeterConsumer greeter = ReferIn(serialization);
  for (const std::string& payload : AwkwardPayloads()) {
    CAPTURE(serialization, payload.size());
    HelloRequest request;
    request.set_payload(payload);
    CHECK((Must(greeter.SayHello(request)).payload() == payload));
  }
}

TEST_CASE_METHOD(Client, "a Java exception arrives with its class and message") {
  const std::string serialization = GENERATE("hessian2", "protobuf");
  const GreeterConsumer greeter = ReferIn(serialization);
  for (const std::string& text : AwkwardTexts()) {
    CAPTURE(serialization, text.size());
    const absl::Status status = greeter.SayHello(Hello(text, HelloRequest::FAIL)).status();
    CHECK(status.code() == absl::StatusCode::kUnknown);
    CHECK(MessageOf(status).starts_with("java.lang.IllegalStateException: " + text));
  }
  CHECK_THAT(MessageOf(greeter.SayHello(Hello("no", HelloRequest::FAIL))),
             Has("java.lang.IllegalArgumentException: the cause"));
}

TEST_CASE_METHOD(Client, "what only Java can send is turned into text or refused") {
  const GreeterConsumer greeter = ReferIn("hessian2");
  Attachments attachments;
  REQUIRE_OK(greeter.SayHello(Hello("x", HelloRequest::ATTACH_OBJECTS),
                              CallOptions().KeepReplyAttachments(attachments)));
  CHECK(attachments.Get("int") == "-300");
  CHECK(attachments.Get("long") == "1099511627776");
  CHECK(attachments.Get("double") == "12.25");
  CHECK(attachments.Get("boolean") == "true");
  CHECK(GetJavaAttachment(attachments, "list").value_or(JavaValue()).has_list_value());
  CHECK(attachments.Get("lone") == "a\uFFFDb\uFFFDc");

  CHECK_THAT(MessageOf(greeter.SayHello(Hello("x", HelloRequest::RETURN_NULL))), Has("null"));
}

TEST_CASE_METHOD(Client, "group and version choose among Java services") {
  const auto served_by = [&](const std::string& query) {
    return Must(Refer(SharedPort().Url(query)).SayHello(Hello("x"))).served_by();
  };
  CHECK(served_by("") == ":");
  CHECK(served_by("group=blue&version=1.0") == "blue:1.0");
  CHECK(served_by("group=green&version=1.0") == "green:1.0");
}

TEST_CASE_METHOD(Client, "a service that Java lacks fails the check, or else the call") {
  const auto [query, clue] = GENERATE(table<std::string, std::string>(
      {{"interface=org.example.Absent", "interface="},
       {"group=blue&version=9", "version="},
       {"group=red&version=1.0", "red/org.example.interop.Greeter:1.0"}}));
  CAPTURE(query);
  const absl::Status checked = app.Refer<GreeterConsumer>(SharedPort().Url(query)).status();
  CHECK_THAT(MessageOf(checked), Has(clue));

  const GreeterConsumer unchecked = Refer(SharedPort().Url(query + "&check=false"));
  CHECK_THAT(MessageOf(unchecked.SayHello(Hello("x"))), Has(clue));
}

TEST_CASE_METHOD(Client, "a one-way call reaches a Java provider") {
  const GreeterConsumer greeter = Refer(SharedPort().Url("return=false"));
  // The handler cannot have replied: it is released only afterwards.
  CHECK_OK(greeter.SayHello(Hello("x", HelloRequest::BLOCK)));
  CHECK(JavaProvider().Ask("event") == "blocked");
  JavaProvider().Do("release");

  google::protobuf::StringValue text;
  text.set_value("news");
  CHECK_OK(greeter.Tell(text));
  CHECK(JavaProvider().Ask("event") == "told news");
}

TEST_CASE_METHOD(Client, "a full Java pool refuses a call, and still passes the check") {
  const JavaPort port("threadpool=fixed&threads=1&dispatcher=message");
  const GreeterConsumer greeter = Refer(port.Url("check=false"));
  auto blocked = StartBlockedCall(greeter);

  const absl::Status refused = greeter.SayHello(Hello("x")).status();
  CHECK(refused.code() == absl::StatusCode::kResourceExhausted);
  CHECK_THAT(MessageOf(refused), Has("EXHAUSTED"));
  CHECK_OK(app.Refer<GreeterConsumer>(port.Url("check=true")));

  JavaProvider().Do("release");
  CHECK(Must(blocked.get()).greeting() == "Hello, patient");
}

TEST_CASE_METHOD(Client,
                 "Java's read-only event retires a connection once its running call has finished") {
  const JavaPort port("");
  const GreeterConsumer greeter = Refer(port.Url());
  auto blocked = StartBlockedCall(greeter);

  JavaProvider().Do("readonly " + port.number);
  // Java goes on listening, so new calls find their way over a new connection.
  CHECK(Eventually([&] { return connections->opened == 2; }));
  CHECK_OK(greeter.SayHello(Hello("x")));
  CHECK(connections->closed == 0);

  JavaProvider().Do("release");
  CHECK(Must(blocked.get()).greeting() == "Hello, patient");
  CHECK(Eventually([&] { return connections->closed == 1; }));
}

}  // namespace
}  // namespace tandem::test
