// How providers and consumers stop without losing calls.

#include <atomic>
#include <chrono>
#include <future>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "spi/base/thread_shortage.h"
#include "test/support/dubbo_peer.h"
#include "test/support/sides.h"

namespace tandem::test {
namespace {

using absl::StatusCode;

std::future<absl::Status> BeginShutdown(Application& app) {
  return std::async(std::launch::async, [&app] { return app.Shutdown(); });
}

bool IsReady(const std::future<absl::Status>& future, std::chrono::milliseconds wait = {}) {
  return future.wait_for(wait) == std::future_status::ready;
}

TEST_CASE("a stopping provider gives notice, serves late calls and waits for deferred replies") {
  const auto provider = std::make_shared<ParkingProvider>();
  Application app(Watched("provider", nullptr));
  const int port = Must(app.Export(provider, AnyPort())).url().port();
  const DubboPeer busy(port);
  const DubboPeer lagging(port);
  busy.Send(CallFrame(1, {.method = "hold"}));
  Responder<Note> deferred = provider->Take();

  auto stopped = BeginShutdown(app);
  CHECK(busy.Receive() == ReadOnlyFrame());
  CHECK(lagging.Receive() == ReadOnlyFrame());
  // Longer than the silence that would end the stop if no call were running.
  CHECK_FALSE(IsReady(stopped, std::chrono::milliseconds(600)));
  CHECK(NoteIn(lagging.Ask(CallFrame(2, {.note = MakeNote("straggler")}))).text() == "straggler");
  CHECK(provider->stops == 0);

  deferred.Send(MakeNote("deferred"));
  CHECK(NoteIn(busy.Receive()).text() == "deferred");
  CHECK(busy.ReadToEnd().empty());
  CHECK(lagging.ReadToEnd().empty());
  CHECK_OK(stopped.get());
  CHECK(provider->stops == 1);
}

TEST_CASE("a stopping provider writes all of a large reply before it closes") {
  const auto provider = std::make_shared<ParkingProvider>();
  Application app(Watched("provider", nullptr));
  const DubboPeer slow(Must(app.Export(provider, AnyPort())).url().port());
  slow.Send(CallFrame(1, {.method = "hold"}));
  Responder<Note> deferred = provider->Take();
  auto stopped = BeginShutdown(app);
  CHECK(slow.Receive() == ReadOnlyFrame());

  constexpr size_t kSize = 8'000'000;
  deferred.Send(Bulky(kSize));
  CHECK_FALSE(IsReady(stopped, std::chrono::milliseconds(600)));
  CHECK(NoteIn(slow.Receive()).data().size() == kSize);
  CHECK_OK(stopped.get());
}

TEST_CASE("after the notice a consumer sends nothing new, and closes after its last reply") {
  const RawListener listener;
  Application app(Quiet());
  const auto echo = Must(app.Refer<EchoConsumer>(Local(listener.port(), "check=false")));
  const DubboPeer leaving(listener);
  Outcomes old_calls;
  for (int i = 0; i < 2; ++i) echo.Hold({}, old_calls.Callback());
  const Frame first = leaving.Receive();
  const Frame last = leaving.Receive();
  leaving.Send(ReadOnlyFrame());
  leaving.Sync();

  Outcomes new_call;
  echo.Say(MakeNote("new"), new_call.Callback());
  const DubboPeer successor(listener);
  successor.Echo(successor.Receive());
  CHECK(Must(new_call.Await(1).at(0)).text() == "new");

  leaving.Echo(first);
  leaving.Sync();
  leaving.Echo(last);
  CHECK(leaving.ReadToEnd().empty());
  CHECK(CountOf(old_calls.Await(2), StatusCode::kOk) == 2);
  successor.Sync();
}

TEST_CASE("after the notice a consumer closes as soon as it waits for nothing") {
  const RawListener listener;
  Application app(Quiet());
  const auto echo = Must(app.Refer<EchoConsumer>(Local(listener.port(), "check=false")));
  const DubboPeer leaving(listener);
  SECTION("it is idle") { leaving.Send(ReadOnlyFrame()); }
  SECTION("its last call is cancelled") {
    std::stop_source stop;
    echo.Hold({}, CallOptions().SetCancellation(stop.get_token()), [](const Outcome&) {});
    leaving.Receive();
    leaving.Send(ReadOnlyFrame());
    leaving.Sync();
    stop.request_stop();
  }
  CHECK(leaving.ReadToEnd().empty());
}

TEST_CASE("calls in flight finish whichever side stops") {
  Sides sides(EVERY_WIRE());
  const auto provider = std::make_shared<TestProvider>();
  const EchoConsumer echo = sides.Join(provider, "reconnect=false");
  Outcomes outcomes;
  for (int i = 0; i < 10; ++i) echo.Hold({}, outcomes.Callback());
  REQUIRE(provider->barrier.AwaitArrivals(10));

  Application& app = GENERATE(true, false) ? sides.provider() : sides.consumer();
  auto stopped = BeginShutdown(app);
  CHECK_FALSE(IsReady(stopped, std::chrono::milliseconds(20)));
  provider->barrier.Open();
  CHECK_OK(stopped.get());
  CHECK(CountOf(outcomes.Await(10), StatusCode::kOk) == 10);
}

TEST_CASE("a stopped application turns everything away, and its consumers outlive it") {
  std::optional<Sides> sides(EVERY_WIRE());
  const EchoConsumer echo = sides->Join(std::make_shared<TestProvider>());
  REQUIRE_OK(sides->consumer().Shutdown());
  CHECK(sides->Refer().status().code() == StatusCode::kFailedPrecondition);
  CHECK(sides->consumer().Export(std::make_shared<TestProvider>(), AnyPort()).status().code() ==
        StatusCode::kFailedPrecondition);

  sides.reset();
  CHECK(echo.Say({}).status() == absl::UnavailableError("the application has shut down"));
  Outcomes outcomes;
  echo.Say({}, outcomes.Callback());
  CHECK(CountOf(outcomes.Await(1), StatusCode::kUnavailable) == 1);
}

TEST_CASE("one-way calls that succeeded are delivered even if the consumer stops at once") {
  const RawListener listener;
  Application app(Watched("consumer", nullptr));
  const auto echo =
      Must(app.Refer<EchoConsumer>(Local(listener.port(), "check=false&return=false")));
  DubboPeer provider(listener);
  constexpr int kCalls = 40;
  for (int i = 0; i < kCalls; ++i) REQUIRE_OK(echo.Say(Bulky(256 << 10, i)));

  // A provider that is stopping too, or wants a sign of life, writes while it is still reading.
  const bool talks = GENERATE(false, true);
  auto stopped = BeginShutdown(app);
  for (int i = 0; i < kCalls; ++i) {
    REQUIRE(CallIn(provider.Receive()).note.number() == i);
    if (talks) provider.Offer(ReadOnlyFrame().Bytes(), kHang);
  }
  CHECK(provider.ReadToEnd().empty());
  provider.Close();
  CHECK_OK(stopped.get());
}

TEST_CASE("a peer that takes nothing of what was written holds up a stop only for a while") {
  const RawListener listener;
  Application app(Watched("consumer", nullptr));
  const auto echo =
      Must(app.Refer<EchoConsumer>(Local(listener.port(), "check=false&return=false")));
  const DubboPeer deaf(listener);
  // More than the peer's socket holds, and less than the two sockets together.
  REQUIRE_OK(echo.Say(Bulky(300 << 10)));
  CHECK_OK(app.Shutdown());
}

TEST_CASE("Unexport lets a running call finish, and then stops the provider") {
  Sides sides(EVERY_WIRE());
  const auto provider = std::make_shared<ParkingProvider>();
  const Exported exported = sides.Export(provider);
  Outcomes outcomes;
  Must(sides.Refer("reconnect=false")).Hold({}, outcomes.Callback());
  Responder<Note> deferred = provider->Take();

  exported.Unexport();
  CHECK(provider->stops == 0);
  deferred.Send(MakeNote("finished"));
  CHECK(Must(outcomes.Await(1).at(0)).text() == "finished");
  CHECK(Eventually([&] { return provider->stops == 1; }));
}

TEST_CASE("a handler may stop its own application, and is still heard") {
  Sides sides(EVERY_WIRE());
  const auto stopper = std::make_shared<TestProvider>(
      [&](ServerCall&, const Note&, Note&) { return sides.provider().Shutdown(); });
  CHECK_OK(sides.Join(stopper, "reconnect=false").Say({}));
  CHECK_OK(sides.provider().Shutdown());
}

TEST_CASE("a stop that outlasts shutdown_wait cuts the calls off and says so") {
  const bool provider_stops = GENERATE(true, false);
  ApplicationOptions hasty = Quiet();
  hasty.shutdown_wait = absl::Milliseconds(30);
  Application provider_app(provider_stops ? hasty : Quiet());
  Application consumer_app(provider_stops ? Quiet() : hasty);
  const auto provider = std::make_shared<ParkingProvider>();
  const int port = Must(provider_app.Export(provider, AnyPort())).url().port();
  Outcomes outcomes;
  Must(consumer_app.Refer<EchoConsumer>(Local(port, "reconnect=false")))
      .Hold({}, outcomes.Callback());
  const Responder<Note> never_sent = provider->Take();

  const absl::Status stopped = (provider_stops ? provider_app : consumer_app).Shutdown();
  CHECK(stopped.code() == StatusCode::kDeadlineExceeded);
  CHECK_THAT(MessageOf(stopped), Has("shutdown_wait=30ms"));
  CHECK(CountOf(outcomes.Await(1), StatusCode::kUnavailable) == 1);
}

TEST_CASE("replies that race the destruction of their application, or follow it, do no harm") {
  for (int round = 0; round < 60; ++round) {
    const auto provider = std::make_shared<ParkingProvider>();
    ApplicationOptions options = Quiet();
    options.shutdown_wait = absl::ZeroDuration();
    std::optional<Application> app(std::move(options));
    const DubboPeer peer(Must(app->Export(provider, AnyPort())).url().port());
    constexpr int kCalls = 8;
    for (int i = 0; i < kCalls; ++i) peer.Send(CallFrame(i, {.method = "hold"}));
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
    CHECK(peer.ReadToEnd().find("too late") == std::string::npos);
    CHECK(Eventually([&] { return provider->stops == 1; }));
  }
}

// Threads are really refused in the `exhaustion` test, which no sanitizer can run.
TEST_CASE("word of a shortage of threads disturbs neither calls nor a stop") {
  const std::jthread rumour([](const std::stop_token& stop) {
    for (int i = 0; i < 10'000 && !stop.stop_requested(); ++i) {
      ThreadShortageWatch::Report();
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  });
  Sides sides;
  const auto provider = std::make_shared<TestProvider>();
  sides.Export(provider, "threadname=shortage");
  const EchoConsumer echo = Must(sides.Refer());
  Outcomes outcomes;
  for (int i = 0; i < 4; ++i) echo.Hold({}, outcomes.Callback());
  CHECK(provider->barrier.AwaitArrivals(4));
  provider->barrier.Open();
  CHECK(CountOf(outcomes.Await(4), absl::StatusCode::kOk) == 4);
  CHECK(Eventually([] { return ThreadsNamed("shortage").size() < 4; }));
  CHECK_OK(echo.Say({}));
  CHECK_OK(sides.provider().Shutdown());
}

}  // namespace
}  // namespace tandem::test
