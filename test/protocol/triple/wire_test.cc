// Each side of tri:// against a peer that writes its HTTP/2 frames by hand.

#include <algorithm>
#include <future>
#include <map>
#include <set>
#include <stdexcept>
#include <stop_token>
#include <system_error>
#include <vector>

#include "protocol/triple/http2_session.h"
#include "test/protocol/triple/fixture.h"
#include "test/support/raw_http2.h"

namespace tandem::test {
namespace {

using absl::StatusCode;

constexpr uint32_t kHighestStream = INT32_MAX;

std::string Framed(const Note& note) {
  return MessagePrefix(note.ByteSizeLong()) + note.SerializeAsString();
}

std::string Opening(uint32_t stream, std::string_view method, const Fields& extra = {}) {
  Fields fields = {{":method", "POST"},         {":scheme", "http"},
                   {":authority", "localhost"}, {":path", Cat("/tandem.test.", method)},
                   {"te", "trailers"},          {"content-type", "application/grpc"}};
  fields.insert(fields.end(), extra.begin(), extra.end());
  return HeadersBytes(stream, fields);
}

std::string Request(uint32_t stream, std::string_view method, const Note& note = {},
                    const Fields& extra = {}) {
  return Opening(stream, method, extra) + DataBytes(stream, Framed(note), /*last=*/true);
}

std::string ReplyHead(uint32_t stream) {
  return HeadersBytes(stream, {{":status", "200"}, {"content-type", "application/grpc"}});
}

std::string Reply(uint32_t stream, std::string_view messages) {
  return ReplyHead(stream) + DataBytes(stream, messages) +
         HeadersBytes(stream, {{"grpc-status", "0"}}, /*last=*/true);
}

// What a client says first. Unlike RawHttp2::Dial(), it acknowledges nothing.
std::string Preface() {
  return NGHTTP2_CLIENT_MAGIC + SettingBytes(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 1 << 30) +
         WindowBytes(0, 1 << 30);
}

// As "8 too large".
std::string Verdict(RawHttp2& peer, uint32_t stream) {
  Http2Frame end = peer.AwaitEnd(stream);
  if (end.type == NGHTTP2_RST_STREAM) return Cat("reset ", end.Number());
  return Cat(end.fields["grpc-status"], " ", end.fields["grpc-message"]);
}

// Goodbyes

TEST_CASE("a stopping provider says GOAWAY twice, and serves what comes in between") {
  const auto provider = std::make_shared<ParkingProvider>();
  TriplePeers peers;
  peers.Export(provider);
  std::future<absl::Status> stopped;
  RawHttp2 peer = RawHttp2::Dial(peers.port);
  peer.Write(Request(1, "Echo/Hold"));
  Responder<Note> open = provider->Take();
  stopped = std::async(std::launch::async, [&] { return peers.server.Shutdown(); });

  const Http2Frame notice = peer.Await(NGHTTP2_GOAWAY);
  CHECK(notice.Number(0) == kHighestStream);
  CHECK(notice.Number(4) == NGHTTP2_NO_ERROR);
  const Http2Frame ping = peer.Await(NGHTTP2_PING);
  peer.Write(Request(3, "Echo/Say"));
  CHECK(Verdict(peer, 3) == "0 ");

  peer.Write(FrameBytes(NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, ping.payload));
  const Http2Frame last = peer.Await(NGHTTP2_GOAWAY);
  CHECK(last.Number(0) == 3);
  CHECK(last.Number(4) == NGHTTP2_NO_ERROR);
  peer.Write(Request(5, "Echo/Say"));
  for (const Http2Frame& frame : peer.Sync()) CHECK(frame.type != NGHTTP2_HEADERS);

  open.Send(Note());
  CHECK(Verdict(peer, 1) == "0 ");
  CHECK(peer.socket().ReadToEnd().empty());
  CHECK_OK(stopped.get());
}

TEST_CASE("a stream that comes in one read with the answer to the goodbye does not run") {
  std::atomic<int> runs{0};
  TriplePeers peers;
  peers.Export(std::make_shared<TestProvider>([&](ServerCall&, const Note&, Note&) {
                 ++runs;
                 return absl::OkStatus();
               }),
               "dispatcher=direct");
  std::future<absl::Status> stopped;
  RawHttp2 peer = RawHttp2::Dial(peers.port);
  peer.Write(Opening(1, "Echo/Say"));
  peer.Sync();
  stopped = std::async(std::launch::async, [&] { return peers.server.Shutdown(); });
  peer.Write(FrameBytes(NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, peer.Await(NGHTTP2_PING).payload) +
             Request(3, "Echo/Say"));
  CHECK(peer.Await(NGHTTP2_GOAWAY).Number() == 1);
  peer.Write(DataBytes(1, Framed(Note()), /*last=*/true));
  CHECK(Verdict(peer, 1) == "0 ");
  CHECK_OK(stopped.get());
  CHECK(runs == 1);
}

bool Listens(int port) {
  try {
    RawSocket::Connect(port);
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

TEST_CASE("a shared port says GOAWAY to a client whose first bytes it had yet to read") {
  const auto provider = std::make_shared<TestProvider>();
  const std::string query = "iothreads=1&dispatcher=direct";
  TriplePeers peers;
  peers.Export(provider, query);
  Must(peers.server.Export(provider, Cat("dubbo://127.0.0.1:", peers.port, "?", query)));
  // The only I/O thread is held until the stop has begun.
  peers.Refer().Hold(Note(), Outcomes().Callback());
  REQUIRE(provider->barrier.AwaitArrivals(1));
  const RawSocket late = RawSocket::Connect(peers.port);
  late.Write(Preface());
  auto stopped = std::async(std::launch::async, [&] { return peers.server.Shutdown(); });
  CHECK(Eventually([&] { return !Listens(peers.port); }));
  provider->barrier.Open();
  CHECK_THAT(late.ReadToEnd(), Has(GoawayBytes(kHighestStream)));
  CHECK_OK(stopped.get());
}

TEST_CASE("a peer that ignores the goodbye does not hold up the stop") {
  TriplePeers peers;
  peers.Export(std::make_shared<TestProvider>());
  RawHttp2 peer = RawHttp2::Dial(peers.port);
  peer.Sync();
  CHECK_OK(peers.server.Shutdown());
  CHECK(peer.Await(NGHTTP2_GOAWAY).Number() == kHighestStream);
}

TEST_CASE("replies that race the destruction of their application, or follow it, do no harm") {
  for (int round = 0; round < 60; ++round) {
    const auto provider = std::make_shared<ParkingProvider>();
    ApplicationOptions options = Quiet();
    options.shutdown_wait = absl::ZeroDuration();
    std::optional<Application> app(std::move(options));
    RawHttp2 peer = RawHttp2::Dial(Must(app->Export(provider, "tri://127.0.0.1:0")).url().port());
    constexpr int kCalls = 8;
    for (int i = 0; i < kCalls; ++i) peer.Write(Request((2 * i) + 1, "Echo/Hold"));
    std::vector<Responder<Note>> racing;
    for (int i = 1; i < kCalls; ++i) racing.push_back(provider->Take());
    Responder<Note> late = provider->Take();

    std::jthread replier([&] {
      for (Responder<Note>& responder : racing) {
        std::this_thread::sleep_for(std::chrono::microseconds(round * 2));
        responder.Send(Note());
      }
    });
    app.reset();
    late.Send(MakeNote("too late"));
    replier.join();
    CHECK_THAT(peer.socket().ReadToEnd(), !Has("too late"));
    CHECK(Eventually([&] { return provider->stops == 1; }));
  }
}

// Echoes the first `quota` calls of each connection and then says GOAWAY.
class RotatingServer {
 public:
  explicit RotatingServer(uint32_t quota) : last_stream_((2 * quota) - 1) {}
  RotatingServer(const RotatingServer&) = delete;
  RotatingServer& operator=(const RotatingServer&) = delete;
  ~RotatingServer() { listener_.Shutdown(); }

  int port() const { return listener_.port(); }
  // The number in each note that it has echoed.
  std::multiset<int64_t> served() {
    const std::lock_guard lock(mu_);
    return served_;
  }

 private:
  void AcceptAll() {
    std::vector<std::jthread> connections;
    try {
      while (true) connections.emplace_back(&RotatingServer::Serve, this, listener_.Accept());
    } catch (const std::runtime_error&) {
      return;  // The test is over.
    }
  }

  void Serve(RawSocket socket) {
    try {
      RawHttp2 peer = RawHttp2::Answer(std::move(socket));
      std::map<uint32_t, std::string> bodies;
      while (true) {
        const Http2Frame frame = peer.Await(NGHTTP2_DATA);
        const std::string& body = bodies[frame.stream] += frame.payload;
        if (!frame.ends_stream() || frame.stream > last_stream_) continue;
        Record(body);
        if (frame.stream == last_stream_) peer.Write(GoawayBytes(last_stream_));
        peer.Write(Reply(frame.stream, body));
      }
    } catch (const std::runtime_error&) {
      return;  // The consumer has closed the connection.
    }
  }

  void Record(const std::string& body) {
    Note note;
    const std::lock_guard lock(mu_);
    served_.insert(note.ParseFromString(body.substr(5)) ? note.number() : -1);
  }

  const uint32_t last_stream_;
  const RawListener listener_;
  std::mutex mu_;
  std::multiset<int64_t> served_;  // guarded by mu_
  std::jthread acceptor_{&RotatingServer::AcceptAll, this};
};

TEST_CASE("a server that rotates its connections every 100 calls fails none and runs each once") {
  // The largest burst is refused by connection after connection until its turn comes.
  const int at_once = GENERATE(1, 50, 4000);
  const int calls = std::max(at_once, 500);
  CAPTURE(at_once);
  RotatingServer server(100);
  TriplePeers peers;
  peers.port = server.port();
  const EchoConsumer echo = peers.Refer("check=false");
  std::multiset<int64_t> sent;
  int succeeded = 0;
  for (int number = 0; number < calls;) {
    Outcomes outcomes;
    for (int i = 0; i < at_once; ++i) {
      echo.Say(MakeNote("", *sent.insert(number++)), outcomes.Callback());
    }
    succeeded += CountOf(outcomes.Await(at_once), StatusCode::kOk);
  }
  CHECK(succeeded == calls);
  CHECK((server.served() == sent));
  CHECK(peers.on_client->connected >= calls / 100);
}

// A consumer whose provider is played by the test.
struct Staged {
  template <class Consumer = EchoConsumer>
  Consumer Refer(std::string_view query = {}) {
    peers.port = listener.port();
    return peers.Refer<Consumer>(Cat("check=false&reference.filter=never-ran&", query));
  }
  RawHttp2 Accept() const { return RawHttp2::Answer(listener.Accept()); }

  const RawListener listener;
  TriplePeers peers;
  const std::shared_ptr<NeverRanFilter> never_ran = NeverRanFilter::AddTo(peers.client);
};

TEST_CASE("after a GOAWAY a call that was accepted is not sent again, and a later stream is") {
  Staged stage;
  const auto flow = stage.Refer<FlowConsumer>();
  RawHttp2 first = stage.Accept();
  Outcomes accepted;
  flow.Say(Note(), accepted.Callback());
  first.AwaitEnd(1);
  const auto chat = flow.Chat();
  chat.Write(MakeNote("again"));
  first.Await(NGHTTP2_DATA);
  first.Write(GoawayBytes(1));

  RawHttp2 second = stage.Accept();
  CHECK(second.Await(NGHTTP2_HEADERS).fields[":path"] == "/tandem.test.Flow/Chat");
  CHECK(second.Await(NGHTTP2_DATA).payload == Framed(MakeNote("again")));
  first.socket().Close();
  CHECK(CodeOf(accepted.Await(1).at(0)) == StatusCode::kUnavailable);
  CHECK(stage.never_ran->count == 0);
  for (const Http2Frame& frame : second.Sync()) CHECK(frame.type != NGHTTP2_HEADERS);
  second.Write(Reply(1, ""));
  CHECK_OK(chat.Finish());
}

TEST_CASE("a call that is refused every time fails in the end, without having run") {
  Staged stage;
  Outcomes outcomes;
  stage.Refer().Say(Note(), outcomes.Callback());
  RawHttp2 peer = stage.Accept();
  for (uint32_t attempt = 0; attempt <= 32; ++attempt) {
    peer.Write(ResetBytes(peer.AwaitEnd((2 * attempt) + 1).stream, NGHTTP2_REFUSED_STREAM));
  }
  CHECK(CodeOf(outcomes.Await(1).at(0)) == StatusCode::kUnavailable);
  CHECK(stage.never_ran->count == 1);
}

TEST_CASE("calls beyond the provider's streams wait in order for one, or for a sibling") {
  Staged stage;
  const EchoConsumer echo = stage.Refer();
  RawHttp2 first = stage.Accept();
  first.Write(SettingBytes(NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 1));
  first.Sync();
  Outcomes outcomes;
  echo.Say(Note(), outcomes.Callback());
  first.AwaitEnd(1);

  // The sibling has been dialled, but gets no call until it has been answered.
  const std::stop_source stop;
  Outcomes cancelled;
  echo.Say(Note(), CallOptions().SetCancellation(stop.get_token()), cancelled.Callback());
  for (const int number : {1, 2}) echo.Say(Bulky(2000, number), outcomes.Callback());
  stop.request_stop();
  CHECK(CodeOf(cancelled.Await(1).at(0)) == StatusCode::kCancelled);
  CHECK(first.Sync().empty());
  first.Write(Reply(1, Framed(Note())));
  CHECK((first.AwaitEnd(3).payload == Framed(Bulky(2000, 1))));

  RawHttp2 second = stage.Accept();
  CHECK((second.AwaitEnd(1).payload == Framed(Bulky(2000, 2))));
  second.Write(Reply(1, Framed(Note())));
  first.Write(Reply(3, Framed(Note())));
  CHECK(CountOf(outcomes.Await(3), StatusCode::kOk) == 3);
}

// Gives a call that never ran one more try.
class RetryFilter final : public Filter {
 public:
  void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
    next.Invoke(call, [&call, &next, done = std::move(done)](absl::Status status) mutable {
      if (!call.AsClientCall()->never_ran()) return done(std::move(status));
      next.Invoke(call, std::move(done));
    });
  }
};

TEST_CASE("a refused stream can start on another connection, unless a message has gone") {
  Staged stage;
  REQUIRE_OK(
      stage.peers.client.extensions().Register<Filter>("retry", std::make_shared<RetryFilter>()));
  const auto flow = stage.Refer<FlowConsumer>("reference.filter=retry");
  const auto chat = flow.Chat();
  RawHttp2 full = stage.Accept();
  full.Await(NGHTTP2_HEADERS);
  const std::string refusal = HeadersBytes(
      1, {{":status", "200"}, {"grpc-status", "8"}, {"tandem-refused", "1"}}, /*last=*/true);
  SECTION("before the first message") {
    full.Write(GoawayBytes(1) + refusal);
    RawHttp2 other = stage.Accept();
    CHECK(other.Await(NGHTTP2_HEADERS).fields[":path"] == "/tandem.test.Flow/Chat");
    CHECK(chat.Write(MakeNote("here")));
    other.Write(Reply(1, other.Await(NGHTTP2_DATA).payload));
    CHECK(chat.Read().value_or(Note()).text() == "here");
    CHECK_OK(chat.Finish());
  }
  SECTION("after it") {
    chat.Write(Note());
    full.Await(NGHTTP2_DATA);
    full.Write(refusal);
    CHECK_THAT(MessageOf(chat.Finish()), Has("cannot start again"));
    for (const Http2Frame& frame : full.Sync()) CHECK(frame.type != NGHTTP2_HEADERS);
  }
}

// Keepalive

TEST_CASE("a consumer with a heartbeat pings while idle, and gives up on silence") {
  Staged stage;
  const EchoConsumer echo = stage.Refer("heartbeat=30&heartbeat.timeout=1500&reconnect=false");
  RawHttp2 peer = stage.Accept();
  CHECK(peer.Await(NGHTTP2_PING).flags == 0);
  CHECK(stage.peers.on_client->AwaitError("heartbeat.timeout=1500"));
}

TEST_CASE("a provider pings a silent peer, and closes the connection if it stays so") {
  TriplePeers peers;
  peers.Export(std::make_shared<TestProvider>(), "heartbeat=30&heartbeat.timeout=1500");
  RawHttp2 peer = RawHttp2::Dial(peers.port);
  CHECK(peer.Await(NGHTTP2_PING).flags == 0);
  CHECK(peers.on_server->AwaitError("heartbeat.timeout=1500"));
}

// Names and deadlines

TEST_CASE("a method answers to either initial, and an unknown one lists the known") {
  TriplePeers peers;
  peers.Export(std::make_shared<TestProvider>());
  RawHttp2 peer = RawHttp2::Dial(peers.port);
  peer.Write(Request(1, "Echo/say"));
  CHECK(Verdict(peer, 1) == "0 ");
  peer.Write(Request(3, "Echo/Shout"));
  CHECK_THAT(Verdict(peer, 3), Has("12 ") && Has("Say, Hold"));
}

TEST_CASE("a provider enforces the deadline of a caller that does not") {
  TriplePeers peers;
  peers.Export(std::make_shared<ScriptedFlow>());
  RawHttp2 peer = RawHttp2::Dial(peers.port);
  peer.Write(Opening(1, "Flow/Chat", {{"grpc-timeout", "20m"}}));
  CHECK_THAT(Verdict(peer, 1), Has("4 ") && Has("deadline"));
}

// Guards

// A provider whose Say() replies with as many bytes as the request's number, a raw connection to
// it, and a consumer on another connection.
struct Guarded {
  explicit Guarded(std::string_view query = {}, uint32_t window = 1 << 30)
      : exported(peers.Export(provider, query)), peer(RawHttp2::Dial(peers.port, window)) {}

  bool ServesOthers() { return peers.Refer().Say(MakeNote("", 100)).ok(); }

  std::atomic<int> runs{0};
  const std::shared_ptr<TestProvider> provider =
      std::make_shared<TestProvider>([this](ServerCall&, const Note& request, Note& reply) {
        ++runs;
        reply = Bulky(request.number());
        return absl::OkStatus();
      });
  TriplePeers peers;
  const Exported exported;
  RawHttp2 peer;
};

TEST_CASE("a request that is too large or malformed fails alone, with its cause") {
  Guarded guarded("payload=1000");
  const auto body = [](const std::string& bytes, bool last = true) {
    return Opening(1, "Echo/Say", {{"grpc-encoding", "gzip"}}) + DataBytes(1, bytes, last);
  };
  const auto with = [](const Fields& extra) { return Request(1, "Echo/Say", Note(), extra); };
  Fields many;
  for (int i = 0; i < 300; ++i) many.emplace_back(Cat("k", i), "v");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {with({{"large", std::string(40'000, 'v')}}), "8 the headers exceed the limit of 32768"},
      {with(Fields(100, {"k", std::string(1000, 'v')})), "8 the headers exceed the limit of 32768"},
      {with(many), "3 there are more attachments than the limit of 256"},
      {with({{"key-bin", "?"}}), "is not Base64"},
      {with({{"grpc-timeout", "soon"}}), "is no grpc-timeout"},
      {with({{"grpc-encoding", "snappy"}}), "12 the encoding"},
      {body(MessagePrefix(1U << 31), false), "8 a message of 2147483648 bytes exceeds"},
      {body(MessagePrefix(1001), false), "1001 bytes exceeds the receiver's payload=1000"},
      {body(MessagePrefix(5, true) + "plain"), "13 a compressed message is not valid gzip"},
      {body(MessagePrefix(1) + "\xFF"), "13 cannot read a message"},
      {body(MessagePrefix(10) + "short"), "13 the stream ended inside a message"},
      {body(""), "13 the stream ended without its message"},
      {body(Framed(Note()) + Framed(Note())), "13 the peer sent several messages"},
      {body("hello"), "not in gRPC's framing"}};
  for (const auto& [bytes, cause] : cases) {
    CAPTURE(cause);
    RawHttp2 peer = RawHttp2::Dial(guarded.peers.port);
    peer.Write(bytes);
    CHECK_THAT(Verdict(peer, 1), Has(cause));
    peer.Write(Request(3, "Echo/Say"));
    CHECK(Verdict(peer, 3) == "0 ");
  }
  CHECK(guarded.runs == std::ssize(cases));
}

TEST_CASE("a trace's ids stay out of HPACK's table, whether or not they are copied") {
  const triple::Headers headers = {{"traceparent", "00-1"}, {"tenant", "eu"}};
  triple::HeaderBlock block;
  block.Add(headers);
  block.AddConstant(headers);
  for (size_t i = 0; i < 4; ++i) {
    CHECK(((block.data()[i].flags & NGHTTP2_NV_FLAG_NO_INDEX) != 0) == (i % 2 == 0));
  }
}

TEST_CASE("headers that never end close the connection") {
  Guarded guarded;
  const std::string block = HeadersBytes(1, {{"k", std::string(16'000, 'v')}}).substr(9);
  std::string bytes = FrameBytes(NGHTTP2_HEADERS, 0, 1, Opening(1, "Echo/Say").substr(9));
  for (int i = 0; i < 100; ++i) bytes += FrameBytes(NGHTTP2_CONTINUATION, 0, 1, block);
  guarded.peer.socket().Offer(bytes, kHang);
  CHECK(guarded.peers.on_server->AwaitError("CONTINUATION"));
  CHECK(guarded.ServesOthers());
}

TEST_CASE("a flood of resets or pings closes that connection, and says why") {
  const bool resets = GENERATE(false, true);
  CAPTURE(resets);
  Guarded guarded;
  // It reads, so that the provider's answers do not pile up.
  std::future<std::string> heard =
      std::async(std::launch::async, [&] { return guarded.peer.socket().ReadToEnd(); });
  uint32_t stream = 1;
  for (int batch = 0; batch < 500 && guarded.peers.on_server->disconnected == 0; ++batch) {
    std::string bytes;
    for (int i = 0; i < 500; ++i, stream += 2) {
      if (resets) bytes += Opening(stream, "Echo/Say");
      // Several for each stream, so that even a slowed provider reads them above its limit.
      for (int repeat = 0; repeat < (resets ? 10 : 1); ++repeat) {
        bytes += resets ? ResetBytes(stream, NGHTTP2_CANCEL)
                        : FrameBytes(NGHTTP2_PING, 0, 0, "12345678");
      }
    }
    guarded.peer.socket().Offer(bytes, kHang);
  }
  CHECK(guarded.peers.on_server->AwaitError("pings"));
  // The answers to pings may fill the socket, and leave the GOAWAY no room.
  const std::string answers = heard.get();
  if (resets) CHECK_THAT(answers, Has(BigEndian(NGHTTP2_ENHANCE_YOUR_CALM) + "the peer sent more"));
  CHECK(guarded.runs == 0);
  CHECK(guarded.ServesOthers());
}

TEST_CASE("a peer that opens streams and reads none of the refusals is disconnected") {
  Guarded guarded;
  // Until the peer acknowledges the limit of streams, each one beyond it gets a reset.
  const RawSocket deaf = RawSocket::Connect(guarded.peers.port);
  deaf.Write(Preface() + Request(1, "Echo/Say", MakeNote("", 8'000'000)));
  deaf.Read(1000);  // The rest of this reply fills the socket.
  uint32_t stream = 3;
  for (int batch = 0; batch < 2000 && guarded.peers.on_server->disconnected == 0; ++batch) {
    std::string bytes;
    for (int i = 0; i < 500; ++i, stream += 2) bytes += Opening(stream, "Echo/Say");
    if (deaf.Offer(bytes, kHang) < bytes.size()) break;
  }
  CHECK(guarded.peers.on_server->AwaitError("opens streams faster than it reads their answers"));
  CHECK(guarded.ServesOthers());
}

TEST_CASE("resets do not let a connection leave ever more handlers running") {
  constexpr int kCalls = 3500;
  const auto provider = std::make_shared<ParkingProvider>();
  TriplePeers peers;
  peers.Export(provider, "dispatcher=direct");
  RawHttp2 peer = RawHttp2::Dial(peers.port);
  std::vector<Responder<Note>> running;
  std::string refusal;
  for (uint32_t stream = 1; refusal.empty() && running.size() < kCalls; stream += 2) {
    peer.Write(Request(stream, "Echo/Hold"));
    for (Http2Frame& frame : peer.Sync()) refusal += frame.fields["grpc-message"];
    if (refusal.empty()) running.push_back(provider->Take());
    peer.Write(ResetBytes(stream, NGHTTP2_CANCEL));
    // These frames count towards a flood too, and each answer pays for three.
    if (refusal.empty()) peer.Write(Request(stream += 2, "Echo/Say"));
    if (refusal.empty()) peer.AwaitEnd(stream);
  }
  CHECK(running.size() == 3072);
  CHECK_THAT(refusal, Has("still running after they were cancelled"));
  CHECK_OK(peers.Refer().Say(Note()));
}

TEST_CASE(
    "a peer that does not open its window is owed little more than outbox, and loses nothing") {
  constexpr uint32_t kCalls = 100;
  Guarded guarded(Cat("outbox=1000000&queues=-1&", GENERATE("threads=1", "dispatcher=direct")),
                  /*window=*/0);
  std::string burst;
  for (uint32_t i = 0; i < kCalls; ++i)
    burst += Request((2 * i) + 1, "Echo/Say", MakeNote("", 300'000));
  guarded.peer.Write(burst);
  for (int i = 0; i < 4; ++i) guarded.peer.Await(NGHTTP2_HEADERS);
  CHECK(Settled(guarded.runs) == 4);
  CHECK(guarded.ServesOthers());

  guarded.peer.Write(SettingBytes(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 1 << 20));
  for (uint32_t answered = 0; answered < kCalls;) {
    Http2Frame frame = guarded.peer.Next();
    if (!frame.ends_stream()) continue;
    REQUIRE(frame.fields["grpc-status"] == "0");
    ++answered;
  }
}

TEST_CASE("a stream whose window never opens holds back its handler until the peer leaves") {
  std::atomic<int> written{0};
  std::atomic<bool> ended{false};
  const auto flow = std::make_shared<ScriptedFlow>();
  flow->download = [&](ServerCall&, const Note&, const Writer<Note>& replies) {
    while (written < 1000 && replies.Write(Bulky(10'000))) ++written;
    ended = true;
    return absl::OkStatus();
  };
  Guarded guarded("", /*window=*/0);
  guarded.peers.Export(flow);
  guarded.peer.Write(Request(1, "Flow/Download"));
  guarded.peer.Await(NGHTTP2_HEADERS);
  CHECK(Settled(written) <= 14);  // Two queues of 64 KiB.
  CHECK(guarded.ServesOthers());
  guarded.peer.socket().Close();
  CHECK(Eventually([&] { return ended.load(); }));
  CHECK(written <= 14);
}

TEST_CASE("many unfinished messages get only so much room, and can all still finish") {
  constexpr uint32_t kStreams = 24;
  constexpr size_t kWindow = 256 * 1024;
  const std::string message = Framed(Bulky(4'000'000));
  Guarded guarded;
  RawHttp2& peer = guarded.peer;
  std::map<uint32_t, size_t> allowed;
  std::map<uint32_t, size_t> sent;
  for (uint32_t stream = 1; stream < 2 * kStreams; stream += 2) {
    peer.Write(Opening(stream, "Echo/Say"));
    allowed[stream] = kWindow;
  }
  size_t total = 0;
  size_t answered = 0;
  // Sends each message up to `end`, as far as its window allows. False if no window did.
  const auto send = [&](size_t end) {
    const size_t before = total;
    for (const auto& [stream, limit] : allowed) {
      const size_t from = std::exchange(sent[stream], std::min(limit, end));
      const size_t size = sent[stream] - from;
      if (size == 0) continue;
      peer.Write(DataBytes(stream, message.substr(from, size), from + size == message.size()));
      total += size;
    }
    for (Http2Frame& frame : peer.Sync()) {
      if (frame.type == NGHTTP2_WINDOW_UPDATE && frame.stream != 0) {
        allowed[frame.stream] += frame.Number();
      }
      if (frame.fields["grpc-status"] == "0") ++answered;
    }
    return total > before;
  };

  while (send(message.size() - 1)) continue;
  CHECK(total <= (32 << 20) + message.size() + (kStreams * kWindow));
  CHECK(guarded.ServesOthers());
  while (send(message.size())) continue;
  CHECK(total == kStreams * message.size());
  CHECK(Eventually([&] { return !send(message.size()) && answered == kStreams; }));
}

TEST_CASE("a stream beyond the limit for one connection is refused") {
  Guarded guarded;
  std::string bytes;
  for (uint32_t i = 0; i <= 1024; ++i) bytes += Opening((2 * i) + 1, "Echo/Say");
  guarded.peer.Write(bytes);
  CHECK(guarded.peers.on_server->AwaitError("max concurrent streams"));
  CHECK(guarded.ServesOthers());
}

TEST_CASE("a reply that is too large or malformed fails its call alone") {
  const auto [bytes, code, cause] = GENERATE(table<std::string, StatusCode, std::string>({
      {ReplyHead(1) + DataBytes(1, MessagePrefix(1U << 31)), StatusCode::kResourceExhausted,
       "2147483648 bytes"},
      {HeadersBytes(1, {{":status", "200"}, {"k", std::string(40'000, 'v')}}),
       StatusCode::kResourceExhausted, "32768"},
      {HeadersBytes(1, {{":status", "503"}}, true), StatusCode::kUnavailable, "HTTP status 503"},
      {ReplyHead(1) + DataBytes(1, Framed(Note()), true), StatusCode::kInternal, "grpc-status"},
      {Reply(1, ""), StatusCode::kInternal, "without its message"},
      {ResetBytes(1, 500), StatusCode::kResourceExhausted, "thread pool"},
  }));
  Staged stage;
  const EchoConsumer echo = stage.Refer();
  RawHttp2 peer = stage.Accept();
  Outcomes outcomes;
  echo.Say(Note(), outcomes.Callback());
  peer.AwaitEnd(1);
  peer.Write(bytes);
  CHECK(CodeOf(outcomes.Await(1).at(0)) == code);
  CHECK_THAT(MessageOf(outcomes.Await(1).at(0)), Has(cause));

  echo.Say(Note(), outcomes.Callback());
  peer.Write(Reply(peer.AwaitEnd(3).stream, Framed(Note())));
  CHECK_OK(outcomes.Await(2).at(1));
}

}  // namespace
}  // namespace tandem::test
