// Which failures send a call to another provider, what is sent then, and whether the call ran.

#include <atomic>
#include <future>
#include <memory>
#include <string>
#include <utility>

#include "google/protobuf/descriptor.pb.h"
#include "test/support/dubbo_peer.h"
#include "test/support/sides.h"

namespace tandem::test {
namespace {

// Two providers with one handler.
struct Pair {
  EchoConsumer Join(const std::string& scheme, std::string_view provider,
                    std::string_view consumer) {
    const auto port = [&] {
      return Must(app.Export(std::make_shared<TestProvider>(
                                 [this](ServerCall&, const Note& request, Note& reply) {
                                   ++runs;
                                   reply = Bulky(request.number());
                                   return request.text().empty()
                                              ? absl::OkStatus()
                                              : absl::ResourceExhaustedError(request.text());
                                 }),
                             Cat(scheme, "://127.0.0.1:0?", provider)))
          .url()
          .port();
    };
    return Must(app.Refer<EchoConsumer>(
        Cat(scheme, "://127.0.0.1:", port(), ",127.0.0.1:", port(), "?", kPatient, consumer)));
  }

  std::atomic<int> runs = 0;
  Application app{Quiet()};
};

TEST_CASE_METHOD(Pair, "a message that is too large ends its call with the error, once") {
  const std::string scheme = GENERATE("dubbo", "tri");
  const std::string cluster = GENERATE("failover", "failsafe", "failback");
  const bool provider_limits = GENERATE(false, true);
  CAPTURE(scheme, cluster, provider_limits);
  const EchoConsumer echo =
      Join(scheme, provider_limits ? "payload=1000" : "",
           Cat("idempotent=true&cluster=", cluster, provider_limits ? "" : "&payload=1000"));

  CHECK(absl::IsResourceExhausted(StatusOf(echo.Say(Bulky(2000)))));
  CHECK(absl::IsResourceExhausted(StatusOf(echo.Say(MakeNote("", 2000)))));
  CHECK(runs == 1);
}

TEST_CASE_METHOD(Pair, "attachments that are too large for headers are no outage") {
  const EchoConsumer echo = Join("tri", "", Cat("cluster=", GENERATE("failsafe", "failback")));
  const auto options = CallOptions().Attach("dossier", std::string(40'000, 'x'));
  CHECK(absl::IsResourceExhausted(StatusOf(echo.Say({}, options))));
}

TEST_CASE_METHOD(Pair, "a handler's own kResourceExhausted is an answer, whatever its text") {
  const EchoConsumer echo = Join(GENERATE("dubbo", "tri"), "", "idempotent=true");
  CHECK_FALSE(echo.Say(MakeNote("Thread pool is EXHAUSTED!")).ok());
  CHECK(runs == 1);
}

TEST_CASE("Java's statuses decide whether a call goes again, and its words do not") {
  constexpr int kSerializationError = 25;
  constexpr int kPoolExhausted = 100;
  const RawListener first;
  Outcomes outcomes;
  Application app(Quiet());
  const Exported second = Must(app.Export(std::make_shared<TestProvider>(), AnyPort()));
  const auto echo = Must(app.Refer<EchoConsumer>(
      Cat("dubbo://127.0.0.1:", first.port(), "?weight=1000000;dubbo://", second.url().Address(),
          "?weight=0&", kPatient, "check=false&idempotent=true")));
  const DubboPeer java(first);
  java.Sync();

  echo.Say({}, outcomes.Callback());
  java.Send(FailureFrame(java.Receive().id, kSerializationError,
                         "Data length too large: 9000000, max payload: 8388608"));
  CHECK_THAT(MessageOf(outcomes.Await(1).at(0)), Has("Data length too large"));

  echo.Say({}, outcomes.Callback());
  java.Send(FailureFrame(java.Receive().id, kPoolExhausted, "dubbo://a?payload=1 is EXHAUSTED"));
  CHECK_OK(outcomes.Await(2).at(1));
}

// What KeepNeverRan() says of a call of Say().
bool NeverRan(const EchoConsumer& echo, bool blocks, const Note& request = {},
              CallOptions options = {}) {
  bool never_ran = false;
  options.KeepNeverRan(never_ran);
  if (blocks) {
    echo.Say(request, options).IgnoreError();
  } else {
    Outcomes outcomes;
    echo.Say(request, options, outcomes.Callback());
    REQUIRE(outcomes.Await(1).size() == 1);
  }
  return never_ran;
}

TEST_CASE_METHOD(Pair, "a caller is told that its call never ran only if no attempt did") {
  const std::string scheme = GENERATE("dubbo", "tri");
  const bool blocks = GENERATE(true, false);
  CAPTURE(scheme, blocks);
  const EchoConsumer echo = Join(scheme, "", "payload=1000");
  CHECK_FALSE(NeverRan(echo, blocks));
  CHECK_FALSE(NeverRan(echo, blocks, MakeNote("the handler's error")));
  CHECK(NeverRan(echo, blocks, Bulky(2000)));
  CHECK(NeverRan(Join(scheme, "", "check=false&group=absent"), blocks));
  CHECK(NeverRan(echo, blocks, {},
                 CallOptions().Attach("dubbo.tag", "x").Attach("dubbo.force.tag", "true")));
  CHECK_FALSE(NeverRan(Join(scheme, "", "check=false&group=absent&cluster=failback"), blocks));
  CHECK(runs == 2);
}

TEST_CASE("a call that a full pool refuses never ran, unless an earlier attempt may have") {
  const bool blocks = GENERATE(true, false);
  Outcomes held;
  Application app(Quiet());
  const auto busy = std::make_shared<TestProvider>();
  const Exported full = Must(app.Export(busy, AnyPort("dispatcher=execution&threads=1")));
  const auto direct = Must(app.Refer<EchoConsumer>(At(full, kPatient)));
  direct.Hold({}, held.Callback());
  REQUIRE(busy->barrier.AwaitArrivals(1));
  CHECK(NeverRan(direct, blocks));

  const auto down = std::make_shared<TestProvider>(
      [](ServerCall&, const Note&, Note&) { return absl::UnavailableError("not now"); });
  const auto both = Must(app.Refer<EchoConsumer>(
      Cat("dubbo://", Must(app.Export(down, AnyPort())).url().Address(), ",", full.url().Address(),
          "?", kPatient, "idempotent=true&retries=1")));
  for (int i = 0; i < 4; ++i) CHECK_FALSE(NeverRan(both, blocks));
  busy->barrier.Open();
}

TEST_CASE("a call that times out may have run") {
  Application app(Quiet());
  const auto provider = std::make_shared<TestProvider>();
  const auto echo = Must(app.Refer<EchoConsumer>(At(Must(app.Export(provider, "inproc://a")))));
  bool never_ran = true;
  CHECK(absl::IsDeadlineExceeded(StatusOf(
      echo.Hold({}, CallOptions().SetTimeout(absl::Milliseconds(300)).KeepNeverRan(never_ran)))));
  if (provider->barrier.arrivals() > 0) CHECK_FALSE(never_ran);
  provider->barrier.Open();
}

TEST_CASE("a stream's Finish() tells whether it ran") {
  const bool absent = GENERATE(false, true);
  Application app(Quiet());
  class Refuser final : public FlowProvider {
    absl::Status Chat(ServerCall& /*call*/, Reader<Note> /*in*/, Writer<Note> /*out*/) override {
      return absl::AbortedError("enough");
    }
  };
  const Exported exported = Must(app.Export(std::make_shared<Refuser>(), "tri://127.0.0.1:0"));
  const auto flow = Must(app.Refer<FlowConsumer>(
      At(exported, Cat(kPatient, absent ? "check=false&group=absent" : ""))));
  bool never_ran = !absent;
  CHECK_FALSE(flow.Chat(CallOptions().KeepNeverRan(never_ran)).Finish().ok());
  CHECK(never_ran == absent);
}

// Holds each attempt on another thread until `barrier` opens, and marks it.
class Holder final : public Filter {
 public:
  void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
    const std::lock_guard lock(mu_);
    threads_.push_back(
        std::async(std::launch::async, [this, &call, &next, done = std::move(done)]() mutable {
          barrier.Hold();
          if (call.attachments().Get("mark")) ++marked;
          call.attachments().Set("mark", "yes");
          next.Invoke(call, [this, &call, done = std::move(done)](absl::Status status) mutable {
            if (static_cast<const Note&>(call.request()).number() == 7) ++sevens;
            done(std::move(status));
          });
        }));
  }

  // Before the application goes.
  void Join() {
    std::unique_lock lock(mu_);
    const auto threads = std::move(threads_);
    lock.unlock();
  }

  Barrier barrier;
  std::atomic<int> marked = 0;  // attempts that came with a mark
  std::atomic<int> sevens = 0;  // those whose request had that number at their end

 private:
  std::mutex mu_;
  std::vector<std::future<void>> threads_;  // guarded by mu_
};

TEST_CASE("a request that its caller destroys at once is sent whole on each attempt") {
  const std::string scheme = GENERATE("dubbo", "tri");
  const bool held = GENERATE(false, true);
  CAPTURE(scheme, held);
  const Note original = Bulky(5000, 7);
  std::atomic<int> whole = 0;
  const auto holder = std::make_shared<Holder>();
  Application app(Quiet());
  REQUIRE_OK(app.extensions().Register<Filter>("holder", holder));
  const auto provider = std::make_shared<TestProvider>([&](ServerCall&, const Note& in, Note&) {
    holder->barrier.Hold();
    if (in.SerializeAsString() != original.SerializeAsString()) return absl::DataLossError("torn");
    return ++whole == 1 ? absl::UnavailableError("not now") : absl::OkStatus();
  });
  const auto address = [&] {
    return Must(app.Export(provider, scheme + "://127.0.0.1:0")).url().Address();
  };
  const auto echo =
      Must(app.Refer<EchoConsumer>(Cat(scheme, "://", address(), ",", address(), "?", kPatient,
                                       "idempotent=true", held ? "&filter=holder" : "")));

  Outcomes outcomes;
  echo.Say(*std::make_unique<Note>(original), outcomes.Callback());
  holder->barrier.Open();
  CHECK_OK(outcomes.Await(1).at(0));
  holder->Join();
  CHECK(whole == 2);
  CHECK(holder->sevens == (held ? 2 : 0));
  CHECK(holder->marked == 0);
}

// Sends a message of any type as the request of Say().
struct LooseEcho {
  static const auto& TandemService() { return EchoConsumer::TandemService(); }
  explicit LooseEcho(const internal::Stub& given) : stub(given) {}

  internal::Stub stub;
};

TEST_CASE_METHOD(Pair, "a request that protobuf cannot carry fails, and reaches no handler") {
  const std::string scheme = GENERATE("dubbo", "tri");
  const std::string query = GENERATE("", "cluster=forking", "filter=holder");
  CAPTURE(scheme, query);
  const auto holder = std::make_shared<Holder>();
  REQUIRE_OK(app.extensions().Register<Filter>("holder", holder));
  Outcomes outcomes;
  Join(scheme, "", query).Say(MakeNote("\xff"), outcomes.Callback());
  holder->barrier.Open();
  CHECK_FALSE(outcomes.Await(1).at(0).ok());
  holder->Join();
  CHECK(runs == 0);
}

TEST_CASE("a request that lacks a required field is not sent") {
  Application app(Quiet());
  const Exported exported = Must(app.Export(std::make_shared<TestProvider>(),
                                            Cat(GENERATE("dubbo", "tri"), "://127.0.0.1:0")));
  const auto echo =
      Must(app.Refer<LooseEcho>(At(exported, Cat(kPatient, GENERATE("", "cluster=forking")))));
  google::protobuf::UninterpretedOption::NamePart partial;  // Its bytes would make a Note.
  partial.set_name_part("text");
  bool never_ran = false;
  CHECK_THAT(MessageOf(echo.stub.Call<Note>(0, partial, CallOptions().KeepNeverRan(never_ran))),
             Has("lacks required fields"));
  CHECK(never_ran);
}

}  // namespace
}  // namespace tandem::test
