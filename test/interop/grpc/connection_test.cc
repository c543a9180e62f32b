// How our client treats a connection: gRPC's negative HTTP/2 cases, keepalive and `check=true`.

#include <atomic>
#include <chrono>
#include <future>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "test/interop/grpc/peers.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

namespace pb = grpc::testing;

// A consumer, and the scripted server that it calls. Threads: the test's.
struct Scripted {
  explicit Scripted(const std::string& name, const std::string& parameters = "check=false")
      : server(Peer::Scripted(name)),
        service(Must(app.Refer<pb::TestServiceConsumer>(UrlOf(Count("port"), parameters)))) {}

  absl::StatusOr<pb::SimpleResponse> Call() const { return service.UnaryCall(LargeRequest()); }
  int Count(const std::string& what) { return server.AskForNumber(what); }

  Peer server;
  Application app{"interop-client"};
  pb::TestServiceConsumer service;
};

TEST_CASE("goaway: the next call goes on a new connection", "[http2]") {
  const bool at_once = GENERATE(false, true);
  CAPTURE(at_once);
  Scripted test("goaway");
  CheckLargeReply(test.Call());
  if (!at_once) REQUIRE(Eventually([&] { return test.Count("closed") == 1; }));
  CheckLargeReply(test.Call());
  CHECK(test.Count("connections") == 2);
  CHECK(test.Count("requests") == 2);
}

TEST_CASE("a reset before the trailers fails the call, which is not sent again", "[http2]") {
  const std::string name = GENERATE("rst_after_header", "rst_during_data", "rst_after_data");
  CAPTURE(name);
  Scripted test(name);
  for (int calls = 1; calls <= 2; ++calls) {
    const absl::Status status = test.Call().status();
    CHECK(status.code() == absl::StatusCode::kInternal);
    CHECK_THAT(MessageOf(status), Has("was reset with NO_ERROR"));
    CHECK(test.Count("requests") == calls);
  }
  CHECK(test.Count("connections") == 1);
}

TEST_CASE("ping: every ping around the headers and the data is acknowledged", "[http2]") {
  Scripted test("ping");
  CheckLargeReply(test.Call());
  CHECK(Eventually([&] { return test.Count("acknowledgements") == 4; }));
}

TEST_CASE("max_streams: concurrent calls keep to the server's one stream a connection", "[http2]") {
  Scripted test("max_streams");
  CheckLargeReply(test.Call());
  std::vector<std::future<absl::StatusOr<pb::SimpleResponse>>> replies;
  for (int i = 0; i < 10; ++i) {
    std::promise<absl::StatusOr<pb::SimpleResponse>> promise;
    replies.push_back(promise.get_future());
    test.service.UnaryCall(LargeRequest(), [promise = std::move(promise)](
                                               absl::StatusOr<pb::SimpleResponse> reply) mutable {
      promise.set_value(std::move(reply));
    });
  }
  for (auto& reply : replies) CheckLargeReply(reply.get());
  CHECK(test.Count("requests") == 11);
  CHECK(test.Count("most_streams") == 1);
  CHECK(test.Count("connections") <= 11);
}

// The server keeps to our windows, so padding that was never given back would stall it.
TEST_CASE("a reply in tiny frames arrives, padded or not", "[http2]") {
  const std::string name = GENERATE("data_frame_padding", "no_df_padding_sanity_test");
  CAPTURE(name);
  Scripted test(name);
  CheckLargeReply(test.Call());
  if (name == "data_frame_padding") CHECK(test.Count("stalls") > 0);
}

// A second consumer, which does ping, shows that the time was enough for pings to be counted.
TEST_CASE("by default neither a large call nor an idle connection brings a ping", "[http2]") {
  Scripted usual("plain");
  CheckLargeReply(usual.Call());
  Scripted eager("plain", "check=false&heartbeat=50&heartbeat.timeout=60000");
  CheckLargeReply(eager.Call());
  REQUIRE(Eventually([&] { return eager.Count("pings") >= 10; }));
  CHECK(usual.Count("pings") == 0);
  CHECK(usual.Count("closed") == 0);
}

