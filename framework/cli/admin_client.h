#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "framework/cli/command.h"
#include "tandem/url.h"

namespace tandem::cli {

// What the tool uses of an admin port's /api/status. None of its text is escaped.
struct AdminStatus {
  struct Pool {
    std::string name;
    std::string type;
    std::string most_threads;
    std::string queues;
    uint64_t busy = 0;
    uint64_t waiting = 0;
    uint64_t completed = 0;
    uint64_t refused = 0;
  };
  // Totals since the application began.
  struct Method {
    std::string side;
    std::string service;
    std::string name;
    std::string pool;
    uint64_t in_progress = 0;
    uint64_t ended = 0;
    uint64_t failed = 0;
    uint64_t refused = 0;
    uint64_t expired = 0;
    std::vector<uint64_t> wait;  // a count for each of `bounds_ms`, and one for the rest
    std::vector<uint64_t> run;
  };
  struct Call {
    std::string service;
    std::string method;
    std::string pool;
    double age_ms = 0;
    uint64_t thread = 0;
  };
  // With the method that held the most threads.
  struct Exhaustion {
    std::string pool;
    double ago_ms = 0;
    std::string service;
    std::string method;
    uint64_t threads = 0;
  };
  struct Export {
    std::string service;
    std::string address;
    bool registered = false;
  };

  std::string application;
  uint64_t pid = 0;
  double uptime_ms = 0;
  bool online = false;
  bool stopping = false;
  std::vector<double> bounds_ms;
  std::vector<Pool> pools;
  std::vector<Method> methods;
  std::vector<Call> running;  // the oldest of `running_total`
  uint64_t running_total = 0;
  std::vector<Exhaustion> exhaustions;
  std::vector<Export> exports;
  std::map<std::string, bool> registries;  // whether each is connected
};

// Asks an admin port. Its errors carry their exit codes. Owner: a command. Threads: the main one.
class AdminClient {
 public:
  // --token-file and --timeout, for Usage.
  std::vector<Option> Options();

  // Checks `address` and the flags, and reads the token. It connects to nothing.
  absl::Status Prepare(const std::string& address);
  absl::StatusOr<absl::Duration> timeout() const;

  absl::StatusOr<AdminStatus> GetStatus() const;
  absl::Status Post(std::string_view path, const std::string& json) const;

 private:
  struct Reply;

  // A POST, unless `body` is empty.
  absl::StatusOr<Reply> Ask(std::string_view path, const std::string& body) const;
  absl::Status NotAnAdminPort(std::string_view why) const;

  std::string token_file_;
  std::string timeout_;
  Url url_;
  std::string token_;
};

}  // namespace tandem::cli
