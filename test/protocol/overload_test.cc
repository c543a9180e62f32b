// More calls than there is room for: which are shed, refused or made to wait.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <queue>
#include <random>
#include <stop_token>
#include <thread>
#include <vector>

#include "protocol/service/admission.h"
#include "spi/timer/clock_watch.h"
#include "test/support/dubbo_peer.h"
#include "test/support/sides.h"

namespace tandem::test {
namespace {

using absl::StatusCode;
using std::chrono::microseconds;
using std::chrono::milliseconds;

// Without `executes` or `queue.timeout` it logs nothing.
Admission MakeAdmission() {
  return {*Note::descriptor()->file()->service(0)->method(0), {}, nullptr};
}

// Plays ten seconds of an endless queue before 20 threads, on a clock of its own. Calls run 10 ms
// on average and have 100 ms. Returns the share of the capacity that ended in time.
double ShareInTime(double load, const std::function<microseconds()>& run_time) {
  constexpr int kCapacity = 20'000;
  Admission admission = MakeAdmission();
  struct Running {
    bool operator<(const Running& other) const { return end > other.end; }
    Deadline end;
    std::optional<Admission::Times> times;
  };
  std::priority_queue<Running> threads;
  for (int i = 0; i < 20; ++i) threads.push({});
  int in_time = 0;
  for (int i = 0; i < load * kCapacity; ++i) {
    const Deadline arrival(microseconds(static_cast<int64_t>(i * 500 / load)));
    const Running free = threads.top();
    threads.pop();
    if (free.times) admission.Leave(*free.times, free.end);
    const Admission::Times call{arrival, std::max(arrival, free.end), arrival + milliseconds(100)};
    if (admission.Enter(call).ok()) {
      const Deadline end = call.began + run_time();
      in_time += end + milliseconds(1) < call.deadline ? 1 : 0;
      threads.push({end, call});
    } else {
      threads.push({call.began, std::nullopt});
    }
  }
  return static_cast<double>(in_time) / kCapacity;
}

TEST_CASE("a deep queue keeps its capacity under overload, and sheds nothing below it") {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat.
  const auto steady = [] { return microseconds(10'000); };
  const auto uneven = [&] { return microseconds(2'000 + (random() % 16'000)); };
  for (const double load : {2.0, 5.0}) {
    CHECK(ShareInTime(load, steady) > 0.97);
    CHECK(ShareInTime(load, uneven) > 0.97);
  }
  CHECK(ShareInTime(0.5, uneven) == 0.5);
}

TEST_CASE("a call with little time left is shed only after waiting has made others late") {
  Admission admission = MakeAdmission();
  const auto call = [](int waited) {
    return Admission::Times{Deadline(), Deadline(milliseconds(waited)),
                            Deadline(milliseconds(100))};
  };
  const auto run = [&](int waited, int took, int times) {
    for (int i = 0; i < times; ++i)
      admission.Leave(call(waited), Deadline(milliseconds(waited + took)));
  };
  run(0, 500, 10);  // Too slow whatever the queue does.
  CHECK_OK(admission.Enter(call(99)));
  CHECK_THAT(MessageOf(admission.Enter(call(100))), Has("deadline passed"));
  run(90, 20, 10);
  CHECK_THAT(MessageOf(admission.Enter(call(90))), Has("deadline came too close"));
  CHECK_OK(admission.Enter(call(60)));
  run(0, 1, 10'000);
  CHECK_OK(admission.Enter(call(99)));
}

TEST_CASE("executes refuses a method's further calls until one has been answered") {
  Sides sides(EVERY_WIRE());
  const auto provider = std::make_shared<ParkingProvider>();
  sides.Export(provider, "Hold.executes=2");
  const EchoConsumer echo = Must(sides.Refer());
  Outcomes outcomes;
  for (int i = 0; i < 2; ++i) echo.Hold({}, outcomes.Callback());
  Responder<Note> first = provider->Take();
  Responder<Note> second = provider->Take();

  const Outcome third = echo.Hold({});
  CHECK(third.status().code() == StatusCode::kResourceExhausted);
  CHECK_THAT(MessageOf(third), Has("was not run") && Has("executes=2"));
  CHECK_OK(echo.Say({}));
  first.Send(Note());
  CHECK_OK(outcomes.Await(1).at(0));
  echo.Hold({}, outcomes.Callback());
  provider->Take().Send(Note());
  second.Send(Note());
  CHECK(CountOf(outcomes.Await(3), StatusCode::kOk) == 3);
}

TEST_CASE("queue.timeout refuses a call that has waited longer, whatever its deadline") {
  Sides sides;
  const auto provider = std::make_shared<TestProvider>();
  sides.Export(provider, "threads=1&queues=10&Say.queue.timeout=5");
  const DubboPeer peer(sides.port());
  peer.Send(CallFrame(1, {.method = "hold"}));
  REQUIRE(provider->barrier.AwaitArrivals(1));
  peer.Send(CallFrame(2));
  peer.Sync();
  std::this_thread::sleep_for(milliseconds(10));
  provider->barrier.Open();
  CHECK(peer.Receive().status == 20);
  const Frame refusal = peer.Receive();
  CHECK(refusal.status == 100);
  CHECK_THAT(TextIn(refusal), Has("queue.timeout=5"));
}

TEST_CASE("actives makes further calls wait in turn, until they time out or are cancelled") {
  const RawListener listener;
  Application app(Quiet());
  const std::string address = Local(listener.port(), "check=false&Say.actives=1");
  const EchoConsumer echo =
      Must(app.Refer<EchoConsumer>(address + GENERATE("", "&cluster=failover")));
  const DubboPeer provider(listener);
  Outcomes outcomes;
  for (int i = 1; i <= 3; ++i) echo.Say(MakeNote("", i), outcomes.Callback());
  const Frame first = provider.Receive();

  const Outcome late = echo.Say({}, CallOptions().SetTimeout(absl::Milliseconds(20)));
  CHECK(late.status().code() == StatusCode::kDeadlineExceeded);
  CHECK_THAT(MessageOf(late), Has("actives=1"));
  const std::stop_source stop;
  echo.Say({}, CallOptions().SetCancellation(stop.get_token()), outcomes.Callback());
  stop.request_stop();
  CHECK(outcomes.Await(1).at(0).status().code() == StatusCode::kCancelled);
  provider.Sync();

  provider.Echo(first);
  for (int i = 2; i <= 3; ++i) {
    const Frame next = provider.Receive();
    CHECK(CallIn(next).note.number() == i);
    provider.Sync();
    provider.Echo(next);
  }
  CHECK(CountOf(outcomes.Await(4), StatusCode::kOk) == 3);
  provider.Sync();
}

TEST_CASE("a call ends when the clock is moved past its deadline, and not before") {
  const auto service = std::make_shared<ParkingProvider>();
  Sides sides(GENERATE("hessian2", "inproc"));
  const EchoConsumer echo = sides.Join(service, "heartbeat=36000000");
  std::promise<absl::Status> outcome;
  echo.Hold({}, CallOptions().SetTimeout(absl::Seconds(100)),
            [&](const absl::StatusOr<Note>& reply) { outcome.set_value(reply.status()); });
  const Responder<Note> parked = service->Take();
  std::future<absl::Status> ended = outcome.get_future();

  AdvanceClock(absl::Seconds(50));
  REQUIRE_OK(echo.Say({}));
  CHECK(ended.wait_for(milliseconds(0)) == std::future_status::timeout);
  AdvanceClock(absl::Seconds(50));
  REQUIRE(ended.wait_for(std::chrono::seconds(30)) == std::future_status::ready);
  CHECK(absl::IsDeadlineExceeded(ended.get()));
}

TEST_CASE("a provider goes on reading after a worker has written the replies that paused it") {
  Sides sides;
  sides.Export(std::make_shared<ParkingProvider>(), "outbox=1048576");
  const EchoConsumer echo = Must(sides.Refer());
  Note note;
  note.set_text(std::string(size_t{100} << 10, 'x'));
  std::atomic<int> answered{0};
  {
    std::array<std::jthread, 4> callers;
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        const CallOptions options = CallOptions().SetTimeout(absl::Seconds(10));
        for (int i = 0; i < 300 && echo.Say(note, options).ok(); ++i) ++answered;
      });
    }
  }
  CHECK(answered == 1200);
}

TEST_CASE("a call whose deadline passes in a cluster is not sent") {
  struct Slow final : Cluster {
    void Invoke(std::shared_ptr<ClusterCall> call) override {
      AdvanceClock(call->call().timeout());
      call->Send(*call->Choose(), [call](const absl::Status& outcome) { call->End(outcome); });
    }
  };
  Sides sides;
  REQUIRE_OK(sides.consumer().extensions().Register<Cluster>("slow", std::make_shared<Slow>()));
  const EchoConsumer echo = sides.Join(std::make_shared<ParkingProvider>(), "cluster=slow");
  bool never_ran = false;
  const CallOptions options = CallOptions().SetTimeout(absl::Seconds(1)).KeepNeverRan(never_ran);
  CHECK_THAT(MessageOf(echo.Say({}, options)), Has("could not be sent"));
  CHECK(never_ran);
}

TEST_CASE("a call whose deadline passes in a filter is not sent") {
  struct Slow final : Filter {
    void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
      while (call.TimeLeft() > absl::ZeroDuration()) std::this_thread::sleep_for(milliseconds(1));
      next.Invoke(call, std::move(done));
    }
  };
  const RawListener listener;
  Application app(Quiet());
  REQUIRE_OK(app.extensions().Register<Filter>("slow", std::make_shared<Slow>()));
  const EchoConsumer echo =
      Must(app.Refer<EchoConsumer>(Local(listener.port(), "check=false&filter=slow&timeout=5")));
  const DubboPeer provider(listener);
  provider.Sync();
  CHECK_THAT(MessageOf(echo.Say({})), Has("could not be sent"));
  provider.Sync();
}

