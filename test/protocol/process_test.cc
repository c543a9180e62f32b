// Signals, fork and limits, which concern the whole process and which sanitizers do not follow.

#include <pthread.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <future>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "test/support/descriptor_limit.h"
#include "test/support/dubbo_peer.h"
#include "test/support/raw_http2.h"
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

TEST_CASE("under Run() a signal to a forked child ends the child, and not the parent") {
  std::signal(SIGTERM, SIG_DFL);
  std::signal(SIGHUP, SIG_DFL);
  Sides sides;
  const EchoConsumer echo = sides.Join(std::make_shared<TestProvider>());
  auto ran = std::async(std::launch::async, [&] { return sides.provider().Run(); });
  CHECK(Eventually([&] { return HandlerOf(SIGHUP) != SIG_DFL; }));  // It is taken last.
  CHECK(InChild([] { return std::raise(SIGTERM) == 0; }) == SIGTERM);
  CHECK_OK(sides.Refer("connections=1"));
  CHECK_OK(sides.provider().Shutdown());
  CHECK_OK(ran.get());
}

// Collects an application's log. Threads: any.
class LogText {
 public:
  ApplicationOptions Options() {
    return {.log_sink = [this](LogLevel /*level*/, std::string_view line) {
      const std::lock_guard lock(mu_);
      text_ += line;
    }};
  }
  [[nodiscard]] bool Await(std::string_view part) {
    return Eventually([&] {
      const std::lock_guard lock(mu_);
      return text_.find(part) != std::string::npos;
    });
  }

 private:
  std::mutex mu_;
  std::string text_;  // guarded by mu_
};

TEST_CASE("the soft limit on descriptors is raised as connections need it") {
  Application app(Quiet());
  const Exported exported = Must(app.Export(std::make_shared<TestProvider>(), AnyPort()));
  const DescriptorLimit limit(128, /*hard=*/false);
  const auto echo = Must(app.Refer<EchoConsumer>(At(exported, "timeout=60000&connections=200")));
  int served = 0;
  for (int i = 0; i < 400; ++i) served += echo.Say({}).ok() ? 1 : 0;
  CHECK(served == 400);
  CHECK(Eventually([] {
    rlimit now{};
    return getrlimit(RLIMIT_NOFILE, &now) == 0 && now.rlim_cur > 400;
  }));
}

TEST_CASE("peers cannot take the last descriptors, and are served again when some have left") {
  LogText log;
  Application app(log.Options());
  const int port =
      Must(app.Export(std::make_shared<TestProvider>(), AnyPort("iothreads=1"))).url().port();
  const DubboPeer early(port);
  early.Sync();
  const DescriptorLimit limit(256, /*hard=*/true);

  std::vector<std::unique_ptr<DubboPeer>> crowd;
  const auto is_served = [&] {
    crowd.push_back(std::make_unique<DubboPeer>(port));
    try {
      return crowd.back()->Ask(CallFrame(1)).status == 20;
    } catch (const std::exception&) {
      crowd.pop_back();
      return false;
    }
  };
  while (is_served()) continue;
  CHECK(log.Await("nearly out of descriptors"));
  CHECK(RawListener().port() > 0);
  CHECK(early.Ask(CallFrame(1)).status == 20);
  crowd.clear();
  CHECK(Eventually(is_served));
}

// The most address space that this process has had, so memory counts even if it was never touched.
int64_t PeakMiB() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmPeak:") continue;
  int64_t kib = 0;
  REQUIRE(status >> kib);
  return kib >> 10;
}

TEST_CASE("a header that claims 2 GiB allocates nothing of that size, even if it is allowed") {
  constexpr uint32_t kClaim = INT32_MAX;
  const std::string scheme = GENERATE("dubbo", "tri");
  const std::string payload = GENERATE("payload=8388608", "payload=-1");
  CAPTURE(scheme, payload);
  const std::string start(1000, 'x');
  const RawListener listener;
  Application app(Quiet());
  const Exported exported =
      Must(app.Export(std::make_shared<TestProvider>(), Cat(scheme, "://127.0.0.1:0?", payload)));
  const auto echo = Must(app.Refer<EchoConsumer>(
      Cat(scheme, "://127.0.0.1:", listener.port(), "?check=false&", kPatient, payload)));
  Outcomes outcomes;
  echo.Say({}, outcomes.Callback());
  const int64_t before = PeakMiB();

  if (scheme == "dubbo") {
    const auto claim = [&](const DubboPeer& peer, const Frame& frame) {
      peer.Write(frame.Header(kClaim) + start);
      shutdown(peer.fd(), SHUT_WR);
      peer.ReadToEnd();
    };
    claim(DubboPeer(exported.url().port()), CallFrame(1));
    const DubboPeer provider(listener);
    claim(provider, ReplyFrame(provider.Receive().id));
  } else {
    const auto claim = [&](RawHttp2& peer, Fields fields) {
      fields.emplace_back("content-type", "application/grpc");
      peer.Write(HeadersBytes(1, fields) + DataBytes(1, MessagePrefix(kClaim) + start));
      peer.Sync();
    };
    RawHttp2 consumer = RawHttp2::Dial(exported.url().port());
    claim(consumer, {{":method", "POST"},
                     {":scheme", "http"},
                     {":authority", "localhost"},
                     {":path", "/tandem.test.Echo/Say"}});
    RawHttp2 provider = RawHttp2::Answer(listener.Accept());
    provider.AwaitEnd(1);
    claim(provider, {{":status", "200"}});
  }
  CHECK(outcomes.Await(1).at(0).status().code() == (payload == "payload=-1"
                                                        ? absl::StatusCode::kUnavailable
                                                        : absl::StatusCode::kResourceExhausted));
  // The few threads that start meanwhile reserve up to 136 MiB each, for a stack and a heap.
  CHECK(PeakMiB() - before < 1500);
}

// No thread can start with a stack of this size.
void AllowThreads(bool allow) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{1} << (allow ? 23 : 60));
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

TEST_CASE("a pool that can start no thread says so, and serves again once it can") {
  LogText log;
  Application app(log.Options());
  const DubboPeer peer(Must(app.Export(std::make_shared<TestProvider>(), AnyPort())).url().port());
  peer.Sync();
  AllowThreads(false);
  const Frame refusal = peer.Ask(CallFrame(1));
  AllowThreads(true);
  CHECK(refusal.status == 100);
  CHECK_THAT(TextIn(refusal), Has("cannot start a thread"));
  CHECK(log.Await("could not grow"));
  CHECK(peer.Ask(CallFrame(2)).status == 20);
}

}  // namespace
}  // namespace tandem::test
