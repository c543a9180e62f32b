// A user's filters, serializations and protocols, with real calls going through them.

#include <atomic>
#include <deque>
#include <future>
#include <stdexcept>
#include <string>
#include <utility>

#include "framework/consumer/reference.h"
#include "tandem/protocol.h"
#include "tandem/serialization.h"
#include "test/support/sides.h"

namespace tandem::test {
namespace {

using absl::StatusCode;

class LambdaFilter final : public Filter {
 public:
  using Body = std::function<void(Invocation&, Invoker&, Completion)>;

  explicit LambdaFilter(Body body) : body_(std::move(body)) {}

  void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
    body_(call, next, std::move(done));
  }

 private:
  const Body body_;
};

void AddFilter(Application& app, std::string_view name, LambdaFilter::Body body,
               const Activation& activation = {}) {
  const auto filter = std::make_shared<LambdaFilter>(std::move(body));
  REQUIRE_OK(app.extensions().Register<Filter>(name, filter, activation));
}

void Append(Attachments& attachments, std::string_view name) {
  attachments.Set("trail", Cat(attachments.Get("trail").value_or(""), name, " "));
}

// Signs the attachments on the way in and on the way out.
LambdaFilter::Body Signing(const std::string& name) {
  return [name](Invocation& call, Invoker& next, Completion done) {
    Append(call.attachments(), name);
    next.Invoke(call, [name, &call, done = std::move(done)](absl::Status status) mutable {
      Append(call.reply_attachments(), name);
      done(std::move(status));
    });
  };
}

TEST_CASE("filters run in order on both sides, and in reverse on the way back") {
  Sides sides(EVERY_WIRE());
  AddFilter(sides.consumer(), "c1", Signing("c1"));
  AddFilter(sides.consumer(), "c2", Signing("c2"), {.sides = {Side::kConsumer}});
  AddFilter(sides.consumer(), "c3", Signing("c3"));
  AddFilter(sides.provider(), "p3", Signing("p3"));
  AddFilter(sides.provider(), "p2", Signing("p2"), {.sides = {Side::kProvider}, .order = 2});
  AddFilter(sides.provider(), "p1", Signing("p1"), {.sides = {Side::kProvider}, .order = 1});
  AddFilter(sides.provider(), "off", Signing("off"), {.sides = {Side::kProvider}});
  sides.Export(std::make_shared<TestProvider>([](ServerCall& call, const Note&, Note&) {
                 call.reply_attachments() = call.attachments();
                 Append(call.reply_attachments(), "handler");
                 return absl::OkStatus();
               }),
               "service.filter=p3,-off");

  Attachments back;
  CHECK_OK(Must(sides.Refer("reference.filter=c1,default,c3"))
               .Say({}, CallOptions().KeepReplyAttachments(back)));
  CHECK(std::string(back.Get("trail").value_or("")) ==
        "c1 c2 c3 p1 p2 p3 handler p3 p2 p1 c3 c2 c1 ");
}

TEST_CASE("a filter that refuses, throws or drops a call fails that call alone") {
  Sides sides(EVERY_WIRE());
  const bool on_provider = GENERATE(true, false);
  AddFilter(on_provider ? sides.provider() : sides.consumer(), "moody",
            [](Invocation& call, Invoker& next, Completion done) {
              const std::string& mood = static_cast<const Note&>(call.request()).text();
              if (mood == "refuse") return done(absl::UnauthenticatedError("who?"));
              if (mood == "throw") throw std::runtime_error("out of sorts");
              if (mood != "drop") next.Invoke(call, std::move(done));
            },
            {.sides = {on_provider ? Side::kProvider : Side::kConsumer}});
  const EchoConsumer echo = sides.Join(std::make_shared<TestProvider>());

  CHECK(echo.Say(MakeNote("refuse")).status() == absl::UnauthenticatedError("who?"));
  CHECK_THAT(MessageOf(echo.Say(MakeNote("throw"))), Has("out of sorts"));
  CHECK(echo.Say(MakeNote("drop")).status().code() == StatusCode::kInternal);
  CHECK_OK(echo.Say({}));
}

TEST_CASE("a filter may pass a call on from another thread, after the request is gone") {
  Sides sides(EVERY_WIRE());
  absl::AnyInvocable<void()> later;
  AddFilter(sides.consumer(), "later", [&](Invocation& call, Invoker& next, Completion done) {
    later = [&call, &next, done = std::move(done)]() mutable {
      next.Invoke(call, std::move(done));
    };
  });
  const EchoConsumer echo = sides.Join(std::make_shared<TestProvider>(), "reference.filter=later");
  Outcomes outcomes;
  echo.Say(MakeNote(std::string(100, 't')), outcomes.Callback());
  std::async(std::launch::async, std::move(later)).get();
  CHECK(Must(outcomes.Await(1).at(0)).text() == std::string(100, 't'));
}

TEST_CASE("a consumer with too many unfinished calls makes the next one wait for room") {
  Sides sides;
  std::deque<Completion> parked;
  AddFilter(sides.consumer(), "park", [&](Invocation& call, Invoker& next, Completion done) {
    if (call.method().name() == "Say") return next.Invoke(call, std::move(done));
    parked.push_back(std::move(done));
  });
  const EchoConsumer echo = sides.Join(std::make_shared<TestProvider>(), "reference.filter=park");
  std::atomic<int> finished = 0;
  const Note note;
  for (int i = 0; i < Reference::kMostUnfinished; ++i) {
    echo.Hold(note, [&](const Outcome&) { ++finished; });
  }

  // A caller waits until its deadline, and a callback not at all.
  Outcomes refused;
  echo.Say(note, CallOptions().SetTimeout(absl::Milliseconds(10)), refused.Callback());
  Must(sides.Refer()).Say(note, [&](const Outcome&) {
    echo.Say(note, CallOptions().SetTimeout(absl::InfiniteDuration()), refused.Callback());
  });
  const std::vector<Outcome> refusals = refused.Await(2);
  CHECK(CountOf(refusals, StatusCode::kResourceExhausted) == 2);
  CHECK_THAT(MessageOf(refusals.at(0)), Has("65536"));

  Outcomes admitted;
  auto waiting = std::async(std::launch::async, [&] { echo.Say(note, admitted.Callback()); });
  for (Completion& done : parked) done(absl::OkStatus());
  waiting.get();
  CHECK_OK(admitted.Await(1).at(0));
  CHECK(finished == Reference::kMostUnfinished);
}

// The built-in protobuf format under an id of its own.
class Renumbered final : public Serialization {
 public:
  Renumbered(Application& app, uint8_t id)
      : id_(id), inner_(Must(app.extensions().Get<Serialization>("protobuf"))) {}