TEST_CASE("a call that has waited on the consumer tells its provider what time is left") {
  struct Slow final : Filter {
    void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
      std::this_thread::sleep_for(milliseconds(1100));
      next.Invoke(call, std::move(done));
    }
  };
  Sides sides;
  REQUIRE_OK(sides.consumer().extensions().Register<Filter>("slow", std::make_shared<Slow>()));
  const auto teller =
      std::make_shared<TestProvider>([](ServerCall& call, const Note&, Note& reply) {
        reply.set_number(absl::ToInt64Milliseconds(call.TimeLeft()));
        return absl::OkStatus();
      });
  CHECK(Must(sides.Join(teller, "filter=slow&timeout=10000").Say({})).number() <= 8900);
}

TEST_CASE("a filter can tell its side, and on a consumer that a call did not run") {
  struct Witness final : Filter {
    void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
      if (call.side() == Side::kProvider) {
        served += call.AsClientCall() == nullptr && !call.AsServerCall()->peer().empty() ? 1 : 0;
        return next.Invoke(call, std::move(done));
      }
      next.Invoke(call, [this, &call, done = std::move(done)](absl::Status status) mutable {
        unrun += call.AsServerCall() == nullptr && call.AsClientCall()->never_ran() ? 1 : 0;
        done(std::move(status));
      });
    }
    std::atomic<int> served{0};
    std::atomic<int> unrun{0};
  };
  const auto witness = std::make_shared<Witness>();
  Sides sides(EVERY_WIRE());
  REQUIRE_OK(sides.provider().extensions().Register<Filter>("witness", witness));
  if (!sides.inproc())
    REQUIRE_OK(sides.consumer().extensions().Register<Filter>("witness", witness));
  sides.Export(std::make_shared<TestProvider>(), "filter=witness");
  CHECK_OK(Must(sides.Refer("filter=witness")).Say({}));
  CHECK(witness->unrun == 0);
  CHECK(Must(sides.Refer("filter=witness&group=absent&check=false")).Say({}).status().code() ==
        StatusCode::kUnimplemented);
  CHECK(witness->unrun == 1);
  CHECK(witness->served == 1);
}

TEST_CASE("a bad limit fails Export or Refer by its name") {
  Sides sides;
  const auto provider = std::make_shared<TestProvider>();
  CHECK_THAT(MessageOf(sides.provider().Export(provider, AnyPort("executes=-1"))), Has("executes"));
  sides.Export(provider);
  CHECK_THAT(MessageOf(sides.Refer("Say.actives=many")), Has("Say.actives"));
}

}  // namespace
}  // namespace tandem::test
