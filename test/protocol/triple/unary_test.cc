// Unary calls between two Tandem peers over tri://.

#include <future>
#include <map>
#include <stop_token>
#include <vector>

#include "absl/strings/cord.h"
#include "spi/base/text.h"
#include "test/protocol/triple/fixture.h"
#include "test/support/raw_http2.h"

namespace tandem::test {
namespace {

using absl::StatusCode;
using Entries = std::map<std::string, std::string>;
using namespace std::string_literals;

Entries EntriesOf(const Attachments& attachments) {
  return {attachments.begin(), attachments.end()};
}

std::shared_ptr<TestProvider> Handling(TestProvider::Handler say) {
  return std::make_shared<TestProvider>(std::move(say));
}

std::shared_ptr<TestProvider> Saying(const std::string& text) {
  return Handling([text](ServerCall&, const Note&, Note& reply) {
    reply.set_text(text);
    return absl::OkStatus();
  });
}

absl::Status Detailed(int code, const std::string& text) {
  absl::Status status(static_cast<StatusCode>(code), text);
  status.SetPayload("type.googleapis.com/tandem.test.Note",
                    absl::Cord(AbslView(MakeNote("why", code).SerializeAsString())));
  status.SetPayload("example.com/bytes", absl::Cord(AbslView("\0\xFF"s)));
  return status;
}

TEST_CASE("every status code arrives with its text and its details") {
  TriplePeers peers;
  peers.Export(Handling([](ServerCall&, const Note& request, Note&) {
    return Detailed(static_cast<int>(request.number()), request.text());
  }));
  const EchoConsumer echo = peers.Refer();
  for (int code = 0; code <= static_cast<int>(StatusCode::kUnauthenticated); ++code) {
    for (const char* text : {"", "plain", " 100%25 + a\ttab\r\n", "汉字 😀 "}) {
      CHECK(echo.Say(MakeNote(text, code)).status() == Detailed(code, text));
    }
  }
}

TEST_CASE("an error too long for a trailer is cut, and keeps its code") {
  TriplePeers peers;
  peers.Export(Handling([](ServerCall&, const Note&, Note&) {
    absl::Status status = absl::AbortedError(std::string(100'000, 'e'));
    status.SetPayload("example.com/large", absl::Cord(AbslView(std::string(100'000, 'd'))));
    return status;
  }));
  CHECK(peers.Refer().Say(Note()).status() == absl::AbortedError(std::string(3500, 'e') + "..."));
}

TEST_CASE("messages of any size come back whole, also many large ones at once") {
  TriplePeers peers;
  peers.Export(std::make_shared<TestProvider>());
  const EchoConsumer echo = peers.Refer();
  for (const size_t size : {0, 1, 16'376, 16'384, 65'536, 262'144, 3'000'000}) {
    CHECK(Must(echo.Say(Bulky(size))).data().size() == size);
  }
  // Together they exceed what the provider assembles at once, and what makes it stop reading.
  Outcomes outcomes;
  for (int i = 0; i < 12; ++i) echo.Say(Bulky(4'000'000), outcomes.Callback());
  CHECK(CountOf(outcomes.Await(12), StatusCode::kOk) == 12);
}

TEST_CASE("attachments, headers and trailers keep their case and their bytes, for one call") {
  const bool fails = GENERATE(false, true);
  TriplePeers peers;
  peers.Export(Handling([fails](ServerCall& call, const Note&, Note&) {
    call.reply_attachments() = call.attachments();
    call.reply_headers().Set("Caller", call.peer_application());
    return fails ? absl::NotFoundError("on purpose") : absl::OkStatus();
  }));
  const EchoConsumer echo = peers.Refer();
  const Entries sent = {{"traceId", "AbC"}, {"plain", "a, b"},           {"empty", ""},
                        {"text", "汉字"},   {"Key-bin", "\0\xFF\r\n "s}, {"dubbo.tag", "blue"}};
  Attachments headers;
  Attachments trailers;
  const auto keep = CallOptions().KeepReplyHeaders(headers).KeepReplyAttachments(trailers);
  CallOptions options = keep;
  for (const auto& [key, value] : sent) options.Attach(key, value);

  CHECK(echo.Say(Note(), options).ok() == !fails);
  CHECK(EntriesOf(headers) == Entries{{"Caller", "client"}});
  CHECK(EntriesOf(trailers) == sent);
  CHECK(echo.Say(Note(), keep).ok() == !fails);
  CHECK(trailers.empty());
}

TEST_CASE("an attachment that a header cannot carry fails its call and is named") {
  const auto [key, value] = GENERATE(table<std::string, std::string>({{"a key", "v"},
                                                                      {"键", "v"},
                                                                      {"grpc-status", "0"},
                                                                      {"Content-Type", "v"},
                                                                      {"lines", "a\r\nb: c"},
                                                                      {"padded", " v"}}));
  CAPTURE(key);
  std::atomic<int> runs{0};
  TriplePeers peers;
  peers.Export(Handling([&runs, k = key, v = value](ServerCall& call, const Note&, Note&) {
    ++runs;
    call.reply_attachments().Set(k, v);
    return absl::OkStatus();
  }));
  const auto never_ran = NeverRanFilter::AddTo(peers.client);
  const EchoConsumer echo = peers.Refer("reference.filter=never-ran");

  const Outcome request = echo.Say(Note(), CallOptions().Attach(key, value));
  CHECK(CodeOf(request) == StatusCode::kInvalidArgument);
  CHECK_THAT(MessageOf(request), Has("cannot go in a header"));
  CHECK(runs == 0);
  CHECK(never_ran->count == 1);

  const Outcome reply = echo.Say(Note());
  CHECK(CodeOf(reply) == StatusCode::kInternal);
  CHECK_THAT(MessageOf(reply), Has("cannot go in a header"));
  CHECK(never_ran->count == 1);
}

TEST_CASE("attachments pass up to the limit for headers, and fail with it beyond") {
  TriplePeers peers;
  peers.Export(Handling([](ServerCall& call, const Note&, Note&) {
    call.reply_attachments() = call.attachments();
    return absl::OkStatus();
  }));
  const EchoConsumer echo = peers.Refer();
  const Outcome over = echo.Say(Note(), CallOptions().Attach("k", std::string(32'000, 'v')));
  CHECK(CodeOf(over) == StatusCode::kResourceExhausted);
  CHECK_THAT(MessageOf(over), Has("31744"));
  CHECK_OK(echo.Say(Note(), CallOptions().Attach("k", std::string(31'700, 'v'))));
}

TEST_CASE("a service answers to its proto name and its Java name") {
  TriplePeers peers;
  peers.Export(Saying("here"));
  CHECK_OK(peers.Refer().Say(Note()));
  CHECK_OK(peers.Refer("", "tandem.test.Echo").Say(Note()));
  CHECK_OK(peers.Refer("", "org.tandem.test.Echo").Say(Note()));
  CHECK_OK(peers.Refer("interface=org.tandem.test.Echo").Say(Note()));
  const Outcome other = peers.Refer<OtherConsumer>("check=false").Say(Note());
  CHECK(CodeOf(other) == StatusCode::kUnimplemented);
  CHECK_THAT(MessageOf(other), Has("tandem.test.Other"));
}

TEST_CASE("group and version choose the implementation") {
  TriplePeers peers;
  peers.Export(Saying("a1"), "group=a&version=1");
  CHECK(Must(peers.Refer("check=false").Say(Note())).text() == "a1");  // It is the only one.
  peers.Export(Saying("a2"), "group=a&version=2");
  peers.Export(Saying("b1"), "group=b&version=1");
  CHECK(Must(peers.Refer("group=a&version=1").Say(Note())).text() == "a1");
  CHECK(Must(peers.Refer("group=a&version=2").Say(Note())).text() == "a2");
  CHECK(Must(peers.Refer("group=b&version=1").Say(Note())).text() == "b1");
  for (const char* wrong : {"group=b&version=2", "group=a", ""}) {
    const Outcome outcome = peers.Refer(Cat("check=false&", wrong)).Say(Note());
    CHECK(CodeOf(outcome) == StatusCode::kUnimplemented);
    CHECK_THAT(MessageOf(outcome), Has("a/tandem.test.Echo:2"));
  }
}

// Notes whether the last reply came compressed.
struct CompressionWitness final : Filter {
  void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
    next.Invoke(call, [this, &call, done = std::move(done)](absl::Status status) mutable {
      compressed = call.received_compressed();
      done(std::move(status));
    });
  }

  std::atomic<bool> compressed{false};
};

TEST_CASE("each side compresses as its URL says, unless the call says otherwise") {
  const bool requests = GENERATE(false, true);
  const bool replies = GENERATE(false, true);
  const auto compressor = [](bool on) { return Cat("compressor=", on ? "gzip" : "identity"); };
  TriplePeers peers;
  peers.Export(Handling([replies](ServerCall& call, const Note& request, Note& reply) {
                 if (request.text() == "flip") call.SetCompression(!replies);
                 reply = request;
                 reply.set_number(call.received_compressed() ? 1 : 0);
                 return absl::OkStatus();
               }),
               compressor(replies));
  const auto witness = std::make_shared<CompressionWitness>();
  REQUIRE_OK(peers.client.extensions().Register<Filter>("witness", witness));
  const EchoConsumer echo = peers.Refer("reference.filter=witness&" + compressor(requests));

  const Note reply = Must(echo.Say(Bulky(500'000)));
  CHECK(reply.data().size() == 500'000);
  CHECK((reply.number() == 1) == requests);
  CHECK(witness->compressed == replies);
  const Note flipped = Must(echo.Say(MakeNote("flip"), CallOptions().SetCompression(!requests)));
  CHECK((flipped.number() == 1) == !requests);
  CHECK(witness->compressed == !replies);
  CHECK_OK(echo.Say(Note()));
}

TEST_CASE("a one-way call returns before its handler ends, and runs though its caller has left") {
  const auto provider = std::make_shared<TestProvider>();
  TriplePeers peers;
  peers.Export(provider, "threads=1&queues=10&dispatcher=message&iothreads=1");
  const EchoConsumer echo = peers.Refer("return=false");
  for (int i = 0; i < 3; ++i) CHECK(Must(echo.Hold(MakeNote("unheard"))).text().empty());
  REQUIRE(provider->barrier.AwaitArrivals(1));
  CHECK_OK(peers.client.Shutdown());
  // `disconnected` waits for the calls. By this answer the only I/O thread has seen the close.
  RawHttp2::Dial(peers.port).Sync();
  provider->barrier.Open();
  CHECK_OK(peers.server.Shutdown());
  CHECK(provider->barrier.arrivals() == 3);
}

TEST_CASE("a handler sees its caller's deadline") {
  TriplePeers peers;
  peers.Export(Handling([](ServerCall& call, const Note&, Note& reply) {
    reply.set_number(absl::ToInt64Minutes(call.TimeLeft()));
    return absl::OkStatus();
  }));
  const EchoConsumer echo = peers.Refer();
  for (const int64_t minutes : {10, 100'000}) {
    const auto options = CallOptions().SetTimeout(absl::Minutes(minutes) - absl::Seconds(2));
    CHECK(Must(echo.Say(Note(), options)).number() == minutes - 1);
  }
}

TEST_CASE("a deadline, a cancellation and a lost connection each reach the handler") {
  std::atomic<int> started{0};
  std::atomic<int> told{0};
  TriplePeers peers;
  peers.Export(Handling([&](ServerCall& call, const Note&, Note&) {
    ++started;
    if (Eventually([&] { return call.cancellation().stop_requested(); })) ++told;
    return absl::OkStatus();
  }));
  const EchoConsumer echo = peers.Refer();
  Outcomes outcomes;
  SECTION("a deadline") {
    // On a slow machine it may pass before the handler starts.
    for (absl::Duration timeout = absl::Milliseconds(50); started == 0; timeout *= 2) {
      REQUIRE(CodeOf(echo.Say(Note(), CallOptions().SetTimeout(timeout))) ==
              StatusCode::kDeadlineExceeded);
    }
  }
  SECTION("a cancellation") {
    const std::stop_source stop;
    echo.Say(Note(), CallOptions().SetCancellation(stop.get_token()), outcomes.Callback());
    REQUIRE(Eventually([&] { return started > 0; }));
    stop.request_stop();
    CHECK(CodeOf(outcomes.Await(1).at(0)) == StatusCode::kCancelled);
  }
  SECTION("a lost connection") {
    ApplicationOptions options = Quiet();
    options.shutdown_wait = absl::ZeroDuration();
    Application hasty(options);
    Must(hasty.Refer<EchoConsumer>(Cat("tri://127.0.0.1:", peers.port, "?", kPatient)))
        .Say(Note(), outcomes.Callback());
    REQUIRE(Eventually([&] { return started > 0; }));
  }
  CHECK(Eventually([&] { return told == started; }));
}

TEST_CASE("a call that expires in the queue does not run") {
  const auto provider = std::make_shared<TestProvider>();
  TriplePeers peers;
  peers.Export(provider, "threads=1&queues=100");
  const EchoConsumer echo = peers.Refer();
  Outcomes outcomes;
  echo.Hold(Note(), outcomes.Callback());
  REQUIRE(provider->barrier.AwaitArrivals(1));
  for (int i = 0; i < 20; ++i) {
    echo.Hold(Note(), CallOptions().SetTimeout(absl::Milliseconds(20)), outcomes.Callback());
  }
  CHECK(CountOf(outcomes.Await(20), StatusCode::kDeadlineExceeded) == 20);
  // The I/O thread answers this after it has read the resets.
  CHECK(CodeOf(peers.Refer("check=false", "Absent").Say(Note())) == StatusCode::kUnimplemented);
  provider->barrier.Open();
  CHECK_OK(echo.Say(Note()));
  CHECK(provider->barrier.arrivals() == 1);
}

TEST_CASE("filters and tokens work on both sides") {
  const auto outgoing = std::make_shared<CountingFilter>();
  const auto incoming = std::make_shared<CountingFilter>();
  TriplePeers peers;
  REQUIRE_OK(peers.client.extensions().Register<Filter>("count", outgoing));
  REQUIRE_OK(peers.server.extensions().Register<Filter>("count", incoming));
  peers.Export(Handling([](ServerCall& call, const Note&, Note&) {
                 return absl::AbortedError(Cat(call.attachments().Get("Seen").value_or("")));
               }),
               "filter=count&token=sesame");
  CHECK(peers.Refer("filter=count&token=sesame").Say(Note()).status() == absl::AbortedError("++"));
  CHECK(CodeOf(peers.Refer("filter=count").Say(Note())) == StatusCode::kPermissionDenied);
  CHECK(outgoing->failed == 2);
  CHECK(incoming->failed == 1);
}

TEST_CASE("a full pool refuses at once, and the consumer knows that the calls never ran") {
  const std::string dispatcher = GENERATE("all", "message", "execution", "connection");
  CAPTURE(dispatcher);
  const auto provider =
      Handling([](ServerCall&, const Note&, Note&) { return absl::ResourceExhaustedError("own"); });
  TriplePeers peers;
  peers.Export(provider, "threads=1&queues=0&dispatcher=" + dispatcher);
  const auto never_ran = NeverRanFilter::AddTo(peers.client);
  const EchoConsumer echo = peers.Refer("reference.filter=never-ran");
  Outcomes held;
  echo.Hold(Note(), held.Callback());
  REQUIRE(provider->barrier.AwaitArrivals(1));

  Outcomes refused;
  for (int i = 0; i < 20; ++i) echo.Hold(Note(), refused.Callback());
  CHECK(CountOf(refused.Await(20), StatusCode::kResourceExhausted) == 20);
  CHECK_THAT(MessageOf(refused.Await(20).at(0)), Has("EXHAUSTED") && Has("threads=1"));
  CHECK(never_ran->count == 20);
  peers.Refer("connections=1");  // Its check passes all the same.

  provider->barrier.Open();
  CHECK_OK(held.Await(1).at(0));
  CHECK_OK(echo.Hold(Note()));
  CHECK(echo.Say(Note()).status() == absl::ResourceExhaustedError("own"));
  CHECK(never_ran->count == 20);
}

TEST_CASE("a message may be as large as the smaller payload, and one more byte fails it alone") {
  constexpr size_t kLimit = 100'000;
  constexpr size_t kOverhead = 4;  // The tag and the length of `data`.
  const bool provider_is_strict = GENERATE(false, true);
  const bool large_reply = GENERATE(false, true);
  CAPTURE(provider_is_strict, large_reply);
  const auto provider = Handling([](ServerCall&, const Note& request, Note& reply) {
    reply = Bulky(request.number());
    return absl::OkStatus();
  });
  TriplePeers peers;
  peers.Export(provider, Cat("payload=", provider_is_strict ? kLimit : 2 * kLimit));
  const EchoConsumer echo = peers.Refer(Cat("payload=", provider_is_strict ? 2 * kLimit : kLimit));
  const auto call = [&](size_t size) {
    const size_t data = size - kOverhead;
    return echo.Say(large_reply ? MakeNote("", static_cast<int64_t>(data)) : Bulky(data));
  };
  Outcomes neighbour;
  echo.Hold(Note(), neighbour.Callback());

  const Outcome over = call(kLimit + 1);
  CHECK(CodeOf(over) == StatusCode::kResourceExhausted);
  CHECK_THAT(MessageOf(over), Has("100001 bytes") && Has("payload=100000"));
  CHECK(MessageOf(over).size() < 200);
  CHECK_OK(call(kLimit));
  provider->barrier.Open();
  CHECK_OK(neighbour.Await(1).at(0));
  CHECK(peers.on_client->disconnected == 0);
}

TEST_CASE("a request that is too large to send never ran, on either protocol") {
  TriplePeers peers;
  const Exported exported = Must(peers.server.Export(
      std::make_shared<TestProvider>(), GENERATE("dubbo://127.0.0.1:0", "tri://127.0.0.1:0")));
  const auto never_ran = NeverRanFilter::AddTo(peers.client);
  const auto echo = Must(peers.client.Refer<EchoConsumer>(
      At(exported, Cat(kPatient, "payload=1000&reference.filter=never-ran"))));
  CHECK_OK(echo.Say(Note()));
  CHECK(CodeOf(echo.Say(Bulky(2000))) == StatusCode::kResourceExhausted);
  CHECK(never_ran->count == 1);
}

TEST_CASE("a compressed message may not expand past payload") {
  TriplePeers peers;
  peers.Export(Handling([](ServerCall&, const Note& request, Note& reply) {
                 reply = Bulky(request.number());
                 return absl::OkStatus();
               }),
               "payload=1000000&compressor=gzip");
  const Outcome request = peers.Refer("compressor=gzip").Say(Bulky(8'000'000));
  CHECK(CodeOf(request) == StatusCode::kResourceExhausted);
  CHECK_THAT(MessageOf(request), Has("expands past") && Has("payload=1000000"));
  const Outcome reply = peers.Refer("payload=50000").Say(MakeNote("", 900'000));
  CHECK(CodeOf(reply) == StatusCode::kResourceExhausted);
  CHECK_THAT(MessageOf(reply), Has("expands past") && Has("payload=50000"));
}

TEST_CASE("more calls than a connection has streams wait their turn") {
  constexpr int kCalls = 3000;
  TriplePeers peers;
  peers.Export(std::make_shared<TestProvider>(), "queues=-1");
  const EchoConsumer echo = peers.Refer(GENERATE("lazy=true", "lazy=false"));
  Outcomes outcomes;
  for (int i = 0; i < kCalls; ++i) echo.Say(Note(), outcomes.Callback());
  // A provider would cut a connection that had too many, and so fail its calls.
  CHECK(CountOf(outcomes.Await(kCalls), StatusCode::kOk) == kCalls);
}

TEST_CASE("a stop lets open calls finish, and new ones fail without having run") {
  const auto provider = std::make_shared<ParkingProvider>();
  TriplePeers peers;
  peers.Export(provider);
  const auto never_ran = NeverRanFilter::AddTo(peers.client);
  const EchoConsumer echo = peers.Refer("reference.filter=never-ran");
  Outcomes outcomes;
  echo.Hold(Note(), outcomes.Callback());
  std::future<absl::Status> stopped;
  Responder<Note> open = provider->Take();

  stopped = std::async(std::launch::async, [&] { return peers.server.Shutdown(); });
  Outcome late;
  REQUIRE(Eventually([&] { return !(late = echo.Say(Note())).ok(); }));
  CHECK(CodeOf(late) == StatusCode::kUnavailable);
  CHECK(never_ran->count == 1);
  CHECK(provider->stops == 0);

  open.Send(MakeNote("in time"));
  CHECK(Must(outcomes.Await(1).at(0)).text() == "in time");
  CHECK_OK(stopped.get());
  CHECK(provider->stops == 1);
}

}  // namespace
}  // namespace tandem::test
