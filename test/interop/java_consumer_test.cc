// A consumer that Apache Dubbo runs calls our provider.

#include <future>
#include <thread>

#include "absl/strings/escaping.h"
#include "greeter.tandem.h"
#include "tandem/application.h"
#include "test/interop/java_peer.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

using interop::HelloReply;
using interop::HelloRequest;
using interop::Outcome;

JavaPeer& Java() {
  static JavaPeer java("ConsumerProgram");
  return java;
}

// Does what greeter.proto describes.
class Greeter final : public interop::GreeterProvider {
 public:
  explicit Greeter(std::string label = "") : label_(std::move(label)) {}

  absl::Status SayHello(ServerCall& call, const HelloRequest& request, HelloReply& reply) override {
    ++calls;
    call.reply_attachments().Set("answer", request.name());
    if (request.action() == HelloRequest::FAIL) return absl::NotFoundError(request.name());
    if (request.action() == HelloRequest::BLOCK) AwaitRelease();
    reply.set_greeting("Hello, " + request.name());
    reply.set_payload(request.payload());
    reply.set_note(std::string(call.attachments().Get("note").value_or("")));
    reply.set_served_by(label_);
    reply.set_caller(std::string(call.peer_application()));
    return absl::OkStatus();
  }

  absl::Status Tell(ServerCall& /*call*/, const google::protobuf::StringValue& text,
                    google::protobuf::Empty& /*reply*/) override {
    AwaitRelease();
    told.set_value(text.value());
    return absl::OkStatus();
  }

  std::atomic<int> calls = 0;
  std::atomic<int> blocked = 0;
  std::promise<void> release;
  std::promise<std::string> told;

 private:
  void AwaitRelease() {
    ++blocked;
    released_.wait_for(Subprocess::kHang);
  }

  std::string label_;
  std::shared_future<void> released_ = release.get_future();
};

// A reference in the Java consumer.
class JavaReference {
 public:
  explicit JavaReference(const std::string& port, const std::string& query = "")
      : id_(Java().AskForNumber("refer " + port + " " + query)) {}
  JavaReference(const JavaReference&) = delete;
  JavaReference& operator=(const JavaReference&) = delete;
  ~JavaReference() { CHECK_NOTHROW(Java().Do("drop " + id_)); }

  std::string Ask(const std::string& command, const std::string& argument = "") const {
    return Java().Ask(command + " " + id_ + " " + argument);
  }

  void Start(const HelloRequest& request, const std::string& note = "") const {
    interop::Order order;
    *order.mutable_request() = request;
    (*order.mutable_attachments())["note"] = note;
    Java().Do("start " + id_ + " " + absl::Base64Escape(order.SerializeAsString()));
  }

  // Waits for the newest call.
  static Outcome Finish() {
    const std::string answer = Java().Ask("finish");
    std::string bytes;
    Outcome outcome;
    if (!absl::Base64Unescape(answer, &bytes) || !outcome.ParseFromString(bytes)) FAIL(answer);
    return outcome;
  }

  Outcome Call(const HelloRequest& request, const std::string& note = "") const {
    Start(request, note);
    return Finish();
  }

 private:
  std::string id_;
};

HelloReply ReplyOf(const Outcome& outcome) {
  if (!outcome.has_reply()) FAIL(outcome.exception_class() << ": " << outcome.exception_message());
  return outcome.reply();
}

struct Server {
  // Returns the port.
  std::string Export(const std::string& query = "") { return ExportOn("0", greeter, query); }
  std::string ExportOn(const std::string& port, std::shared_ptr<Greeter> provider,
                       const std::string& query) {
    const std::string url = "dubbo://127.0.0.1:" + port + (query.empty() ? "" : "?" + query);
    return std::to_string(Must(app.Export(std::move(provider), url)).url().port());
  }

  std::shared_ptr<Greeter> greeter = std::make_shared<Greeter>();
  std::shared_ptr<ConnectionCounter> connections = std::make_shared<ConnectionCounter>();
  Application app{ApplicationOptions{.name = "cpp-provider", .channel_handler = connections}};
};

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

TEST_CASE_METHOD(Server, "idle connections from Java consumers survive unequal heartbeats") {
  // The first two give up on us after 3 s without an answer. We give up on the last after 1.2 s,
  // long before its first heartbeat, unless it answers ours.
  const std::string impatient = "heartbeat=1000&dubbo.application.least-reconnect-duration=1000";
  const JavaReference first(Export(), impatient);
  const JavaReference second(ExportOn("0", greeter, "heartbeat=30000"),
                             impatient + "&serialization=protobuf");
  const JavaReference third(ExportOn("0", greeter, "heartbeat=400"));

  std::this_thread::sleep_for(std::chrono::seconds(5));
  for (const JavaReference* java : {&first, &second, &third}) {
    CHECK(ReplyOf(java->Call(Hello("x"))).greeting() == "Hello, x");
  }
  CHECK(connections->opened == 3);
  CHECK(connections->closed == 0);
  CHECK(connections->errors == 0);
}

}  // namespace
}  // namespace tandem::test
