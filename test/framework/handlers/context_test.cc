// What passes from a call to the calls that it causes.

#include <future>
#include <set>
#include <thread>

#include "absl/strings/str_join.h"
#include "test/framework/handlers/fixture.h"

namespace tandem::test {
namespace {

// Replies with its attachments, sorted, and the seconds that it had.
std::shared_ptr<Provider> NewWitness() {
  return std::make_shared<TestProvider>([](ServerCall& call, const Note& /*request*/, Note& reply) {
    std::set<std::string> entries;
    for (const auto& [key, value] : call.attachments()) entries.insert(Cat(key, "=", value));
    reply = MakeNote(absl::StrJoin(entries, " "), absl::ToInt64Seconds(call.TimeLeft()));
    return absl::OkStatus();
  });
}

class ScriptedDeferred final : public EchoDeferredProvider {
 public:
  using Handler = std::function<void(ServerCall&, const Note&, Responder<Note>)>;

  explicit ScriptedDeferred(Handler say) : say_(std::move(say)) {}

  void Say(ServerCall& call, const Note& request, Responder<Note> responder) override {
    say_(call, request, std::move(responder));
  }

 private:
  const Handler say_;
};

auto SendingTo(Responder<Note> responder) {
  return [responder = std::move(responder)](Outcome outcome) mutable {
    responder.Send(std::move(outcome));
  };
}

absl::Status Keep(const Outcome& outcome, Note& reply) {
  if (outcome.ok()) reply = *outcome;
  return outcome.status();
}

// Each calls `next` with an empty note, and then with the request. None passes its call along.
std::shared_ptr<Provider> NewRelay(std::string_view form, const EchoConsumer& next,
                                   const CallOptions& options = {}) {
  if (form == "blocking") {
    return std::make_shared<TestProvider>([=](ServerCall&, const Note& request, Note& reply) {
      next.Say({}).IgnoreError();
      return Keep(next.Say(request, options), reply);
    });
  }
  if (form == "deferred") {
    return std::make_shared<ScriptedDeferred>(
        [=](ServerCall&, const Note& request, Responder<Note> responder) {
          next.Say({}, [=, &request, send = SendingTo(std::move(responder))](Outcome) mutable {
            next.Say(request, options, std::move(send));
          });
        });
  }
  return std::make_shared<ScriptedCoroutine>(
      [=](ServerCall&, const Note& request, Note& reply) -> Coroutine<absl::Status> {
        const Note empty;
        (co_await next.Say(kAwait, empty)).IgnoreError();
        (co_await Sleep(Milliseconds(1))).IgnoreError();
        const Outcome outcome = co_await next.Say(kAwait, request, options);
        co_return Keep(outcome, reply);
      });
}

#define EACH_FORM() GENERATE(as<std::string>(), "blocking", "deferred", "coroutine")

TEST_CASE("attachments and the deadline pass through each form of handler, and no secret does") {
  const std::string form = EACH_FORM();
  const auto [in, out] = GENERATE(
      table<std::string, std::string>({{"dubbo", "tri"}, {"tri", "dubbo"}, {"inproc", "inproc"}}));
  CAPTURE(form, in, out);
  Application app(Quiet());
  const EchoConsumer relay =
      Connect(app, NewRelay(form, Connect(app, NewWitness(), out)), in, "threads=1&queues=9");

  CallOptions options;
  for (const char* key : {"Tenant", "TX_XID", "dubbo.tag", "sw8", "x-b3-traceid"}) {
    options.Attach(key, "v");
  }
  for (const char* key :
       {"token", "Authorization", "cookie", "X-Api-Key", "access_token", "ak", "signature",
        "x-forwarded-authorization", "async", "user-agent", "Accept-Language", "lb_adaptive",
        "dubbo.force.tag", "hash.key", "input"}) {
    options.Attach(key, "not for the next hop");
  }
  const Note seen = Must(relay.Say({}, options.SetTimeout(absl::Seconds(30))));
  CHECK(seen.text() == "TX_XID=v Tenant=v dubbo.tag=v sw8=v x-b3-traceid=v");
  CHECK(seen.number() < 30);

  const Note next = Must(relay.Say({}, CallOptions().SetTimeout(absl::Hours(1))));
  CHECK(next.text().empty());
  CHECK(next.number() > 30);
}

TEST_CASE(
    "cancelling a call cancels the calls of each form of handler, even with their own token") {
  const std::string form = EACH_FORM();
  const std::string scheme = GENERATE("tri", "inproc");
  CAPTURE(form, scheme);
  const std::stop_source unused;
  const auto sleeper = std::make_shared<Sleeper>();
  Application app(Quiet());
  const EchoConsumer relay = Connect(app,
                                     NewRelay(form, Connect(app, sleeper, scheme),
                                              CallOptions().SetCancellation(unused.get_token())),
                                     scheme);

  PendingReply<Note> reply = relay.Say(kAwait, MakeNote("", kAnHour));
  REQUIRE(Eventually([&] { return sleeper->begun == 2; }));
  reply.Cancel();
  CHECK(CodeOf(Wait(reply)) == StatusCode::kCancelled);
  CHECK(Eventually([&] { return sleeper->cancelled == 1; }));
}

TEST_CASE("a longer timeout frees a callback from the deadline, and Detach() frees any call") {
  const std::string form = EACH_FORM();
  CAPTURE(form);
  Application app(Quiet());
  const EchoConsumer witness = Connect(app, NewWitness(), "inproc");
  const auto seen_with = [&](const CallOptions& options) {
    return Must(Connect(app, NewRelay(form, witness, options), "inproc")
                    .Say({}, CallOptions().Attach("tenant", "acme")));
  };
  const Note timed = seen_with(CallOptions().SetTimeout(absl::Hours(1)));
  CHECK((timed.number() > 60) == (form == "deferred"));
  const Note detached = seen_with(CallOptions().SetTimeout(absl::Hours(1)).Detach());
  CHECK(detached.number() > 60);
  CHECK(detached.text() == "tenant=acme");
  CHECK(seen_with(CallOptions().Attach("TENANT", "own")).text() == "TENANT=own");
  CHECK(seen_with(CallOptions().InheritNothing()).text().empty());
}

TEST_CASE(
    "a callback with a short timeout is cancelled with its call, and nothing is after a reply") {
  const bool replies = GENERATE(false, true);
  const auto sleeper = std::make_shared<Sleeper>();
  Application app(Quiet());
  const EchoConsumer next = Connect(app, sleeper, "inproc");
  const auto handler = [&](ServerCall&, const Note& request, Responder<Note> responder) {
    next.Say(MakeNote("", 10), CallOptions().SetTimeout(absl::Seconds(5)), [](const Outcome&) {});
    if (replies) responder.Send(request);
    next.Say(MakeNote("", 10), CallOptions().Detach(), SendingTo(std::move(responder)));
  };
  const EchoConsumer echo = Connect(app, std::make_shared<ScriptedDeferred>(handler), "inproc");
  testing::ManualClock clock;
  const PendingReply<Note> reply = echo.Say(kAwait, {});
  REQUIRE(Eventually([&] { return sleeper->begun == 2 && (!replies || reply.ready()); }));
  reply.Cancel();
  clock.Advance(Milliseconds(10));
  CHECK(sleeper->cancelled == (replies ? 0 : 1));
}

// Once a call has been answered, notes what a call of its own would inherit.
class AuditFilter final : public Filter {
 public:
  explicit AuditFilter(EchoConsumer witness) : witness_(std::move(witness)) {}

