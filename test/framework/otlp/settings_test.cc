#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "framework/trace/trace_settings.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

using Texts = std::map<std::string, std::string>;

constexpr const char* kEndpoint = "OTEL_EXPORTER_OTLP_ENDPOINT";
constexpr const char* kDubbo = R"(
dubbo.tracing.enabled=true
dubbo.tracing.tracing-exporter.otlp-config.endpoint=http://127.0.0.1:4317
)";

struct Reading {
  absl::StatusOr<TraceSettings> Try(const Texts& variables, const std::string& properties = "") {
    const Config::Document document{.name = "app.properties", .text = properties};
    const Config config = Must(Config::Load("", {&document, 1}));
    std::vector<std::string> lines = config.warnings();
    const auto variable = [&](const char* name) {
      return variables.contains(name) ? variables.at(name).c_str() : nullptr;
    };
    auto settings = ReadTraceSettings(variable, config.ForTracing(), "shop", lines);
    warnings = absl::StrJoin(lines, "\n");
    return settings;
  }
  TraceSettings Read(const Texts& variables, const std::string& properties = "") {
    return Must(Try(variables, properties));
  }
  OtlpSettings Otlp(const Texts& variables, const std::string& properties = "") {
    return Read(variables, properties).otlp.value();
  }
  std::string Target(const Texts& variables) {
    const OtlpSettings otlp = Otlp(variables);
    return otlp.collector.ToString() + (otlp.grpc ? " grpc" : otlp.path);
  }

  std::string warnings;
};

TEST_CASE_METHOD(Reading, "spans are exported only when that is asked for") {
  CHECK_FALSE(Read({}).otlp);
  CHECK_FALSE(Read({{kEndpoint, ""}, {"OTEL_SERVICE_NAME", "a"}}).otlp);
  CHECK_FALSE(Read({{kEndpoint, "http://a"}, {"OTEL_SDK_DISABLED", "TRUE"}}).otlp);
  CHECK_FALSE(Read({{"OTEL_TRACES_EXPORTER", "None"}}, kDubbo).otlp);
  CHECK_FALSE(Read({}, "dubbo.tracing.tracing-exporter.otlp-config.endpoint=http://a").otlp);
  CHECK_THAT(warnings, Has("endpoint has no effect without dubbo.tracing.enabled=true"));
  CHECK_FALSE(Read({},
                   "dubbo.tracing.enabled=false\n"
                   "dubbo.tracing.tracing-exporter.otlp-config.endpoint=http://a")
                  .otlp);
  CHECK(warnings.empty());
  CHECK_FALSE(Read({{kEndpoint, "http://a"}, {"OTEL_TRACES_EXPORTER", "zipkin"}}).otlp);
  CHECK_THAT(warnings, Has("\"zipkin\" in OTEL_TRACES_EXPORTER has no effect"));
  CHECK_FALSE(Read({},
                   "dubbo.tracing.enabled=true\n"
                   "dubbo.tracing.tracing-exporter.zipkin-config.endpoint=http://a")
                  .otlp);
  CHECK_THAT(warnings, Has("exports only over OTLP"));
}

