// A consumer that Apache Dubbo runs calls our provider.

#include <future>

#include "test/interop/fixtures.h"

namespace tandem::test {
namespace {

using interop::HelloReply;
using interop::HelloRequest;
using interop::Outcome;

TEST_CASE_METHOD(Server, "a Java consumer is answered, with attachments both ways") {
  const std::string query = GENERATE("", "serialization=protobuf");
  CAPTURE(query);
  const JavaReference java(Export(), query);

  const HelloReply plain = ReplyOf(java.Call(Hello("world")));
  CHECK(plain.greeting() == "Hello, world");
  CHECK(plain.caller() == "java-consumer");
  CHECK(ReplyOf(java.Call(HelloRequest())).greeting() == "Hello, ");

  for (const std::string& text : AwkwardTexts()) {
    CAPTURE(text.size());
    const Outcome outcome = java.Call(Hello(text), text);
    CHECK((ReplyOf(outcome).note() == text));
    REQUIRE(outcome.attachments().contains("answer"));
    CHECK((outcome.attachments().at("answer") == text));
  }
}

TEST_CASE_METHOD(Server, "large messages come from a Java consumer and go back") {
  const std::string query = GENERATE("", "serialization=protobuf");
  const JavaReference java(Export(), query);
  for (const std::string& payload : AwkwardPayloads()) {
    CAPTURE(query, payload.size());
    HelloRequest request;
    request.set_payload(payload);
    CHECK((ReplyOf(java.Call(request)).payload() == payload));
  }
}

TEST_CASE_METHOD(Server, "an error reaches Java with its text, and Java does not retry it") {
  const JavaReference java(Export(), "retries=2");
  int calls = 0;
  for (const std::string& text : AwkwardTexts()) {
    CAPTURE(text.size());
    const Outcome outcome = java.Call(Hello(text, HelloRequest::FAIL));
    CHECK(outcome.exception_class() == "java.lang.RuntimeException");
    CHECK((outcome.exception_message() == text));
    CHECK(outcome.attachments().contains("tandem.code"));
    CHECK(greeter->calls == ++calls);
  }
}

TEST_CASE_METHOD(Server, "an error reaches Java in the protobuf serialization too") {
  const JavaReference java(Export(), "serialization=protobuf&retries=2");
  CHECK_THAT(java.Call(Hello("没有 😀", HelloRequest::FAIL)).exception_message(), Has("没有 😀"));
  CHECK(greeter->calls == 1);
}

TEST_CASE_METHOD(Server, "Java's group and version choose among our services") {
  const std::string port = ExportOn("0", std::make_shared<Greeter>(":"), "");
  ExportOn(port, std::make_shared<Greeter>("blue:1.0"), "group=blue&version=1.0");
  ExportOn(port, std::make_shared<Greeter>("green:1.0"), "group=green&version=1.0&threads=3");
  const auto call = [&](const std::string& query) {
    return JavaReference(port, query).Call(Hello("x"));
  };
  CHECK(ReplyOf(call("")).served_by() == ":");
  CHECK(ReplyOf(call("group=blue&version=1.0")).served_by() == "blue:1.0");
  CHECK(ReplyOf(call("group=green&version=1.0")).served_by() == "green:1.0");

  const Outcome absent = call("group=red&version=1.0");
  CHECK(absent.exception_class() == "org.apache.dubbo.rpc.RpcException");
  CHECK_THAT(absent.exception_message(), Has("red/org.example.interop.Greeter:1.0"));
}

TEST_CASE_METHOD(Server, "Java's $echo is answered for a service that is present, and only then") {
  const std::string port = Export();
  CHECK(JavaReference(port).Ask("echo", "ping") == "ping");
  CHECK_THAT(JavaReference(port, "version=9").Ask("echo", "ping"), Has("RpcException"));
  CHECK(greeter->calls == 0);
}

TEST_CASE_METHOD(Server, "Java's GenericService calls a protobuf service in each manner") {
  const auto [manner, result] = GENERATE(table<std::string, std::string>(
      {{"true", R"(Map {"caller":"java-consumer","class":"org.example.interop.HelloReply",)"
                R"("greeting":"Hello, 世界","note":"","payload":[],"servedBy":""})"},
       {"raw.return",
        R"(HelloReply greeting: "Hello, \344\270\226\347\225\214" caller: "java-consumer" )"},
       {"protobuf-json", R"(String {"greeting":"Hello, 世界","caller":"java-consumer"})"}}));
  CAPTURE(manner);
  const JavaReference java(Export(), "retries=2&generic=" + manner);
  CHECK(java.Ask("invoke", R"({"name":"世界","unknown":1})") == result);

  CHECK_THAT(java.Ask("invoke", R"({"name":"refused","action":"FAIL"})"),
             Has("GenericException") && Has("refused"));
  CHECK(greeter->calls == 2);

  CHECK_THAT(java.Ask("invoke", R"({"name":{"first":"x"}})"), Has("cannot read the request"));
  CHECK(greeter->calls == 2);
}

TEST_CASE_METHOD(Server, "a one-way call from Java runs, and the connection carries on") {
  const JavaReference java(Export(), "tell.return=false");
  CHECK(java.Ask("tell", "news") == "ok");
  greeter->release.set_value();

  std::future<std::string> told = greeter->told.get_future();
  REQUIRE(told.wait_for(Subprocess::kHang) == std::future_status::ready);
  CHECK(told.get() == "news");
  CHECK(ReplyOf(java.Call(Hello("x"))).greeting() == "Hello, x");
  CHECK(connections->opened == 1);
}

TEST_CASE_METHOD(Server, "Java is told when our pool is full") {
  const std::string query = GENERATE("retries=0", "retries=0&serialization=protobuf");
  CAPTURE(query);
  const JavaReference java(Export("threadpool=fixed&threads=1"), query);
  java.Start(Hello("patient", HelloRequest::BLOCK));
  REQUIRE(Eventually([&] { return greeter->blocked == 1; }));

  const Outcome refused = java.Call(Hello("x"));
  CHECK(refused.exception_class() == "org.apache.dubbo.rpc.RpcException");
  CHECK_THAT(refused.exception_message(), Has("Thread pool is EXHAUSTED!"));

  greeter->release.set_value();
  CHECK(ReplyOf(JavaReference::Finish()).greeting() == "Hello, patient");
  CHECK(greeter->calls == 1);
}

TEST_CASE_METHOD(Server, "a graceful stop turns Java away and finishes its running call") {
  const std::string query = GENERATE("retries=0", "retries=0&serialization=protobuf");
  CAPTURE(query);
  const JavaReference java(Export(), query);
  java.Start(Hello("patient", HelloRequest::BLOCK));
  REQUIRE(Eventually([&] { return greeter->blocked == 1; }));
  CHECK(java.Ask("available") == "true");

  auto stopped = std::async(std::launch::async, [&] { return app.Shutdown(); });
  CHECK(Eventually([&] { return java.Ask("available") == "false"; }));
  CHECK(connections->closed == 0);

  greeter->release.set_value();
  CHECK(ReplyOf(JavaReference::Finish()).greeting() == "Hello, patient");
  CHECK_OK(stopped.get());
}

}  // namespace
}  // namespace tandem::test