  uint8_t id() const override { return id_; }
  std::unique_ptr<ObjectWriter> NewWriter(std::string& body) const override {
    ++writers;
    return inner_->NewWriter(body);
  }
  std::unique_ptr<ObjectReader> NewReader(std::string_view body) const override {
    ++readers;
    return inner_->NewReader(body);
  }

  mutable std::atomic<int> writers{0};
  mutable std::atomic<int> readers{0};

 private:
  const uint8_t id_;
  const std::shared_ptr<Serialization> inner_;
};

std::shared_ptr<Renumbered> AddSerialization(Application& app, uint8_t id) {
  auto serialization = std::make_shared<Renumbered>(app, id);
  REQUIRE_OK(app.extensions().Register<Serialization>("mine", serialization));
  return serialization;
}

TEST_CASE("a user's serialization carries calls, and the provider answers in it") {
  Sides sides("mine");
  const auto at_provider = AddSerialization(sides.provider(), 31);
  const auto at_consumer = AddSerialization(sides.consumer(), 31);
  CHECK(Must(sides.Join(std::make_shared<TestProvider>()).Say(MakeNote("hi"))).text() == "hi");
  CHECK(at_provider->readers > 0);
  CHECK(at_provider->writers > 0);
  CHECK(at_consumer->readers > 0);
}

TEST_CASE("a provider that lacks the consumer's serialization says so") {
  Sides sides("mine");
  AddSerialization(sides.consumer(), 31);
  const Outcome outcome = sides.Join(std::make_shared<TestProvider>()).Say({});
  CHECK(outcome.status().code() == StatusCode::kInvalidArgument);
  CHECK_THAT(MessageOf(outcome), Has("id 31") && Has("serialization=hessian2"));
}

TEST_CASE("a serialization whose id is taken or does not fit a frame is refused") {
  Application app(Quiet());
  const int id = GENERATE(0, 2, 32);
  AddSerialization(app, id);
  const auto exported = app.Export(std::make_shared<TestProvider>(), AnyPort());
  CHECK_THAT(MessageOf(exported), Has(Cat("mine has the id ", id)));
}

// Hands each call straight to the service that was exported last, on the caller's thread.
class ShortcutProtocol final : public Protocol {
 public:
  absl::StatusOr<std::unique_ptr<Exporter>> Export(const Url& url,
                                                   std::shared_ptr<Service> service) override {
    if (const auto started = service->Start(nullptr); !started.ok()) return started.status();
    service_ = service;
    return std::make_unique<Holder>(Url(url).SetPort(7), std::move(service));
  }

