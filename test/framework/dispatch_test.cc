// Where the events of a channel run, in what order, and what a handler's faults cost.

#include <atomic>
#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "framework/application/runtime.h"
#include "spi/base/cpu.h"
#include "test/framework/fixture.h"

namespace tandem::test {
namespace {

using absl::StatusCode;

std::string EachDispatcher() {
  return GENERATE("all", "direct", "message", "execution", "connection", "mailbox");
}

TEST_CASE("every pool works with every dispatcher") {
  const std::string dispatcher = EachDispatcher();
  const std::string pool = GENERATE("fixed", "cached", "limited", "eager");
  const std::string query = Cat("threadpool=", pool, "&dispatcher=", dispatcher);
  CAPTURE(query);
  Peers peers(std::make_shared<ChannelHandler>(), std::make_shared<ChannelHandler>());
  const EchoConsumer echo =
      peers.Refer(ExportOnEach(peers, std::make_shared<TestProvider>(), query), query);

  Outcomes outcomes;
  for (int i = 0; i < 50; ++i) echo.Say(MakeNote("callback", i), outcomes.Callback());
  CHECK(Must(echo.Say(MakeNote("blocking"))).text() == "blocking");
  std::set<int64_t> answered;
  for (const Outcome& outcome : outcomes.Await(50)) answered.insert(Must(outcome).number());
  CHECK(answered.size() == 50);
}

// Notes the kinds of thread that each event ran on. Received() throws, to raise `caught`.
class ThreadWitness final : public ChannelHandler {
 public:
  void Connected(Channel&) override { seen_["connected"].Write(ThisThreadKind()); }
  void Disconnected(Channel&) override { seen_["disconnected"].Write(ThisThreadKind()); }
  void Sent(Channel&, const MessageInfo&) override { seen_["sent"].Write(ThisThreadKind()); }
  void Caught(Channel&, const absl::Status&) override { seen_["caught"].Write(ThisThreadKind()); }
  void Received(Channel&, const MessageInfo&) override {
    seen_["received"].Write(ThisThreadKind());
    throw std::runtime_error("on purpose");
  }

  Names Await(const std::string& event, size_t count = 1) { return seen_[event].Await(count); }

 private:
  // Fixed at construction, so that look-ups need no lock.
  struct Journals {
    Journals() {
      for (const char* event : {"connected", "disconnected", "received", "sent", "caught"}) {
        by_event.try_emplace(event);
      }
    }
    Journal& operator[](const std::string& event) { return by_event.at(event); }

    std::map<std::string, Journal> by_event;
  } seen_;
};

enum Place { kIo, kPool, kSerial };

struct Row {
  const char* dispatcher;
  Place connection, request, reply, sent, caught;
};

TEST_CASE("each dispatcher runs each event on the thread that the manual names") {
  // clang-format off
  const Row row = GENERATE(
      //                connection request reply  sent   caught
      Row{"all",        kPool,     kPool,  kPool, kPool, kPool},
      Row{"direct",     kIo,       kIo,    kIo,   kIo,   kIo},
      Row{"message",    kIo,       kPool,  kPool, kIo,   kIo},
      Row{"execution",  kIo,       kPool,  kIo,   kIo,   kIo},
      Row{"connection", kSerial,   kPool,  kPool, kIo,   kPool},
      Row{"mailbox",    kPool,     kPool,  kPool, kPool, kPool});
  // clang-format on
  CAPTURE(row.dispatcher);
  const auto provider = std::make_shared<ThreadWitness>();
  const auto consumer = std::make_shared<ThreadWitness>();
  Journal callback;
  Peers peers(provider, consumer);
  const std::string query = Cat("dispatcher=", row.dispatcher);
  const Exported exported = ExportOnEach(peers, NewThreadReporter(), query);
  const Names on_provider = {"io-server", PoolKind(exported), "serial"};
  const Names on_consumer = {"io-client", "consumer", "serial"};

  // A message would run a `connected` that is still waiting, so none is sent before it.
  std::optional<EchoConsumer> echo = peers.Refer(exported, query + "&check=false");
  CHECK(provider->Await("connected") == Names{on_provider[row.connection]});
  CHECK(consumer->Await("connected") == Names{on_consumer[row.connection]});

  echo->Say(Note(), [&](const Outcome&) { callback.Write(ThisThreadKind()); });
  CHECK(callback.Await(1) == Names{on_consumer[row.reply]});
  CHECK(Must(echo->Say(Note())).text() == on_provider[row.request]);
  CHECK(provider->Await("received", 2) == Names(2, on_provider[row.request]));
  CHECK(consumer->Await("received", 2) == Names{on_consumer[row.reply], ThisThreadKind()});
  CHECK(provider->Await("sent", 2) == Names(2, on_provider[row.sent]));
  CHECK(consumer->Await("sent", 2) == Names(2, on_consumer[row.sent]));
  CHECK(provider->Await("caught", 2) == Names(2, on_provider[row.caught]));
  CHECK(consumer->Await("caught", 2) == Names(2, on_consumer[row.caught]));

  echo.reset();
  CHECK(provider->Await("disconnected") == Names{on_provider[row.connection]});
  CHECK(consumer->Await("disconnected") == Names{on_consumer[row.connection]});
}

// Writes each channel's history when it ends: ( and ) around the slow `connected`, r for a message
// and . for `disconnected`.
class Historian final : public ChannelHandler {
 public:
  void Connected(Channel& channel) override {
    Add(channel, '(');
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    Add(channel, ')');
  }
  void Received(Channel& channel, const MessageInfo&) override { Add(channel, 'r'); }
  void Disconnected(Channel& channel) override {
    const std::lock_guard lock(mu_);
    ended.Write(open_[&channel] + '.');
    open_.erase(&channel);
  }

