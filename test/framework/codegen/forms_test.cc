// The three forms of provider against the three forms of call.

#include <concepts>
#include <future>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "echo.tandem.h"
#include "test/framework/codegen/fixture.h"

namespace tandem::test {
namespace {

using forms::EchoConsumer;
using forms::Text;
using Result = absl::StatusOr<Text>;

// What every form of provider does with a request.
absl::Status Answer(ServerCall& call, const Text& request, Text& reply) {
  if (request.value() == "throw") throw std::runtime_error("out of cheese");
  if (request.value() == "throw int") throw 42;
  if (request.value() == "fail") return absl::NotFoundError("no such cheese");
  reply.set_value(request.value() + std::string(call.attachments().Get("suffix").value_or("")));
  return absl::OkStatus();
}

class BlockingEcho final : public forms::EchoProvider {
  absl::Status Say(ServerCall& call, const Text& request, Text& reply) override {
    return Answer(call, request, reply);
  }
};

class DeferredEcho final : public forms::EchoDeferredProvider {
  void Say(ServerCall& call, const Text& request, Responder<Text> responder) override {
    Text reply;
    const absl::Status status = Answer(call, request, reply);
    responder.Send(status.ok() ? Result(reply) : status);
  }
};

class CoEcho final : public forms::EchoCoProvider {
  Coroutine<absl::Status> Say(ServerCall& call, const Text& request, Text& reply) override {
    co_return Answer(call, request, reply);
  }
};

// Answers after a call of its own, so on another thread than the one it began on.
class CoRelay final : public forms::EchoCoProvider {
 public:
  explicit CoRelay(EchoConsumer next) : next_(std::move(next)) {}

 private:
  Coroutine<absl::Status> Say(ServerCall& call, const Text& request, Text& reply) override {
    const Result relayed = co_await next_.Say(kAwait, With<Text>("ping"), CallOptions(call));
    if (!relayed.ok()) co_return relayed.status();
    co_return Answer(call, request, reply);
  }

  EchoConsumer next_;
};

std::shared_ptr<Provider> MakeProvider(const std::string& form, Application& app) {
  if (form == "blocking") return std::make_shared<BlockingEcho>();
  if (form == "deferred") return std::make_shared<DeferredEcho>();
  if (form == "coroutine") return std::make_shared<CoEcho>();
  return std::make_shared<CoRelay>(Connect<EchoConsumer>(app, std::make_shared<BlockingEcho>()));
}

// A callback that can only be moved, and the future that it fulfils.
auto MakeCallback(std::future<Result>& future) {
  std::promise<Result> promise;
  future = promise.get_future();
  return [promise = std::move(promise)](Result result) mutable {
    promise.set_value(std::move(result));
  };
}

template <class... Options>
Coroutine<Result> AwaitSay(EchoConsumer echo, Text request, Options... options) {
  co_return co_await echo.Say(kAwait, request, options...);
}

template <class... Options>
Result Say(const std::string& form, const EchoConsumer& echo, const std::string& text,
           const Options&... options) {
  if (form == "blocking") return echo.Say(With<Text>(text), options...);
  if (form == "await") return Wait(AwaitSay(echo, With<Text>(text), options...));
  std::future<Result> future;
  echo.Say(With<Text>(text), options..., MakeCallback(future));
  return future.get();
}

TEST_CASE("every form of call gets the replies, errors and exceptions of every form of provider") {
  const std::string url = GENERATE(kLoopbackUrl, kInprocUrl);
  const std::string provider =
      GENERATE(as<std::string>(), "blocking", "deferred", "coroutine", "suspending coroutine");
  Application app("forms");
  const auto echo = Connect<EchoConsumer>(app, MakeProvider(provider, app), url);

  for (const std::string form : {"blocking", "callback", "await"}) {
    CAPTURE(url, provider, form);
    CHECK(Say(form, echo, "fail").status() == absl::NotFoundError("no such cheese"));
    const Result thrown = Say(form, echo, "throw");
    CHECK_THAT(MessageOf(thrown), Has("out of cheese"));
    CHECK(absl::IsUnknown(thrown.status()));
    CHECK(absl::IsUnknown(Say(form, echo, "throw int").status()));

    CHECK(Must(Say(form, echo, "hello")).value() == "hello");
    CHECK(Must(Say(form, echo, "hello", CallOptions().Attach("suffix", "!"))).value() == "hello!");
  }

  const Result missing = echo.Missing({});
  CHECK(absl::IsUnimplemented(missing.status()));
  CHECK_THAT(MessageOf(missing), Has("forms.Echo.Missing"));
}

// Temporaries inside co_await are what g++ 12 gets wrong.
Coroutine<std::string> AwaitWithTemporaries(EchoConsumer echo) {
  const Result braces = co_await echo.Say(kAwait, {}, {});
  const Result chained =
      co_await echo.Say(kAwait, With<Text>("a"), CallOptions().Attach("suffix", "b"));
  co_return braces.value().value() + chained.value().value();
}

TEST_CASE("braces and temporaries serve as requests and options") {
  Application app("forms");
  const auto echo = Connect<EchoConsumer>(app, std::make_shared<BlockingEcho>());
  CHECK_OK(echo.Say({}, {}));
  std::future<Result> future;
  echo.Say({}, {}, MakeCallback(future));
  CHECK_OK(future.get());
  CHECK(Wait(AwaitWithTemporaries(echo)) == "ab");
}

// Gives the responder of its one call to the test.
class Lender final : public forms::EchoDeferredProvider {
 public:
  struct Loan {
    const Text* request;
    Responder<Text> responder;
  };
  Loan Borrow() { return future_.get(); }

