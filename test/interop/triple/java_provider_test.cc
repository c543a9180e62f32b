// Our consumer calls Apache Dubbo's provider on tri://.

#include <chrono>
#include <future>
#include <stop_token>

#include "tandem/invoker.h"
#include "test/interop/triple/peers.h"

namespace tandem::test {
namespace {

using absl::StatusCode;

std::future<absl::StatusOr<Note>> StartBlocked(const RelayConsumer& relay, const JavaPort& port) {
  const int before = port.Handled();
  auto reply = std::async([relay] { return relay.Say(Text("slow", Note::BLOCK)); });
  REQUIRE(Eventually([&] { return port.Handled() > before; }));
  return reply;
}

Frames FreshFrames() { return {JavaProvider(), SharedPort().number}; }

// Counts the calls that are safe to retry.
class NeverRanCounter final : public Filter {
 public:
  void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
    next.Invoke(call, [this, &call, done = std::move(done)](absl::Status status) mutable {
      if (call.AsClientCall()->never_ran()) ++count;
      std::move(done)(std::move(status));
    });
  }

  std::atomic<int> count = 0;
};

TEST_CASE_METHOD(Client, "hundreds of calls that we give up cost Java's connection nothing") {
  constexpr int kGivenUp = 600;
  const bool time_out = GENERATE(true, false);
  const JavaPort port("threads=700");
  const RelayConsumer relay = Refer(port.Url("timeout=60000"));
  auto healthy = StartBlocked(relay, port);

  std::stop_source stop;
  std::atomic<int> ended = 0;
  CallOptions options;
  time_out ? options.SetTimeout(absl::Seconds(2)) : options.SetCancellation(stop.get_token());
  for (int i = 0; i < kGivenUp; ++i) {
    relay.Say(Text("slow", Note::BLOCK), options, [&](const auto& /*reply*/) { ++ended; });
  }
  REQUIRE(Eventually([&] { return port.Handled() > kGivenUp || ended == kGivenUp; }));
  stop.request_stop();
  REQUIRE(Eventually([&] { return ended == kGivenUp; }));

  CHECK_OK(relay.Say(Text("next")));
  port.Release();
  CHECK_OK(healthy.get());
  CHECK(connections->closed == 0);
}

TEST_CASE_METHOD(Client, "an attachment that Java would misread is not sent") {
  const int before = SharedPort().Handled();
  const auto reply = ReferTo("Relay").Say(Text("a"), CallOptions().Attach("xuser", "你好"));
  CHECK(absl::IsInvalidArgument(reply.status()));
  CHECK(SharedPort().Handled() == before);
}

TEST_CASE_METHOD(Client, "we make each kind of call to Java") {
  const std::string type = GENERATE("Relay", "PlainRelay");
  CAPTURE(type);
  const RelayConsumer relay = ReferTo(type);

  const Note reply = Must(relay.Say(Text(kAwkwardText)));
  CHECK(reply.text() == kAwkwardText);
  CHECK(reply.caller() == "cpp-consumer");
  CHECK_OK(relay.Say(Note()));

  const auto download = relay.Download(Text("abc"));
  std::string letters;
  while (const std::optional<Note> letter = download.Read()) letters += letter->text() + ",";
  CHECK(letters == "a,b,c,");
  CHECK_OK(download.Finish());
  CHECK_OK(relay.Download(Note()).Finish());

  const auto upload = relay.Upload();
  const auto chat = relay.Chat();
  for (const char* text : {"a", "", "c"}) {
    CHECK(upload.Write(Text(text)));
    CHECK(chat.Write(Text(text)));
    CHECK(chat.Read().value_or(Text("nothing")).text() == text);
  }
  CHECK(Must(upload.Finish()).text() == "ac");
  CHECK_OK(chat.Finish());
  // Behind a hand-written interface, Java learns the method from the first message.
  const StatusCode empty = type == "Relay" ? StatusCode::kOk : StatusCode::kUnknown;
  CHECK(relay.Upload().Finish().status().code() == empty);
  CHECK(relay.Chat().Finish().code() == empty);

  Note large;
  large.set_payload(std::string(3'000'000, 'p'));
  const bool intact = Must(relay.Say(large)).payload() == large.payload();
  CHECK(intact);
}

TEST_CASE_METHOD(Client, "group and version choose in Java, which serves a wrong one anyway") {
  const std::string type = GENERATE("Relay", "PlainRelay");
  CAPTURE(type);
  const auto served_by = [&](const std::string& key) {
    const std::string url = SharedPort().Url("interface=org.example.interop.triple." + type + key);
    return Must(Refer(url).Say(Note())).served_by();
  };
  CHECK(served_by("").empty());
  CHECK(served_by("&group=blue&version=1.0.0") == "blue");
  CHECK(served_by("&group=green&version=2.0") == "green");
  CHECK(served_by("&group=blue&version=9") == "blue");
  CHECK(served_by("&group=red&version=9").empty());
}

// It files its exports under the Java name, and only the first of them under the other.
TEST_CASE_METHOD(Client, "under its proto name, Java's generated provider ignores the group") {
  const std::string key = "group=green&version=2.0";
  CHECK(Must(ReferTo("Relay", key).Say(Note())).served_by().empty());
  const JavaReference java("Relay", SharedPort().number, key);
  CHECK(ReplyOf(java.Call(OrderOf("say", {Note()}))).served_by().empty());
}

TEST_CASE_METHOD(Client, "Java's errors reach us with their code and text") {
  const std::string type = GENERATE("Relay", "PlainRelay");
  CAPTURE(type);
  const RelayConsumer relay = ReferTo(type);
  Frames frames = FreshFrames();
  // Java does not encode the text, so it loses what Latin-1 lacks, and an escape is ambiguous.
  const std::string sent = "1+1 is 100% %zz\r\nsure,\t你好 😀";
  const std::string arrives = "1+1 is 100% %zz\r\nsure,\t?? ??";
  CHECK(relay.Say(Text(sent, Note::FAIL, 5)).status() ==
        absl::NotFoundError("NOT_FOUND : " + arrives));
  CHECK(relay.Say(Text(sent, Note::THROW)).status() == absl::UnknownError(arrives));
  CHECK(MessageOf(relay.Say(Text("Größe £5 café", Note::THROW))) == "Größe £5 café");
  CHECK(MessageOf(relay.Say(Text("%41", Note::THROW))) == "A");
  CHECK_THAT(frames.Of("OUTBOUND HEADERS"), Has(":status: 500") && !Has("grpc-status-details-bin"));

  const auto download = relay.Download(Text("a+b", Note::FAIL, 15));
  for (const char* letter : {"a", "+", "b"}) {
    CHECK(download.Read().value_or(Note()).text() == letter);
  }
  CHECK(download.Finish() == absl::DataLossError("DATA_LOSS : a+b"));
  const auto upload = relay.Upload();
  upload.Write(Text(sent, Note::THROW));
  CHECK(upload.Finish().status() == absl::UnknownError(arrives));
  CHECK(connections->closed == 0);
}

TEST_CASE_METHOD(Client, "Java turns Dubbo's codes into gRPC's") {
  const RelayConsumer relay = ReferTo("Relay");
  const std::map<int, StatusCode> codes = {
      {1, StatusCode::kUnavailable},      {2, StatusCode::kDeadlineExceeded},
      {4, StatusCode::kPermissionDenied}, {5, StatusCode::kInternal},
      {7, StatusCode::kUnavailable},      {11, StatusCode::kUnimplemented},
      {13, StatusCode::kUnauthenticated}};
  for (const auto& [dubbo, grpc] : codes) {
    CAPTURE(dubbo);
    CHECK(relay.Say(Text("no", Note::THROW_RPC, dubbo)).status().code() == grpc);
  }
}

TEST_CASE_METHOD(Client,
                 "in Java an unwritten method is unimplemented, and an undeclared unknown") {
  CHECK(ReferTo("Relay").Unwritten(Note()).status().code() == StatusCode::kUnimplemented);
  CHECK(ReferTo("PlainRelay").Unwritten(Note()).status().code() == StatusCode::kUnknown);
}

TEST_CASE_METHOD(Client, "without a health service, the check cannot tell what Java serves") {
  Frames frames = FreshFrames();
  const RelayConsumer absent = Refer(SharedPort().Url("check=true", "no.such.Service"));
  CHECK_THAT(frames.Of("INBOUND HEADERS"), Has("/grpc.health.v1.Health/Check"));
  CHECK_THAT(frames.Of("OUTBOUND HEADERS"), Has("grpc-status: 12") && Has(":status: 404"));
  CHECK(absent.Say(Note()).status().code() == StatusCode::kUnimplemented);
  CHECK_OK(ReferTo("Relay", "check=true").Say(Note()));
}

TEST_CASE_METHOD(Client, "attachments go to Java and back in their own case, and do not leak") {
  const std::string type = GENERATE("Relay", "PlainRelay");
  CAPTURE(type);
  const RelayConsumer relay = ReferTo(type);
  const std::map<std::string, std::string> sent = {
      {"xTraceId", "a+b %41"}, {"x-raw-bin", std::string("\0\xff\n\1", 4)}, {"x-empty", ""}};
  Attachments returned;
  CallOptions options;
  options.KeepReplyAttachments(returned);
  for (const auto& [key, value] : sent) options.Attach(key, value);

  Note reply = Must(relay.Say(Note(), options));
  const std::map<std::string, std::string> exact(returned.begin(), returned.end());
  for (const auto& [key, value] : sent) {
    CAPTURE(key);
    REQUIRE(reply.attachments().contains(key));
    CHECK(reply.attachments().at(key) == value);
    REQUIRE(exact.contains(key));
    CHECK(exact.at(key) == value);
  }

  reply = Must(relay.Say(Note(), CallOptions().KeepReplyAttachments(returned)));
  CHECK_THAT(reply.DebugString(), !Has("a+b"));
  CHECK_FALSE(returned.Get("xTraceId").has_value());
}

TEST_CASE_METHOD(Client, "Java reads our gzip and answers uncompressed") {
  const RelayConsumer relay = ReferTo("Relay", "compressor=gzip");
  Frames frames = FreshFrames();
  const std::string text(100'000, 'z');
  CHECK(Must(relay.Say(Text(text))).text() == text);
  CHECK_OK(relay.Say(Note()));
  const auto chat = relay.Chat();
  chat.Write(Text(text));
  CHECK(chat.Read().value_or(Note()).text() == text);
  CHECK_FALSE(chat.received_compressed());
  CHECK_OK(chat.Finish());
  CHECK_THAT(frames.Of("INBOUND DATA"), Has("bytes=01"));
}

TEST_CASE_METHOD(Client, "a call that Java answers too late ends at our deadline") {
  const RelayConsumer relay = ReferTo("Relay");
  const int before = SharedPort().Handled();
  Frames frames = FreshFrames();
  const absl::Status late =
      relay.Say(Text("x", Note::BLOCK), CallOptions().SetTimeout(absl::Seconds(1))).status();
  CHECK(late.code() == StatusCode::kDeadlineExceeded);
  CHECK(Eventually([&] { return frames.Count("INBOUND RST_STREAM") > 0; }));
  // Java has no timer of its own.
  CHECK(frames.Of("OUTBOUND HEADERS").empty());
  CHECK(Eventually([&] { return SharedPort().Handled() > before; }));
  SharedPort().Release();
  CHECK_OK(relay.Say(Note()));
  CHECK(connections->closed == 0);
}

TEST_CASE_METHOD(Client, "Java answers the probes of a stream that is idle") {
  const auto chat = ReferTo("Relay", "silence.timeout=120").Chat();
  REQUIRE((chat.Write(Note()) && chat.Read()));
  Frames frames = FreshFrames();
  CHECK(Eventually([&] { return frames.Count("OUTBOUND SETTINGS") >= 10; }));
  CHECK((chat.Write(Note()) && chat.Read()));
  CHECK_OK(chat.Finish());
}

TEST_CASE_METHOD(Client, "Java passes our deadline on only if `_to` is attached") {
  const RelayConsumer relay = ReferTo("Relay");
  CHECK_FALSE(Must(relay.Say(Note())).had_deadline());
  CHECK(Must(relay.Say(Note(), CallOptions().Attach("_to", "30000"))).had_deadline());
}

TEST_CASE_METHOD(Client, "Java refuses to send a reply of more than 8 MiB") {
  const RelayConsumer relay = ReferTo("Relay", "payload=100000000");
  Note large;
  large.mutable_payload()->resize(9'000'000);
  CHECK(relay.Say(large).status() == absl::UnknownError("Response Entity Too Large"));
}

TEST_CASE_METHOD(Client, "cancelling a stream reaches Java's handler") {
  const std::string ask = "aborted " + SharedPort().number;
  const auto chat = ReferTo("Relay").Chat();
  chat.Write(Note());
  REQUIRE(chat.Read().has_value());
  const std::string before = JavaProvider().Ask(ask);
  chat.Cancel();
  CHECK(Eventually([&] { return JavaProvider().Ask(ask) != before; }));
}

TEST_CASE_METHOD(Client, "we need Java's token") {
  const JavaPort port("token=sesame");
  CHECK_OK(Refer(port.Url("token=sesame")).Say(Note()));
  CHECK_OK(Refer(port.Url(kPlain + "&token=sesame")).Say(Note()));
  CHECK(absl::IsPermissionDenied(Refer(port.Url("token=barley")).Say(Note()).status()));
  CHECK(absl::IsPermissionDenied(Refer(port.Url(kPlain)).Say(Note()).status()));
}

// Java gives its pool a task for each frame, so it can refuse a call that has begun to run.
TEST_CASE_METHOD(Client, "Java's full pool is RESOURCE_EXHAUSTED, and no proof that nothing ran") {
  const auto never_ran = std::make_shared<NeverRanCounter>();
  REQUIRE_OK(app.extensions().Register<Filter>("never-ran", never_ran));
  const JavaPort port("threads=1");
  Frames frames(JavaProvider(), port.number);
  const RelayConsumer relay = Refer(port.Url("filter=never-ran"));

  // Its one thread may be refused a task while it is still leaving the one before.
  std::optional<RequestStream<Note, Note>> upload;
  REQUIRE(Eventually([&] {
    frames.Forget();
    const int before = port.Handled();
    upload = relay.Upload();
    upload->Write(Text("ran"));
    const auto ran = [&] { return port.Handled() > before; };
    return Eventually([&] { return ran() || frames.Count("OUTBOUND RST_STREAM") > 0; }) && ran();
  }));
  const int before = port.Handled();
  std::future<absl::StatusOr<Note>> slow;
  REQUIRE(Eventually([&] {
    if (!slow.valid() || slow.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
      slow = std::async([&] { return relay.Say(Text("slow", Note::BLOCK)); });
    }
    return port.Handled() > before;
  }));

  const absl::Status refused = relay.Say(Note()).status();
  CAPTURE(refused);
  CHECK(refused.code() == StatusCode::kResourceExhausted);
  CHECK_THAT(frames.Of("OUTBOUND RST_STREAM"), Has("errorCode=500"));
  upload->Write(Text("refused"));
  CHECK(upload->Finish().status() == refused);
  CHECK(never_ran->count == 0);

  port.Release();
  CHECK_OK(slow.get());
  CHECK(connections->closed == 0);
}

// Java closes at once, whatever is still running. Its GOAWAY races with that, and may not come.
TEST_CASE_METHOD(Client, "a call that Java's stop cuts off fails as unavailable") {
  // The stop would take the other tests' ports with it.
  JavaPeer java("triple.ProviderProgram");
  const JavaPort port("", java);
  const RelayConsumer relay = Refer(port.Url(kPlain));
  const JavaReference its_own("PlainRelay", port.number, "retries=0&timeout=10000");
  std::future<absl::StatusOr<Note>> endless = StartBlocked(relay, port);
  its_own.Start(OrderOf("say", {Text("x", Note::BLOCK)}));
  REQUIRE(Eventually([&] { return port.Handled() == 2; }));

  java.Do("stop");
  CHECK(endless.get().status().code() == StatusCode::kUnavailable);
  // So the loss is none of our doing.
  CHECK_FALSE(JavaReference::Finish().exception().empty());
  CHECK(relay.Say(Note()).status().code() == StatusCode::kUnavailable);
}

TEST_CASE_METHOD(Client, "our consumer's graceful stop waits for Java's reply") {
  const RelayConsumer relay = ReferTo("Relay");
  std::future<absl::StatusOr<Note>> slow = StartBlocked(relay, SharedPort());
  std::future<absl::Status> stopped = std::async([&] { return app.Shutdown(); });
  CHECK(Eventually([&] { return !relay.Say(Note()).ok(); }));
  SharedPort().Release();
  CHECK_OK(slow.get());
  CHECK_OK(stopped.get());
}

// On each connection one side pings, and gives up after 3 s without an answer. All share one wait,
// since Java's clock cannot be moved.
TEST_CASE("idle tri:// connections with Java survive ten heartbeats at unequal intervals") {
  const std::string ours = "heartbeat=200&heartbeat.timeout=3000";
  const std::string javas = "heartbeat=300&heartbeat.timeout=3000";
  Server server;
  const std::string lenient_port = server.Export();
  const std::string watchful_port = server.Export(ours);
  Frames asking(JavaConsumer(), lenient_port);
  Frames asked(JavaConsumer(), watchful_port);
  const JavaReference asks("Relay", lenient_port, javas);
  const JavaReference is_asked("Relay", watchful_port);
  Client client;
  const RelayConsumer relay = client.ReferTo("Relay", ours);
  Frames provider = FreshFrames();

  const auto call_on_each = [&] {
    for (const JavaReference* java : {&asks, &is_asked}) {
      CHECK(ReplyOf(java->Call(OrderOf("say", {Text("x")}))).text() == "x");
    }
    CHECK_OK(relay.Say(Note()));
  };
  call_on_each();
  CHECK(Eventually([&] { return asking.Count("INBOUND PING: ack=true") >= 12; }));
  CHECK(Eventually([&] { return asked.Count("OUTBOUND PING: ack=true") >= 12; }));
  CHECK(Eventually([&] { return provider.Count("OUTBOUND PING: ack=true") >= 12; }));
  call_on_each();

  CHECK(server.connections->opened == 2);
  CHECK(client.connections->opened == 1);
  for (const auto& connections : {server.connections, client.connections}) {
    CHECK(connections->closed == 0);
    CHECK(connections->errors == 0);
  }
}

}  // namespace
}  // namespace tandem::test