TEST_CASE_METHOD(Reading, "an endpoint is completed as the specification says") {
  const Texts::value_type grpc = {"OTEL_EXPORTER_OTLP_PROTOCOL", "gRPC"};
  CHECK(Target({{"OTEL_TRACES_EXPORTER", "otlp"}}) == "http://localhost:4318/v1/traces");
  CHECK(Target({{"OTEL_TRACES_EXPORTER", "otlp"}, grpc}) == "http://localhost:4317 grpc");
  CHECK(Target({{kEndpoint, "https://a/b/"}}) == "https://a:443/b/v1/traces");
  CHECK(Target({{kEndpoint, "http://[::1]:1/b?c=d"}}) == "http://[::1]:1/b/v1/traces?c=d");
  CHECK(Target({{kEndpoint, "http://a"}, {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://b"}}) ==
        "http://b:80/");
  CHECK(Target({{kEndpoint, "a:1"}, grpc}) == "https://a:1 grpc");
  CHECK(Target({{kEndpoint, "a:1"}, grpc, {"OTEL_EXPORTER_OTLP_INSECURE", "true"}}) ==
        "http://a:1 grpc");
  CHECK(Target({{kEndpoint, "http://a:1"}, {"OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"}}) ==
        "http://a:1/v1/traces");
  CHECK_THAT(warnings, Has("using http/protobuf"));
}

TEST_CASE_METHOD(Reading, "Dubbo's keys export by gRPC, and variables outrank them") {
  CHECK(Read({}, kDubbo).policy.ratio == 0.1);
  const std::string keys = std::string(kDubbo) + R"(
dubbo.tracing.sampling.probability=0.5
dubbo.tracing.propagation.type=B3
dubbo.tracing.tracingExporter.otlpConfig.timeout=PT2S
dubbo.tracing.tracing-exporter.otlp-config.compression-method=gzip
dubbo.tracing.tracing-exporter.otlp-config.headers.Api-Key=a%20b
dubbo.tracing.tracing-exporter.otlp-config.headers[x.tenant]=c
dubbo.tracing.baggage.enabled=true)";
  const TracePolicy policy = Read({}, keys).policy;
  CHECK((policy.parent_based && policy.ratio == 0.5 && policy.b3_single && !policy.w3c));
  const OtlpSettings otlp = Otlp({}, keys);
  CHECK((otlp.grpc && otlp.gzip && otlp.timeout == absl::Seconds(2)));
  CHECK(otlp.headers == Texts{{"api-key", "a%20b"}, {"x.tenant", "c"}});
  CHECK_THAT(warnings, Has("baggage.enabled has no effect") && !Has("\n"));

  const Texts variables = {{kEndpoint, "http://b:1"},
                           {"OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "7"},
                           {"OTEL_TRACES_SAMPLER", "TraceIdRatio"},
                           {"OTEL_TRACES_SAMPLER_ARG", "0.25"},
                           {"OTEL_PROPAGATORS", "tracecontext, b3multi"}};
  const TracePolicy over = Read(variables, keys).policy;
  CHECK((!over.parent_based && over.ratio == 0.25 && over.w3c && over.b3_multi && !over.b3_single));
  CHECK_FALSE(Otlp(variables, keys).grpc);
  CHECK(Otlp(variables, keys).timeout == absl::Milliseconds(7));
}

TEST_CASE_METHOD(Reading, "an unreadable value is named, and its default used") {
  const Texts variables = {{kEndpoint, "http://a"},
                           {"OTEL_TRACES_SAMPLER", "parentbased_traceidratio"},
                           {"OTEL_TRACES_SAMPLER_ARG", "nan"},
                           {"OTEL_BSP_MAX_QUEUE_SIZE", "100"},
                           {"OTEL_BSP_SCHEDULE_DELAY", "-5"},
                           {"OTEL_RESOURCE_ATTRIBUTES", "a=b,c"}};
  CHECK(Read(variables).policy.ratio == 1);
  const OtlpSettings otlp = Otlp(variables);
  CHECK((otlp.max_batch == 100 && otlp.delay == absl::Seconds(5)));
  CHECK(otlp.resource == Texts{{"service.name", "shop"}});
  CHECK_THAT(warnings, Has("OTEL_TRACES_SAMPLER_ARG=\"nan\" is not a number from 0 to 1; using 1"));
  CHECK_THAT(warnings, Has("\"-5\" is not a whole number of milliseconds; using 5000"));
  CHECK_THAT(warnings, Has("OTEL_RESOURCE_ATTRIBUTES is ignored"));
}

TEST_CASE_METHOD(Reading, "a setting that protects fails closed, and no secret is shown") {
  CHECK_THAT(MessageOf(Try({{kEndpoint, "https://me:s3cret@a"}})), Has(kEndpoint) && !Has("s3c"));
  CHECK_THAT(MessageOf(Try({{kEndpoint, "http://a"}, {"OTEL_EXPORTER_OTLP_CERTIFICATE", "a"}})),
             Has("needs an https endpoint"));
  CHECK_THAT(MessageOf(Try({{kEndpoint, "https://a"}, {"OTEL_EXPORTER_OTLP_CLIENT_KEY", "a"}})),
             Has("must be given together"));
  CHECK_FALSE(Read({{kEndpoint, "a:4318"}}).otlp);
  CHECK_THAT(warnings, Has("no spans are exported"));

  const char* headers = "A = b%20c=,d=s3cret%0D%0Ae:f,s3cret,g%0Ah=s3cret,host=s3cret";
  CHECK(Otlp({{kEndpoint, "http://a"}, {"OTEL_EXPORTER_OTLP_HEADERS", headers}}).headers ==
        Texts{{"a", "b c="}});
  CHECK_THAT(warnings, Has("item 2 of OTEL_EXPORTER_OTLP_HEADERS") && Has("item 5") && !Has("s3c"));
}

}  // namespace
}  // namespace tandem::test