  absl::StatusOr<std::shared_ptr<Invoker>> Refer(
      const Url& /*url*/, const google::protobuf::ServiceDescriptor& /*service*/) override {
    return std::make_shared<Caller>(service_);
  }

 private:
  class Holder final : public Exporter {
   public:
    Holder(Url url, std::shared_ptr<Service> service)
        : url_(std::move(url)), service_(std::move(service)) {}
    const Url& url() const override { return url_; }

   private:
    const Url url_;
    const std::shared_ptr<Service> service_;
  };

  class Served final : public ServerCall {
   public:
    explicit Served(Invocation& call) {
      method_ = &call.method();
      request_ = &call.request();
      reply_ = &call.reply();
      attachments() = call.attachments();
    }
  };

  class Caller final : public Invoker {
   public:
    explicit Caller(std::weak_ptr<Service> service) : service_(std::move(service)) {}

    void Invoke(Invocation& call, Completion done) override {
      const std::shared_ptr<Service> service = service_.lock();
      if (service == nullptr) return done(absl::UnavailableError("unexported"));
      const auto served = std::make_shared<Served>(call);
      service->Invoke(*served,
                      [served, &call, done = std::move(done)](absl::Status status) mutable {
                        call.reply_attachments() = served->reply_attachments();
                        done(std::move(status));
                      });
    }

   private:
    const std::weak_ptr<Service> service_;
  };

  std::weak_ptr<Service> service_;
};

TEST_CASE("a user's protocol gets its scheme, the filters and the promises of a callback") {
  Application app(Quiet());
  const auto provider = std::make_shared<ParkingProvider>();
  CHECK_THAT(MessageOf(app.Export(provider, "shortcut://here")),
             Has("shortcut") && Has("dubbo, grpc, inproc, tri"));
  REQUIRE_OK(app.extensions().Register<Protocol>("shortcut", std::make_shared<ShortcutProtocol>()));
  AddFilter(app, "c", Signing("c"));
  AddFilter(app, "p", Signing("p"));
  const Exported exported = Must(app.Export(provider, "shortcut://here?filter=p"));
  CHECK(exported.url().port() == 7);
  const auto echo = Must(app.Refer<EchoConsumer>("shortcut://here?filter=c&timeout=60000"));

  Attachments back;
  CHECK(Must(echo.Say(MakeNote("hi"), CallOptions().KeepReplyAttachments(back))).text() == "hi");
  CHECK(std::string(back.Get("trail").value_or("")) == "p c ");

  Outcomes threads;
  echo.Say({},
           [report = threads.Callback()](const Outcome&) { report(MakeNote(ThisThreadName())); });
  CHECK(Must(threads.Await(1).at(0)).text() != ThisThreadName());

  exported.Unexport();
  CHECK(echo.Say({}).status() == absl::UnavailableError("unexported"));
  CHECK(Eventually([&] { return provider->stops == 1; }));
}

}  // namespace
}  // namespace tandem::test
