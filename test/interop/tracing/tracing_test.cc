// Java calls C++, which calls Java, and a real OpenTelemetry Collector says what it was sent.

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "greeter.tandem.h"
#include "tandem/application.h"
#include "test/framework/footprint/folder.h"
#include "test/interop/java_peer.h"
#include "test/interop/tracing/collector.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

using interop::GreeterConsumer;
using interop::HelloReply;
using interop::HelloRequest;

JavaPeer& Java() {
  static JavaPeer java("tracing.TracedProgram");
  return java;
}

class Relay final : public interop::GreeterProvider {
 public:
  explicit Relay(GreeterConsumer next) : next_(std::move(next)) {}

  absl::Status SayHello(ServerCall& call, const HelloRequest& request, HelloReply& reply) override {
    call.SetSpanAttribute("order.id", "A-17");
    const absl::StatusOr<HelloReply> answer = next_.SayHello(request);
    if (answer.ok()) reply = *answer;
    return answer.status();
  }

 private:
  GreeterConsumer next_;
};

// Sets environment variables for as long as it lives.
class ScopedVariables {
 public:
  explicit ScopedVariables(std::map<std::string, std::string> variables)
      : variables_(std::move(variables)) {
    for (const auto& [name, value] : variables_) setenv(name.c_str(), value.c_str(), 1);
  }
  ScopedVariables(const ScopedVariables&) = delete;
  ScopedVariables& operator=(const ScopedVariables&) = delete;
  ~ScopedVariables() {
    for (const auto& [name, value] : variables_) unsetenv(name.c_str());
  }

 private:
  const std::map<std::string, std::string> variables_;
};

// Has Java call Java once, through a relay that has `config_file` and then stops.
void CallThroughRelay(const std::string& protocol, const std::string& config_file = "") {
  const std::string provider_port = Java().AskForNumber("export " + protocol);
  const std::string query = "?interface=org.example.interop.Greeter&timeout=30000";
  Application app(ApplicationOptions{.name = "cpp-relay", .config_file = config_file});
  // Unless it is lazy, Refer() sends `$echo`, of which Java makes a trace too.
  const std::string provider = protocol + "://127.0.0.1:" + provider_port + query + "&lazy=true";
  const auto relay = std::make_shared<Relay>(Must(app.Refer<GreeterConsumer>(provider)));
  const Exported exported = Must(app.Export(relay, protocol + "://127.0.0.1:0" + query));

  const std::string url = protocol + "://loopback:" + std::to_string(exported.url().port());
  REQUIRE(Java().Ask("greet " + url + " Ada") == "Hello, Ada");
  CHECK_OK(app.Shutdown());
}

CollectedSpan SpanOf(const std::vector<CollectedSpan>& spans, const std::string& service,
                     const std::string& kind) {
  CAPTURE(service, kind);
  const auto span = std::ranges::find_if(spans, [&](const CollectedSpan& candidate) {
    return candidate.service == service && candidate.kind == kind;
  });
  REQUIRE(span != spans.end());
  return *span;
}

void CheckChild(const CollectedSpan& child, const CollectedSpan& parent) {
  CAPTURE(child.service, child.kind);
  CHECK(child.trace_id == parent.trace_id);
  CHECK(child.parent_id == parent.id);
}

// A query that finds Java's span must find ours.
void CheckNamedAlike(CollectedSpan ours, const CollectedSpan& java) {
  CAPTURE(ours.kind);
  CHECK(java.name == "org.example.interop.Greeter/sayHello");
  CHECK(ours.name == java.name);
  for (const std::string key : {"rpc.system", "rpc.service", "rpc.method"}) {
    CHECK(ours.attributes[key] == java.attributes.at(key));
  }
}

void CheckOneConnectedTrace(Collector& collector) {
  // Dubbo sends its spans every five seconds, and has no setting for that.
  const std::vector<CollectedSpan> spans = collector.Finish(4);
  INFO(collector.log());
  CHECK(spans.size() == 4);
  const CollectedSpan java_client = SpanOf(spans, "java-consumer", "Client");
  CollectedSpan cpp_server = SpanOf(spans, "cpp-relay", "Server");
  const CollectedSpan cpp_client = SpanOf(spans, "cpp-relay", "Client");
  const CollectedSpan java_server = SpanOf(spans, "java-provider", "Server");

  CHECK(java_client.trace_id.size() == 32);
  CHECK(java_client.parent_id.empty());
  CheckChild(cpp_server, java_client);
  CheckChild(cpp_client, cpp_server);
  CheckChild(java_server, cpp_client);

  CheckNamedAlike(cpp_server, java_server);
  CheckNamedAlike(cpp_client, java_client);
  CHECK(cpp_server.attributes["order.id"] == "Str(A-17)");
  CHECK(cpp_server.status != "Error");
  CHECK(cpp_client.status != "Error");

  CHECK(cpp_server.start <= cpp_client.start);
  CHECK(cpp_client.start < cpp_client.end);
  CHECK(cpp_client.end <= cpp_server.end);
}

TEST_CASE("OpenTelemetry's variables join a relay to Java's W3C trace, over HTTP with gzip") {
  const std::string protocol = GENERATE("dubbo", "tri");
  CAPTURE(protocol);
  Collector collector;
  Java().Do("trace " + collector.grpc_endpoint() + " W3C");
  const ScopedVariables variables({
      {"OTEL_EXPORTER_OTLP_ENDPOINT", collector.http_endpoint()},
      {"OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"},
      {"OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"},
      {"OTEL_BSP_SCHEDULE_DELAY", "10"},
  });

  CallThroughRelay(protocol);
  CheckOneConnectedTrace(collector);
}

TEST_CASE("Dubbo's keys join a relay to Java's B3 trace, over gRPC") {
  const std::string protocol = GENERATE("dubbo", "tri");
  CAPTURE(protocol);
  Collector collector;
  Java().Do("trace " + collector.grpc_endpoint() + " B3");
  const ScratchFolder folder;
  const std::string file = folder / "dubbo.properties";
  std::ofstream(file) << "dubbo.tracing.enabled=true\n"
                         "dubbo.tracing.sampling.probability=1\n"
                         "dubbo.tracing.propagation.type=B3\n"
                         "dubbo.tracing.tracing-exporter.otlp-config.endpoint="
                      << collector.grpc_endpoint() << "\n";

  CallThroughRelay(protocol, file);
  CheckOneConnectedTrace(collector);
}

}  // namespace
}  // namespace tandem::test
