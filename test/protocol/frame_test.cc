// dubbo:// frames, good and bad, against the reader, a provider and a consumer.

#include "protocol/dubbo/frame.h"

#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "test/support/dubbo_peer.h"
#include "test/support/sides.h"

namespace tandem::test {
namespace {

using absl::StatusCode;

// Feeds `bytes` in pieces of `step`, and describes each frame that comes out.
std::vector<std::string> Cut(std::string_view bytes, size_t step, size_t payload) {
  std::vector<std::string> frames;
  dubbo::FrameReader reader;
  for (size_t at = 0; at < bytes.size(); at += step) {
    REQUIRE_OK(
        reader.Feed(bytes.substr(at, step), payload,
                    [&](const dubbo::FrameHeader& header, const std::optional<Buffer>& body) {
                      frames.push_back(Cat(header.is_request ? "request " : "reply ", header.id,
                                           " ", body ? body->view() : "(skipped)"));
                    }));
  }
  CHECK_OK(reader.End());
  return frames;
}

TEST_CASE("the reader finds the same frames however the stream is cut") {
  const std::string stream = Frame{Frame::kCall, 0, 1, "12345678"}.Bytes() +
                             Frame{Frame::kReply, 20, 2, ""}.Bytes() +
                             Frame{Frame::kCall, 0, 3, "123456789"}.Bytes() +
                             Frame{Frame::kReply, 20, UINT64_MAX, "\xDA\xBB"}.Bytes() +
                             Frame{Frame::kCall, 0, 5, ""}.Bytes();
  for (size_t step = 1; step <= stream.size(); ++step) {
    CAPTURE(step);
    CHECK(Cut(stream, step, 8) ==
          std::vector<std::string>{"request 1 12345678", "reply 2 ", "request 3 (skipped)",
                                   Cat("reply ", UINT64_MAX, " \xDA\xBB"), "request 5 "});
  }
}

TEST_CASE("the reader knows a stream that ends inside a frame, and a wrong first byte") {
  const auto ignore = [](const dubbo::FrameHeader&, const std::optional<Buffer>&) {};
  const std::string frame = Frame{Frame::kCall, 0, 1, "body"}.Bytes();
  dubbo::FrameReader reader;
  for (size_t i = 0; i < frame.size(); ++i) {
    REQUIRE_OK(reader.Feed(frame.substr(i, 1), 100, ignore));
    CHECK(reader.End().ok() == (i + 1 == frame.size()));
  }
  CHECK_THAT(MessageOf(reader.Feed("G", 100, ignore)), Has("0x47") && Has("magic"));
}

// A provider with a call in flight from a well-behaved consumer, which must not notice a thing.
class BusyProvider {
 public:
  explicit BusyProvider(std::string_view query = {})
      : port(Must(app_.Export(service_, AnyPort(query))).url().port()), bystander_(port) {
    bystander_.Send(CallFrame(1, {.method = "hold"}));
    reply_.emplace(service_->Take());
  }

  void CheckUndisturbed() {
    reply_->Send(MakeNote("undisturbed"));
    CHECK(NoteIn(bystander_.Receive()).text() == "undisturbed");
  }

  const std::shared_ptr<ChannelWatch> watch = std::make_shared<ChannelWatch>();

 private:
  const std::shared_ptr<ParkingProvider> service_ = std::make_shared<ParkingProvider>();
  Application app_{Watched("provider", watch)};

 public:
  const int port;

