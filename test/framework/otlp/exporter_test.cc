#include <condition_variable>
#include <functional>
#include <latch>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "framework/application/runtime.h"
#include "framework/trace/otlp_exporter.h"
#include "google/protobuf/io/gzip_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "tandem/application.h"
#include "test/framework/otlp/collector.tandem.h"
#include "test/remoting/tls/pki.h"
#include "test/support/catch.h"
#include "test/support/raw_socket.h"

namespace tandem::test {
namespace {

namespace wire = opentelemetry::proto::collector::trace::v1;
using Texts = std::map<std::string, std::string>;

// What one thread adds and another waits for.
template <class T>
class Record {
 public:
  void Add(T item) {
    const std::lock_guard lock(mu_);
    items_.push_back(std::move(item));
    added_.notify_all();
  }
  std::vector<T> Await(size_t count) {
    std::unique_lock lock(mu_);
    REQUIRE(
        added_.wait_for(lock, std::chrono::seconds(30), [&] { return items_.size() >= count; }));
    return items_;
  }

 private:
  std::mutex mu_;
  std::condition_variable added_;
  std::vector<T> items_;
};

const auto& SpansOf(const wire::Request& request) {
  return request.resource_spans(0).scope_spans(0).spans();
}

Texts AttributesOf(const auto& owner) {
  Texts texts;
  for (const wire::Attribute& attribute : owner.attributes()) {
    const wire::Attribute::Value& value = attribute.value();
    std::string text = value.text();
    if (!value.has_text()) {
      CHECK(google::protobuf::TextFormat::PrintToString(value, &text));
      text.pop_back();
    }
    CHECK(texts.emplace(attribute.key(), text).second);
  }
  return texts;
}

SpanData MakeSpan(Side side = Side::kProvider, absl::Status status = absl::OkStatus()) {
  SpanData span;
  span.method = std::make_shared<TracedMethod>(TracedMethod{
      side, "shop.Cart", "add", "eu", "1.0", "zookeeper", "zk", 2181, side == Side::kConsumer});
  span.trace_id.fill('t');
  span.span_id.fill('s');
  span.flags = 1;
  span.start = absl::FromUnixNanos(1000);
  span.duration = absl::Microseconds(9);
  span.wait = absl::Microseconds(4);
  span.status = std::move(status);
  span.peer = "[::1]:20880";
  return span;
}

class GrpcCollector final : public wire::TraceServiceProvider {
 public:
  absl::Status Export(ServerCall& call, const wire::Request& request,
                      wire::Response& response) override {
    requests.Add(request);
    return answer ? answer(call, response) : absl::OkStatus();
  }

  std::function<absl::Status(ServerCall&, wire::Response&)> answer;
  Record<wire::Request> requests;
};

class Exporting {
 public:
  Exporting() {
    settings.resource = {{"service.name", "shop"}};
    settings.delay = absl::Hours(1);
    settings.path = "/v1/traces";
  }
  ~Exporting() {
    exporter.reset();
    runtime_->BeginStop();
    CHECK_OK(runtime_->AwaitStop());
  }

  void AimAt(int port) {
    settings.collector.SetScheme(settings.ca.empty() ? "http" : "https").SetHost("127.0.0.1");
    settings.collector.SetPort(port);
  }
  void ServeGrpc(const std::string& parameters = "") {
    settings.grpc = true;
    AimAt(Must(server_.Export(grpc, "tri://127.0.0.1:0?threads=1&queues=9" + parameters))
              .url()
              .port());
  }
  absl::StatusOr<std::shared_ptr<OtlpExporter>> TryStart() {
    const auto refer = [&](const auto& service,
                           std::string_view url) -> absl::StatusOr<internal::Stub> {
      return internal::Stub(Must(runtime_->Refer(service, url)));
    };
    return OtlpExporter::Start(settings, refer, log_);
  }
  void Start() { exporter = Must(TryStart()); }
  // Closes the exporter, and returns its log without the first line.
  std::vector<std::string> Finish(uint64_t exported, uint64_t dropped) {
    exporter->Close();
    CHECK(exporter->counts().exported == exported);
    CHECK(exporter->counts().dropped == dropped);
    log_->Close();
    const std::vector<std::string> all = lines.Await(1);
    return {all.begin() + 1, all.end()};
  }

  OtlpSettings settings;
  Record<std::string> lines;
  const std::shared_ptr<GrpcCollector> grpc = std::make_shared<GrpcCollector>();
  std::shared_ptr<OtlpExporter> exporter;