TEST_CASE("a stock server hangs up on a short heartbeat, and the next call works", "[official]") {
  {
    // A JVM's first call can be slow enough for pings to cut it off.
    Application warm_up("warm-up");
    const auto quiet = Must(warm_up.Refer<pb::TestServiceConsumer>(UrlOf(OfficialServer(false))));
    REQUIRE_OK(quiet.EmptyCall({}));
  }
  std::atomic<int> complaints = 0;
  Application app({.name = "interop-client", .log_sink = [&](LogLevel, std::string_view line) {
                     if (line.find("too_many_pings") != std::string_view::npos) ++complaints;
                   }});
  const auto service = Must(app.Refer<pb::TestServiceConsumer>(
      UrlOf(OfficialServer(false), "heartbeat=600&heartbeat.timeout=60000")));
  REQUIRE(Eventually([&] { return complaints > 0; }));
  CHECK_OK(service.EmptyCall({}));
}

TEST_CASE("a stock server bears the default pings through a long silent call", "[official]") {
  Application app("interop-client");
  // The refusal gives the default away: six minutes, where the server demands five.
  const int port = Peer::Java().AskForNumber("pings 500");
  CHECK_THAT(MessageOf(app.Refer<pb::TestServiceConsumer>(UrlOf(port, "heartbeat.timeout=1"))),
             Has("heartbeat=360000"));

  // From here on 100 ms stand for a minute. The server hangs up at the third ping that is early.
  const auto open_call = [&](const std::string& heartbeat) {
    return Must(app.Refer<pb::TestServiceConsumer>(
                    UrlOf(port, "lazy=true&heartbeat.timeout=60000&heartbeat=" + heartbeat)))
        .FullDuplexCall(CallOptions().SetTimeout(absl::Minutes(1)));
  };
  const auto polite = open_call("600");
  const auto eager = open_call("100");
  // Probes are no pings, however often they come.
  const auto probed = open_call("600&silence.timeout=120");
  std::this_thread::sleep_for(std::chrono::milliseconds(5 * 600));
  CHECK_OK(polite.Finish());
  CHECK_OK(probed.Finish());
  CHECK_FALSE(eager.Read());
  CHECK(eager.Finish().code() == absl::StatusCode::kUnavailable);
}

TEST_CASE("check=true accepts a stock server without a health service", "[official]") {
  const bool tls = GENERATE(false, true);
  CAPTURE(tls);
  Application app("interop-client");
  const auto service = Must(app.Refer<pb::TestServiceConsumer>(
      UrlOf(OfficialServer(tls), tls ? "check=true&" + TrustTestCertificate() : "check=true")));
  CHECK_OK(service.EmptyCall({}));
}

TEST_CASE("check=true accepts a stock health service, told of the name or not", "[official]") {
  const std::string name = GENERATE("grpc.testing.TestService", "some.other.Service");
  CAPTURE(name);
  const int port = Peer::Java().AskForNumber("health " + name + " SERVING");
  Application app("interop-client");
  const auto service = Must(app.Refer<pb::TestServiceConsumer>(UrlOf(port, "check=true")));
  CHECK_OK(service.EmptyCall({}));
}

TEST_CASE("check=true believes a stock health service that says NOT_SERVING", "[official]") {
  const int port = Peer::Java().AskForNumber("health grpc.testing.TestService NOT_SERVING");
  Application app("interop-client");
  const absl::Status status =
      app.Refer<pb::TestServiceConsumer>(UrlOf(port, "check=true")).status();
  CHECK(status.code() == absl::StatusCode::kUnavailable);
  CHECK_THAT(MessageOf(status), Has("not serving"));
}

}  // namespace
}  // namespace tandem::test
