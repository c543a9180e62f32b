// What peers can make a port hold, on each protocol that it serves.

#include <malloc.h>
#include <poll.h>

#include <sys/socket.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "protocol/call/call_stream.h"
#include "remoting/transport/memory_budget.h"
#include "remoting/transport/outbox.h"
#include "test/protocol/triple/fixture.h"
#include "test/support/dubbo_peer.h"
#include "test/support/raw_http2.h"

namespace tandem::test {
namespace {

using absl::StatusCode;

constexpr size_t kMiB = 1 << 20;
constexpr size_t kLarge = 900'000;
constexpr std::string_view kLimits = "payload=1048576&memory=16777216&threads=4&queues=1000";

// A sanitizer has its own allocator, and makes this 0.
size_t HeapInUse() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

// The provider may stop reading, or close the connection, at any point.
bool Offer(const RawSocket& socket, std::string_view bytes) {
  return socket.Offer(bytes, std::chrono::milliseconds(20)) == bytes.size();
}

Fields GrpcHead(std::string_view path) {
  return {{":method", "POST"},
          {":scheme", "http"},
          {":authority", "here"},
          {":path", Cat("/tandem.test.", path)},
          {"content-type", "application/grpc"}};
}

std::string GrpcMessage(const Note& note) {
  return MessagePrefix(note.ByteSizeLong()) + note.SerializeAsString();
}

// Opens a connection that grants no window, and sends what `stream` makes for that many streams.
RawSocket OpenStreams(int port, uint32_t count,
                      const std::function<std::string(uint32_t)>& stream) {
  RawHttp2 peer = RawHttp2::Dial(port, /*window=*/0);
  for (uint32_t id = 1; id < 2 * count && Offer(peer.socket(), stream(id)); id += 2) continue;
  return std::move(peer.socket());
}

RawSocket SendAndStay(int port, std::string_view bytes) {
  RawSocket socket = RawSocket::Connect(port);
  Offer(socket, bytes);
  return socket;
}

// Each asks for that many large replies, and returns when the provider has read the requests.
RawSocket QueueDubboCalls(int port, uint32_t count) {
  DubboPeer peer(port);
  for (uint32_t id = 1; id <= count; ++id) peer.Send(CallFrame(id, {.note = Bulky(0, kLarge)}));
  peer.Sync();
  return std::move(static_cast<RawSocket&>(peer));
}

RawSocket QueueGrpcCalls(int port, uint32_t count) {
  RawHttp2 peer = RawHttp2::Dial(port, /*window=*/0);
  for (uint32_t id = 1; id < 2 * count; id += 2) {
    peer.Write(HeadersBytes(id, GrpcHead("Echo/Say")) +
               DataBytes(id, GrpcMessage(Bulky(0, kLarge)), true));
  }
  peer.Sync();
  return std::move(peer.socket());
}

// Each leaves about a megabyte or more with the provider for as long as the socket is open.
const std::map<std::string, std::function<RawSocket(int port)>> kStalledPeers = {
    {"an unfinished frame",
     [](int port) {
       return SendAndStay(port, Frame{Frame::kCall}.Header(kMiB) + std::string(kLarge, 'x'));
     }},
    {"unread frames",
     [](int port) {
       std::string calls;
       for (int id = 1; id <= 8; ++id) calls += CallFrame(id, {.note = Bulky(0, kLarge)}).Bytes();
       return SendAndStay(port, calls);
     }},
    {"an unfinished HTTP/1 body",
     [](int port) {
       return SendAndStay(port, Cat("POST /tandem.test.Echo/Say HTTP/1.1\r\ncontent-type: "
                                    "application/json\r\ncontent-length: ",
                                    kMiB, "\r\n\r\n", std::string(kLarge, ' ')));
     }},
    {"unfinished gRPC messages",
     [](int port) {
       return OpenStreams(port, 4, [](uint32_t id) {
         return HeadersBytes(id, GrpcHead("Echo/Say")) +
                DataBytes(id, MessagePrefix(kLarge) + std::string(250'000, 'x'));
       });
     }},
    {"headers",
     [](int port) {
       Fields head = GrpcHead("Echo/Say");
       head.emplace_back("ballast", std::string(30'000, 'x'));
       return OpenStreams(port, 40, [&](uint32_t id) { return HeadersBytes(id, head); });
     }},
    {"unread gRPC replies",
     [](int port) {
       return OpenStreams(port, 2, [](uint32_t id) {
         return HeadersBytes(id, GrpcHead("Echo/Say")) +
                DataBytes(id, GrpcMessage(Bulky(0, kLarge)), true);
       });
     }},
    {"messages that a stream's handler does not read",
     [](int port) {
       return OpenStreams(port, 5, [](uint32_t id) {
         return HeadersBytes(id, GrpcHead("Flow/Upload")) +
                DataBytes(id, GrpcMessage(Bulky(250'000)));
       });
     }},
};

TEST_CASE(
    "an account costs its budget at most a quarter more than it holds, and nothing at the end") {
  MemoryBudget budget(6 * kMiB);
  int alarms = 0;
  budget.OnHeavyUse([&] { ++alarms; });
  MemoryAccount account(&budget, MemoryUse::kOutput);
  {
    MemoryCharge charge(account, 1);
    CHECK(budget.spent() == 8192);
    for (size_t bytes = 32'768; bytes <= kMiB; bytes += 4'099) {
      charge.Set(bytes);
      const size_t spent = budget.spent();
      REQUIRE((spent >= bytes && spent <= bytes + (bytes / 4)));
    }
    CHECK(alarms == 0);
    charge.Set(100 * kMiB);
    CHECK(alarms == 1);
    CHECK(!budget.is_short());
    account.Close();
    CHECK(budget.spent() == 0);
    charge.Set(2 * kMiB);
  }
  CHECK(budget.spent() == 0);
  CHECK(account.bytes() == 0);
}

TEST_CASE("an outbox keeps little more than the part of a frame that it is counted for") {
  std::array<int, 2> ends{};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
  const RawSocket ours(ends[0]);
  const RawSocket theirs(ends[1]);
  const size_t before = HeapInUse();
  Outbox outbox(ours.fd(), nullptr, nullptr);
  std::string frame(16 * kMiB, '\0');
  for (size_t i = 0; i < frame.size(); i += 1000) frame[i] = static_cast<char>(1 + (i % 7));
  outbox.Add(std::move(frame), std::nullopt);
  std::vector<MessageInfo> none;
  std::array<char, 1000> block{};
  for (size_t offset = 0; offset < 15 * kMiB; offset += block.size()) {
    Must(outbox.Flush(none));
    if (read(theirs.fd(), block.data(), block.size()) != std::ssize(block) ||
        block[0] != 1 + static_cast<int>(offset % 7)) {
      FAIL("wrong bytes at " << offset);
    }
  }
  CHECK(HeapInUse() < before + (4 * kMiB));
}

TEST_CASE("a stream's messages count until the last that came with them has been read") {
  struct ByteWire final : CallStream::Wire {
    absl::StatusOr<std::string> Encode(const google::protobuf::Message&, bool) const override {
      return "12345";
    }
    absl::StatusOr<bool> Decode(std::string_view& bytes,
                                google::protobuf::Message&) const override {
      bytes.remove_prefix(1);
      return false;
    }
    void Wake() override {}
    void Resume(Task /*task*/) override {}
  };
  MemoryAccount account(nullptr, MemoryUse::kInput);
  CallStream stream({}, MemoryCharge(account), MemoryCharge(account));
  stream.Attach(std::make_shared<ByteWire>());
  Note note;
  stream.Deliver("ab");
  CHECK((stream.Read(note) && account.bytes() == 2));
  CHECK((stream.Read(note) && account.bytes() == 0));
  CHECK((stream.Write(note) && account.bytes() == 5));
  stream.TakeOutput();
  CHECK(account.bytes() == 0);
}

TEST_CASE("a stream that stays keeps neither a message that was cut off nor a long name") {
  const bool watches = GENERATE(false, true);
  Barrier barrier;
  const auto flow = std::make_shared<ScriptedFlow>();
  flow->upload = [&](ServerCall&, const Reader<Note>&, Note&) {
    barrier.Hold();
    return absl::OkStatus();
  };
  TriplePeers peers;
  peers.Export(flow, kLimits);
  Fields head = GrpcHead("Flow/Upload");
  if (watches) head[3].second = "/grpc.health.v1.Health/Watch";
  const std::string text(200'000, 'x');
  const size_t before = HeapInUse();
  RawHttp2 peer = RawHttp2::Dial(peers.port);
  for (uint32_t id = 1; id < 128; id += 2) {
    peer.Write(HeadersBytes(id, head) + (watches ? DataBytes(id, GrpcMessage(MakeNote(text)), true)
                                                 : DataBytes(id, MessagePrefix(kLarge) + text) +
                                                       ResetBytes(id, NGHTTP2_CANCEL)));
  }
  peer.Sync();
  CHECK(HeapInUse() < before + (4 * kMiB));
  barrier.Open();
}

TEST_CASE(
    "peers that fill a port's memory are held to its limit, and a modest one is served "
    "throughout") {
  const std::string backlog_kind =
      GENERATE(as<std::string>(), "an unfinished frame", "unread frames",
               "an unfinished HTTP/1 body", "unfinished gRPC messages", "headers",
               "unread gRPC replies", "messages that a stream's handler does not read");
  CAPTURE(backlog_kind);
  const auto echo = std::make_shared<TestProvider>([](ServerCall&, const Note& ask, Note& reply) {
    reply = Bulky(ask.number());
    return absl::OkStatus();
  });
  const auto flow = std::make_shared<ScriptedFlow>();
  flow->upload = [&](ServerCall&, const Reader<Note>&, Note&) {
    echo->barrier.Hold();
    return absl::OkStatus();
  };
  TriplePeers peers;
  peers.Export(echo, kLimits);
  peers.Export(flow, Cat(kLimits, "&share.threadpool=false"));
  Must(peers.server.Export(echo, Cat("dubbo://127.0.0.1:", peers.port, "?", kLimits)));
  const EchoConsumer modest = peers.Refer();

  // They ask for 48 MiB or more. The margin is for blocks that are kept to be used again.
  const size_t before = HeapInUse();
  size_t peak = before;
  std::vector<RawSocket> stalled_peers;
  for (int i = 0; i < (absl::StartsWith(backlog_kind, "unread") ? 26 : 56); ++i) {
    stalled_peers.push_back(kStalledPeers.at(backlog_kind)(peers.port));
    CHECK_OK(modest.Say(Bulky(10'000, 10'000)));
    peak = std::max(peak, HeapInUse());
  }
  CHECK(peak - before < 40 * kMiB);
  // Only in the last case is it the provider that makes no progress.
  if (!absl::StartsWith(backlog_kind, "messages")) {
    CHECK(peers.on_server->AwaitError("closed for making no progress"));
  }
  CHECK(peers.on_client->disconnected == 0);

  stalled_peers.clear();
  echo->barrier.Open();
  CHECK(Eventually([&] { return modest.Say(Bulky(kLarge, kLarge)).ok(); }));
}

TEST_CASE("calls that wait do not add to a backlog while the loop is late to close it") {
  const bool on_http2 = GENERATE(false, true);
  CAPTURE(on_http2);
  constexpr int kCalls = 60;
  std::atomic<int> ran = 0;
  const auto echo = std::make_shared<TestProvider>([&](ServerCall&, const Note& ask, Note& reply) {
    ++ran;
    reply = Bulky(ask.number());
    return absl::OkStatus();
  });
  // With `dispatcher=message`, it hears of a closed connection on the loop.
  struct Staller final : ChannelHandler {
    void Disconnected(Channel& /*channel*/) override { barrier.Hold(); }
    Barrier barrier;
  };
  const auto staller = std::make_shared<Staller>();
  ApplicationOptions options = Quiet();
  options.channel_handler = staller;
  Application server(std::move(options));
  const std::string_view limits =
      "payload=1048576&memory=16777216&threads=1&queues=99&iothreads=1&dispatcher=message";
  const int port = Must(server.Export(echo, AnyPort(limits))).url().port();
  Must(server.Export(echo, Cat("tri://127.0.0.1:", port, "?", limits)));

  // The only thread is held while the greedy peer's calls queue up, and a modest one behind them.
  const DubboPeer modest(port);
  modest.Send(CallFrame(1, {.method = "hold"}));
  CHECK(echo->barrier.AwaitArrivals(1));
  const RawSocket greedy_peer = (on_http2 ? QueueGrpcCalls : QueueDubboCalls)(port, kCalls);
  modest.Send(CallFrame(2, {.method = "hold"}));
  modest.Sync();
  DubboPeer(port).Sync();
  CHECK(staller->barrier.AwaitArrivals(1));

  echo->barrier.Open();
  CHECK(echo->barrier.AwaitArrivals(2));
  // Eight or nine replies are half of `memory`, and the kernel may take a few more.
  CHECK(ran >= 8);
  CHECK(ran < kCalls / 2);
  staller->barrier.Open();
  for (int i = 0; i < 2; ++i) CHECK(modest.Receive().status == 20);
}

TEST_CASE("one connection's unanswered calls get their share, and further ones wait for it") {
  const std::string wire = GENERATE(as<std::string>(), "dubbo:", "tri:", "tri:compressor=gzip");
  CAPTURE(wire);
  const auto provider = std::make_shared<ParkingProvider>();
  Application server(Quiet());
  Application client(Quiet());
  const Exported exported = Must(
      server.Export(provider, Cat(wire.substr(0, wire.find(':')), "://127.0.0.1:0?", kLimits)));
  const std::string url =
      At(exported, Cat(kPatient, "connections=1&", wire.substr(wire.find(':') + 1)));
  const auto greedy = Must(client.Refer<EchoConsumer>(url));
  const auto other = Must(client.Refer<EchoConsumer>(url));

  // Its share is four or five of these. On HTTP/2 it keeps what its streams' first windows let in.
  constexpr int kCalls = 36;
  Outcomes outcomes;
  for (int i = 0; i < kCalls; ++i) greedy.Hold(Bulky(kLarge), outcomes.Callback());
  CHECK(Eventually([&] { return provider->arrivals > 0; }));
  CHECK(Settled(provider->arrivals) <= (wire == "dubbo:" ? 8 : 30));
  CHECK_OK(other.Say(Bulky(kLarge)));

  for (int i = 0; i < kCalls; ++i) provider->Take().Send(Note());
  CHECK(CountOf(outcomes.Await(kCalls), StatusCode::kOk) == kCalls);
}

TEST_CASE("calls that outlive their connections still count against the port") {
  const auto provider = std::make_shared<ParkingProvider>();
  Application server(Quiet());
  const int port = Must(server.Export(provider, AnyPort(kLimits))).url().port();
  std::vector<Responder<Note>> held;
  std::string refusal;
  while (refusal.empty() && held.size() < 100) {
    const DubboPeer peer(port);
    peer.Send(CallFrame(1, {.method = "hold", .note = Bulky(kLarge)}));
    pollfd answer{.fd = peer.fd(), .events = POLLIN, .revents = 0};
    const int before = static_cast<int>(held.size());
    REQUIRE(Eventually([&] { return provider->arrivals > before || poll(&answer, 1, 0) > 0; }));
    if (provider->arrivals > before) {
      held.push_back(provider->Take());
    } else {
      refusal = TextIn(peer.Receive());
    }
  }
  CHECK_THAT(refusal, Has("memory=16777216"));
  CHECK(held.size() <= 18);
  held.clear();
  CHECK(DubboPeer(port).Ask(CallFrame(2, {.note = Bulky(kLarge)})).status == 20);
}

TEST_CASE("`memory` must have room for the largest request, and by default it has") {
  Application app(Quiet());
  const auto provider = std::make_shared<TestProvider>();
  CHECK_THAT(MessageOf(app.Export(provider, AnyPort("memory=16777216"))),
             Has("memory") && Has("at least 8 times payload=8388608"));
  CHECK_OK(app.Export(provider, AnyPort("payload=1000000000")));
}

}  // namespace
}  // namespace tandem::test
