// Signals and fork, which concern the whole process and which sanitizers do not follow.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <future>
#include <optional>
#include <string>
#include <thread>

#include "absl/strings/str_split.h"
#include "test/support/dubbo_peer.h"
#include "test/support/sides.h"
#include "test/support/subprocess.h"

namespace tandem::test {
namespace {

using SignalHandler = void (*)(int);

SignalHandler HandlerOf(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return action.sa_handler;
}

// Runs `body` in a forked child and returns the child's wait status: 0 if `body` returned true.
int InChild(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(kHang.count());
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

// Whether a new application can serve a call to itself, through the resolver too.
bool CanServeAndCall() {
  Application app(Quiet());
  const auto exported = app.Export(std::make_shared<TestProvider>(), "dubbo://localhost:0");
  if (!exported.ok()) return false;
  const auto echo = app.Refer<EchoConsumer>(At(*exported, kPatient));
  return echo.ok() && echo->Say({}).ok() && app.Shutdown().ok();
}

int SocketsOfANewProcess() {
  const auto lister = Must(Subprocess::Start({"ls", "-l", "/proc/self/fd"}));
  const std::vector<std::string> parts = absl::StrSplit(Must(lister->ReadToEnd()), "socket:");
  return static_cast<int>(parts.size()) - 1;
}

TEST_CASE("a child that is forked before any application exists can make one") {
  CHECK(InChild(CanServeAndCall) == 0);
}

TEST_CASE("in a forked child the parent's objects fail at once, and leave the parent alone") {
  const auto watch = std::make_shared<ChannelWatch>();
  std::optional<Application> app(Watched("parent", watch));
  const Exported exported =
      Must(app->Export(std::make_shared<TestProvider>(), "dubbo://localhost:0"));
  std::optional echo = Must(app->Refer<EchoConsumer>(At(exported, kPatient)));
  REQUIRE_OK(echo->Say({}));

  const auto explains = [](const auto& result) {
    return absl::IsFailedPrecondition(StatusOf(result)) &&
           MessageOf(result).find("fork()") != std::string::npos;
  };
  CHECK(InChild([&] { return explains(echo->Say({})); }) == 0);
  CHECK(InChild([&] {
          Outcomes outcomes;
          echo->Say({}, outcomes.Callback());
          return explains(outcomes.Await(1).at(0));
        }) == 0);
  CHECK(InChild([&] {
          return explains(app->Refer<EchoConsumer>(At(exported))) &&
                 explains(app->Export(std::make_shared<TestProvider>(), AnyPort())) &&
                 explains(app->Run()) && explains(app->Shutdown());
        }) == 0);
  CHECK(InChild([&] {
          exported.Unexport();
          echo.reset();
          app.reset();
          return CanServeAndCall();
        }) == 0);

  CHECK_OK(echo->Say({}));
  CHECK(watch->disconnected == 0);
  CHECK_OK(app->Refer<EchoConsumer>(At(exported, Cat(kPatient, "connections=1"))));
}

TEST_CASE("a program that is started under load inherits no socket") {
  const int before = SocketsOfANewProcess();
  Sides sides;
  const EchoConsumer echo = sides.Join(std::make_shared<TestProvider>());
  std::atomic<int> failures = 0;
  std::jthread load([&](const std::stop_token& stop) {
    for (int i = 0; i < 2000 && !stop.stop_requested(); ++i) {
      const auto fresh = sides.Refer("connections=1");
      if (!fresh.ok() || !fresh->Say({}).ok() || !echo.Say({}).ok()) ++failures;
    }
  });
  for (int i = 0; i < 10; ++i) CHECK(SocketsOfANewProcess() == before);
  load.request_stop();
  load.join();
  CHECK(failures == 0);
}

std::atomic<int> broken_pipes = 0;

TEST_CASE("peers that reset during large replies raise no SIGPIPE, and its handler stays") {
  const SignalHandler counting = [](int) { ++broken_pipes; };
  const SignalHandler handler = GENERATE(true, false) ? counting : SIG_DFL;
  const SignalHandler before = std::signal(SIGPIPE, handler);
  {
    Sides sides;
    const auto provider = std::make_shared<ParkingProvider>();
    const EchoConsumer echo = sides.Join(provider);
    const Note large = Bulky(1 << 20);
    for (int i = 0; i < 60; ++i) {
      DubboPeer peer(sides.port());
      peer.Send(CallFrame(1, {.method = "hold"}));
      Responder<Note> reply = provider->Take();
      if (i % 2 == 0) {
        reply.Send(large);
        peer.Read(1);
      } else {
        peer.Shutdown();  // It is a write after the peer's close and reset that raises the signal.
      }
      peer.Reset();
      reply.Send(large);
    }
    CHECK_OK(echo.Say({}));
    CHECK(HandlerOf(SIGPIPE) == handler);
  }
  CHECK(std::signal(SIGPIPE, before) == handler);
  CHECK(broken_pipes == 0);
}

TEST_CASE("under Run() SIGINT and SIGTERM begin a graceful stop") {
  const int signal = GENERATE(SIGINT, SIGTERM);
  std::signal(signal, SIG_DFL);
  const auto provider = std::make_shared<ParkingProvider>();
  Application app(Watched("provider", nullptr));
  DubboPeer peer(Must(app.Export(provider, AnyPort())).url().port());
  peer.Send(CallFrame(1, {.method = "hold"}));
  Responder<Note> deferred = provider->Take();
  CHECK(HandlerOf(signal) == SIG_DFL);

  auto ran = std::async(std::launch::async, [&] { return app.Run(); });
  REQUIRE(Eventually([&] { return HandlerOf(signal) != SIG_DFL; }));
  std::raise(signal);
  CHECK(peer.Receive() == ReadOnlyFrame());
  deferred.Send(MakeNote("drained"));
  CHECK(NoteIn(peer.Receive()).text() == "drained");
  peer.Close();
  CHECK_OK(ran.get());
  CHECK(provider->stops == 1);
  CHECK(HandlerOf(signal) == SIG_DFL);
}

}  // namespace
}  // namespace tandem::test
