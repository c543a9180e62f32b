// gRPC's interop cases that need no cloud credentials: its official client against our server, and
// our client against its official server.

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "test/interop/grpc/peers.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

namespace pb = grpc::testing;
using absl::StatusCode;

constexpr std::array kRequestSizes = {27182, 8, 1828, 45904};
constexpr std::array kReplySizes = {31415, 9, 2653, 58979};

// Notes whether the latest reply of a unary call came compressed. Threads: any.
class CompressionWatch final : public Filter {
 public:
  void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
    next.Invoke(call, [this, &call, done = std::move(done)](absl::Status status) mutable {
      compressed = call.received_compressed();
      done(std::move(status));
    });
  }

  std::atomic<bool> compressed = false;
};

// Our interop client, with a connection of its own. Each method is the case of the same name.
// Threads: the test's.
class InteropClient {
 public:
  InteropClient(int port, bool tls)
      : url_(UrlOf(port, absl::StrCat("check=false&payload=16777216&reference.filter=watch",
                                      tls ? "&" + TrustTestCertificate() : ""))),
        service_(Connect()) {}

  void EmptyUnary() { CHECK(Must(service_.EmptyCall({})).ByteSizeLong() == 0); }

  void LargeUnary() { CheckLargeReply(service_.UnaryCall(LargeRequest())); }

  void VeryLargeRequest() {
    pb::SimpleRequest request = LargeRequest();
    request.mutable_payload()->mutable_body()->resize(10 << 20);
    CheckLargeReply(service_.UnaryCall(request));
  }

  void ClientCompressedUnary() {
    pb::SimpleRequest request = LargeRequest();
    request.mutable_expect_compressed()->set_value(true);
    CHECK(service_.UnaryCall(request).status().code() == StatusCode::kInvalidArgument);
    ClientCompressedUnaryNoprobe();
  }

  void ClientCompressedUnaryNoprobe() {
    for (const bool compress : {true, false}) {
      pb::SimpleRequest request = LargeRequest();
      request.mutable_expect_compressed()->set_value(compress);
      CheckLargeReply(service_.UnaryCall(request, CallOptions().SetCompression(compress)));
    }
  }

  void ServerCompressedUnary() {
    for (const bool compress : {true, false}) {
      pb::SimpleRequest request = LargeRequest();
      request.mutable_response_compressed()->set_value(compress);
      CheckLargeReply(service_.UnaryCall(request));
      CHECK(watch_->compressed.load() == compress);
    }
  }

  void ClientStreaming() {
    const auto call = service_.StreamingInputCall();
    for (const int size : kRequestSizes) CHECK(call.Write(Input(size, false)));
    CHECK(Must(call.Finish()).aggregated_payload_size() == 74922);
  }

  void ClientCompressedStreaming() {
    const auto probe = service_.StreamingInputCall();
    CHECK(probe.Write(Input(27182, true)));
    CHECK(probe.Finish().status().code() == StatusCode::kInvalidArgument);
    ClientCompressedStreamingNoprobe();
  }

  void ClientCompressedStreamingNoprobe() {
    const auto call = service_.StreamingInputCall(CallOptions().SetCompression(true));
    CHECK(call.Write(Input(27182, true)));
    call.SetCompression(false);
    CHECK(call.Write(Input(45904, false)));
    CHECK(Must(call.Finish()).aggregated_payload_size() == 73086);
  }

  void ServerStreaming() {
    pb::StreamingOutputCallRequest request;
    for (const int size : kReplySizes) request.add_response_parameters()->set_size(size);
    const auto call = service_.StreamingOutputCall(request);
    for (const int size : kReplySizes) CHECK(NextSize(call) == size);
    CheckEnd(call);
  }

  void ServerCompressedStreaming() {
    constexpr std::array kReplies = {std::pair(31415, true), std::pair(92653, false)};
    pb::StreamingOutputCallRequest request;
    for (const auto& [size, compressed] : kReplies) {
      pb::ResponseParameters& wanted = *request.add_response_parameters();
      wanted.set_size(size);
      wanted.mutable_compressed()->set_value(compressed);
    }
    const auto call = service_.StreamingOutputCall(request);
    for (const auto& reply : kReplies) {
      CHECK(NextSize(call) == reply.first);
      CHECK(call.received_compressed() == reply.second);
    }
    CheckEnd(call);
  }

  void PingPong() {
    const auto call = service_.FullDuplexCall();
    for (size_t i = 0; i < kRequestSizes.size(); ++i) {
      CHECK(call.Write(Round(kRequestSizes[i], kReplySizes[i])));
      CHECK(NextSize(call) == kReplySizes[i]);
    }
    call.CloseWrites();
    CheckEnd(call);
  }