  void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
    next.Invoke(call, [this, done = std::move(done)](absl::Status status) mutable {
      witness_.Say({}, audits.Callback());
      done(std::move(status));
    });
  }
  Outcomes audits;

 private:
  const EchoConsumer witness_;
};

TEST_CASE("a handler that answers another's call leaves nothing of its own in that") {
  const auto parking = std::make_shared<ParkingProvider>();
  Application app(Quiet());
  const auto filter = std::make_shared<AuditFilter>(Connect(app, NewWitness(), "inproc"));
  REQUIRE_OK(app.extensions().Register<Filter>("audit", filter));
  PendingReply<Note> parked = Connect(app, parking, "inproc", "filter=audit").Hold(kAwait, {});
  const auto notifier = std::make_shared<TestProvider>([&](ServerCall&, const Note& note, Note&) {
    parking->Take().Send(note);
    return absl::OkStatus();
  });
  REQUIRE_OK(Connect(app, notifier, "inproc").Say({}, CallOptions().Attach("tenant", "acme")));
  CHECK_OK(Wait(parked));
  CHECK(Must(filter->audits.Await(1).at(0)).text().empty());
}

TEST_CASE("what outlives a call keeps its attachments and loses its deadline") {
  std::promise<Outcome> after_reply;
  std::promise<Outcome> spawned;
  Application app(Quiet());
  const EchoConsumer witness = Connect(app, NewWitness(), "inproc");
  const auto background = [&]() -> Coroutine<Outcome> {
    const Note empty;
    co_return co_await witness.Say(kAwait, empty);
  };
  const auto handler = [&](ServerCall& call, const Note& request, Responder<Note> responder) {
    call.attachments().Erase("private");
    Spawn(background(), [&](Outcome outcome) { spawned.set_value(std::move(outcome)); });
    call.attachments().Set("added", "1");
    responder.Send(request);
    after_reply.set_value(witness.Say({}));
  };
  REQUIRE_OK(Connect(app, std::make_shared<ScriptedDeferred>(handler), "inproc")
                 .Say({}, CallOptions()
                              .SetTimeout(absl::Seconds(30))
                              .Attach("tenant", "acme")
                              .Attach("private", "1")));
  const Note first = Must(spawned.get_future().get());
  CHECK(first.text() == "tenant=acme");
  CHECK(first.number() > 30);
  const Note second = Must(after_reply.get_future().get());
  CHECK(second.text() == "added=1 tenant=acme");
  CHECK(second.number() > 30);
}

// Hands each call on from a thread of its own, after the pool's task has ended.
class MovingFilter final : public Filter {
 public:
  void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
    thread = std::jthread([&call, &next, done = std::move(done)]() mutable {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      next.Invoke(call, std::move(done));
    });
  }
  std::jthread thread;
};

