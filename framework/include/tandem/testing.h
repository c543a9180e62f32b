#pragma once

// For unit tests, in any framework. Nothing here opens a socket. What cannot be set up throws, so
// that the test fails with the reason.

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "google/protobuf/descriptor.h"
#include "tandem/tandem.h"

namespace tandem {
namespace internal {

// How a fake answers: the rpc with that name, or without one each unary rpc with those messages.
struct FakeRpc {
  std::string name;
  const google::protobuf::Descriptor* request;
  const google::protobuf::Descriptor* reply;  // null for any
  std::function<Coroutine<absl::Status>(ServerCall&)> answer;
};

std::shared_ptr<Provider> MakeFakeProvider(const google::protobuf::ServiceDescriptor& service,
                                           std::vector<FakeRpc> rpcs);
// Returns the URL to refer to.
std::string ExportForTest(Application& app, const std::shared_ptr<Provider>& provider,
                          const google::protobuf::ServiceDescriptor& service,
                          std::string_view parameters);

template <class Result>
Coroutine<Result> Ready(Result result) {
  co_return result;
}
template <class Result>
Coroutine<Result> Ready(Coroutine<Result> coroutine) {
  return coroutine;
}

template <class Result>
using FakeOutcome = typename Fallible<AwaitResult<decltype(Ready(std::declval<Result>()))>>::type;

template <class Result, class Parameter>
Coroutine<absl::Status> AnswerBy(const std::function<Result(ServerCall&, Parameter)>& answer,
                                 ServerCall& call) {
  const auto& request = static_cast<const std::remove_cvref_t<Parameter>&>(call.request());
  Coroutine running = internal::Ready(answer(call, request));
  FakeOutcome<Result> outcome = co_await std::move(running);
  if constexpr (std::is_same_v<FakeOutcome<Result>, absl::Status>) {
    co_return outcome;
  } else {
    if (!outcome.ok()) co_return outcome.status();
    static_cast<typename FakeOutcome<Result>::value_type&>(call.reply()) = *std::move(outcome);
    co_return absl::OkStatus();
  }
}

template <class Result, class Parameter>
FakeRpc FakeRpcOf(std::function<Result(ServerCall&, Parameter)> answer) {
  FakeRpc rpc{"", std::remove_cvref_t<Parameter>::descriptor(), nullptr,
              [answer = std::move(answer)](ServerCall& call) { return AnswerBy(answer, call); }};
  if constexpr (!std::is_same_v<FakeOutcome<Result>, absl::Status>) {
    rpc.reply = FakeOutcome<Result>::value_type::descriptor();
  }
  return rpc;
}
template <class Result, class Parameter>
FakeRpc FakeRpcOf(std::function<Result(Parameter)> answer) {
  using Request = std::remove_cvref_t<Parameter>;
  return FakeRpcOf(std::function(
      [answer = std::move(answer)](ServerCall& /*call*/, const Request& request) -> Result {
        return answer(request);
      }));
}

template <class Answer>
FakeRpc ToFakeRpc(Answer answer) {
  if constexpr (std::is_same_v<Answer, FakeRpc>) {
    return answer;
  } else {
    static_assert(
        requires { std::function(answer); },
        "a fake's lambda must name its request's type, which chooses the rpc");
    return internal::FakeRpcOf(std::function(std::move(answer)));
  }
}

}  // namespace internal

namespace testing {

// Serves `provider` inside `app`, and returns a consumer of it. Every form of handler and of call
// works, streams too, with the pools and the filters that `parameters` ask for. Unless they say
// otherwise, a call has a minute and a batch never waits.
template <class Consumer>
Consumer Serve(Application& app, const std::shared_ptr<Provider>& provider,
               std::string_view parameters = {}) {
  return app
      .Refer<Consumer>(
          internal::ExportForTest(app, provider, Consumer::TandemService(), parameters))
      .value();
}

// A consumer whose unary calls are answered by lambdas, one at a time, so they need no lock.
//
//   auto users = Fake<demo::UsersConsumer>(app, [](const demo::Id& id) { return Ada(); });
//
// A lambda takes `const Request&`, perhaps after `ServerCall&`. It returns a Reply, an
// absl::Status, an absl::StatusOr<Reply>, or a Coroutine of one. It answers the rpcs that have
// those messages, and any other fails with kUnimplemented.
template <class Consumer, class... Answers>
Consumer Fake(Application& app, Answers... answers) {
  return Serve<Consumer>(app,
                         internal::MakeFakeProvider(Consumer::TandemService(),
                                                    {internal::ToFakeRpc(std::move(answers))...}),
                         "dispatcher=mailbox");
}

// For Fake(): a lambda that answers only the rpc of this name, and comes first for that.
template <class Answer>
internal::FakeRpc On(std::string_view rpc, Answer answer) {
  internal::FakeRpc named = internal::ToFakeRpc(std::move(answer));
  named.name = rpc;
  return named;
}

// A call that no caller has sent, with which to call a handler or a filter as a plain function.
// Its request() and reply() are empty. Threads: one at a time, but Cancel() is for any.
class FakeCall final : public ServerCall {
 public:
  // `rpc` is a full name, such as "demo.Greeter.SayHello".
  explicit FakeCall(std::string_view rpc);

  void SetTimeout(absl::Duration timeout);
  void SetPeer(std::string address, std::string application = {},
               std::vector<std::string> identities = {});
  void Cancel() { source_.request_stop(); }

 private:
  std::unique_ptr<google::protobuf::Message> own_reply_;
  std::stop_source source_;
  std::string address_;
  std::string application_;
  std::vector<std::string> identities_;
};

// While one lives, Tandem's clock stands still in the whole process: no deadline passes, and no
// sleep or batch delay ends, until Advance() gets there. So start such a call with kAwait, as a
// blocking one would never return. Make it after the application, and only one at a time.
class ManualClock {
 public:
  ManualClock();
  ManualClock(const ManualClock&) = delete;
  ManualClock& operator=(const ManualClock&) = delete;
  ~ManualClock();

  // Lets the other threads run until all are idle, then moves from each timer to the next, doing
  // the same at each. With zero it only lets them run. It throws if they are still busy after ten
  // seconds.
  void Advance(absl::Duration duration);
};

}  // namespace testing
}  // namespace tandem