  size_t open() {
    const std::lock_guard lock(mu_);
    return open_.size();
  }

  Journal ended;

 private:
  void Add(const Channel& channel, char event) {
    const std::lock_guard lock(mu_);
    open_[&channel] += event;
  }

  std::mutex mu_;
  std::map<const Channel*, std::string> open_;  // guarded by mu_
};

TEST_CASE("on each channel connected ends first and disconnected comes last, once") {
  constexpr int kClients = 60;
  const std::string dispatcher = EachDispatcher();
  CAPTURE(dispatcher);
  const auto historian = std::make_shared<Historian>();
  Peers peers(historian);
  const Exported exported = ExportOnEach(peers, std::make_shared<TestProvider>(),
                                         Cat("threads=4&queues=-1&dispatcher=", dispatcher));
  // One-way calls let each client close without waiting for the provider.
  for (int i = 0; i < kClients; ++i) {
    const EchoConsumer echo = peers.Refer(exported, "connections=1&check=false&return=false");
    for (int call = 0; call < 3; ++call) CHECK_OK(echo.Say(Note()));
  }
  CHECK(historian->ended.Await(kClients) == Names(kClients, "()rrr."));
  CHECK_OK(peers.server.Shutdown());
  CHECK(historian->ended.Await(0).size() == kClients);
  CHECK(historian->open() == 0);
}

TEST_CASE("a full pool loses no connection event, and holds up no other pool's calls") {
  constexpr int kClients = 20;
  const auto historian = std::make_shared<Historian>();
  const auto full = std::make_shared<TestProvider>();
  Peers peers(historian);
  const Exported exported = ExportOnEach(peers, full, "threads=1");
  Must(peers.server.Export(std::make_shared<TestProvider>(), At(exported, "group=free")));
  const EchoConsumer holder = peers.Refer(exported);
  holder.Hold(Note(), Outcomes().Callback());
  REQUIRE(full->barrier.AwaitArrivals(1));

  for (int i = 0; i < kClients; ++i) {
    CHECK_OK(peers.Refer(exported, "connections=1&group=free").Say(Note()));
  }
  CHECK(historian->ended.Await(0).empty());
  full->barrier.Open();
  CHECK(historian->ended.Await(kClients) == Names(kClients, "()r."));
}

TEST_CASE("an exception from Sent() raises no caught event") {
  struct Thrower final : ChannelHandler {
    void Sent(Channel&, const MessageInfo&) override {
      events.Write("sent");
      throw std::runtime_error("on purpose");
    }
    void Caught(Channel&, const absl::Status&) override { events.Write("caught"); }
    void Disconnected(Channel&) override { events.Write("disconnected"); }

    Journal events;
  };
  const auto thrower = std::make_shared<Thrower>();
  Peers peers(thrower);
  CHECK_OK(peers.Refer(peers.Export(std::make_shared<TestProvider>())).Say(Note()));
  CHECK(thrower->events.Await(2) == Names{"sent", "disconnected"});
}

class Faulty final : public EchoDeferredProvider {
 public:
  void Say(ServerCall& /*call*/, const Note& request, Responder<Note> responder) override {
    if (request.text() == "exception") throw std::runtime_error("out of cheese");
    if (request.text() == "integer") throw 42;
    if (request.text() != "drop") responder.Send(request);
  }
};

TEST_CASE("a handler that throws or drops its responder fails its call and wedges nothing") {
  const std::string dispatcher = EachDispatcher();
  CAPTURE(dispatcher);
  Peers peers;
  // With one thread and no queue, a single lost slot would refuse the next call.
  const EchoConsumer echo = peers.Refer(ExportOnEach(
      peers, std::make_shared<Faulty>(), Cat("threads=1&queues=0&dispatcher=", dispatcher)));
  for (int round = 0; round < 3; ++round) {
    CHECK_THAT(MessageOf(echo.Say(MakeNote("exception"))), Has("out of cheese"));
    CHECK(echo.Say(MakeNote("integer")).status().code() == StatusCode::kUnknown);
    CHECK(echo.Say(MakeNote("drop")).status().code() == StatusCode::kInternal);
    CHECK_OK(echo.Say(Note()));
  }
}

TEST_CASE("a callback that throws costs no other callback") {
  Peers peers;
  const EchoConsumer echo = peers.Refer(peers.Export(std::make_shared<TestProvider>()),
                                        Cat("threads=1&dispatcher=", EachDispatcher()));
  Outcomes outcomes;
  for (int i = 0; i < 5; ++i) {
    echo.Say(Note(), [report = outcomes.Callback()](Outcome outcome) {
      report(std::move(outcome));
      throw std::runtime_error("on purpose");
    });
  }
  CHECK(CountOf(outcomes.Await(5), StatusCode::kOk) == 5);
}

// A provider whose Say() runs `body` and returns its status.
template <class Body>
std::shared_ptr<TestProvider> Doing(Body body) {
  return std::make_shared<TestProvider>(
      [body](ServerCall&, const Note&, Note&) -> absl::Status { return body(); });
}

CallOptions Briefly() { return CallOptions().SetTimeout(absl::Milliseconds(20)); }

TEST_CASE("the only worker's call to a silent peer still times out") {
  const std::string query = Cat("threads=1&dispatcher=", GENERATE("all", "execution", "mailbox"));
  const auto silent = std::make_shared<TestProvider>();
  Peers peers;
  // With a free thread, the peer might itself answer that the deadline has passed.
  const Exported busy = peers.Export(silent, query + "&queues=1");
  peers.Refer(busy).Hold(Note(), Outcomes().Callback());
  REQUIRE(silent->barrier.AwaitArrivals(1));
  const auto inner = Must(peers.server.Refer<EchoConsumer>(Patient(busy, query)));
  const EchoConsumer outer = peers.Refer(
      peers.Export(Doing([inner] { return inner.Hold(Note(), Briefly()).status(); }), query));
  const Outcome outcome = outer.Say(Note());
  CHECK(outcome.status().code() == StatusCode::kDeadlineExceeded);
  CHECK_THAT(MessageOf(outcome), Has("timeout=20 ms"));
  silent->barrier.Open();
}

TEST_CASE("a nested call inherits only the time that the queue has left to its handler") {
  constexpr absl::Duration kTimeout = absl::Minutes(1);
  constexpr absl::Duration kWait = absl::Milliseconds(200);
  const auto clock = std::make_shared<TestProvider>([](ServerCall& call, const Note&, Note& reply) {
    reply.set_number(absl::ToInt64Milliseconds(call.TimeLeft()));
    return absl::OkStatus();
  });
  Peers peers;
  const EchoConsumer inner = peers.Refer(peers.Export(clock));
  const auto relay = std::make_shared<TestProvider>([inner](ServerCall&, const Note&, Note& reply) {
    const Outcome nested = inner.Say(Note());
    reply = nested.value_or(Note());
    return nested.status();
  });
  const Exported exported = ExportOnEach(peers, relay, "threads=1&queues=1");
  const EchoConsumer outer = peers.Refer(exported);
  outer.Hold(Note(), Outcomes().Callback());
  REQUIRE(relay->barrier.AwaitArrivals(1));

  Outcomes left;
  outer.Say(Note(), CallOptions().SetTimeout(kTimeout), left.Callback());
  peers.AwaitQueued(exported);
  absl::SleepFor(kWait);
  relay->barrier.Open();
  // Each of the two hops may round up to a millisecond.
  CHECK(Must(left.Await(1).at(0)).number() <= absl::ToInt64Milliseconds(kTimeout - kWait) + 2);
}

TEST_CASE("a cycle of blocking calls ends in overload or a timeout") {
  const bool queues = GENERATE(false, true);
  std::promise<EchoConsumer> promise;
  const std::shared_future<EchoConsumer> to_a = promise.get_future();
  Peers peers;
  const Exported b = peers.Export(
      Doing([&] { return to_a.get().Hold(Note(), queues ? Briefly() : CallOptions()).status(); }),
      "threads=1");
  const auto provider = Doing([to_b = peers.Refer(b)] { return to_b.Say(Note()).status(); });
  provider->barrier.Open();
  promise.set_value(peers.Refer(peers.Export(provider, Cat("threads=1&queues=", queues ? 1 : 0))));
  CHECK(to_a.get().Say(Note()).status().code() ==
        (queues ? StatusCode::kDeadlineExceeded : StatusCode::kResourceExhausted));
}

TEST_CASE("a blocking call on an I/O thread fails at once and says what to do") {
  const auto target = std::make_shared<TestProvider>();
  Peers peers;
  const EchoConsumer inner = peers.Refer(peers.Export(target), "dispatcher=direct");
  Outcomes outcomes;
  SECTION("in a handler") {
    const Exported direct =
        peers.Export(Doing([inner] { return inner.Hold(Note()).status(); }), "dispatcher=direct");
    peers.Refer(direct).Say(Note(), outcomes.Callback());
  }
  SECTION("in a callback") {
    inner.Say(Note(), [inner, report = outcomes.Callback()](const Outcome&) {
      report(inner.Hold(Note()));
    });
  }
  const Outcome outcome = outcomes.Await(1).at(0);
  CHECK(outcome.status().code() == StatusCode::kFailedPrecondition);
  CHECK_THAT(MessageOf(outcome), Has("I/O thread") && Has("dispatcher="));
  CHECK(target->barrier.arrivals() == 0);
}

TEST_CASE("Shutdown() from a handler or a callback does not wait for itself") {
  const std::string query = Cat("threads=1&dispatcher=", EachDispatcher());
  CAPTURE(query);
  Journal journal;
  Peers peers;
  const EchoConsumer echo = peers.Refer(
      ExportOnEach(peers, Doing([&] { return peers.server.Shutdown(); }), query), query);
  echo.Say(Note(), [&](const Outcome& outcome) {
    journal.Write(outcome.status().ToString());
    journal.Write(peers.client.Shutdown().ToString());
  });
  CHECK(journal.Await(2) == Names{"OK", "OK"});
  CHECK_OK(peers.server.Shutdown());
  CHECK_OK(peers.client.Shutdown());
}

// A new thread bears the name of the one that started it until it has taken its own.
bool SettlesAt(std::string_view kind, size_t threads) {
  return Eventually([&] { return ThreadsNamed(kind).size() == threads; });
}

TEST_CASE("default thread counts follow the CPU affinity") {
  const CoreLimit one_core(1);
  Peers peers;
  const PoolSpy pools(peers.server);
  const Exported exported = peers.Export(std::make_shared<TestProvider>(), "dispatcher=mailbox");
  const EchoConsumer echo = peers.Refer(exported, "connections=4");
  for (int i = 0; i < 4; ++i) CHECK_OK(echo.Say(Note()));
  CHECK(SettlesAt("io-server", 1));
  CHECK(SettlesAt("io-client", 1));
  CHECK(pools.Shape(Cat("provider:", exported.url().port())) == "fixed/2");
}

TEST_CASE("the status shows the number of I/O threads that each side has chosen") {
  const CoreLimit limit(GENERATE(1, 2));
  const std::shared_ptr<Runtime> app = Runtime::Create(Quiet());
  const Url url = Must(app->Export(std::make_shared<TestProvider>(), AnyPort())).second;
  const auto reference = Must(app->Refer(
      EchoConsumer::TandemService(), Cat("dubbo://", url.Address(), "?check=false&connections=4")));

  const Report report = app->Describe();
  const Setting chosen{Cat(UsableCores()), "default"};
  CHECK(report.exports.at(0).settings.at("iothreads") == chosen);
  CHECK(report.consumers.at(0).settings.at("iothreads") == chosen);
  CHECK(SettlesAt("io-server", UsableCores()));
  CHECK(SettlesAt("io-client", UsableCores()));
  app->BeginStop();
  CHECK_OK(app->AwaitStop());
}

TEST_CASE("iothreads sizes each side's I/O threads apart") {
  Peers peers;
  const EchoConsumer echo = peers.Refer(
      peers.Export(std::make_shared<TestProvider>(), "iothreads=3"), "iothreads=5&connections=8");
  for (int i = 0; i < 8; ++i) CHECK_OK(echo.Say(Note()));
  CHECK(SettlesAt("io-server", 3));
  CHECK(SettlesAt("io-client", 5));
}

}  // namespace
}  // namespace tandem::test