TEST_CASE("a handler that a filter has moved can still call after it has answered") {
  std::promise<Outcome> after_reply;
  const auto filter = std::make_shared<MovingFilter>();
  Application app(Quiet());
  REQUIRE_OK(app.extensions().Register<Filter>("move", filter));
  const EchoConsumer witness = Connect(app, NewWitness(), "inproc");
  const auto handler = [&](ServerCall&, const Note& request, Responder<Note> responder) {
    responder.Send(request);
    after_reply.set_value(witness.Say(request));
  };
  REQUIRE_OK(Connect(app, std::make_shared<ScriptedDeferred>(handler), "dubbo", "filter=move")
                 .Say({}, CallOptions().Attach("tenant", "acme")));
  CHECK(Must(after_reply.get_future().get()).text() == "tenant=acme");
}

TEST_CASE("a thread of the user's inherits through CallOptions(call), and so does its callback") {
  std::jthread thread;
  Application app(Quiet());
  const EchoConsumer witness = Connect(app, NewWitness(), "inproc");
  const auto handler = [&](ServerCall& call, const Note&, Responder<Note> responder) {
    thread = std::jthread([witness, &call, send = SendingTo(std::move(responder))]() mutable {
      witness.Say({}, CallOptions(call).Attach("once", "1"),
                  [witness, send = std::move(send)](const Outcome&) mutable {
                    witness.Say({}, std::move(send));
                  });
    });
  };
  const Note seen =
      Must(Connect(app, std::make_shared<ScriptedDeferred>(handler), "inproc")
               .Say({}, CallOptions().SetTimeout(absl::Seconds(30)).Attach("tenant", "acme")));
  CHECK(seen.text() == "tenant=acme");
  CHECK(seen.number() < 30);
}

TEST_CASE("a coroutine that another call's handler resumes keeps its own tenant") {
  struct Park : std::suspend_always {
    explicit Park(std::promise<std::coroutine_handle<>>& slot) : parked(&slot) {}
    void await_suspend(std::coroutine_handle<> self) const { parked->set_value(self); }
    std::promise<std::coroutine_handle<>>* parked;
  };
  std::promise<std::coroutine_handle<>> parked;
  Outcomes outcomes;
  Application app(Quiet());
  const EchoConsumer witness = Connect(app, NewWitness(), "inproc");
  const auto of_nobody = [&]() -> Coroutine<Outcome> {
    const Note empty;
    co_await Park(parked);
    co_return co_await witness.Say(kAwait, empty);
  };
  Spawn(of_nobody(), outcomes.Callback());
  const auto resumer = std::make_shared<TestProvider>([&](ServerCall&, const Note&, Note&) {
    parked.get_future().get().resume();
    return absl::OkStatus();
  });
  REQUIRE_OK(Connect(app, resumer, "inproc").Say({}, CallOptions().Attach("tenant", "acme")));
  CHECK(Must(outcomes.Await(1).at(0)).text().empty());
}

TEST_CASE("an inherited attachment that no header can carry is left out, and an own one refused") {
  Application app(Quiet());
  const EchoConsumer witness = Connect(app, NewWitness(), "tri");
  const EchoConsumer relay = Connect(app, NewRelay("blocking", witness), "dubbo");
  const CallOptions options =
      CallOptions().Attach("a b", "1").Attach("lines", "1\n2").Attach("user", "张三");
  CHECK(Must(relay.Say({}, options)).text() == "user=张三");
  CHECK(CodeOf(witness.Say({}, options)) == StatusCode::kInvalidArgument);
}

TEST_CASE("a Java object among the attachments passes on whole, unless its key is a secret's") {
  Application app(Quiet());
  const auto witness = std::make_shared<TestProvider>([](ServerCall& call, const Note&,
                                                         Note& reply) {
    reply.set_number(static_cast<int64_t>(call.attachments().size()));
    reply.set_data(
        GetJavaAttachment(call.attachments(), "shard").value_or(JavaValue()).SerializeAsString());
    return absl::OkStatus();
  });
  Attachments objects;
  SetJavaAttachment(objects, "shard", MakeJava(7));
  SetJavaAttachment(objects, "ak", MakeJava(8));
  CallOptions options;
  for (const auto& [key, value] : objects) options.Attach(key, value);
  const Note seen = Must(
      Connect(app, NewRelay("blocking", Connect(app, witness, "dubbo")), "dubbo").Say({}, options));
  CHECK(seen.number() == 2);
  CHECK(seen.data() == MakeJava(7).SerializeAsString());
}

}  // namespace
}  // namespace tandem::test