 private:
  void Say(ServerCall& /*call*/, const Text& request, Responder<Text> responder) override {
    promise_.set_value({.request = &request, .responder = std::move(responder)});
  }

  std::promise<Loan> promise_;
  std::future<Loan> future_ = promise_.get_future();
};

TEST_CASE("a responder ends its call exactly once, from any thread") {
  STATIC_REQUIRE_FALSE(std::copy_constructible<Responder<Text>>);
  const std::string url = GENERATE(kLoopbackUrl, kInprocUrl);
  const std::string form = GENERATE(as<std::string>(), "blocking", "callback", "await");
  CAPTURE(url, form);
  Application app("forms");
  const auto lender = std::make_shared<Lender>();
  const auto echo = Connect<EchoConsumer>(app, lender, url);
  std::future<Result> result =
      std::async(std::launch::async, [&] { return Say(form, echo, "later"); });

  SECTION("the request lives until the first Send, and a second does nothing") {
    Lender::Loan loan = lender->Borrow();
    loan.responder.Send(*loan.request);
    loan.responder.Send(With<Text>("again"));
    loan.responder.Send(absl::AbortedError("and again"));
    CHECK(Must(result.get()).value() == "later");
  }
  SECTION("dropping it fails the call before its deadline") {
    lender->Borrow();
    CHECK(absl::IsInternal(result.get().status()));
  }
}

TEST_CASE("a call made inside a blocking handler ends no later than the handler's own") {
  class TimeTeller final : public forms::EchoProvider {
    absl::Status Say(ServerCall& call, const Text& /*request*/, Text& reply) override {
      reply.set_value(call.TimeLeft() <= absl::Seconds(20) ? "inherited" : "its own");
      return absl::OkStatus();
    }
  };
  class Relay final : public forms::EchoProvider {
   public:
    explicit Relay(EchoConsumer next) : next_(std::move(next)) {}

   private:
    absl::Status Say(ServerCall& /*call*/, const Text& request, Text& reply) override {
      reply = next_.Say(request).value();
      return absl::OkStatus();
    }
    EchoConsumer next_;
  };
  Application app("forms");
  const auto teller = Connect<EchoConsumer>(app, std::make_shared<TimeTeller>());
  const auto relay = Connect<EchoConsumer>(app, std::make_shared<Relay>(teller));
  CHECK(Must(teller.Say({})).value() == "its own");
  CHECK(Must(relay.Say({}, CallOptions().SetTimeout(absl::Seconds(20)))).value() == "inherited");
}

}  // namespace
}  // namespace tandem::test
