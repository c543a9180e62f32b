// What becomes of calls whose provider stops or falls silent, or whose caller leaves.

#include <atomic>
#include <future>
#include <latch>
#include <stop_token>
#include <thread>

#include "test/protocol/load/fixture.h"
#include "test/support/dubbo_peer.h"
#include "test/support/raw_http2.h"
#include "test/support/tcp_proxy.h"

namespace tandem::test {
namespace {

using absl::StatusCode;

void AwaitStop(const std::stop_token& token) {
  std::latch stopped(1);
  const std::stop_callback wake(token, [&] { stopped.count_down(); });
  stopped.wait();
}

TEST_CASE("when a dubbo:// caller disconnects, its running calls are told and no other runs") {
  std::atomic<int> runs = 0;
  std::atomic<int> one_ways = 0;
  Peers peers("dubbo");
  peers.Export(std::make_shared<TestProvider>([&](ServerCall& call, const Note& note, Note&) {
                 if (note.number() == 0) {
                   ++runs;
                   AwaitStop(call.cancellation());
                 }
                 if (note.number() == 1 && !call.cancellation().stop_requested()) ++one_ways;
                 return absl::OkStatus();
               }),
               "threads=2&queues=-1");
  {
    const DubboPeer caller(peers.port);
    for (int id = 0; id < 40; ++id) caller.Send(CallFrame(id));
    Frame one_way = CallFrame(40, {.note = MakeNote("", 1)});
    one_way.flags = Frame::kOneWayCall;
    caller.Send(one_way);
    caller.Sync();
    REQUIRE(Eventually([&] { return runs == 2; }));
  }
  CHECK(Eventually([&] { return one_ways == 1; }));
  CHECK(runs == 2);
}

TEST_CASE("a disconnect after the reply cancels nothing that the call began") {
  std::stop_token kept;
  Peers peers("dubbo");
  peers.Export(std::make_shared<TestProvider>([&](ServerCall& call, const Note&, Note&) {
    kept = call.cancellation();
    return absl::OkStatus();
  }));
  CHECK(DubboPeer(peers.port).Ask(CallFrame(1)).status == 20);
  REQUIRE(Eventually([&] { return peers.on_server->disconnected == 1; }));
  CHECK(!kept.stop_requested());
}

TEST_CASE("a caller may cancel every call that it makes, at any rate") {
  Peers peers("tri");
  peers.Export(std::make_shared<TestProvider>());
  RawHttp2 caller = RawHttp2::Dial(peers.port);
  const Fields head = {{":method", "POST"},
                       {":scheme", "http"},
                       {":authority", "here"},
                       {":path", "/tandem.test.Echo/Say"},
                       {"content-type", "application/grpc"}};
  std::string bytes;
  for (uint32_t id = 1; id < 40'000; id += 2)
    bytes += HeadersBytes(id, head) + ResetBytes(id, NGHTTP2_CANCEL);
  caller.Write(bytes + HeadersBytes(40'001, head) + DataBytes(40'001, MessagePrefix(0), true));
  CHECK(caller.AwaitEnd(40'001).fields["grpc-status"] == "0");
}

TEST_CASE("a stream that hears of the stop can end in its own way") {
  const auto provider = std::make_shared<ScriptedFlow>();
  provider->download = [](ServerCall& call, const Note&, const Writer<Note>& replies) {
    replies.Write(MakeNote("hello"));
    AwaitStop(call.stopping());
    replies.Write(MakeNote("goodbye"));
    return absl::OkStatus();
  };
  Peers peers("tri");
  peers.Export(provider);
  const auto download = peers.Refer<FlowConsumer>().Download({});
  REQUIRE(download.Read());
  CHECK_OK(peers.server.Shutdown());
  CHECK(download.Read().value_or(Note()).text() == "goodbye");
  CHECK_OK(download.Finish());
}

ApplicationOptions Stopping(absl::Duration wait) {
  ApplicationOptions options = Quiet();
  options.shutdown_wait = wait;
  return options;
}

TEST_CASE("a stop ends idle streams, and is clean") {
  const auto provider = std::make_shared<ScriptedFlow>();
  provider->download = [](ServerCall& call, const Note&, const Writer<Note>& replies) {
    replies.Write({});
    AwaitStop(call.cancellation());
    return absl::OkStatus();
  };
  Application server(Stopping(absl::Seconds(6)));
  Application client(Quiet());
  const auto flow = Must(
      client.Refer<FlowConsumer>(At(Must(server.Export(provider, "tri://127.0.0.1:0")), kPatient)));
  const auto chat = flow.Chat();
  const auto download = flow.Download({});
  REQUIRE((chat.Write({}) && chat.Read() && download.Read()));
  CHECK_OK(server.Shutdown());
  CHECK_THAT(MessageOf(chat.Finish()), Has("the provider is stopping"));
  CHECK(CodeOf(download.Finish()) == StatusCode::kUnavailable);
}

TEST_CASE("OnStop() has its own time and working consumers after a drain that used up all of its") {
  struct Flusher final : EchoProvider {
    absl::Status Hold(ServerCall& call, const Note& /*request*/, Note& /*reply*/) override {
      holding = true;
      AwaitStop(call.cancellation());
      return absl::OkStatus();
    }
    void OnStop() override {
      std::this_thread::sleep_for(std::chrono::milliseconds(600));
      flushed = sink->Say({}).status();
    }

    std::optional<EchoConsumer> sink;
    std::atomic<bool> holding = false;
    absl::Status flushed = absl::UnknownError("OnStop() has not finished");
  };
  const auto flusher = std::make_shared<Flusher>();
  Peers backend("dubbo");
  backend.Export(std::make_shared<TestProvider>());
  Application server(Stopping(absl::Seconds(3)));
  flusher->sink = Must(server.Refer<EchoConsumer>(Local(backend.port)));
  const DubboPeer caller(Must(server.Export(flusher, AnyPort())).url().port());
  caller.Send(CallFrame(1, {.method = "hold"}));
  REQUIRE(Eventually([&] { return flusher->holding.load(); }));
  CHECK_THAT(MessageOf(server.Shutdown()), Has("ports still had calls"));
  CHECK_OK(flusher->flushed);
}

TEST_CASE("a call leaves a provider that has gone silent if another is listed, and else waits") {
  const auto held = std::make_shared<TestProvider>();
  Outcomes moved;
  Outcomes waiting;
  Peers peers(EACH_PROTOCOL());
  peers.Export(held);
  TcpProxy network(peers.port);
  const auto refer = [&](std::string_view others) {
    return Must(peers.client.Refer<EchoConsumer>(Cat(peers.scheme, "://127.0.0.1:", network.port(),
                                                     others, "?", kPatient,
                                                     "cluster=available&silence.timeout=1200")));
  };
  const EchoConsumer listed = refer(Cat(",127.0.0.1:", peers.port));
  const EchoConsumer alone = refer("");
  REQUIRE(Eventually([&] { return network.connections() > 0 && alone.Say({}).ok(); }));
  const std::stop_source give_up;
  alone.Hold({}, CallOptions().SetCancellation(give_up.get_token()), waiting.Callback());
  listed.Hold({}, moved.Callback());
  REQUIRE(held->barrier.AwaitArrivals(2));

  // A provider that is only slow answers the probes.
  std::this_thread::sleep_for(std::chrono::milliseconds(1600));
  CHECK(moved.Await(0).empty());
  network.Discard(true);
  CHECK_THAT(MessageOf(moved.Await(1).at(0)), Has("went silent") && Has("silence.timeout=1200"));
  CHECK_OK(listed.Say({}));
  give_up.request_stop();
  CHECK(CodeOf(waiting.Await(1).at(0)) == StatusCode::kCancelled);
  held->barrier.Open();
  network.Cut();
}

}  // namespace
}  // namespace tandem::test
