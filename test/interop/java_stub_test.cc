// Java peers whose code comes from Dubbo's own generator.

#include "stub_greeter.tandem.h"
#include "test/interop/fixtures.h"

namespace tandem::test {
namespace {

using interop::StubGreeterConsumer;
using interop::StubReply;
using interop::StubRequest;

// Does what stub_greeter.proto describes.
class StubGreeter final : public interop::StubGreeterProvider {
 public:
  absl::Status SayHello(ServerCall& call, const StubRequest& request, StubReply& reply) override {
    if (request.name().empty()) return absl::InvalidArgumentError("no name");
    call.reply_attachments().Set("answer", request.name());
    reply.set_greeting("Hello, " + request.name());
    reply.set_note(std::string(call.attachments().Get("note").value_or("")));
    return absl::OkStatus();
  }
};

void CheckJavaStubCalls(const std::string& port, const std::string& serialization) {
  const JavaReference java(
      port, "interface=org.example.interop.StubGreeter&serialization=" + serialization);
  CHECK(java.Ask("greet", "世界😀") == "Hello, 世界😀|noted|世界😀");
  CHECK_THAT(java.Ask("greet", ""), Has("Exception: no name") && !Has("RpcException"));
}

// Tells a fault of ours from one of Java's, should the tests below fail on another release.
TEST_CASE("Java's generated stub calls Java's generated provider") {
  const std::string serialization = GENERATE("hessian2", "protobuf");
  CAPTURE(serialization);
  CheckJavaStubCalls(SharedPort(serialization).number, serialization);
}

TEST_CASE_METHOD(Server, "Java's generated stub calls our provider, which needs no setting") {
  const std::string serialization = GENERATE("hessian2", "protobuf");
  CAPTURE(serialization);
  CheckJavaStubCalls(ExportOn("0", std::make_shared<StubGreeter>(), ""), serialization);
}

TEST_CASE_METHOD(Client, "proxy=nativestub reaches Java's generated provider") {
  const std::string serialization = GENERATE("hessian2", "protobuf");
  CAPTURE(serialization);
  const auto greeter = Must(app.Refer<StubGreeterConsumer>(
      SharedPort(serialization).Url("proxy=nativestub&serialization=" + serialization)));

  StubRequest request;
  request.set_name("世界😀");
  Attachments attachments;
  const StubReply reply = Must(greeter.SayHello(
      request, CallOptions().Attach("note", "noted").KeepReplyAttachments(attachments)));
  CHECK(reply.greeting() == "Hello, 世界😀");
  CHECK(reply.note() == "noted");
  CHECK(attachments.Get("answer") == "世界😀");

  CHECK_THAT(MessageOf(greeter.SayHello(StubRequest())),
             Has("java.lang.IllegalStateException: no name"));
}

TEST_CASE("Java's generated provider publishes proxy=nativestub and both of its names") {
  const Url url = Must(Url::Parse(JavaProvider().Ask("stub-url " + SharedPort().number)));
  CHECK(url.Get("proxy") == "nativestub");
  CHECK(url.path() == "interop.StubGreeter");
  CHECK(url.Get("interface") == "org.example.interop.StubGreeter");
}

TEST_CASE_METHOD(Client, "without proxy=nativestub, Java's generated provider fails the check") {
  CHECK_THAT(MessageOf(app.Refer<StubGreeterConsumer>(SharedPort().Url()).status()),
             Has("interop.StubGreeter"));
}

}  // namespace
}  // namespace tandem::test