 private:
  const std::shared_ptr<Logger> log_ = std::make_shared<Logger>(
      "shop", LogLevel::kInfo,
      [this](LogLevel, std::string_view line) { lines.Add(std::string(line)); });
  Application server_{{.name = "collector", .log_level = LogLevel::kOff}};
  const std::shared_ptr<Runtime> runtime_ =
      Runtime::Create({.name = "shop", .log_level = LogLevel::kOff});
};

// The head and the body of the next request on a plain or a TLS connection.
std::pair<std::string, std::string> ReadPost(auto& connection) {
  std::string bytes;
  const auto read = [&] {
    const std::string more = connection.ReadSome();
    REQUIRE_FALSE(more.empty());
    bytes += more;
  };
  while (!absl::StrContains(bytes, "\r\n\r\n")) read();
  const size_t head = bytes.find("\r\n\r\n") + 4;
  const size_t length = std::stoul(bytes.substr(bytes.find("Content-Length:") + 15, 12));
  while (bytes.size() < head + length) read();
  return {bytes.substr(0, head), bytes.substr(head)};
}

std::string Reply(std::string_view status, std::string_view body = "") {
  return Cat("HTTP/1.1 ", status, "\r\nContent-Length: ", body.size(), "\r\n\r\n", body);
}

TEST_CASE_METHOD(Exporting, "a stop sends the queued spans, under the names that Java uses") {
  ServeGrpc();
  Start();
  SpanData served = MakeSpan();
  served.parent_id.fill('p');
  served.trace_state = "a=b";
  served.attributes = {{"caf\xE9", "\xFF\xED\xA0\x80!"},
                       {"paid", false},
                       {"items", int64_t{0}},
                       {"price", 1.5},
                       {"rpc.method", "mine"}};
  exporter->Export(std::move(served));
  SpanData retried =
      MakeSpan(Side::kConsumer, absl::NotFoundError("no \xC3, consumer incorrect token is hush"));
  retried.attempts = {{"a:1", absl::FromUnixNanos(7), absl::Microseconds(2), retried.status}, {}};
  exporter->Export(std::move(retried));
  exporter->Export(MakeSpan(Side::kProvider, absl::NotFoundError("the caller's fault")));
  SpanData refused = MakeSpan(Side::kProvider, absl::ResourceExhaustedError("full"));
  refused.refused = true;
  exporter->Export(std::move(refused));
  CHECK(Finish(4, 0).empty());

  const wire::Request request = grpc->requests.Await(1)[0];
  Texts resource = AttributesOf(request.resource_spans(0).resource());
  CHECK(resource["service.name"] == "shop");
  CHECK(resource["process.pid"] == Cat("integer: ", getpid()));
  const auto& spans = SpansOf(request);
  REQUIRE(spans.size() == 4);
  CHECK(Cat(spans[0].name(), " ", spans[0].trace_id(), spans[0].span_id(), spans[0].parent_id()) ==
        "shop.Cart/add ttttttttttttttttsssssssspppppppp");
  CHECK((spans[0].kind() == 2 && spans[0].flags() == 0x301 && spans[0].trace_state() == "a=b"));
  CHECK((spans[0].start() == 1000 && spans[0].end() == 10'000 && spans[0].status().code() == 1));
  Texts attributes = AttributesOf(spans[0]);
  CHECK_THAT(attributes.extract("caf\uFFFD").mapped(), Has("\uFFFD!"));
  CHECK(attributes == Texts{{"rpc.system", "apache_dubbo"},
                            {"rpc.service", "shop.Cart"},
                            {"rpc.method", "add"},
                            {"net.peer.name", "::1"},
                            {"net.peer.port", "integer: 20880"},
                            {"tandem.wait_us", "integer: 4"},
                            {"paid", "flag: false"},
                            {"items", "integer: 0"},
                            {"price", "real: 1.5"}});
  CHECK(spans[0].dropped_attributes() == 1);

  CHECK((spans[1].kind() == 3 && spans[1].parent_id().empty() && spans[1].status().code() == 2));
  CHECK(spans[1].status().message() == "no \uFFFD");
  CHECK(AttributesOf(spans[1])["error.type"] == "NOT_FOUND");
  REQUIRE(spans[1].events_size() == 2);
  CHECK(AttributesOf(spans[1].events(0)) == Texts{{"tandem.peer", "a:1"},
                                                  {"tandem.duration_us", "integer: 2"},
                                                  {"rpc.status_code", "NOT_FOUND"}});
  CHECK(spans[2].status().code() == 0);
  CHECK(AttributesOf(spans[2])["rpc.status_code"] == "NOT_FOUND");
  CHECK(spans[3].status().code() == 2);
}

TEST_CASE_METHOD(Exporting, "a batch that does not fill goes after the delay, with the new names") {
  settings.conventions = {.old = false, .stable = true};
  settings.delay = absl::Milliseconds(1);
  ServeGrpc();
  Start();
  exporter->Export(MakeSpan(Side::kConsumer));
  CHECK(AttributesOf(SpansOf(grpc->requests.Await(1)[0])[0]) ==
        Texts{{"rpc.system.name", "dubbo"},
              {"rpc.method", "shop.Cart/add"},
              {"rpc.status_code", "OK"},
              {"server.address", "zookeeper://zk:2181/shop.Cart:1.0:eu"},
              {"network.peer.address", "::1"},
              {"network.peer.port", "integer: 20880"}});
}

TEST_CASE_METHOD(Exporting, "gRPC retries only what OTLP allows, and logs an outage once") {
  absl::Status throttled = absl::ResourceExhaustedError("later");
  throttled.SetPayload("type.googleapis.com/google.rpc.RetryInfo", absl::Cord("\x0A\x02\x10\x01"));
  const std::vector<absl::Status> answers = {absl::UnauthenticatedError("s3cret is wrong"),
                                             absl::ResourceExhaustedError("too large"), throttled,
                                             absl::OkStatus()};
  grpc->answer = [answers, next = size_t{0}](ServerCall&, wire::Response&) mutable {
    return answers.at(next++);
  };
  settings.headers = {{"authorization", "Bearer s3cret"}};
  settings.max_batch = 1;
  ServeGrpc();
  Start();
  for (int i = 0; i < 3; ++i) exporter->Export(MakeSpan());
  grpc->requests.Await(4);
  const std::vector<std::string> log = Finish(1, 2);
  REQUIRE(log.size() == 2);
  CHECK_THAT(log[0], Has("cannot export spans") && Has("UNAUTHENTICATED: *** is wrong"));
  CHECK_THAT(log[0], Has("this is gRPC, usually on port 4317") && !Has("TLS"));
  CHECK_THAT(log[1], Has("again; 2 were dropped"));
}

TEST_CASE_METHOD(Exporting, "a slow collector costs the queue and no more") {
  const bool long_spans = GENERATE(false, true);
  const auto gate = std::make_shared<std::latch>(1);
  grpc->answer = [gate](ServerCall&, wire::Response&) {
    gate->wait();
    return absl::OkStatus();
  };
  settings.max_queue = 100;
  settings.delay = absl::ZeroDuration();
  ServeGrpc();
  Start();
  exporter->Export(MakeSpan());
  grpc->requests.Await(1);
  const auto flood = [&] {
    for (int i = 0; i < 60; ++i) {
      SpanData span = MakeSpan();
      if (long_spans) span.attributes = {{"text", std::string(1'000'000, 'x')}};
      exporter->Export(std::move(span));
    }
  };
  std::thread other(flood);
  flood();
  other.join();
  gate->count_down();
  const uint64_t kept = long_spans ? 16 : 100;
  for (const wire::Request& request : grpc->requests.Await(long_spans ? 9 : 2)) {
    CHECK(request.ByteSizeLong() < size_t{4} << 20U);
  }
  const std::vector<std::string> log = Finish(kept + 1, 120 - kept);
  REQUIRE(log.size() == 1);
  CHECK_THAT(log[0], Has("OTEL_BSP_MAX_QUEUE_SIZE=100"));
}

TEST_CASE_METHOD(Exporting, "a span that is too large does not lose its batch") {
  ServeGrpc();
  Start();
  SpanData large = MakeSpan();
  large.attributes = {{"text", std::string(5'000'000, 'x')}};
  exporter->Export(MakeSpan());
  exporter->Export(std::move(large));
  CHECK_THAT(Finish(1, 1).at(0), Has("over 1048576 bytes"));
}

TEST_CASE_METHOD(Exporting, "a collector that is away or silent does not hold up the stop") {
  settings.grpc = GENERATE(false, true);
  const RawListener listener(/*listening=*/GENERATE(false, true));
  settings.timeout = settings.batch_timeout = absl::InfiniteDuration();
  settings.max_batch = 1;
  AimAt(listener.port());
  Start();
  for (int i = 0; i < 3; ++i) exporter->Export(MakeSpan());
  CHECK(Finish(0, 3).size() == 1);
  exporter->Export(MakeSpan());
  CHECK(exporter->counts().dropped == 4);
}

TEST_CASE_METHOD(Exporting, "HTTP keeps its connection, retries, and counts a partial success") {
  const RawListener listener;
  settings.gzip = true;
  settings.max_batch = 2;
  settings.headers = {{"api-key", "a b"}};
  AimAt(listener.port());
  Start();
  for (int i = 0; i < 6; ++i) exporter->Export(MakeSpan());

  RawSocket socket = listener.Accept();
  const auto [head, body] = ReadPost(socket);
  CHECK_THAT(head, Has("POST /v1/traces HTTP/1.1\r\n") && Has("\napi-key: a b\r\n") &&
                       Has(": gzip\r\n") && Has(": application/x-protobuf\r\n"));
  google::protobuf::io::ArrayInputStream source(body.data(), static_cast<int>(body.size()));
  google::protobuf::io::GzipInputStream gunzip(&source);
  wire::Request request;
  REQUIRE(request.ParseFromZeroCopyStream(&gunzip));
  CHECK(SpansOf(request).size() == 2);
  socket.Write(Reply("503 Busy"));

  CHECK(ReadPost(socket).second == body);
  wire::Response partial;
  partial.mutable_partial()->set_rejected(1);
  partial.mutable_partial()->set_message("too old");
  socket.Write(Reply("200 OK", partial.SerializeAsString()));
  socket.Close();

  socket = listener.Accept();
  ReadPost(socket);
  socket.Write("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n");
  ReadPost(socket);
  socket.Write(Reply("400 Bad"));
  const std::vector<std::string> log = Finish(3, 3);
  REQUIRE(log.size() == 4);
  CHECK_THAT(log[0], Has("HTTP 503"));
  CHECK_THAT(log[2], Has("rejected 1 of 2 spans: too old"));
  CHECK_THAT(log[3], Has("HTTP 400"));
}

TEST_CASE_METHOD(Exporting, "a batch is dropped if the collector asks for a wait past its time") {
  const RawListener listener;
  settings.max_batch = 1;
  settings.batch_timeout = absl::Seconds(1);
  AimAt(listener.port());
  Start();
  exporter->Export(MakeSpan());
  const RawSocket socket = listener.Accept();
  ReadPost(socket);
  socket.Write(
      Reply(Cat("429 Slow\r\nRetry-After: ", GENERATE("200", "Fri, 31 Dec 2100 23:59:59 GMT"))));
  while (exporter->counts().dropped == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  Finish(0, 1);
  CHECK(socket.ReadToEnd().empty());
}

TEST_CASE_METHOD(Exporting, "TLS is verified, and can be mutual") {
  const Folder folder;
  const Identity authority = Identity::Authority("authority");
  const Identity server = authority.Issue("collector", "IP:127.0.0.1");
  const Identity client = authority.Issue("shop");
  const RawListener listener;
  settings.ca = folder.Write("ca.pem", authority.CertPem());
  settings.cert = folder.Write("shop.pem", client.CertPem());
  settings.key = folder.Write("shop.key", client.KeyPem());
  settings.max_batch = 1;
  AimAt(listener.port());

  SECTION("on gRPC") {
    grpc->answer = [](ServerCall& call, wire::Response&) {
      const bool known = call.peer_identities().size() == 1 && call.received_compressed() &&
                         call.attachments().Get("api-key") == "a";
      return known ? absl::OkStatus() : absl::UnauthenticatedError("who?");
    };
    settings.gzip = true;
    settings.headers = {{"api-key", "a"}};
    ServeGrpc(Cat("&ssl-enabled=true&ssl.ca=", settings.ca,
                  "&ssl.cert=", folder.Write("server.pem", server.CertPem()),
                  "&ssl.key=", folder.Write("server.key", server.KeyPem())));
    Start();
    exporter->Export(MakeSpan());
    grpc->requests.Await(1);
    Finish(1, 0);
  }
  SECTION("on HTTP") {
    Start();
    exporter->Export(MakeSpan());
    exporter->Export(MakeSpan());
    const Identity stranger = Identity::Authority("other").Issue("collector", "IP:127.0.0.1");
    CHECK_FALSE(TlsPeer::Accept(listener, stranger).established());
    TlsPeer peer = TlsPeer::Accept(listener, server);
    for (int i = 0; i < 2; ++i) {
      ReadPost(peer);
      peer.Write(Reply("200 OK"));
    }
    CHECK_THAT(Finish(2, 0).at(0), Has("certificate"));
  }
  SECTION("and an unusable file stops the start") {
    settings.grpc = GENERATE(false, true);
    settings.ca = folder.Path("missing.pem");
    CHECK_THAT(MessageOf(TryStart()), Has("missing.pem") && Has("OTEL_EXPORTER_OTLP_CERTIFICATE"));
  }
}

}  // namespace
}  // namespace tandem::test
