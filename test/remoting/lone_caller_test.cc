// A thread that makes one blocking call after another comes to read its own replies. Whatever else
// happens on the connection must still be noticed.

#include <future>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>

#include "test/support/dubbo_peer.h"
#include "test/support/sides.h"

namespace tandem::test {
namespace {

// Enough for the caller to be given the socket, unless the machine is very slow. Each test holds
// either way.
constexpr int kRun = 40;

// A consumer, and a provider that the test plays.
class LoneCaller {
 public:
  // Makes a run of calls on another thread, and then runs `last` there. Answers the run.
  template <class Last>
  auto RunThen(Last last) {
    auto outcome = std::async(std::launch::async, [this, last] {
      for (int i = 0; i < kRun; ++i) wrong += Must(echo.Say(MakeNote("", i))).number() != i ? 1 : 0;
      return last();
    });
    for (int i = 0; i < kRun; ++i) provider->Echo(provider->Receive());
    return outcome;
  }
  auto RunThenSay(const CallOptions& options = {}) {
    return RunThen([this, options] { return echo.Say(MakeNote("last"), options); });
  }

  const RawListener listener;
  Application app{Quiet()};
  const EchoConsumer echo = Must(app.Refer<EchoConsumer>(Local(listener.port(), "check=false")));
  std::unique_ptr<DubboPeer> provider = std::make_unique<DubboPeer>(listener);
  int wrong = 0;
};

TEST_CASE_METHOD(LoneCaller, "a lone caller's reply may come in pieces, or with other frames") {
  for (const size_t cut : {1, 16, 30}) {
    auto last = RunThenSay();
    const std::string reply = ReplyFrame(provider->Receive().id, MakeNote("cut")).Bytes();
    provider->Write(reply.substr(0, cut));
    std::this_thread::yield();
    provider->Write(reply.substr(cut));
    CHECK(Must(last.get()).text() == "cut");
  }
  auto last = RunThenSay();
  const uint64_t id = provider->Receive().id;
  provider->Write(ReplyFrame(id + 1000).Bytes() + ReplyFrame(id, Bulky(20'000)).Bytes());
  CHECK(Must(last.get()).data().size() == 20'000);
  CHECK(wrong == 0);
}

TEST_CASE_METHOD(LoneCaller, "heartbeats are answered while a lone caller waits, and after it") {
  auto last = RunThenSay();
  const Frame request = provider->Receive();
  provider->Sync();
  provider->Echo(request);
  CHECK_OK(last.get());
  RunThen([] {}).get();
  provider->Sync();
}

TEST_CASE_METHOD(LoneCaller, "other calls are answered beside a lone caller's, and after it") {
  Outcomes outcomes;
  auto last = RunThenSay();
  const Frame request = provider->Receive();
  echo.Say(MakeNote("beside"), outcomes.Callback());
  provider->Echo(provider->Receive());
  CHECK(Must(outcomes.Await(1).at(0)).text() == "beside");
  provider->Echo(request);
  CHECK(Must(last.get()).text() == "last");

  RunThen([&] { echo.Say(MakeNote("after"), outcomes.Callback()); }).get();
  provider->Echo(provider->Receive());
  CHECK(Must(outcomes.Await(2).at(1)).text() == "after");
}

TEST_CASE_METHOD(LoneCaller, "a lone caller's wait ends by cancellation or a lost connection") {
  const std::stop_source stop;
  auto cancelled = RunThenSay(CallOptions().SetCancellation(stop.get_token()));
  provider->Receive();
  stop.request_stop();
  CHECK(absl::IsCancelled(cancelled.get().status()));

  auto lost = RunThenSay();
  provider->Receive();
  provider.reset();
  CHECK(absl::IsUnavailable(lost.get().status()));
}

TEST_CASE_METHOD(LoneCaller, "a goodbye that follows a lone caller's reply is heeded") {
  auto last = RunThenSay();
  provider->Write(ReplyFrame(provider->Receive().id).Bytes() + ReadOnlyFrame().Bytes());
  CHECK_OK(last.get());
  CHECK(provider->ReadToEnd().empty());
}

}  // namespace
}  // namespace tandem::test
