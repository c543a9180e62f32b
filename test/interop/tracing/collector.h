#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "test/support/subprocess.h"

namespace tandem::test {

// A span in the collector's words.
struct CollectedSpan {
  // The resource's `service.name`.
  std::string service;
  std::string trace_id;
  std::string parent_id;
  std::string id;
  std::string name;
  // "Client" or "Server".
  std::string kind;
  absl::Time start;
  absl::Time end;
  // "Unset", "Ok" or "Error".
  std::string status;
  // Each value with its type, as in "Str(text)" or "Int(7)".
  std::map<std::string, std::string> attributes;
};

// A real OpenTelemetry Collector on two ports of loopback. INTEROP_COLLECTOR names its program.
// Owner: the test. Destroying it kills the process.
// Threads: the test's.
class Collector {
 public:
  // Fails the test unless it starts.
  Collector();

  // Each like "http://127.0.0.1:4317".
  const std::string& grpc_endpoint() const { return grpc_endpoint_; }
  const std::string& http_endpoint() const { return http_endpoint_; }

  // Waits for at least `count` spans, stops the collector, and returns all that it received.
  std::vector<CollectedSpan> Finish(size_t count);

  // All that it has printed so far, which includes the spans.
  const std::string& log() const { return log_; }

 private:
  // False at the end of the log. Fails the test if no line comes.
  bool ReadLine();
  void ParseLine(const std::string& line);

  std::unique_ptr<Subprocess> process_;
  std::string log_;
  std::string grpc_endpoint_;
  std::string http_endpoint_;
  std::vector<CollectedSpan> spans_;
  // Where the log has got to: the last heading, and the last resource's name.
  std::string heading_;
  std::string service_;
};

}  // namespace tandem::test
