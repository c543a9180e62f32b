#pragma once

// The flags that Tandem's server and client share. It defines them, so a program includes it once.

#include <string>

#include "absl/flags/flag.h"
#include "test/bench/program.h"

// NOLINTBEGIN(misc-definitions-in-headers): see above.
ABSL_FLAG(std::string, scheme, "dubbo", "dubbo or tri");
ABSL_FLAG(std::string, parameters, "", "URL parameters, such as threads=20&queues=100");
ABSL_FLAG(std::string, work, "echo", "echo, rank (as protobuf) or rank-mapped (as Java objects)");
ABSL_FLAG(int, services, 1, "How many services share the port, in groups of their own");
// NOLINTEND(misc-definitions-in-headers)

namespace tandem::bench {

inline bool IsRanking() {
  const std::string work = absl::GetFlag(FLAGS_work);
  if (work != "echo" && work != "rank" && work != "rank-mapped") {
    Quit("--work must be echo, rank or rank-mapped");
  }
  return work != "echo";
}

inline std::string UrlOfService(int number, int port) {
  std::string url = absl::GetFlag(FLAGS_scheme) + "://127.0.0.1:" + std::to_string(port) + "?" +
                    absl::GetFlag(FLAGS_parameters);
  if (absl::GetFlag(FLAGS_services) > 1) url += "&group=group-" + std::to_string(number);
  if (absl::GetFlag(FLAGS_work) == "rank") url += "&serialization=protobuf";
  return url;
}

}  // namespace tandem::bench
