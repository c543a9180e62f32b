// User code that calls back into the framework from an awkward place.

#include <atomic>
#include <future>
#include <latch>
#include <optional>
#include <stdexcept>
#include <thread>

#include "test/support/catch.h"
#include "test/support/echo.h"

namespace tandem::test {
namespace {

template <class T>
T Await(std::promise<T>& promise) {
  std::future<T> future = promise.get_future();
  REQUIRE(future.wait_for(kHang) == std::future_status::ready);
  return future.get();
}

TEST_CASE("a filter whose completion throws fails a blocking call made inside a handler") {
  struct Throwing final : Filter {
    void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
      next.Invoke(call, [done = std::move(done)](const absl::Status& /*status*/) {
        throw std::runtime_error("on the way back");
      });
    }
  };
  Application app(Quiet());
  REQUIRE_OK(app.extensions().Register<Filter>("throwing", std::make_shared<Throwing>()));
  const Exported back = Must(app.Export(std::make_shared<TestProvider>(), AnyPort()));
  const auto inner = Must(app.Refer<EchoConsumer>(At(back, "filter=throwing&timeout=60000")));
  const auto relay = [&](ServerCall&, const Note& note, Note&) { return inner.Say(note).status(); };
  const Exported front = Must(app.Export(std::make_shared<TestProvider>(relay), AnyPort()));

