#pragma once

// The flags that Tandem's server and client share, and the application and URLs that they describe.
// It defines them, so a program includes it once.

#include <memory>
#include <string>
#include <utility>

#include "absl/flags/flag.h"
#include "tandem/tandem.h"
#include "test/bench/program.h"

// NOLINTBEGIN(misc-definitions-in-headers): see above.
ABSL_FLAG(std::string, scheme, "dubbo", "dubbo, tri, or inproc for a client that needs no server");
ABSL_FLAG(std::string, parameters, "",
          "URL parameters, such as threads=20&queues=100; filter=pass names a filter that only "
          "passes calls on");
ABSL_FLAG(std::string, work, "echo",
          "echo, stream, text, numbers, map, rank (as protobuf), or as Java objects rank-mapped, "
          "rank-small or rank-text");
ABSL_FLAG(int, services, 1, "How many services share the port, in groups of their own");
ABSL_FLAG(bool, spans, false, "Give the application a span sink, which drops the spans");
ABSL_FLAG(std::string, registry, "", "Where the server is listed, as zookeeper://127.0.0.1:2181");
// NOLINTEND(misc-definitions-in-headers)

namespace tandem::bench {

class PassThroughFilter final : public Filter {
 public:
  void Invoke(const Url& /*url*/, Invocation& call, Invoker& next, Completion done) override {
    next.Invoke(call, std::move(done));
  }
};

inline void QuitUnlessOk(const absl::Status& status) {
  if (!status.ok()) Quit(status.ToString());
}

inline std::unique_ptr<Application> MakeApplication(std::string name, int server_pid) {
  ApplicationOptions options{.name = std::move(name), .log_level = LogLevel::kError};
  if (absl::GetFlag(FLAGS_spans)) options.span_sink = [](const Span& /*span*/) {};
  if (const std::string registry = absl::GetFlag(FLAGS_registry); !registry.empty()) {
    // A root for each server, since a killed one stays listed until its session expires.
    options.registry = registry + "?group=bench-" + std::to_string(server_pid);
  }
  auto app = std::make_unique<Application>(std::move(options));
  QuitUnlessOk(app->extensions().Register<Filter>("pass", std::make_shared<PassThroughFilter>()));
  return app;
}

inline bool IsInProcess() { return absl::GetFlag(FLAGS_scheme) == "inproc"; }

inline std::string ParametersOfService(int number) {
  std::string parameters = absl::GetFlag(FLAGS_parameters);
  if (absl::GetFlag(FLAGS_services) > 1) parameters += "&group=group-" + std::to_string(number);
  if (absl::GetFlag(FLAGS_work) == "rank") parameters += "&serialization=protobuf";
  return parameters;
}

inline std::string UrlOfService(int number, int port) {
  const std::string address = IsInProcess() ? "bench" : "127.0.0.1:" + std::to_string(port);
  return absl::GetFlag(FLAGS_scheme) + "://" + address + "?" + ParametersOfService(number);
}

}  // namespace tandem::bench
