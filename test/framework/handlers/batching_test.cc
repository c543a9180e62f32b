// Handlers that take many calls at once.

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <numeric>
#include <stdexcept>

#include "test/framework/handlers/fixture.h"

namespace tandem::test {
namespace {

using testing::ManualClock;
using Sizes = std::vector<size_t>;

// Echoes, and does what a note's text says.
class Model final : public EchoBatchingProvider {
 public:
  absl::Status Say(Batch<Note, Note> batch) override {
    {
      const std::lock_guard lock(mu_);
      sizes_.push_back(batch.size());
    }
    absl::Status outcome;
    for (const auto& [call, request, reply, status] : batch) {
      reply = request;
      if (request.text() == "hold") barrier.Hold();
      if (request.text() == "fail") status = absl::NotFoundError("this one");
      if (request.text() == "fail all") outcome = absl::AbortedError("all");
      if (request.text() == "throw") throw std::runtime_error("out of cheese");
      if (request.text() == "call") reply = next->Say({}).value();
    }
    return outcome;
  }

  Sizes TakeSizes() {
    const std::lock_guard lock(mu_);
    return std::exchange(sizes_, {});
  }

  Barrier barrier;
  std::optional<EchoConsumer> next;

 private:
  std::mutex mu_;
  Sizes sizes_;  // guarded by mu_
};

// A model on inproc://, under a clock that stands still.
struct Batching {
  explicit Batching(std::string_view parameters, ApplicationOptions options = Quiet())
      : app(std::move(options)), echo(testing::Serve<EchoConsumer>(app, model, parameters)) {}
  ~Batching() { model->barrier.Open(); }

  // Each waits until the provider has done all that it can.
  PendingReply<Note> Say(std::string_view text = "", const CallOptions& options = {}) {
    PendingReply<Note> reply = echo.Say(kAwait, MakeNote(text), options);
    clock.Advance(absl::ZeroDuration());
    return reply;
  }
  Sizes SizesAfter(int millis) {
    clock.Advance(Milliseconds(millis));
    return model->TakeSizes();
  }