  const Outcome outcome = Must(app.Refer<EchoConsumer>(At(front, "timeout=60000"))).Say({});
  CHECK_FALSE(outcome.ok());
  CHECK_FALSE(absl::IsDeadlineExceeded(outcome.status()));
}

TEST_CASE("a destructor may make a blocking call while its thread exits") {
  struct Farewell {
    ~Farewell() { *outcome = echo->Say(MakeNote("last")); }
    const EchoConsumer* echo;
    Outcome* outcome;
  };
  Application app(Quiet());
  const Exported exported = Must(app.Export(std::make_shared<TestProvider>(), AnyPort()));
  const auto echo = Must(app.Refer<EchoConsumer>(At(exported, "timeout=60000")));
  Outcome first;
  Outcome last;
  std::thread([&] {
    thread_local const Farewell farewell{&echo, &last};
    first = echo.Say(MakeNote("first"));
  }).join();
  CHECK_OK(first);
  CHECK(Must(last).text() == "last");
}

TEST_CASE("two channels may call over each other from Connected") {
  struct Crossing final : ChannelHandler {
    void Connected(Channel& channel) override {
      both_inside.arrive_and_wait();
      echoes[channel.remote_address() == first_address ? 1 : 0]->Say({}).IgnoreError();
      if (++finished == 2) done.set_value(true);
    }
    std::string first_address;
    std::array<std::optional<EchoConsumer>, 2> echoes;
    std::latch both_inside{3};
    std::atomic<int> finished = 0;
    std::promise<bool> done;
  };
  Application providers(Quiet());
  const auto crossing = std::make_shared<Crossing>();
  ApplicationOptions options = Quiet();
  options.channel_handler = crossing;
  Application app(options);
  const std::array exports = {Must(providers.Export(std::make_shared<TestProvider>(), AnyPort())),
                              Must(providers.Export(std::make_shared<TestProvider>(), AnyPort()))};
  crossing->first_address = exports[0].url().Address();
  for (size_t i = 0; i < exports.size(); ++i) {
    crossing->echoes[i] = Must(app.Refer<EchoConsumer>(At(exports[i], "check=false")));
  }
  crossing->both_inside.count_down();
  CHECK(Await(crossing->done));
  CHECK_OK(app.Shutdown());
  crossing->echoes = {};
}

TEST_CASE("the log sink may stop the application") {
  std::promise<absl::Status> stopped;
  std::atomic<Application*> target = nullptr;
  Application app({.log_sink = [&](LogLevel /*level*/, std::string_view /*line*/) {
    if (Application* once = target.exchange(nullptr)) stopped.set_value(once->Shutdown());
  }});
  target = &app;
  // Export logs before it returns, so the stop may overtake it.
  const absl::Status exported = app.Export(std::make_shared<TestProvider>(), AnyPort()).status();
  if (!exported.ok()) CHECK(exported.message() == "the application has shut down");
  CHECK_OK(Await(stopped));
  CHECK_OK(app.Shutdown());
}

TEST_CASE("a mailbox that polls without end stops once it is unexported") {
  struct Poller final : EchoProvider {
    explicit Poller(const EchoConsumer& consumer) : echo(consumer) {}
    void OnStart() override { Poll(); }
    void OnStop() override { stopped.set_value(last); }
    void Poll() {
      echo.Say(Note(), [this](const Outcome& outcome) {
        ++polls;
        last = outcome.status();
        if (last.ok()) Poll();
      });
    }
    EchoConsumer echo;
    std::atomic<int> polls = 0;
    absl::Status last;
    std::promise<absl::Status> stopped;
  };
  Application app(Quiet());
  const Exported source = Must(app.Export(std::make_shared<TestProvider>(), AnyPort()));
  const auto poller =
      std::make_shared<Poller>(Must(app.Refer<EchoConsumer>(At(source, "timeout=60000"))));
  const Exported exported = Must(app.Export(poller, AnyPort("dispatcher=mailbox")));
  REQUIRE(Eventually([&] { return poller->polls > 10; }));
  exported.Unexport();
  CHECK(absl::IsCancelled(Await(poller->stopped)));
}

TEST_CASE("a consumer cannot outrun the observer of its sent events without end") {
  struct Slow final : ChannelHandler {
    void Sent(Channel& /*channel*/, const MessageInfo& /*message*/) override { barrier.Hold(); }
    Barrier barrier;
  };
  Application providers(Quiet());
  const Exported exported = Must(providers.Export(std::make_shared<TestProvider>(), AnyPort()));
  const auto slow = std::make_shared<Slow>();
  ApplicationOptions options = Quiet();
  options.channel_handler = slow;
  Application app(options);
  const auto echo =
      Must(app.Refer<EchoConsumer>(At(exported, "return=false&threads=1&timeout=60000")));
  Outcome outcome = Note();
  const CallOptions brief = CallOptions().SetTimeout(absl::Seconds(2));
  for (int i = 0; i < 1'000'000 && outcome.ok(); ++i) outcome = echo.Say({}, brief);
  slow->barrier.Open();
  CHECK_THAT(MessageOf(outcome), Has("could not be sent"));
  CHECK_OK(echo.Say({}));
}

TEST_CASE("a local call that is running when the stop begins can still call other services") {
  Application app(Quiet());
  REQUIRE_OK(app.Export(std::make_shared<TestProvider>(), "inproc://back"));
  const auto back = Must(app.Refer<EchoConsumer>("inproc://back?timeout=60000"));
  Barrier barrier;
  const auto relay = [&](ServerCall&, const Note& note, Note&) {
    barrier.Hold();
    return back.Say(note).status();
  };
  REQUIRE_OK(app.Export(std::make_shared<TestProvider>(relay), "inproc://front"));
  const Exported port = Must(app.Export(std::make_shared<TestProvider>(), AnyPort()));
  Outcomes outcomes;
  Must(app.Refer<EchoConsumer>("inproc://front?timeout=60000")).Say({}, outcomes.Callback());
  REQUIRE(barrier.AwaitArrivals(1));

  auto stopping = std::async(std::launch::async, [&] { return app.Shutdown(); });
  Application outsider(Quiet());
  CHECK(Eventually([&] { return !outsider.Refer<EchoConsumer>(At(port)).ok(); }));
  barrier.Open();
  CHECK_OK(outcomes.Await(1).at(0));
  CHECK_OK(stopping.get());
}

}  // namespace
}  // namespace tandem::test