  void EmptyStream() {
    const auto call = service_.FullDuplexCall();
    call.CloseWrites();
    CheckEnd(call);
  }

  void CustomMetadata() {
    Attachments headers;
    Attachments trailers;
    const CallOptions options = CallOptions()
                                    .Attach(kEchoedHeader, "test_initial_metadata_value")
                                    .Attach(kEchoedTrailer, "\xab\xab\xab")
                                    .KeepReplyHeaders(headers)
                                    .KeepReplyAttachments(trailers);
    const auto check_echoes = [&] {
      CHECK(std::string(headers.Get(kEchoedHeader).value_or("")) == "test_initial_metadata_value");
      CHECK(std::string(trailers.Get(kEchoedTrailer).value_or("")) == "\xab\xab\xab");
      headers = trailers = {};
    };
    CheckLargeReply(service_.UnaryCall(LargeRequest(), options));
    check_echoes();

    const auto call = service_.FullDuplexCall(options);
    CHECK(call.Write(Round(kLargeRequest, kLargeReply)));
    call.CloseWrites();
    CHECK(NextSize(call) == kLargeReply);
    CheckEnd(call);
    check_echoes();
  }

  void StatusCodeAndMessage() { CheckEchoedStatus("test status message"); }

  void SpecialStatusMessage() {
    CheckEchoedStatus("\t\ntest with whitespace\r\nand Unicode BMP ☺ and non-BMP 😈\t\n");
  }

  void UnimplementedMethod() {
    CHECK(service_.UnimplementedCall({}).status().code() == StatusCode::kUnimplemented);
  }

  void UnimplementedService() {
    const auto absent = Must(app_.Refer<pb::UnimplementedServiceConsumer>(url_));
    CHECK(absent.UnimplementedCall({}).status().code() == StatusCode::kUnimplemented);
  }

  void CancelAfterBegin() {
    const auto call = service_.StreamingInputCall();
    call.Cancel();
    CHECK(call.Finish().status().code() == StatusCode::kCancelled);
  }

  void CancelAfterFirstResponse() {
    const auto call = service_.FullDuplexCall();
    CHECK(call.Write(Round(27182, 31415)));
    CHECK(NextSize(call) == 31415);
    call.Cancel();
    CHECK(call.Finish().code() == StatusCode::kCancelled);
  }

  void TimeoutOnSleepingServer() {
    EmptyUnary();  // Otherwise the deadline would pass while connecting.
    const auto call = service_.FullDuplexCall(CallOptions().SetTimeout(absl::Milliseconds(1)));
    pb::StreamingOutputCallRequest request;
    request.mutable_payload()->mutable_body()->resize(27182);
    call.Write(request);  // which may already be too late
    // Finish() would close our side, which lets the server end the call well.
    CHECK(NextSize(call) == -1);
    CHECK(call.Finish().code() == StatusCode::kDeadlineExceeded);
  }

 private:
  using Replies = ReplyStream<pb::StreamingOutputCallResponse>;

  pb::TestServiceConsumer Connect() {
    REQUIRE_OK(app_.extensions().Register<Filter>("watch", watch_));
    return Must(app_.Refer<pb::TestServiceConsumer>(url_));
  }

  static pb::StreamingInputCallRequest Input(int size, bool expect_compressed) {
    pb::StreamingInputCallRequest request;
    request.mutable_payload()->mutable_body()->resize(size);
    request.mutable_expect_compressed()->set_value(expect_compressed);
    return request;
  }

  static pb::StreamingOutputCallRequest Round(int request_size, int reply_size) {
    pb::StreamingOutputCallRequest request;
    request.mutable_payload()->mutable_body()->resize(request_size);
    request.add_response_parameters()->set_size(reply_size);
    return request;
  }

  // The size of the next reply's payload, or -1 if there is none.
  static int NextSize(const Replies& call) {
    const std::optional reply = call.Read();
    return reply ? static_cast<int>(reply->payload().body().size()) : -1;
  }

  static void CheckEnd(const Replies& call) {
    CHECK(NextSize(call) == -1);
    CHECK_OK(call.Finish());
  }

  void CheckEchoedStatus(const std::string& message) {
    pb::SimpleRequest unary;
    unary.mutable_response_status()->set_code(2);
    unary.mutable_response_status()->set_message(message);
    CHECK(service_.UnaryCall(unary).status() == absl::UnknownError(message));

    pb::StreamingOutputCallRequest duplex;
    *duplex.mutable_response_status() = unary.response_status();
    const auto call = service_.FullDuplexCall();
    CHECK(call.Write(duplex));
    CHECK(call.Finish() == absl::UnknownError(message));
  }