  const std::shared_ptr<Model> model = std::make_shared<Model>();
  Application app;
  const EchoConsumer echo;
  ManualClock clock;
};

TEST_CASE("a lone caller waits for nobody, whatever the delay and the dispatcher") {
  const std::string parameters =
      GENERATE("", "threads=1&queues=0", "dispatcher=mailbox", "dispatcher=direct",
               "threadpool=adaptive", "threadpool=priority");
  CAPTURE(parameters);
  Batching service("batch.delay=60000&" + parameters);
  for (int i = 0; i < 50; ++i) REQUIRE(Must(service.echo.Say(MakeNote("", i))).number() == i);
  CHECK(service.model->TakeSizes() == Sizes(50, 1));
  CHECK(CodeOf(service.echo.Hold({})) == StatusCode::kUnimplemented);
}

TEST_CASE("the calls that wait for the one thread go in full batches") {
  Batching service("threads=1&queues=100&batch.size=4");
  service.Say("hold");
  for (int i = 0; i < 10; ++i) service.Say();
  service.model->barrier.Open();
  CHECK(service.SizesAfter(0) == Sizes{1, 4, 4, 2});
}

TEST_CASE("beside a running batch, calls gather until the size or the delay is reached") {
  Batching service("batch.size=3&Say.batch.delay=10");
  service.Say("hold");
  for (int i = 0; i < 5; ++i) service.Say();
  CHECK(service.SizesAfter(9) == Sizes{1, 3});
  CHECK(service.SizesAfter(1) == Sizes{2});
}

TEST_CASE("callers that each wait for their reply come together in one batch") {
  Batching service("threads=1&queues=100&batch.size=8&batch.delay=10");
  service.Say("hold");
  for (int i = 0; i < 3; ++i) service.Say();
  CHECK(service.SizesAfter(1) == Sizes{1});
  service.model->barrier.Open();
  CHECK(service.SizesAfter(1).empty());
  service.Say();
  CHECK(service.SizesAfter(0) == Sizes{4});

  // They have gone, and after the delay the service is idle again.
  service.Say();
  CHECK(service.SizesAfter(9).empty());
  CHECK(service.SizesAfter(1) == Sizes{1});
  service.Say();
  CHECK(service.SizesAfter(0) == Sizes{1});
}

TEST_CASE("a batch starts in time for its most urgent member") {
  Batching service("batch.delay=10000");
  service.Say("hold");
  PendingReply<Note> patient = service.Say();
  PendingReply<Note> urgent = service.Say("", CallOptions().SetTimeout(Milliseconds(100)));
  CHECK(service.SizesAfter(40) == Sizes{1});
  CHECK(service.SizesAfter(10) == Sizes{2});
  CHECK_OK(Wait(patient));
  CHECK_OK(Wait(urgent));
}

TEST_CASE("a batch leaves out the cancelled, and fails its members one by one") {
  Batching service("batch.delay=10");
  service.Say("hold");
  const std::string last = GENERATE("", "fail all", "throw");
  PendingReply<Note> cancelled = service.Say();
  PendingReply<Note> good = service.Say("good");
  PendingReply<Note> bad = service.Say("fail");
  service.Say(last);
  cancelled.Cancel();
  CHECK(service.SizesAfter(10) == Sizes{1, 3});
  CHECK(Wait(bad).status() == absl::NotFoundError("this one"));
  const Outcome outcome = Wait(good);
  CHECK(CodeOf(outcome) == (last.empty()         ? StatusCode::kOk
                            : last == "fail all" ? StatusCode::kAborted
                                                 : StatusCode::kUnknown));
  if (outcome.ok()) CHECK(outcome->text() == "good");
}

TEST_CASE("what a batch calls has the last of its deadlines, and no member's attachments") {
  Batching service("batch.size=2&batch.delay=10");
  service.model->next = testing::Fake<EchoConsumer>(service.app, [](ServerCall& call, const Note&) {
    return MakeNote(call.attachments().Get("tenant").value_or("none"),
                    absl::ToInt64Seconds(call.TimeLeft()));
  });
  service.Say("hold");
  service.Say("", CallOptions().SetTimeout(absl::Seconds(20)));
  const Note seen = Must(
      Wait(service.Say("call", CallOptions().SetTimeout(absl::Seconds(5)).Attach("tenant", "a"))));
  CHECK(seen.text() == "none");
  CHECK(seen.number() == 20);
}

TEST_CASE("the size and the delay change at a refresh, and the calls that wait are kept") {
  ApplicationOptions options = Quiet();
  options.config_file =
      std::filesystem::temp_directory_path() / Cat("tandem-batch-", getpid(), ".properties");
  const auto configure = [&](std::string_view text) { std::ofstream(options.config_file) << text; };
  configure("dubbo.provider.batch.size=3\n");
  Batching service("batch.delay=10", options);
  service.Say("hold");
  for (int i = 0; i < 4; ++i) service.Say();
  CHECK(service.SizesAfter(0) == Sizes{1, 3});

  configure("dubbo.provider.batch.size=0\n");
  CHECK_THAT(MessageOf(service.app.Refresh()), Has("batch.size"));
  configure("dubbo.provider.batch.size=2\ndubbo.provider.batch.delay=50\n");
  REQUIRE_OK(service.app.Refresh());
  std::filesystem::remove(options.config_file);
  service.Say("hold");
  for (int i = 0; i < 3; ++i) service.Say();
  CHECK(service.SizesAfter(0) == Sizes{1, 2});
  CHECK(service.SizesAfter(49) == Sizes{1});
  CHECK(service.SizesAfter(1) == Sizes{1});
}

TEST_CASE("a live change of the pool sets the size, until it is taken back") {
  const auto model = std::make_shared<Model>();
  Application app(Quiet());
  const std::string url =
      GENERATE("inproc://m?threads=1&queues=100", "inproc://m?dispatcher=mailbox");
  REQUIRE_OK(app.Export(model, url + "&batch.size=5&batch.delay=0"));
  REQUIRE_OK(app.Export(std::make_shared<OtherProvider>(), "inproc://m"));
  const auto echo = Must(app.Refer<EchoConsumer>("inproc://m"));
  const std::string pool = "provider:inproc:m/org.tandem.test.Echo";
  CHECK_THAT(MessageOf(app.SetPool(pool, "batch.size=0")), Has("batch.size"));
  CHECK_THAT(MessageOf(app.SetPool("provider:inproc:m", "batch.size=2")), Has("no setting"));
  CHECK_THAT(MessageOf(app.SetPool(pool, "batchsize=2")), Has(", batch.size"));
  const bool taken_back = GENERATE(false, true);
  REQUIRE_OK(app.SetPool(pool, "batch.size=2"));
  if (taken_back) REQUIRE_OK(app.SetPool(pool, "batch.size="));

  ManualClock clock;
  echo.Say(kAwait, MakeNote("hold"));
  REQUIRE(model->barrier.AwaitArrivals(1));
  for (int i = 0; i < 6; ++i) echo.Say(kAwait, {});
  model->barrier.Open();
  clock.Advance(absl::ZeroDuration());
  CHECK(model->TakeSizes() == (taken_back ? Sizes{1, 5, 1} : Sizes{1, 2, 2, 2}));
}

TEST_CASE("under load on a wire, each call gets its own reply") {
  constexpr int kCalls = 2000;
  const std::string scheme = GENERATE("dubbo", "tri");
  const std::string pool = GENERATE("threads=1", "threads=8", "dispatcher=direct");
  CAPTURE(scheme, pool);
  const auto model = std::make_shared<Model>();
  Application app(Quiet());
  const EchoConsumer echo = Connect(app, model, scheme, "queues=-1&batch.size=16&" + pool);
  std::vector<PendingReply<Note>> calls;
  for (int i = 0; i < kCalls; ++i) calls.push_back(echo.Say(kAwait, MakeNote("", i)));
  const std::vector<Outcome> outcomes = Wait(WhenAll(std::move(calls)));
  for (int i = 0; i < kCalls; ++i) REQUIRE(Must(outcomes[i]).number() == i);
  const Sizes sizes = model->TakeSizes();
  CHECK(std::reduce(sizes.begin(), sizes.end()) == kCalls);
  CHECK(std::ranges::max(sizes) <= 16);
}

}  // namespace
}  // namespace tandem::test