 private:
  const DubboPeer bystander_;
  std::optional<Responder<Note>> reply_;
};

TEST_CASE("a provider serves a request that arrives byte by byte") {
  BusyProvider provider;
  const DubboPeer peer(provider.port);
  for (const char byte : CallFrame(UINT64_MAX, {.note = MakeNote("slow")}).Bytes()) {
    peer.Write({&byte, 1});
  }
  const Frame reply = peer.Receive();
  CHECK(reply.flags == Frame::kReply);
  CHECK(reply.id == UINT64_MAX);
  CHECK(NoteIn(reply).text() == "slow");
  provider.CheckUndisturbed();
}

TEST_CASE("a provider accepts each spelling of a service and a method") {
  BusyProvider provider;
  const DubboPeer peer(provider.port);
  for (const char* service : {"org.tandem.test.Echo", "tandem.test.Echo"}) {
    for (const char* method : {"say", "Say", "sayAsync", "SayAsync"}) {
      CHECK(peer.Ask(CallFrame(1, {.service = service, .method = method})).status == 20);
    }
  }
}

TEST_CASE("requests of one read that look alike each reach their own service, as themselves") {
  const auto teller = [](std::string name) {
    return std::make_shared<TestProvider>([name](ServerCall& call, const Note&, Note& reply) {
      reply.set_text(Cat(name, call.peer_application(), call.attachments().Get("k").value_or("")));
      return absl::OkStatus();
    });
  };
  Sides sides;
  const std::string pool = GENERATE("threads=1&queues=100&", "");
  sides.Export(teller("a"), pool);
  sides.Export(teller("b"), pool + "group=b");
  sides.Export(teller("c"), pool + "version=c");
  const auto with = [](std::string_view key, std::string_view value) {
    RawCall call;
    call.attachments.Set(key, value);
    return call;
  };
  const std::vector<std::pair<RawCall, std::string>> kinds = {
      {{}, "a"},
      {with("group", "b"), "b"},
      {{.version = "c"}, "c"},
      {with("k", "1"), "a1"},
      {with("remote.application", "x"), "ax"},
      {with("remote.application", "y"), "ay"},
      {with("group", "none"), "60"}};
  const size_t count = 6 * kinds.size();
  const auto kind_of = [&](size_t id) { return kinds[id / 2 % kinds.size()]; };
  std::string bytes;
  for (size_t id = 0; id < count; ++id) bytes += CallFrame(id, kind_of(id).first).Bytes();
  const DubboPeer peer(sides.port());
  peer.Write(bytes);
  for (size_t i = 0; i < count; ++i) {
    const Frame reply = peer.Receive();
    CHECK((reply.status == 20 ? NoteIn(reply).text() : Cat(reply.status)) ==
          kind_of(reply.id).second);
  }
}

TEST_CASE("a stream that is not dubbo:// closes its own connection and no other") {
  BusyProvider provider;
  DubboPeer peer(provider.port);
  peer.Sync();
  SECTION("a wrong magic") {
    peer.Write("GET / HTTP/1.1\r\n\r\n");
    CHECK(peer.ReadToEnd().empty());
    CHECK(provider.watch->AwaitError("0x4745 instead of the magic"));
  }
  SECTION("a length of 2 GiB") {
    peer.Write(CallFrame(1).Header(0x8000'0000));
    CHECK(peer.ReadToEnd().empty());
    CHECK(provider.watch->AwaitError("2147483648 bytes"));
  }
  SECTION("half a header") {
    peer.Write(CallFrame(1).Bytes().substr(0, 8));
    peer.Close();
    CHECK(provider.watch->AwaitError("inside a frame's header"));
  }
  SECTION("half a body") {
    peer.Write(CallFrame(1).Header(100) + "0123456789");
    peer.Close();
    CHECK(provider.watch->AwaitError("90 bytes before the end of a frame"));
  }
  provider.CheckUndisturbed();
}

TEST_CASE("a request that cannot be served gets the reason, and its connection goes on") {
  struct Case {
    Frame request;
    int status;
    std::string reason;
  };
  const auto with_body = [](std::string body) {
    return Frame{Frame::kCall, 0, 7, std::move(body)};
  };
  const std::string good = CallFrame(7).body;
  std::string bad_message = CallFrame(7, {.note = MakeNote("abc")}).body;
  bad_message.replace(bad_message.find("\n\003abc"), 2, "\n\x7F");

  BusyProvider provider("payload=1000");
  const DubboPeer peer(provider.port);
  for (const Case& bad : std::vector<Case>{
           {CallFrame(7, {.service = "no.Such"}), 60, "no.Such"},
           {CallFrame(7, {.version = "9.9"}), 60, "Echo:9.9"},
           {CallFrame(7, {.method = "shout"}), 60, "\"shout\"; it has: Say, Hold"},
           {CallFrame(7, {.parameter_types = "La;Lb;"}), 40, "takes one message"},
           {CallFrame(7, {.parameter_types = "Lunended"}), 40, "Lunended"},
           {with_body(""), 40, "cannot read the request"},
           {with_body(good.substr(0, good.size() - 1)), 40, "cannot read the request"},
           {with_body(bad_message), 40, "tandem.test.Note"},
           {{0xC0 | 8, 0, 7, good}, 40, "id 8"},
           {with_body(std::string(1001, 'x')), 25,
            "1001 bytes exceeds the provider's payload=1000"}}) {
    CAPTURE(bad.reason);
    const Frame reply = peer.Ask(bad.request);
    CHECK(reply.flags == Frame::kReply);
    CHECK(reply.id == 7);
    CHECK(reply.status == bad.status);
    CHECK_THAT(TextIn(reply), Has(bad.reason));

    // The same fault in a one-way request gets no answer.
    Frame one_way = bad.request;
    one_way.flags &= ~0x40;
    peer.Send(one_way);
    CHECK(peer.Ask(CallFrame(8)).id == 8);
  }
  provider.CheckUndisturbed();
}

TEST_CASE("every request with a cut or damaged body gets exactly one answer") {
  BusyProvider provider;
  const DubboPeer peer(provider.port);
  RawCall call{.note = MakeNote("text", 5)};
  call.attachments.Set("timeout", "60000");
  const Frame good = CallFrame(0, call);
  std::minstd_rand random(3);
  for (size_t at = 0; at < good.body.size(); ++at) {
    Frame cut{Frame::kCall, 0, 2 * at, good.body.substr(0, at)};
    const Frame refusal = peer.Ask(cut);
    REQUIRE(refusal.id == cut.id);
    REQUIRE(refusal.status == 40);

    Frame damaged{Frame::kCall, 0, 2 * at + 1, good.body};
    damaged.body[at] = static_cast<char>(random());
    REQUIRE(peer.Ask(damaged).id == damaged.id);
  }
  provider.CheckUndisturbed();
}

TEST_CASE("a provider ignores replies, unknown events and events that are too long") {
  BusyProvider provider;
  const DubboPeer peer(provider.port);
  peer.Send(ReplyFrame(1));
  peer.Send({Frame::kOneWayEvent, 0, 2, "\x01W"});
  peer.Send({Frame::kHeartbeat, 0, 3, std::string(65, 'N')});
  peer.Send(ReadOnlyFrame());
  CHECK(peer.Ask(CallFrame(4)).id == 4);
  provider.CheckUndisturbed();
}

TEST_CASE("a header that claims nearly 2 GiB is refused before any of its body comes") {
  BusyProvider provider;
  const DubboPeer peer(provider.port);
  peer.Write(CallFrame(1).Header(0x7FFF'FFFF));
  CHECK_THAT(TextIn(peer.Receive()), Has("2147483647 bytes") && Has("payload=8388608"));
  provider.CheckUndisturbed();
}

TEST_CASE("a body may be as large as `payload` on either side, and not one byte larger") {
  const std::string limited = GENERATE("provider", "consumer");
  const std::string what = GENERATE("request", "reply");
  Sides sides(GENERATE("hessian2", "protobuf"));
  CAPTURE(limited, what);
  constexpr int kLimit = 5000;
  const std::string payload = Cat("payload=", kLimit);
  const auto provider =
      std::make_shared<TestProvider>([](ServerCall&, const Note& request, Note& reply) {
        reply = Bulky(request.number());
        return absl::OkStatus();
      });
  sides.Export(provider, limited == "provider" ? payload : "");
  const EchoConsumer echo = Must(sides.Refer(limited == "consumer" ? payload : ""));
  Outcomes neighbour;
  echo.Hold({}, neighbour.Callback());

  // The envelope takes some of the limit, so the data grows until the first call fails.
  const auto call = [&](int size) {
    return echo.Say(what == "request" ? Bulky(size) : MakeNote("", size)).status();
  };
  int size = kLimit - 500;
  while (size <= kLimit && call(size).ok()) ++size;
  CHECK(call(size) ==
        absl::ResourceExhaustedError(
            Cat("a ", what, " of ", kLimit + 1, " bytes exceeds the ", limited, "'s ", payload)));
  CHECK(call(4 << 20).code() == StatusCode::kResourceExhausted);
  CHECK_OK(call(size - 1));
  provider->barrier.Open();
  CHECK_OK(neighbour.Await(1).at(0));
}

// A consumer whose provider is played by the test.
struct ScriptedProvider {
  explicit ScriptedProvider(std::string_view query = {})
      : echo(Must(app.Refer<EchoConsumer>(Local(listener.port(), Cat("check=false&", query))))) {}

  // Makes a call, and answers it with the frame that `reply` makes from its id.
  Outcome Answer(const std::function<Frame(uint64_t)>& reply) const {
    Outcomes outcomes;
    echo.Say({}, outcomes.Callback());
    peer.Send(reply(peer.Receive().id));
    return outcomes.Await(1).at(0);
  }

  const RawListener listener;
  Application app{Quiet("scripted")};
  const EchoConsumer echo;
  DubboPeer peer{listener};
};

TEST_CASE("a request names its service, its method and its caller as Java expects") {
  const ScriptedProvider script("group=g&version=1.2&return=false");
  CHECK_OK(script.echo.Say(MakeNote("hi"), CallOptions().Attach("user", "ada")));
  const Frame frame = script.peer.Receive();
  CHECK(frame.flags == Frame::kOneWayCall);
  const RawCall call = CallIn(frame);
  CHECK(Cat(call.protocol_version, " ", call.service, " ", call.version, " ", call.method, " ",
            call.parameter_types) == "2.0.2 org.tandem.test.Echo 1.2 say Lorg/tandem/test/Note;");
  CHECK(std::map(call.attachments.begin(), call.attachments.end()) ==
        std::map<std::string, std::string>{{"group", "g"},
                                           {"interface", "org.tandem.test.Echo"},
                                           {"path", "org.tandem.test.Echo"},
                                           {"remote.application", "scripted"},
                                           {"timeout", "60000"},
                                           {"user", "ada"},
                                           {"version", "1.2"}});
}

TEST_CASE("each status of a reply becomes its documented code") {
  const ScriptedProvider script;
  for (const auto& [status, code] : std::map<int, StatusCode>{{25, StatusCode::kResourceExhausted},
                                                              {30, StatusCode::kDeadlineExceeded},
                                                              {31, StatusCode::kDeadlineExceeded},
                                                              {35, StatusCode::kUnavailable},
                                                              {40, StatusCode::kInvalidArgument},
                                                              {50, StatusCode::kInternal},
                                                              {60, StatusCode::kUnimplemented},
                                                              {100, StatusCode::kResourceExhausted},
                                                              {255, StatusCode::kInternal}}) {
    const int byte = status;
    CHECK(script.Answer([&](uint64_t id) { return FailureFrame(id, byte, "why"); }).status() ==
          absl::Status(code, "why"));
  }
}

TEST_CASE("a reply that cannot be read fails its own call, and a stray one none") {
  const ScriptedProvider script;
  Outcomes neighbour;
  script.echo.Hold(MakeNote("neighbour"), neighbour.Callback());
  const Frame held = script.peer.Receive();

  const std::string good = ReplyFrame(0).body;
  for (const auto& [reason, bad] : std::vector<std::pair<std::string, Frame>>{
           {"cannot read the reply", {Frame::kReply, 20, 0, ""}},
           {"cannot read the reply", {Frame::kReply, 20, 0, good.substr(0, good.size() / 2)}},
           {"unknown flag 9", {Frame::kReply, 20, 0, "\x99"}},
           {"returned null", {Frame::kReply, 20, 0, "\x92"}},
           {"id 8", {8, 20, 0, good}},
           {"status 70", {Frame::kReply, 70, 0, ""}}}) {
    Frame reply = bad;
    const Outcome outcome = script.Answer([&](uint64_t id) { return reply.id = id, reply; });
    CHECK(outcome.status().code() == StatusCode::kInternal);
    CHECK_THAT(MessageOf(outcome), Has(reason));
  }
  script.peer.Send(ReplyFrame(held.id + 1000));
  script.peer.Send(CallFrame(held.id));
  script.peer.Send({Frame::kHeartbeatReply, 20, held.id, "N"});

  script.peer.Echo(held);
  script.peer.Send(FailureFrame(held.id, 70, "a second reply"));
  script.peer.Sync();
  CHECK(Must(neighbour.Await(1).at(0)).text() == "neighbour");
}

TEST_CASE("a broken stream of replies fails the calls that wait, but not those answered before") {
  ScriptedProvider script;
  Outcomes answered;
  Outcomes waiting;
  script.echo.Say({}, answered.Callback());
  script.echo.Say({}, waiting.Callback());
  const std::string first = ReplyFrame(script.peer.Receive().id).Bytes();
  const std::string second = ReplyFrame(script.peer.Receive().id).Bytes();
  std::string reason;
  SECTION("a wrong magic") {
    script.peer.Write(first + "HTTP/1.1 400 Bad Request\r\n");
    reason = "does not speak dubbo://";
  }
  SECTION("a truncated frame") {
    script.peer.Write(first + second.substr(0, second.size() - 3));
    script.peer.Close();
    reason = "3 bytes before the end of a frame";
  }
  SECTION("a reset") {
    script.peer.Write(first);
    script.peer.Reset();
    reason = "reset";
  }
  CHECK_OK(answered.Await(1).at(0));
  const Outcome lost = waiting.Await(1).at(0);
  CHECK(lost.status().code() == StatusCode::kUnavailable);
  CHECK_THAT(MessageOf(lost), Has(reason));
}

TEST_CASE("the check goes in hessian2, and takes a full pool for a yes") {
  const RawListener listener;
  Application app(Quiet());
  auto referred = std::async(std::launch::async, [&] {
    return app.Refer<EchoConsumer>(Local(listener.port(), "serialization=protobuf")).status();
  });
  const DubboPeer provider(listener);
  const Frame check = provider.Receive();
  CHECK(check.flags == Frame::kCall);
  CHECK(CallIn(check).method == "$echo");
  provider.Send(FailureFrame(check.id, 100, "busy"));
  CHECK_OK(referred.get());
}

}  // namespace
}  // namespace tandem::test