  const std::shared_ptr<CompressionWatch> watch_ = std::make_shared<CompressionWatch>();
  Application app_{"interop-client"};
  const std::string url_;
  const pb::TestServiceConsumer service_;
};

struct Case {
  const char* name;
  void (InteropClient::*run)();
  // grpc-java's official server does not look at whether a request was compressed, and compresses
  // no streamed reply. StockServers.java has a grpc-java server that does both.
  bool official_server_has_it = true;
};

constexpr std::array kCases = {
    Case{"empty_unary", &InteropClient::EmptyUnary},
    Case{"large_unary", &InteropClient::LargeUnary},
    Case{"very_large_request", &InteropClient::VeryLargeRequest},
    Case{"client_compressed_unary", &InteropClient::ClientCompressedUnary, false},
    Case{"client_compressed_unary_noprobe", &InteropClient::ClientCompressedUnaryNoprobe},
    Case{"server_compressed_unary", &InteropClient::ServerCompressedUnary},
    Case{"client_streaming", &InteropClient::ClientStreaming},
    Case{"client_compressed_streaming", &InteropClient::ClientCompressedStreaming, false},
    Case{"client_compressed_streaming_noprobe", &InteropClient::ClientCompressedStreamingNoprobe},
    Case{"server_streaming", &InteropClient::ServerStreaming},
    Case{"server_compressed_streaming", &InteropClient::ServerCompressedStreaming, false},
    Case{"ping_pong", &InteropClient::PingPong},
    Case{"empty_stream", &InteropClient::EmptyStream},
    Case{"custom_metadata", &InteropClient::CustomMetadata},
    Case{"status_code_and_message", &InteropClient::StatusCodeAndMessage},
    Case{"special_status_message", &InteropClient::SpecialStatusMessage},
    Case{"unimplemented_method", &InteropClient::UnimplementedMethod},
    Case{"unimplemented_service", &InteropClient::UnimplementedService},
    Case{"cancel_after_begin", &InteropClient::CancelAfterBegin},
    Case{"cancel_after_first_response", &InteropClient::CancelAfterFirstResponse},
    Case{"timeout_on_sleeping_server", &InteropClient::TimeoutOnSleepingServer},
};

std::string Flag(bool value) { return value ? "true" : "false"; }

std::string RunOfficialClient(const std::string& name, int port, bool tls) {
  return Peer::Java().Ask(absl::StrCat("client --server_host=127.0.0.1 --server_port=", port,
                                       " --test_case=", name, " --use_tls=", Flag(tls),
                                       " --use_test_ca=true --server_host_override=", kServerName));
}

void RunOurClient(const Case& test_case, int port, bool tls) {
  InteropClient client(port, tls);
  (client.*test_case.run)();
  client.EmptyUnary();  // No case may spoil the connection.
}

int CompressionServer(bool tls) {
  static std::map<bool, int> ports;
  if (!ports.contains(tls))
    ports.emplace(tls, Peer::Java().AskForNumber("compression " + Flag(tls)));
  return ports[tls];
}

TEST_CASE("gRPC's official client passes every case against our server", "[official]") {
  const bool tls = GENERATE(false, true);
  Application app("interop-server");
  const int port = ExportTestService(app, tls);
  for (const Case& test_case : kCases) {
    CAPTURE(tls, test_case.name);
    CHECK(RunOfficialClient(test_case.name, port, tls) == "ok");
  }
}

TEST_CASE("a case that the official client fails is reported", "[official]") {
  Application app("interop-server");
  const Exported idle =
      Must(app.Export(std::make_shared<pb::TestServiceProvider>(), "tri://127.0.0.1:0"));
  CHECK_THAT(RunOfficialClient("empty_unary", idle.url().port(), false), Has("UNIMPLEMENTED"));
}

TEST_CASE("our client passes every case against grpc-java", "[official]") {
  const bool tls = GENERATE(false, true);
  const Case test_case = GENERATE(from_range(kCases));
  CAPTURE(tls, test_case.name);
  RunOurClient(test_case,
               test_case.official_server_has_it ? OfficialServer(tls) : CompressionServer(tls),
               tls);
}

// The official client cannot see whether a reply was compressed. Ours can, as grpc-java confirms.
TEST_CASE("our client passes every case against our server", "[official]") {
  const bool tls = GENERATE(false, true);
  Application app("interop-server");
  const int port = ExportTestService(app, tls);
  for (const Case& test_case : kCases) {
    CAPTURE(tls, test_case.name);
    RunOurClient(test_case, port, tls);
  }
}

}  // namespace
}  // namespace tandem::test
