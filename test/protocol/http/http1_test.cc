// HTTP/1 byte by byte, and one port for every protocol.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <atomic>
#include <chrono>
#include <future>
#include <stop_token>
#include <thread>

#include "test/protocol/http/web.h"
#include "test/support/dubbo_peer.h"

namespace tandem::test {
namespace {

using namespace std::string_literals;

constexpr std::string_view kHi = R"({"text":"hi"})";
constexpr std::string_view kChunked = "Transfer-Encoding: chunked\r\n";

// The pause makes it likely that the provider reads each byte alone. Nothing depends on that.
void Trickle(const RawSocket& socket, std::string_view bytes) {
  const int on = 1;
  setsockopt(socket.fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  for (const char& byte : bytes) {
    socket.Write({&byte, 1});
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

// Say() lasts until its call is cancelled.
struct Patient {
  Barrier started;
  Barrier cancelled;
  const std::shared_ptr<TestProvider> provider =
      std::make_shared<TestProvider>([this](ServerCall& call, const Note&, Note&) {
        started.Hold();
        if (Eventually([&] { return call.cancellation().stop_requested(); })) cancelled.Hold();
        return absl::OkStatus();
      });

  Patient() {
    started.Open();
    cancelled.Open();
  }
};

TEST_CASE("an HTTP/1 connection stays open through replies and refusals") {
  Site site;
  site.Export(std::make_shared<TestProvider>());
  const HttpPeer peer(site.port);
  CHECK(peer.Ask(Post(kSay, kHi)).body == kHi);
  CHECK(peer.Ask(Post("/nobody/Say", std::string(100'000, ' '))).status == 404);
  CHECK(peer.Ask(Post(kSay, "{")).status == 400);
  CHECK(peer.Ask("\r\n" + Post(Cat("http://test", kSay, "?x=1"), kHi)).body == kHi);
  CHECK(
      peer.Ask(Post(kSay, kHi,
                    "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: \r\n"))
          .body == kHi);

  const HttpReply grpc = peer.Ask(Post(kSay, "12345", "Content-Type: application/grpc\r\n"));
  CHECK(grpc.status == 415);
  CHECK_THAT(grpc.body, Has("gRPC needs HTTP/2"));

  peer.Write(Cat("HEAD ", kSay, " HTTP/1.1\r\n\r\n"));
  CHECK(peer.ReceiveHead().status == 405);

  const HttpReply last = peer.Ask(Post(kSay, kHi, "Connection: close\r\n"));
  CHECK(last.head.starts_with("HTTP/1.1 200 OK\r\n"));
  CHECK_THAT(last.head, Has("connection: close"));
  CHECK(peer.ReadToEnd().empty());
}

TEST_CASE("an HTTP/1.0 connection closes unless it asks for keep-alive") {
  Site site;
  site.Export(std::make_shared<TestProvider>());
  const HttpPeer peer(site.port);
  const std::string head = Cat("POST ", kSay, " HTTP/1.0\r\nContent-Type: text/json\r\n");
  CHECK_THAT(peer.Ask(head + "Connection: keep-alive\r\n\r\n").head, Has("connection: keep-alive"));
  CHECK(peer.Ask(head + "\r\n").body == "{}");
  CHECK(peer.ReadToEnd().empty());
}

TEST_CASE("a chunked body is read however it is split") {
  Site site;
  site.Export(std::make_shared<TestProvider>());
  const HttpPeer peer(site.port);
  const std::string head = PostHead(kSay, kChunked);
  const std::string request =
      head + "8;a=b\r\n{\"text\":\r\n5\r\n\"hi\"}\r\n0\r\nChecksum: none\r\n\r\n";
  CHECK(peer.Ask(request).body == kHi);
  Trickle(peer, request);
  CHECK(peer.Receive().body == kHi);
  Trickle(peer, head + "0\r\n\r\n");
  CHECK(peer.Receive().body == "{}");
}

TEST_CASE("a caller that expects 100-continue sends its body only if it is wanted") {
  Site site;
  site.Export(std::make_shared<TestProvider>());
  const HttpPeer peer(site.port);
  const std::string headers = Cat("Expect: 100-continue\r\nContent-Length: ", kHi.size(), "\r\n");
  peer.Write(PostHead(kSay, headers));
  CHECK(peer.ReceiveHead().status == 100);
  CHECK(peer.Ask(kHi).body == kHi);
  CHECK(peer.Ask(PostHead("/nobody/Say", headers)).status == 404);
  CHECK(peer.ReadToEnd().empty());
}

TEST_CASE("pipelined requests are answered in order") {
  Site site;
  site.Export(std::make_shared<TestProvider>(), GENERATE("dispatcher=all", "dispatcher=direct"));
  const HttpPeer peer(site.port);
  constexpr int kRequests = 600;
  const auto body = [](int i) { return Cat(R"({"text":")", i, std::string(2000, 'x'), R"("})"); };
  const auto path = [](int i) { return i % 7 == 0 ? "/nobody/Say" : kSay; };
  auto writer = std::async(std::launch::async, [&] {
    std::string all;
    for (int i = 0; i < kRequests; ++i) all += Post(path(i), body(i));
    peer.Write(all);
  });
  for (int i = 0; i < kRequests; ++i) {
    const HttpReply reply = peer.Receive();
    REQUIRE((path(i) == kSay ? reply.body == body(i) : reply.status == 404));
  }
  writer.get();
}

TEST_CASE("a provider stops reading a pipeline that it cannot serve yet") {
  const auto provider = std::make_shared<TestProvider>();
  Site site;
  site.Export(provider, "outbox=1048576&payload=100000");
  const HttpPeer peer(site.port);
  const bool handler_is_slow = GENERATE(true, false);  // Otherwise the caller does not read.
  if (handler_is_slow) peer.Write(Post(kHold, kHi));

  const std::string body = Cat(R"({"text":")", std::string(50'000, 'x'), R"("})");
  const std::string request = Post(kSay, body);
  constexpr int kFarTooMany = 2000;
  int taken = 0;
  while (taken < kFarTooMany &&
         peer.Offer(request, std::chrono::milliseconds(500)) == request.size()) {
    ++taken;
  }
  CHECK(taken < kFarTooMany);

  provider->barrier.Open();
  if (handler_is_slow) CHECK(peer.Receive().body == kHi);
  for (int i = 0; i < taken; ++i) REQUIRE((peer.Receive().body == body));
}

TEST_CASE("what is too large or is not HTTP is refused with its cause") {
  struct Case {
    std::string bytes;
    int status;
    std::string cause;
  };
  std::string many_headers = "POST / HTTP/1.1\r\n";
  for (int i = 0; i < 2000; ++i) many_headers += "A-Header: with a value\r\n";
  const std::string chunked = PostHead(kSay, kChunked);
  const std::vector<Case> cases = {
      {PostHead(kSay, "Content-Length: 1001\r\n"), 413, "payload=1000"},
      {Post(kSay, std::string(300'000, ' ')), 413, "payload=1000"},
      {chunked + "3e8\r\n" + std::string(1000, ' ') + "\r\n1\r\n", 413, "payload=1000"},
      {chunked + "ffffffffffffffff\r\n", 413, "payload=1000"},
      {"POST /" + std::string(40'000, 'x'), 431, "headers exceed"},
      {many_headers, 431, "headers exceed"},
      {chunked + "1;" + std::string(40'000, 'x'), 431, "headers exceed"},
      {chunked + "nonsense\r\n", 400, "breaks HTTP/1.1"},
      {PostHead(kSay, Cat(kChunked, "Content-Length: 2\r\n")), 400, "breaks HTTP/1.1"},
      {PostHead(kSay, "Transfer-Encoding: gzip\r\n"), 501, "transfer-encoding"},
      {"\x16", 400, "look like TLS"},
      {CallFrame(1).Bytes(), 400, "look like dubbo://"},
      {"hello\r\n", 400, "does not start an HTTP request"},
  };
  Site site;
  site.Export(std::make_shared<TestProvider>(), "payload=1000");
  std::vector<HttpPeer> peers;
  for (const Case& bad : cases) {
    CAPTURE(peers.size());
    const HttpReply reply = peers.emplace_back(site.port).Ask(bad.bytes);
    CHECK(reply.status == bad.status);
    CHECK_THAT(reply.body, Has(bad.cause));
    CHECK(site.watch->AwaitError(bad.cause));
  }
  // Given more than a byte, the transport knows a TLS hello before any codec sees it.
  const RawSocket tls = RawSocket::Connect(site.port);
  tls.Write("\x16\x03\x01\x02\x00\x01"s);
  CHECK_THAT(tls.ReadToEnd(), Has("TLS"));
  for (const HttpPeer& peer : peers) CHECK(peer.ReadToEnd().empty());
  CHECK(HttpPeer(site.port).Ask(Post(kSay, Cat(kHi, std::string(1000 - kHi.size(), ' ')))).body ==
        kHi);
}

TEST_CASE("a deadline ends an HTTP/1 call, and its late reply is not taken for the next") {
  const auto provider = std::make_shared<TestProvider>();
  Site site;
  site.Export(provider);
  const HttpPeer peer(site.port);
  peer.Write(Post(kHold, "{}", "tri-service-timeout: 50\r\n") + Post(kSay, kHi));
  CHECK(peer.Receive().status == 504);
  CHECK(peer.Receive().body == kHi);
  provider->barrier.Open();
  CHECK(peer.Ask(Post(kSay, kHi)).body == kHi);
  CHECK(peer.Ask(PostHead(kSay, "tri-service-timeout: 50\r\nContent-Length: 9\r\n")).status == 504);
  CHECK(peer.ReadToEnd().empty());
}

TEST_CASE("closing an HTTP/1 connection cancels its call") {
  Patient patient;
  Site site;
  site.Export(patient.provider);
  HttpPeer peer(site.port);
  peer.Write(Post(kSay, kHi));
  REQUIRE(patient.started.AwaitArrivals(1));
  peer.Close();
  CHECK(patient.cancelled.AwaitArrivals(1));
}

TEST_CASE("an HTTP/1 connection may be silent only while its call runs") {
  const auto provider = std::make_shared<ParkingProvider>();
  Site site;
  site.Export(provider, "heartbeat=300&heartbeat.timeout=2100");
  const HttpPeer busy(site.port);
  busy.Write(Post(kHold, kHi));
  Responder<Note> deferred = provider->Take();
  const HttpPeer idle(site.port);
  idle.Write("POST /");
  CHECK(idle.ReadToEnd().empty());
  deferred.Send(MakeNote("hi"));
  CHECK(busy.Receive().body == kHi);
  CHECK(busy.ReadToEnd().empty());
}

TEST_CASE("an HTTP/1 call raises received and sent with one id") {
  struct Events final : ChannelHandler {
    void Received(Channel& /*channel*/, const MessageInfo& info) override { received += info.id; }
    void Sent(Channel& /*channel*/, const MessageInfo& info) override { sent += info.id; }
    std::atomic<uint64_t> received{0};
    std::atomic<uint64_t> sent{0};
  };
  const auto events = std::make_shared<Events>();
  ApplicationOptions options = Quiet();
  options.channel_handler = events;
  Application app(options);
  const HttpPeer peer(
      Must(app.Export(std::make_shared<TestProvider>(), "tri://127.0.0.1:0")).url().port());
  for (int i = 0; i < 2; ++i) CHECK(peer.Ask(Post(kSay, kHi)).status == 200);
  CHECK(events->received == 1 + 2);
  CHECK(Eventually([&] { return events->sent == 1 + 2; }));
}

TEST_CASE("one port serves dubbo://, gRPC and HTTP at once") {
  const auto provider = std::make_shared<TestProvider>();
  Site site;
  site.Export(provider, "", "dubbo");
  site.Export(provider);
  Application app(Quiet());
  Outcomes outcomes;
  Must(app.Refer<EchoConsumer>(Local(site.port))).Hold(MakeNote("dubbo"), outcomes.Callback());
  Must(app.Refer<EchoConsumer>(site.Address())).Hold(MakeNote("gRPC"), outcomes.Callback());
  const HttpPeer peer(site.port);
  peer.Write(Post(kHold, kHi));
  CHECK(provider->barrier.AwaitArrivals(3));
  provider->barrier.Open();
  CHECK(CountOf(outcomes.Await(2), absl::StatusCode::kOk) == 2);
  CHECK(peer.Receive().body == kHi);
}

TEST_CASE("a shared port tells protocols apart when their first bytes come one at a time") {
  const auto provider = std::make_shared<TestProvider>();
  Site site;
  site.Export(provider);
  site.Export(provider, "", "dubbo");

  const DubboPeer dubbo(site.port);
  Trickle(dubbo, CallFrame(1, {.note = MakeNote("hi")}).Bytes());
  CHECK(NoteIn(dubbo.Receive()).text() == "hi");

  const HttpPeer http1(site.port);
  Trickle(http1, Post(kSay, kHi));
  CHECK(http1.Receive().body == kHi);

  const HttpPeer like_http2(site.port);
  Trickle(like_http2, Cat("PRINT ", kSay, " HTTP/1.1\r\n\r\n"));
  CHECK(like_http2.Receive().status == 405);

  const RawSocket http2 = RawSocket::Connect(site.port);
  Trickle(http2, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"s);
  const std::string settings_ack = "\0\0\0\4\1\0\0\0\0"s;
  std::string frames;
  while (!frames.ends_with(settings_ack)) frames += http2.Read(1);
  CHECK(frames[3] == '\4');
}

TEST_CASE("a stopping shared port says goodbye in each connection's own way") {
  const auto provider = std::make_shared<ParkingProvider>();
  Site site;
  site.Export(provider);
  site.Export(provider, "", "dubbo");
  const DubboPeer silent(site.port);
  const HttpPeer idle(site.port);
  const HttpPeer late_peer(site.port);
  const HttpPeer busy(site.port);
  CHECK(idle.Ask(Post(kSay, kHi)).status == 200);
  CHECK(late_peer.Ask(Post(kSay, kHi)).status == 200);
  busy.Write(Post(kHold, kHi));
  Responder<Note> deferred = provider->Take();

  auto stopped = std::async(std::launch::async, [&] { return site.app.Shutdown(); });
  CHECK(silent.Receive() == ReadOnlyFrame());
  CHECK(Eventually([&] {
    const HttpReply reply = late_peer.Ask(Post(kSay, kHi));
    return reply.body == kHi && reply.head.find("connection: close") != std::string::npos;
  }));
  CHECK(late_peer.ReadToEnd().empty());
  deferred.Send(MakeNote("hi"));
  CHECK(busy.Receive().body == kHi);
  CHECK(busy.ReadToEnd().empty());
  CHECK(idle.ReadToEnd().empty());
  CHECK_OK(stopped.get());
}

}  // namespace
}  // namespace tandem::test
