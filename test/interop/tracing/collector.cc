#include "test/interop/tracing/collector.h"

#include <csignal>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

// By default it would serve its own metrics on port 8888, and leave out log lines that repeat.
constexpr std::string_view kConfiguration = R"(
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "127.0.0.1:0"}
      http: {endpoint: "127.0.0.1:0"}
exporters:
  debug: {verbosity: detailed}
service:
  pipelines:
    traces: {receivers: [otlp], exporters: [debug]}
  telemetry:
    metrics: {level: none}
    logs: {output_paths: [stdout], sampling: {enabled: false}}
)";

// What stands between the first `open` and the next `close`.
std::string Between(const std::string& text, const std::string& open, char close) {
  const size_t start = text.find(open) + open.size();
  return text.substr(start, text.find(close, start) - start);
}

absl::Time TimeOf(const std::string& text) {
  absl::Time time;
  std::string error;
  if (!absl::ParseTime("%Y-%m-%d %H:%M:%E*S %z UTC", text, &time, &error)) FAIL(error << text);
  return time;
}

void SetField(CollectedSpan& span, const std::string& label, const std::string& value) {
  if (label == "Trace ID") span.trace_id = value;
  if (label == "Parent ID") span.parent_id = value;
  if (label == "ID") span.id = value;
  if (label == "Name") span.name = value;
  if (label == "Kind") span.kind = value;
  if (label == "Start time") span.start = TimeOf(value);
  if (label == "End time") span.end = TimeOf(value);
  if (label == "Status code") span.status = value;
}

}  // namespace

Collector::Collector() {
  const char* const program = std::getenv("INTEROP_COLLECTOR");
  if (program == nullptr) FAIL("INTEROP_COLLECTOR is not set; run this test through `meson test`");
  process_ = Must(Subprocess::Start({program, "--config=env:CONFIGURATION"},
                                    {"CONFIGURATION=" + std::string(kConfiguration)}));
  while (!absl::StrContains(log_, "Everything is ready")) {
    if (!ReadLine()) FAIL("the collector did not start:\n" << log_);
  }
}

std::vector<CollectedSpan> Collector::Finish(size_t count) {
  while (spans_.size() < count) {
    if (!ReadLine()) FAIL("the collector ended after " << spans_.size() << " spans:\n" << log_);
  }
  process_->Signal(SIGTERM);
  while (ReadLine()) {
  }
  return spans_;
}

bool Collector::ReadLine() {
  const absl::StatusOr<std::string> line = process_->ReadLine();
  if (absl::IsOutOfRange(line.status())) return false;
  if (!line.ok()) FAIL("the collector is silent after " << spans_.size() << " spans:\n" << log_);
  log_ += *line + "\n";
  ParseLine(*line);
  return true;
}

// Under a heading at the margin come lines such as "    Name    : x" and "     -> key: Str(x)".
void Collector::ParseLine(const std::string& line) {
  if (!line.starts_with(' ')) {
    heading_ = line;
    const auto endpoint = [&line] { return "http://" + Between(line, R"("endpoint": ")", '"'); };
    if (absl::StrContains(line, "Starting GRPC server")) grpc_endpoint_ = endpoint();
    if (absl::StrContains(line, "Starting HTTP server")) http_endpoint_ = endpoint();
    if (line.starts_with("Span #")) spans_.emplace_back().service = service_;
    return;
  }
  auto [label, value] = std::pair<std::string, std::string>(
      absl::StrSplit(absl::StripPrefix(line, "     -> "), absl::MaxSplits(": ", 1)));
  absl::StripAsciiWhitespace(&label);
  if (heading_.starts_with("Span #")) {
    SetField(spans_.back(), label, value);
  } else if (heading_ == "Attributes:") {
    spans_.back().attributes[label] = value;
  } else if (heading_ == "Resource attributes:" && label == "service.name") {
    service_ = Between(value, "Str(", ')');
  }
}

}  // namespace tandem::test
