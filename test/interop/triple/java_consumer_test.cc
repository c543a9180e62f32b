// Apache Dubbo's consumer calls our provider on tri://.

#include <future>

#include "test/interop/triple/peers.h"

namespace tandem::test {
namespace {

using Texts = std::vector<std::string>;

Order Say(const Note& request = Text("x")) { return OrderOf("say", {request}); }

std::string ValueOf(const google::protobuf::Map<std::string, std::string>& map,
                    const std::string& key) {
  return map.contains(key) ? map.at(key) : "(absent)";
}

TEST_CASE_METHOD(Server, "Java makes each kind of call") {
  const std::string type = GENERATE("Relay", "PlainRelay");
  CAPTURE(type);
  const JavaReference java(type, ExportAs(type));

  const Note reply = ReplyOf(java.Call(Say(Text(kAwkwardText))));
  CHECK(reply.text() == kAwkwardText);
  CHECK(reply.caller() == "java-consumer");
  CHECK(TextsOf(java.Call(OrderOf("download", {Text("abc")}))) == Texts{"a", "b", "c"});
  CHECK(TextsOf(java.Call(OrderOf("download", {Note()}))).empty());
  const std::vector<Note> requests = {Text("a"), Note(), Text("c")};
  CHECK(TextsOf(java.Call(OrderOf("upload", requests))) == Texts{"ac"});
  CHECK(TextsOf(java.Call(OrderOf("chat", requests))) == Texts{"a", "", "c"});

  Note large;
  large.set_payload(std::string(3'000'000, 'p'));
  const bool intact = ReplyOf(java.Call(Say(large))).payload() == large.payload();
  CHECK(intact);
}

TEST_CASE_METHOD(Server, "Java's consumer reaches the method by each of its names") {
  const std::string port = Export();
  Frames frames(JavaConsumer(), port);
  ExportOn("tri://127.0.0.1:" + port + "?" + kPlain, relay);

  CHECK(ReplyOf(JavaReference("Relay", port).Call(Say())).text() == "x");
  // The path that gRPC's clients use too.
  CHECK_THAT(frames.Of("OUTBOUND HEADERS"), Has(":path: /interop.triple.Relay/Say"));
  const std::string java_name = "/org.example.interop.triple.Relay";
  CHECK(ReplyOf(JavaReference("Relay", port + java_name).Call(Say())).text() == "x");
  CHECK_THAT(frames.Of("OUTBOUND HEADERS"), Has(":path: " + java_name + "/Say"));
  CHECK(ReplyOf(JavaReference("PlainRelay", port).Call(Say())).text() == "x");
  CHECK_THAT(frames.Of("OUTBOUND HEADERS"),
             Has(":path: /org.example.interop.triple.PlainRelay/say"));
}

TEST_CASE_METHOD(Server, "Java's group and version choose among our implementations") {
  const std::string port = Export();
  const Texts keys = {"group=blue&version=1.0.0", "group=blue&version=2.0", "group=green"};
  const std::string url = "tri://127.0.0.1:" + port + "?";
  for (const std::string& key : keys) ExportOn(url + key, std::make_shared<Relay>(key));

  for (const std::string& key : keys) {
    CHECK(ReplyOf(JavaReference("Relay", port, key).Call(Say())).served_by() == key);
  }
  CHECK(ReplyOf(JavaReference("Relay", port).Call(Say())).served_by().empty());
  const Outcome wrong = JavaReference("Relay", port, "group=red").Call(Say());
  CHECK(wrong.code() == 12);
  CHECK_THAT(wrong.description(), Has("red"));
}

TEST_CASE_METHOD(Server, "our errors reach Java with their code and text") {
  const std::string type = GENERATE("Relay", "PlainRelay");
  const JavaReference java(type, ExportAs(type));
  for (const char* method : {"say", "upload", "chat"}) {
    CAPTURE(type, method);
    const Outcome outcome = java.Call(OrderOf(method, {Text(kAwkwardText, Note::FAIL, 5)}));
    CHECK(outcome.code() == 5);
    CHECK(outcome.description() == kAwkwardText);
  }
  const Outcome late = java.Call(OrderOf("download", {Text("a+b", Note::FAIL, 15)}));
  CHECK(late.replies_size() == 3);
  CHECK(late.code() == 15);
  CHECK(late.description() == "a+b");
}

TEST_CASE_METHOD(Server, "Java maps our codes onto Dubbo's, and retries none") {
  const JavaReference java("Relay", Export(), "retries=2");
  const std::map<int, int> dubbo_codes = {{4, 2}, {7, 4}, {12, 11}, {14, 1}};
  for (int code = 1; code <= 16; ++code) {
    const Outcome outcome = java.Call(Say(Text("no", Note::FAIL, code)));
    CHECK(outcome.code() == code);
    CHECK(outcome.dubbo_code() == (dubbo_codes.contains(code) ? dubbo_codes.at(code) : 0));
    CHECK(relay->handled.exchange(0) == 1);
  }
  CHECK(java.Call(OrderOf("unwritten", {Note()})).code() == 12);
}

TEST_CASE_METHOD(Server, "Java's attachments pass through our handler to a Java provider") {
  class Hop final : public interop::triple::RelayCoProvider {
   public:
    explicit Hop(RelayConsumer next) : next_(std::move(next)) {}

    Coroutine<absl::Status> Say(ServerCall& /*call*/, const Note& request, Note& reply) override {
      reply = (co_await next_.Say(kAwait, request)).value();
      co_return absl::OkStatus();
    }

   private:
    const RelayConsumer next_;
  };
  const auto hop = std::make_shared<Hop>(Must(app.Refer<RelayConsumer>(SharedPort().Url())));
  const int port = Must(app.Export(hop, "tri://127.0.0.1:0")).url().port();
  Order order = Say();
  order.mutable_attachments()->insert({{"tenantId", "acme"},
                                       {"TX_XID", "10.0.0.1:8091:7"},
                                       {"accessToken", "s"},
                                       {"city", "Köln"}});
  const Note seen = ReplyOf(JavaReference("Relay", std::to_string(port)).Call(order));
  CHECK(ValueOf(seen.attachments(), "tenantId") == "acme");
  CHECK(ValueOf(seen.attachments(), "TX_XID") == "10.0.0.1:8091:7");
  CHECK(ValueOf(seen.attachments(), "accessToken") == "(absent)");
  CHECK(ValueOf(seen.attachments(), "city") == "(absent)");  // It is not ASCII.
  CHECK(seen.caller() == "cpp-provider");
}

TEST_CASE_METHOD(Server, "attachments go from Java and back in their own letter case") {
  const std::string port = Export();
  Frames frames(JavaConsumer(), port);
  const JavaReference java("Relay", port);
  Order order = Say();
  const std::map<std::string, std::string> sent = {
      {"xTraceId", "a+b %41"}, {"x-raw-bin", std::string("\0\xff\n\1", 4)}, {"x-empty", ""}};
  order.mutable_attachments()->insert(sent.begin(), sent.end());
  (*order.mutable_attachments())["application"] = "reserved";

  const Outcome outcome = java.Call(order);
  for (const auto& [key, value] : sent) {
    CAPTURE(key);
    CHECK(ValueOf(ReplyOf(outcome).attachments(), key) == value);
    CHECK(ValueOf(outcome.attachments(), key) == value);
  }
  CHECK_FALSE(ReplyOf(outcome).attachments().contains("application"));
  CHECK_FALSE(outcome.attachments().contains("early"));
  CHECK_THAT(frames.Of("OUTBOUND HEADERS"), Has("xtraceid: a+b") && Has("tri-header-convert: ") &&
                                                Has("te: trailers") &&
                                                Has("content-type: application/grpc+proto"));
}

TEST_CASE_METHOD(Server, "Java reaches both protocols on one port, and no trace key leaks") {
  const std::string port = Export(kPlain + "&threads=1&queues=1");
  ExportOn("dubbo://127.0.0.1:" + port + "?" + kPlain + "&threads=1&queues=1", relay);
  const JavaReference triple("PlainRelay", port);
  const JavaReference dubbo("PlainRelay", port, "", "dubbo");
  Order traced = Say();
  (*traced.mutable_attachments())["xTraceId"] = "t-1";

  for (const JavaReference* java : {&triple, &dubbo, &triple}) {
    const Outcome first = java->Call(traced);
    CHECK(ValueOf(ReplyOf(first).attachments(), "xTraceId") == "t-1");
    CHECK(ValueOf(first.attachments(), "xTraceId") == "t-1");
    CHECK_THAT(java->Call(Say()).DebugString(), Has("replies") && !Has("t-1"));
  }
  CHECK(connections->opened == 2);
}

TEST_CASE_METHOD(Server, "gzip goes both ways with Java's consumer, for an empty message too") {
  const std::string port = Export("compressor=gzip");
  Frames frames(JavaConsumer(), port);
  const JavaReference java("Relay", port);
  const std::string text(100'000, 'z');
  JavaConsumer().Do("gzip on");
  const Outcome full = java.Call(Say(Text(text)));
  const Outcome empty = java.Call(Say(Note()));
  const Outcome chat = java.Call(OrderOf("chat", {Text("a"), Note(), Text("c")}));
  JavaConsumer().Do("gzip off");

  CHECK(ReplyOf(full).compressed());
  CHECK(ReplyOf(full).text() == text);
  CHECK(ReplyOf(empty).text().empty());
  REQUIRE(TextsOf(chat) == Texts{"a", "", "c"});
  CHECK(chat.replies(0).compressed());
  // Marked as compressed, with no bytes at all, which is not gzip.
  CHECK_THAT(frames.Of("OUTBOUND DATA"), Has("length=5 bytes=0100000000"));
  CHECK_THAT(frames.Of("INBOUND HEADERS"), Has("grpc-encoding: gzip"));
}

TEST_CASE_METHOD(Server, "Java gives a unary call a deadline, and a stream none") {
  const std::string port = Export();
  Frames frames(JavaConsumer(), port);
  const JavaReference java("Relay", port);
  CHECK(ReplyOf(java.Call(Say())).had_deadline());
  CHECK_FALSE(ReplyOf(java.Call(OrderOf("chat", {Note()}))).had_deadline());

  frames.Forget();
  JavaReference("Relay", port, "timeout=0").Call(Say());
  CHECK_THAT(frames.Of("OUTBOUND HEADERS"), Has("grpc-timeout: 3000000u") && Has(" timeout: 3000"));
}

TEST_CASE_METHOD(Server, "our handler is cancelled when Java times out, though no reset comes") {
  const std::string port = Export();
  Frames frames(JavaConsumer(), port);
  const JavaReference java("Relay", port, "timeout=300&retries=0");
  // On a busy machine a call may expire before its handler starts.
  REQUIRE(Eventually([&] {
    // Either side's timer may be the first.
    CHECK_THAT(java.Call(Say(Text("x", Note::BLOCK))).exception(),
               Has("DEADLINE_EXCEEDED") || Has("Timeout"));
    return relay->handled > 0;
  }));
  CHECK(Eventually([&] { return relay->cancelled == relay->handled; }));
  CHECK(Eventually([&] { return frames.Count("INBOUND HEADERS") > 0; }));
  CHECK(frames.Of("OUTBOUND RST_STREAM").empty());
  CHECK(connections->closed == 0);
}

TEST_CASE_METHOD(Server, "Java needs our token") {
  const std::string port = Export("token=sesame");
  CHECK(ReplyOf(JavaReference("Relay", port, "token=sesame").Call(Say())).text() == "x");
  const Outcome wrong = JavaReference("Relay", port, "token=barley").Call(Say());
  CHECK(wrong.code() == 7);
  CHECK_THAT(wrong.description(), Has("token"));
  CHECK(JavaReference("Relay", port).Call(OrderOf("chat", {Note()})).code() == 7);
  CHECK(relay->handled == 1);
}

TEST_CASE_METHOD(Server, "Java's uploads wait for memory, and keep to the narrower window") {
  constexpr int kCalls = 12;
  const std::string port = Export("payload=1048576&memory=8388608");
  const JavaReference java("Relay", port);
  Frames frames(JavaConsumer(), port);
  Note large = Text("large", Note::BLOCK);
  large.set_payload(std::string(700'000, 'p'));
  for (int i = 0; i < kCalls; ++i) java.Start(Say(large));
  CHECK(Eventually(
      [&] { return frames.Of("INBOUND SETTINGS").find("=16384") != std::string::npos; }));
  relay->Release();
  for (int i = 0; i < kCalls; ++i) {
    CHECK(ReplyOf(JavaReference::Finish()).payload().size() == large.payload().size());
  }
}

TEST_CASE_METHOD(Server, "our full pool answers Java with RESOURCE_EXHAUSTED") {
  const JavaReference java("Relay", Export("threads=1"));
  java.Start(Say(Text("first", Note::BLOCK)));
  REQUIRE(Eventually([&] { return relay->handled == 1; }));
  const Outcome refused = java.Call(OrderOf("say", {Note()}));
  CHECK(refused.code() == 8);
  CHECK_THAT(refused.description(), Has("threads"));
  relay->Release();
  CHECK(ReplyOf(JavaReference::Finish()).text() == "first");
  CHECK(relay->handled == 1);
}

TEST_CASE_METHOD(Server, "our graceful stop turns Java away and finishes its call") {
  const std::string method = GENERATE("say", "chat");
  CAPTURE(method);
  const JavaReference java("Relay", Export());
  java.Start(OrderOf(method, {Text("last", Note::BLOCK)}));
  REQUIRE(Eventually([&] { return relay->handled == 1; }));

  std::future<absl::Status> stopped = std::async([&] { return app.Shutdown(); });
  CHECK(Eventually([&] { return !java.available(); }));
  relay->Release();
  CHECK(ReplyOf(JavaReference::Finish()).text() == "last");
  CHECK_OK(stopped.get());
  CHECK(relay->cancelled == 0);
}

TEST_CASE_METHOD(Server, "a stream that Java closes with no message never reaches us") {
  const std::string port = Export();
  Frames frames(JavaConsumer(), port);
  const JavaReference java("Relay", port);
  java.Call(OrderOf("upload", {}));
  CHECK(ReplyOf(java.Call(Say())).text() == "x");
  CHECK_THAT(frames.Of("OUTBOUND HEADERS"), Has("/Say") && !Has("/Upload"));
}

}  // namespace
}  // namespace tandem::test
